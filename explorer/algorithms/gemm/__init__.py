"""Reshaped GEMM: the packing, image rules and heuristics of Arm Compute Library, and a tuned form."""
