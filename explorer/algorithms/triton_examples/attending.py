"""Attention."""

from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import zeros
from explorer.algorithms.triton_examples.declaring import centred, example, single, softmax_of, table

_KNOBS = "BLOCK_M BLOCK_N num_warps num_stages"
_TILES = [
    *((64, 64, 4, 3), (128, 64, 4, 3), (128, 64, 8, 3), (128, 128, 8, 2), (64, 32, 4, 2), (128, 32, 4, 4)),
    *((64, 64, 4, 1), (64, 64, 8, 2), (32, 32, 2, 2), (16, 64, 4, 2), (128, 128, 4, 2), (256, 64, 4, 2)),
]


@example((2, 150, 64), (32, 2048, 64), (16, 2048, 128), (48, 512, 64))
def attention(heads: int, length: int, head: int, causal: bool = False) -> dict[str, Any]:
    q, k, v = (centred(heads, length, head, seed=seed, dtype=np.float16) for seed in range(3))
    sizes = {"length": length, "scale": head**-0.5, "HEAD": head, "CAUSAL": causal}
    return {
        "configs": table(_KNOBS, _TILES),
        "arguments": {"q": q, "k": k, "v": v, "output": zeros(*q.shape, dtype=np.float16), **sizes},
        "grid": lambda BLOCK_M: (length / BLOCK_M, heads),
        "reference": lambda q, k, v: _attended(q, k, v, length if causal else None),
        "operations": (2 if causal else 4) * heads * length**2 * head,
        "pipe": "mma",
    }


@example((2, 150, 64), (32, 2048, 64), (8, 4096, 128), file="attention")
def causal_attention(heads: int, length: int, head: int) -> dict[str, Any]:
    return attention(heads, length, head, causal=True)


@example((1, 256, 64), (32, 2048, 512))
def window_attention(heads: int, length: int, window: int) -> dict[str, Any]:
    plain = attention(heads, length, 64)
    del plain["arguments"]["CAUSAL"]
    return plain | {
        "arguments": plain["arguments"] | {"WINDOW": window},
        "legal": lambda BLOCK_M, BLOCK_N: min(BLOCK_M, window) >= BLOCK_N,
        "reference": lambda q, k, v: _attended(q, k, v, window),
        "operations": 4 * heads * (length - window // 2) * window * 64,
    }


def _attended(q: np.ndarray, k: np.ndarray, v: np.ndarray, window: int | None) -> np.ndarray:
    _, length, head = k.shape
    distance = np.subtract.outer(range(length), range(length))
    hidden = single(np.where((distance >= 0) & (distance < window), 0, -np.inf)) if window else 0
    heads = zip(single(q) * head**-0.5, single(k), single(v), strict=True)
    return np.stack([softmax_of(queries @ keys.T + hidden) @ values for queries, keys, values in heads])
