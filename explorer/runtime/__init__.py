"""NVRTC and its cache, driver queries, the GPU worker, timing and vendor baselines."""
