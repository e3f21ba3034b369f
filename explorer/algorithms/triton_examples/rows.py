"""Kernels that reduce or scan rows."""

from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import zeros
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


def _standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
