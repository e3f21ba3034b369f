"""Products of matrices on the tensor cores."""

import math
from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import zeros
from explorer.algorithms.triton_examples.declaring import Sizes, centred, example, single, table

_KNOBS = "BLOCK_M BLOCK_N BLOCK_K num_warps num_stages"
_USUAL = [
    *((128, 128, 32, 4, 4), (128, 256, 64, 8, 3), (128, 128, 64, 8, 3), (64, 128, 32, 4, 4)),
    *((64, 64, 64, 4, 3), (32, 64, 32, 2, 5), (128, 128, 64, 4, 1), (64, 64, 32, 4, 2)),
]
_UNUSUAL = [
    *((256, 128, 64, 8, 4), (64, 256, 32, 4, 4), (128, 64, 32, 4, 4), (128, 32, 32, 4, 4)),
    *((128, 128, 64, 4, 3), (128, 128, 64, 4, 2), (128, 256, 64, 8, 2), (128, 256, 64, 8, 1)),
    *((128, 128, 128, 8, 3), (128, 128, 16, 4, 3), (128, 128, 32, 16, 3), (64, 64, 32, 8, 1)),
    *((32, 32, 32, 4, 2), (16, 64, 64, 4, 3), (64, 64, 32, 1, 3), (128, 64, 32, 2, 3)),
]
_SPILLING = [(128, 256, 64, 4, 3), (256, 256, 32, 8, 3), (128, 128, 32, 2, 3), (256, 256, 32, 4, 2)]


@example((150, 144, 80), (4096, 4096, 4096), (1024, 1024, 1024), (2048, 3072, 768))
def matmul(m: int, n: int, k: int) -> dict[str, Any]:
    a, b = _operands(m, n, k)
    return _strided(a, b, _USUAL + _UNUSUAL + _SPILLING)


def _operands(m: int, n: int, k: int, dtype: Any = np.float16) -> tuple[np.ndarray, np.ndarray]:
    return centred(m, k, dtype=dtype), centred(k, n, seed=1, dtype=dtype)


def _strided(a: np.ndarray, b: np.ndarray, tiles: list[Sizes]) -> dict[str, Any]:
    (m, k), n = a.shape, b.shape[1]
    strides = {
        f"{name}_{axis}_stride": stride // matrix.itemsize
        for name, matrix in (("a", a), ("b", b))
        for axis, stride in zip(("row", "column"), matrix.strides, strict=True)
    }
    return {
        "configs": table(_KNOBS, tiles, GROUP_M=8),
        "arguments": {"a": a, "b": b, "c": zeros(m, n, dtype=np.float16), "M": m, "N": n, "K": k, **strides},
        "grid": lambda BLOCK_M, BLOCK_N: math.ceil(m / BLOCK_M) * math.ceil(n / BLOCK_N),
        "reference": lambda a, b: single(a) @ single(b),
        "operations": 2 * m * n * k,
        "pipe": "mma",
    }
