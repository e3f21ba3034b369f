"""Lesson 7: softmax and fusion."""

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.course.exercise import KernelExercise
from explorer.course.first import SOLUTIONS, unwritten

SIZES = [(4, 100), (1, 1), (5, 7), (3, 33), (4, 512)]
TRIP = 4 * 512 // 8  # sectors in one array, at the last size


def _ordinary(rows: int, width: int, seed: int) -> np.ndarray:
    values = np.random.default_rng(seed).integers(-256, 256, (rows, width), np.int16) / np.float32(64)
    values[:, 0] -= 8  # the least, so a mistake looks the same whether the maximum starts here or at -inf
    return values


def _scores(rows: int, width: int) -> np.ndarray:
    """In turn a row is ordinary, huge, far below zero, and ordinary but for one huge element."""
    x = _ordinary(rows, width, seed=0)
    x[1::4] += 1000
    x[2::4] -= 1020  # below a maximum that starts at -1000
    x[3::4, width * 2 // 3] += 200
    return x


def _bias(rows: int, width: int) -> np.ndarray:
    bias = _ordinary(rows, width, seed=1)
    bias[::4] += 300
    return bias


def _launch(reference: Callable[..., Any], **inputs: Callable[[int, int], np.ndarray]) -> Callable[..., Any]:
    def launch(rows: int, width: int) -> dict[str, Any]:
        arrays = {name: make(rows, width) for name, make in inputs.items()}
        return {
            "arguments": arrays | {"y": unwritten(rows, width), "width": width},
            "grid": rows,
            "block": 32,
            "reference": reference,
        }

    return launch


# These give, for each element, what its thread would hold.
def _of_row(x: np.ndarray, combine: np.ufunc) -> Any:
    return combine.reduce(x, axis=1, keepdims=True)


def _of_lane(x: np.ndarray, combine: np.ufunc, shuffled_down: bool = False) -> Any:
    nothing = 0 if combine is np.add else -np.inf
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % 32)], constant_values=nothing)
    lanes = combine.reduce(padded.reshape(len(x), -1, 32), axis=1)
    for distance in (16, 8, 4, 2, 1) if shuffled_down else ():
        lanes = combine(lanes, np.hstack([lanes[:, distance:], lanes[:, -distance:]]))
    return lanes[:, np.arange(x.shape[1]) % 32]


def _softmax(x: np.ndarray, top: Any = None, total: Callable[..., Any] = _of_row) -> Any:
    with np.errstate(all="ignore"):  # a mistake's overflow is what is wanted
        powers = np.exp(x - (_of_row(x, np.maximum) if top is None else top))
        return powers / total(powers, np.add)


def _half_stable(x: np.ndarray) -> Any:
    return _softmax(x, 0, lambda _, add: _of_row(np.exp(x - _of_row(x, np.maximum)), add))


_FROM_ZERO = "The maximum starts at 0, which beats every element of a negative row."
_OWN_MAXIMUM = "Each lane subtracts the maximum of its own elements. The lanes have yet to share theirs."
_OVERFLOW = (
    "`expf` overflows on large numbers, and gives 0 on very negative ones. Subtract the row's maximum first."
)
_OWN_SUM = "Each lane divides by the sum of its own elements. The lanes have yet to share theirs."
_DOWN = "After `__shfl_down_sync` only lane 0 is sure to have the result. `__shfl_xor_sync` gives it to all."

EXERCISES = [
    KernelExercise(
        "subtract_maximum",
        _launch(lambda x: x - _of_row(x, np.maximum), x=_scores),
        sizes=SIZES,
        at_most={"sectors": 4 * TRIP},
        mistakes={
            _OWN_MAXIMUM: lambda x: x - _of_lane(x, np.maximum),
            f"{_OWN_MAXIMUM} {_FROM_ZERO}": lambda x: x - _of_lane(x, np.maximum).clip(0),
            _FROM_ZERO: lambda x: x - _of_row(x, np.maximum).clip(0),
            "The maximum starts at `INFINITY`, which nothing beats. It needs a minus.": lambda x: x - np.inf,
            _DOWN: lambda x: x - _of_lane(x, np.maximum, True),
            f"{_DOWN} {_FROM_ZERO}": lambda x: x - _of_lane(x, np.maximum, True).clip(0),
        },
        hints=[
            "After the first loop, each lane has the maximum of its own elements only. All 32 need the row's.",
            "Between the loops, run `top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, bit));` for 16, 8, 4, 2 and 1.",
            "What if a whole row is negative? Start `top` at `-INFINITY`, which any element beats.",
        ],
        solution=SOLUTIONS / "subtract_maximum.cu",
    ),
    KernelExercise(
        "softmax",
        _launch(lambda x: _softmax(x), x=_scores),
        sizes=SIZES,
        at_most={"sectors": 6 * TRIP},
        mistakes={
            _OVERFLOW: lambda x: _softmax(x, 0),
            _FROM_ZERO: lambda x: _softmax(x, _of_row(x, np.maximum).clip(0)),
            _OWN_MAXIMUM: lambda x: _softmax(x, _of_lane(x, np.maximum)),
            _OWN_SUM: lambda x: _softmax(x, total=_of_lane),
            f"The lanes have different maxima. {_DOWN}": lambda x: _softmax(x, _of_lane(x, np.maximum, True)),
            _DOWN: lambda x: _softmax(x, total=lambda powers, add: _of_lane(powers, add, True)),
            "The maximum is subtracted for the sum, but not in the last loop.": _half_stable,
        },
        hints=[
            "Find the row's maximum before anything else, just as in `subtract_maximum`.",
            "Take `expf(x[start + j] - top)`, so that no exponential is more than 1.",
            "There are two calls of `expf`, and both must subtract `top`.",
        ],
        solution=SOLUTIONS / "softmax.cu",
        timed_size=(16384, 512),
    ),
    KernelExercise(
        "biased_softmax",
        _launch(lambda x, bias: _softmax(x + bias), x=_scores, bias=_bias),
        sizes=SIZES,
        at_most={"sectors": 7 * TRIP // 2},
        mistakes={
            "That is `x + bias`, with no softmax yet.": lambda x, bias: x + bias,
            "That is the softmax of `x` alone, with no bias.": lambda x: _softmax(x),
            "Every row gets the first row of `bias`, which is a whole matrix here.": (
                lambda x, bias: _softmax(x + bias[0])
            ),
            "The maximum is that of `x`. It must be that of `x + bias`.": (
                lambda x, bias: _softmax(x + bias, _of_row(x, np.maximum))
            ),
            _OVERFLOW: lambda x, bias: _softmax(x + bias, 0),
            _FROM_ZERO: lambda x, bias: _softmax(x + bias, _of_row(x + bias, np.maximum).clip(0)),
            _OWN_SUM: lambda x, bias: _softmax(x + bias, total=_of_lane),
        },
        hints=[
            "First make it right: take your `softmax`, and read `x[start + j] + bias[start + j]` wherever it read `x`.",
            "That reads both arrays three times. A row fits in `__shared__ float row[512]`.",
            "Have the first loop store each `x + bias` in `row[j]`, and have the other two read `row[j]`.",
        ],
        solution=SOLUTIONS / "biased_softmax.cu",
    ),
]
