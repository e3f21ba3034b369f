"""Products of matrices on the tensor cores."""

import math
from collections.abc import Iterable
from typing import Any

import ml_dtypes
import numpy as np

from explorer.algorithms.teaching.declaring import integers, zeros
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


@example((150, 144, 80), (2000, 2000, 2000), (1500, 1500, 1001), (64, 4096, 4096), file="matmul")
def odd_matmul(m: int, n: int, k: int) -> dict[str, Any]:
    """Rows that start at odd addresses can be neither loaded as vectors nor copied ahead."""
    return _strided(*_operands(m, n, k), _USUAL)


@example((150, 144, 80), (8192, 8192, 2048), file="matmul")
def turned_matmul(m: int, n: int, k: int) -> dict[str, Any]:
    a, b = _operands(m, n, k)
    return _strided(a, np.asfortranarray(b), _USUAL[:6]) | {"knobs": {"GROUP_M": [8, 1]}}


@example((150, 144, 80), (2048, 2048, 2048), file="matmul")
def tf32_matmul(m: int, n: int, k: int) -> dict[str, Any]:
    return _strided(*_operands(m, n, k, np.float32), _USUAL)


@example((150, 144, 80), (4096, 4096, 4096), (1024, 2048, 2048))
def descriptor_matmul(m: int, n: int, k: int) -> dict[str, Any]:
    a, b = _operands(m, n, k)
    return {
        "configs": table(_KNOBS, _USUAL + _UNUSUAL[4:7]),
        "arguments": {"a": a, "b": b, "c": zeros(m, n, dtype=np.float16), "M": m, "N": n, "K": k},
        "grid": lambda BLOCK_M, BLOCK_N: (m / BLOCK_M, n / BLOCK_N),
        **_checked(lambda a, b: single(a) @ single(b), m * n * k),
    }


@example((1, 256), (32, 512))
def batched_matmul(batch: int, n: int, dtype: Any = np.float16) -> dict[str, Any]:
    a, b = (centred(batch, n, n, seed=seed, dtype=dtype) for seed in (0, 1))
    return {
        "configs": table(_KNOBS, _USUAL + _UNUSUAL[-6:] + _SPILLING[:2]),
        "arguments": {"a": a, "b": b, "c": np.zeros_like(a), "n": n, "PRECISION": "ieee"},
        "grid": lambda BLOCK_M, BLOCK_N: (n / BLOCK_N, n / BLOCK_M, batch),
        **_checked(lambda a, b: single(a) @ single(b), batch * n**3),
    }


@example((1, 64), (2, 1024), file="batched_matmul")
def exact_matmul(batch: int, n: int) -> dict[str, Any]:
    tiles = [
        (64, 64, 16, 4, 3),
        (32, 32, 32, 4, 2),
        (128, 64, 16, 4, 3),
        (128, 128, 16, 8, 3),
        (64, 64, 32, 4, 1),
    ]
    return batched_matmul(batch, n, np.float32) | {"configs": table(_KNOBS, tiles), "pipe": "fp32"}


@example((128, 256), (256, 16384))
def split_matmul(n: int, k: int) -> dict[str, Any]:
    a, b = _operands(n, n, k)
    return {
        "knobs": {"TILE": [64, 32, 128], "SPLITS": [4, 1, 32]},
        "arguments": {"a": a, "b": b, "c": zeros(n, n), "N": n, "K": k, "BLOCK_K": 64},
        "grid": lambda TILE, SPLITS: (n / TILE, n / TILE, SPLITS),
        "tolerance": 1e-3,
        **_checked(lambda a, b: single(a) @ single(b), n * n * k),
    }


@example((256, 128), (4096, 4096))
def quantized_linear(n: int, k: int, dtype: Any = np.int8) -> dict[str, Any]:
    x, weights = ((integers(5, n, k, seed=seed) - 2).astype(dtype) for seed in (0, 1))
    tiles = [(rows, columns, 2 * depth, *rest) for rows, columns, depth, *rest in _USUAL + _SPILLING[:1]]
    return {
        "configs": table(_KNOBS, tiles),
        "arguments": {
            "x": x,
            "weights": weights,
            "y": zeros(n, n, dtype=np.float16),
            "N": n,
            "K": k,
            "scale": 0.5,
        },
        "grid": lambda BLOCK_M, BLOCK_N: (n / BLOCK_M, n / BLOCK_N),
        **_checked(lambda x, weights: single(x) @ single(weights).T / 2, n * n * k),
    }


@example((256, 128), (4096, 2048), file="quantized_linear")
def float8_linear(n: int, k: int) -> dict[str, Any]:
    return quantized_linear(n, k, ml_dtypes.float8_e4m3fn)


@example((128, 256, 64), (2048, 4096, 1024))
def gated_linear(m: int, n: int, k: int) -> dict[str, Any]:
    x, gate, up = (
        centred(*shape, seed=seed, dtype=ml_dtypes.bfloat16)
        for seed, shape in enumerate([(m, k), (k, n), (k, n)])
    )
    return {
        "configs": table(_KNOBS, _USUAL + _UNUSUAL[2:4]),
        "arguments": {"x": x, "gate": gate, "up": up, "y": zeros(m, n, dtype=x.dtype), "N": n, "K": k},
        "grid": lambda BLOCK_M, BLOCK_N: (m / BLOCK_M, n / BLOCK_N),
        **_checked(
            lambda x, gate, up: _silu(single(x) @ single(gate)) * (single(x) @ single(up)), 2 * m * n * k
        ),
    }


def _silu(x: np.ndarray) -> np.ndarray:
    return x / (1 + np.exp(-x))


def _checked(reference: Any, multiplications: int) -> dict[str, Any]:
    return {"reference": reference, "operations": 2 * multiplications, "pipe": "mma"}


def _operands(m: int, n: int, k: int, dtype: Any = np.float16) -> tuple[np.ndarray, np.ndarray]:
    return centred(m, k, dtype=dtype), centred(k, n, seed=1, dtype=dtype)


def _strided(a: np.ndarray, b: np.ndarray, tiles: Iterable[Sizes]) -> dict[str, Any]:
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
        **_checked(lambda a, b: single(a) @ single(b), m * n * k),
    }
