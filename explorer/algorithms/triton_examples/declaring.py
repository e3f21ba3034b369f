"""What the Triton examples' declarations share."""

import runpy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import Declaration, uniform
from explorer.algorithms.triton_kernels import versions
from explorer.algorithms.user.kernel import Kernel
from explorer.locations import KERNELS

Sizes = tuple[int, ...]
TRITON_EXAMPLES: dict[str, Callable[[bool], Kernel]] = {}


def example(small: Sizes, *large: Sizes, file: str | None = None) -> Callable[[Declaration], Declaration]:
    """The function takes sizes, and returns the arguments of `Kernel`, with any `configs` for an autotuner.

    The first large size goes by the function's name, and each other has its sizes after that.
    """

    def register(declare: Declaration) -> Declaration:
        def make(name: str, sizes: Sizes, is_large: bool) -> Kernel:
            given = declare(*(sizes if is_large else small))
            return Kernel(_jitted(file or declare.__name__, given.pop("configs", ())), name=name, **given)

        for sizes in large:
            name = "_".join([declare.__name__, *map(str, () if sizes is large[0] else sizes)])
            TRITON_EXAMPLES[name] = partial(make, name, sizes)
        return declare

    return register


def table(names: str, rows: Iterable[Sizes], **fixed: int) -> list[dict[str, int]]:
    return [fixed | dict(zip(names.split(), row, strict=True)) for row in rows]


def centred(*shape: int, seed: int = 0, dtype: Any = np.float32) -> np.ndarray:
    return (2 * uniform(*shape, seed=seed) - 1).astype(dtype, copy=False)


def single(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32, copy=False)


def softmax_of(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _jitted(file: str, configs: Iterable[dict[str, int]]) -> Any:
    versions.require()
    import triton

    function = runpy.run_path(str(KERNELS / "triton" / f"{file}.py"))[file]
    listed = [
        triton.Config(row, num_warps=row.pop("num_warps"), num_stages=row.pop("num_stages"))
        for row in map(dict, configs)
    ]
    return triton.autotune(listed, key=[])(function) if listed else function
