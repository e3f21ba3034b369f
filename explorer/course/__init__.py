"""Exercises in CUDA that are checked on the tracer, the first course's own, and grading."""
