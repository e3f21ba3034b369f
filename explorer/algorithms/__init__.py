"""One folder per family of kernels. `registry` lists the algorithms, `presets` the examples."""
