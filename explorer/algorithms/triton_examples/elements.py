"""Kernels that read each element once."""

from typing import Any

import numpy as np

from explorer.algorithms.teaching.declaring import integers, uniform, zeros
from explorer.algorithms.triton_examples.declaring import centred, example, single


@example((1000,), (2**24,), (98_432,), (3_000_001,))
def vector_add(n: int) -> dict[str, Any]:
    return {
        "knobs": {"BLOCK": [1024, 64, 256, 8192], "num_warps": [4, 1]},
        "arguments": {"x": uniform(n), "y": uniform(n, seed=1), "total": zeros(n), "n": n},
        "grid": lambda BLOCK: n / BLOCK,
        "reference": lambda x, y: x + y,
    }


@example((48, 80), (4096, 4096), (2001, 3001))
def transpose(height: int, width: int) -> dict[str, Any]:
    return {
        "knobs": {"TILE_ROWS": [32, 2, 128], "TILE_COLUMNS": [32, 4, 128]},
        "arguments": {
            "x": uniform(height, width),
            "y": zeros(width, height),
            "height": height,
            "width": width,
        },
        "grid": lambda TILE_ROWS, TILE_COLUMNS: (width / TILE_COLUMNS, height / TILE_ROWS),
        "reference": lambda x: x.T,
    }


@example((5, 48), (4096, 3072))
def bias_gelu(rows: int, columns: int) -> dict[str, Any]:
    x, bias = centred(rows, columns, dtype=np.float16), centred(columns, seed=1, dtype=np.float16)
    return {
        "knobs": {"BLOCK": [1024, 128, 8192], "num_warps": [4, 1, 8]},
        "arguments": {"x": x, "bias": bias, "y": np.zeros_like(x), "n": x.size, "columns": columns},
        "grid": lambda BLOCK: x.size / BLOCK,
        "reference": lambda x, bias: _gelu(single(x) + single(bias)),
    }


@example((1000,), (2**23,))
def dropout(n: int) -> dict[str, Any]:
    return {
        "knobs": {"BLOCK": [1024, 128, 4096], "num_warps": [4, 1]},
        "arguments": {"x": uniform(n), "y": zeros(n), "n": n, "chance": 0.5, "seed": 7},
        "grid": lambda BLOCK: n / BLOCK,
        "reference": lambda x, seed: 2 * x * _is_far_from_zero(_philox(seed, n)),
    }


@example((32, 64), (16384, 1024))
def embedding(tokens: int, width: int) -> dict[str, Any]:
    return {
        "knobs": {"TOKENS": [1, 4, 32], "num_warps": [4, 1, 16]},
        "arguments": {
            "table": centred(2 * tokens, width, dtype=np.float16),
            "tokens": integers(2 * tokens, tokens),
            "y": zeros(tokens, width, dtype=np.float16),
            "WIDTH": width,
        },
        "grid": lambda TOKENS: tokens / TOKENS,
        "reference": lambda table, tokens: table[tokens],
    }


@example((3,), (4096,))
def rope(tokens: int) -> dict[str, Any]:
    x = centred(tokens, 32, 128, dtype=np.float16)
    return {
        "knobs": {"HEADS": [8, 1, 32], "num_warps": [4, 1, 8]},
        "arguments": {
            "x": x,
            "angles": uniform(tokens, 1, 64),
            "y": np.zeros_like(x),
            "heads": 32,
            "HALF": 64,
        },
        "grid": lambda HEADS: (tokens, 32 / HEADS),
        "reference": _turned,
    }


@example((1000,), (2**24,))
def atomic_sum(n: int) -> dict[str, Any]:
    return {
        "knobs": {"BLOCK": [4096, 128, 512, 32768], "num_warps": [4, 16]},
        "arguments": {"x": integers(100, n), "total": zeros(1, dtype=np.int32), "n": n},
        "grid": lambda BLOCK: n / BLOCK,
        "reference": lambda x: x.sum(keepdims=True),
    }


def _gelu(x: np.ndarray) -> np.ndarray:
    """By tanh, which NumPy has, and which is within the tolerance of float16."""
    return x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def _philox(seed: int, n: int) -> np.ndarray:
    """The first word of Philox 4x32 with ten rounds (Salmon et al., 2011), for counters 0 to n."""
    counters: Any = np.arange(n, dtype=np.uint64)
    low, a, (b, c, d) = 2**32 - 1, counters, [counters[:1]] * 3
    for step in range(10):
        first_key, second_key = (seed + step * 0x9E3779B9) & low, step * 0xBB67AE85 & low
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ first_key, second & low, first >> 32 ^ d ^ second_key, first & low
    return a.astype(np.uint32)


def _is_far_from_zero(words: np.ndarray) -> np.ndarray:
    """`tl.rand` scales the size of a signed word to just under 1."""
    signed = words.view(np.int32)
    return np.where(signed < 0, ~signed, signed).astype(np.float32) * np.float32(4.6566127342e-10) >= 0.5


def _turned(x: np.ndarray, angles: np.ndarray) -> np.ndarray:
    (first, second), cosine, sine = np.split(single(x), 2, axis=2), np.cos(angles), np.sin(angles)
    return np.concatenate([first * cosine - second * sine, second * cosine + first * sine], axis=2)
