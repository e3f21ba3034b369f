"""Convolution as im2col and a matrix product, in the workspace that MegEngine plans for it."""
