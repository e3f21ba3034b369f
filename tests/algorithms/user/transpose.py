"""The last lesson's tiled transpose, written as a new user would write it."""

from explorer.algorithms.lesson_presets import transpose_kernel
from explorer.core.kernel_source import shipped_text

SOURCE = shipped_text("example_transpose.cu")


def transpose(n=70, **changes):
    return transpose_kernel(n).changed(**changes)
