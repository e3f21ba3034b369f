"""A user's own kernel, as one more problem with one more algorithm."""
