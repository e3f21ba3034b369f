"""A `@triton.jit` function as one more source of a Plan."""
