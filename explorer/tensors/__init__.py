"""Layouts, strides and workspace bundles."""
