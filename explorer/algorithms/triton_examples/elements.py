"""Kernels that read each element once."""

from typing import Any

from explorer.algorithms.teaching.declaring import uniform, zeros
from explorer.algorithms.triton_examples.declaring import example


@example((1000,), (2**24,), (98_432,), (3_000_001,))
def vector_add(n: int) -> dict[str, Any]:
    return {
        "knobs": {"BLOCK": [1024, 64, 256, 8192], "num_warps": [4, 1]},
        "arguments": {"x": uniform(n), "y": uniform(n, seed=1), "total": zeros(n), "n": n},
        "grid": lambda BLOCK: n / BLOCK,
        "reference": lambda x, y: x + y,
    }
