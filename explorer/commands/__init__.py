"""One module per command of `tile-explorer`. Those named with an underscore are shared parts."""
