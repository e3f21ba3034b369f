"""Strided elementwise operations: staged through a workspace, read directly, or turned in shared memory."""
