"""Vendor libraries on the same data, under the same check and the same stopwatch as our kernels."""
