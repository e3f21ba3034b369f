"""Each mode in NumPy, and random operands on which it is defined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.core.elementwise import Elementwise
from explorer.core.workload import Arrays, Expected
from explorer.tensors.strides import StridedStorage


def _power(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if x.dtype.kind == "f":
        return x**y
    return np.where((y < 0) & (np.abs(x) != 1), 0, x ** np.where(y < 0, y & 1, y))


_EXACT: dict[str, Callable[..., Any]] = {
    "relu": lambda x: np.where(x <= 0, 0, x),
    "negate": np.negative,
    "not": np.logical_not,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": lambda x, y: np.where(x > y, x, y),
    "min": lambda x, y: np.where(x < y, x, y),
    "floor_div": lambda x, y: np.floor(x / y) if x.dtype.kind == "f" else x // y,
    "mod": lambda x, y: np.fmod(x, y) if x.dtype.kind == "f" else x % y,
    "true_div": np.divide,
    "and": np.logical_and,
    "switch_gt0": lambda x, y: np.where(x > 0, y, 0),
    "clip": lambda x, y, z: np.where(x <= y, y, np.where(x <= z, x, z)),
    "cond_lt_mov": lambda x, y, z: np.where(x < y, z, 0),
    "cond_leq_mov": lambda x, y, z: np.where(x <= y, z, 0),
}
# For floats these are computed in float64, and a kernel may differ in its last bits.
_ROUNDED: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "logsigmoid": lambda x: -np.logaddexp(0, -x),
    "pow": _power,
    "sigmoid_grad": lambda x, y: x * (1 - x) * y,
    "softplus_grad": lambda x, y: y / (1 + np.exp(-x)),
    "fuse_mul_add3": lambda x, y, z: x * y + z,
}
_LARGEST = 2.0  # of a random float
_COMPARING = ("switch_gt0", "cond_lt_mov", "cond_leq_mov")


def compute(op: str, *operands: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        if op in _EXACT:
            return _EXACT[op](*operands)
        is_float = operands[0].dtype.kind == "f"
        return _ROUNDED[op](*(operand.astype(np.float64) if is_float else operand for operand in operands))


@dataclass(frozen=True)
class ElementwiseWorkload:
    problem: Elementwise

    def inputs(self) -> Arrays:
        """Drawn as buffers and then viewed, so that elements which share an address agree."""
        random = np.random.default_rng(0)
        return {
            name: StridedStorage(view.strides).load(self._draw(random, name, view.span), view.shape)
            for name, view in self.problem.views.items()
        }

    def expected(self, inputs: Arrays) -> dict[str, Expected]:
        op, dtype = self.problem.op, np.dtype(self.problem.dtype)
        values = compute(op, *(inputs[name] for name in self.problem.names))
        if op in _EXACT or dtype.kind != "f":
            return {"output": Expected(values)}
        limits = np.finfo(dtype)
        relative = float(limits.eps) * (1 if dtype == np.float16 else 8)
        # A staged multiply-add rounds its product, and the sum may cancel all but that error.
        absolute = _LARGEST**2 * limits.eps if op == "fuse_mul_add3" else limits.smallest_subnormal
        return {"output": Expected(values, float(absolute), relative)}

    def _draw(self, random: np.random.Generator, name: str, count: int) -> np.ndarray:
        op, dtype = self.problem.op, np.dtype(self.problem.dtype)
        if dtype.kind == "b":
            return random.integers(0, 2, count, np.uint8).view(bool)
        if op == "clip" and name != "x":
            return np.full(count, (-1 if name == "y" else 1) * (50 if dtype.kind == "i" else 1), dtype)
        if op in _COMPARING and (name == "x" or (name == "y" and op != "switch_gt0")):
            return random.integers(-3, 4, count, np.int8).astype(dtype)  # few values, so that ties happen
        if dtype.kind == "i":
            largest = 6 if op == "pow" else 100
            values = random.integers(-largest, largest + 1, count, np.int32)
        else:
            values = (random.random(count, np.float32) - 0.5) * (2 * _LARGEST)
        if op in ("log", "sqrt") or (op == "pow" and name == "x" and dtype.kind == "f"):
            values = np.abs(values) + 0.125
        elif op in ("true_div", "floor_div", "mod") and name == "y":
            values = np.where(np.abs(values) < 0.125, 1, values)
        return values.astype(dtype, copy=False)
