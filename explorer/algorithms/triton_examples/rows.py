"""Kernels that reduce or scan rows."""

from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import integers, uniform, zeros
from explorer.algorithms.triton_examples.declaring import centred, example, single, softmax_of


@example((5, 781), (4096, 4096), (1823, 781), (512, 32768), (32768, 128))
def softmax(rows: int, columns: int) -> dict[str, Any]:
    return {
        "knobs": {"num_warps": [4, 1, 2, 8, 16, 32]},
        "legal": lambda num_warps: columns <= 16384 * num_warps,
        "arguments": {"x": centred(rows, columns), "y": zeros(rows, columns), "columns": columns},
        "grid": rows,
        "reference": lambda x: softmax_of(x),
    }


@example((5, 781), (4096, 4096), (1151, 8192), (8192, 1000))
def layer_norm(rows: int, columns: int) -> dict[str, Any]:
    return {
        "knobs": {"BLOCK": [1024, 128, 8192], "num_warps": [4, 1, 16]},
        "arguments": {
            "x": centred(rows, columns, dtype=np.float16),
            "weight": centred(columns, seed=1, dtype=np.float16),
            "bias": centred(columns, seed=2, dtype=np.float16),
            "y": zeros(rows, columns, dtype=np.float16),
            "columns": columns,
            "epsilon": 1e-5,
        },
        "grid": rows,
        "reference": lambda x, weight, bias: _standardised(single(x)) * single(weight) + single(bias),
    }


@example((7, 781), (8192, 2048))
def persistent_softmax(rows: int, columns: int) -> dict[str, Any]:
    sizes = {"rows": rows, "columns": columns, "BLOCK": 1 << (columns - 1).bit_length()}
    return {
        "knobs": {"PROGRAMS": [128, 1024], "STAGES": [2, 1, 4], "num_warps": [8, 2]},
        "arguments": {"x": centred(rows, columns), "y": zeros(rows, columns), **sizes},
        "grid": lambda PROGRAMS: min(PROGRAMS, rows),
        "reference": lambda x: softmax_of(x),
    }


@example((16, 128), (4096, 4096), (16384, 256))
def rms_norm(rows: int, columns: int) -> dict[str, Any]:
    x, weight = centred(rows, columns, dtype=np.float16), centred(columns, seed=1, dtype=np.float16)
    return {
        "knobs": {"ROWS": [1, 4, 16], "num_warps": [4, 1, 8]},
        "legal": lambda ROWS, num_warps: ROWS * columns <= 16384 * num_warps,
        "arguments": {"x": x, "weight": weight, "y": np.zeros_like(x), "COLUMNS": columns},
        "grid": lambda ROWS: rows / ROWS,
        "reference": lambda x, weight: single(x) / np.sqrt((single(x) ** 2).mean(1, keepdims=True)) * weight,
    }


@example((3, 1500), (1024, 32000), (512, 50257))
def cross_entropy(rows: int, classes: int) -> dict[str, Any]:
    logits, labels = centred(rows, classes, dtype=np.float16), integers(classes, rows)
    return {
        "knobs": {"BLOCK": [1024, 256, 8192], "num_warps": [4, 16]},
        "arguments": {"logits": logits, "labels": labels, "losses": zeros(rows), "classes": classes},
        "grid": rows,
        "reference": lambda logits, labels: -np.log(softmax_of(single(logits))[range(rows), labels]),
    }


@example((3, 1500), (2048, 4096))
def cumsum(rows: int, columns: int) -> dict[str, Any]:
    return {
        "knobs": {"BLOCK": [1024, 128, 4096], "num_warps": [4, 1, 16]},
        "arguments": {"x": uniform(rows, columns), "y": zeros(rows, columns), "columns": columns},
        "grid": rows,
        "reference": lambda x: x.cumsum(1),
    }


@example((50, 128), (4096, 4096))
def column_sums(height: int, width: int) -> dict[str, Any]:
    return {
        "knobs": {"TILE_ROWS": [32, 4, 256], "TILE_COLUMNS": [32, 4, 128]},
        "arguments": {"x": uniform(height, width), "sums": zeros(width), "height": height, "width": width},
        "grid": lambda TILE_COLUMNS: width / TILE_COLUMNS,
        "reference": lambda x: x.sum(0),
    }


@example((64, 400), (8192, 4096))
def matvec(rows: int, columns: int) -> dict[str, Any]:
    a, x = centred(rows, columns, dtype=np.float16), centred(columns, seed=1, dtype=np.float16)
    return {
        "knobs": {"ROWS": [8, 1, 64], "BLOCK": [256, 64, 1024]},
        "arguments": {"a": a, "x": x, "y": zeros(rows), "columns": columns},
        "grid": lambda ROWS: rows / ROWS,
        "reference": lambda a, x: single(a) @ single(x),
    }


def _standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
