"""Floating-point arithmetic. An .approx instruction gives the correctly rounded result, which is within its bounds."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from explorer.ptx.instructions.formats import (
    decode,
    finished,
    flushed,
    format_of,
    fused,
    is_float,
    rounded,
    rounding_of,
    to_odd,
    two_sum,
)
from explorer.ptx.instructions.table import builds
from explorer.ptx.syntax import Instruction
from explorer.ptx.values import Step, pure, types_of

Function = Callable[..., Any]

_NEAREST: dict[str, Function] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide},
    **{"sqrt": np.sqrt, "rcp": np.reciprocal, "neg": np.negative, "abs": np.abs},
}
_APPROXIMATE: dict[str, Function] = {
    **{"ex2": np.exp2, "lg2": np.log2, "sin": np.sin, "cos": np.cos, "tanh": np.tanh},
    **{"sqrt": np.sqrt, "rcp": np.reciprocal, "rsqrt": lambda a: 1 / np.sqrt(a)},
    "div": lambda a, b: np.where(np.abs(b) > 2.0**126, a * (1 / b * 0), a / b),  # the reciprocal is flushed
}
_AS_FUSED: dict[str, Function] = {
    "fma": lambda a, b, c: (a, b, c),
    "mad": lambda a, b, c: (a, b, c),
    "add": lambda a, b: (a, 1.0, b),
    "sub": lambda a, b: (a, 1.0, -b),
    "mul": lambda a, b: (a, b, np.copysign(0.0, a * b)),
}
_CLASSES: dict[str, Function] = {
    "finite": lambda size, smallest: size < np.inf,
    "infinite": lambda size, smallest: size == np.inf,
    "number": lambda size, smallest: size == size,
    "notanumber": lambda size, smallest: size != size,
    "normal": lambda size, smallest: (size < np.inf) & ((size >= smallest) | (size == 0)),
    "subnormal": lambda size, smallest: (size > 0) & (size < smallest),
}


def _step(instruction: Instruction, function: Function) -> Step:
    (kind,) = types_of(instruction)
    return pure(instruction, function, kind, *[kind] * (len(instruction.operands) - 1))


def _in_float64(instruction: Instruction, function: Function, quick: Function | None = None) -> Step | None:
    """For any format and modifiers. `function` gives its result rounded.

    `quick` gives the nearest one for float32 operands, which serves while .ftz has nothing to flush.
    """
    (kind,) = types_of(instruction)
    flush: Function = partial(flushed, kind=kind) if instruction.has("ftz") else lambda values: values

    def compute(*operands: np.ndarray) -> np.ndarray:
        return finished(flush(function(*(flush(decode(each, kind)) for each in operands))), kind, instruction)

    def compute_quickly(*operands: np.ndarray) -> np.ndarray:
        assert quick
        result = quick(*operands).astype(np.float32, copy=False)
        is_tiny = any((each.view(np.uint32) * 2 - 1).min() < 2**24 for each in (result, *operands))
        return compute(*operands) if is_tiny else result

    if quick and kind == "f32" and not instruction.has("rz", "rm", "rp", "sat"):
        return _step(instruction, compute_quickly)
    return _step(instruction, compute) if is_float(kind) else None


def _fma32(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Rounding to float64 first does harm only where that lands halfway between two float32."""
    product = a.astype(np.float64) * b
    total = product + c
    if len(ties := (total.view(np.uint64) << 35 == 1 << 63).nonzero()[0]):
        terms = (each[ties] if len(each) > 1 else each for each in (product, c))
        total[ties] = to_odd(*two_sum(*terms))
    return total


@builds("add", "sub", "fma", taking="rn")
def _mixed(instruction: Instruction) -> Step | None:
    """Blackwell's, in which all but the last operand have 16 bits."""
    if len(kinds := types_of(instruction)) != 2:
        return None
    narrow = kinds[1]
    function: Function = _NEAREST.get(instruction.opcode, _fma32)

    def compute(*operands: np.ndarray) -> np.ndarray:
        return function(*(decode(each, narrow).astype(np.float32) for each in operands[:-1]), operands[-1])

    return pure(instruction, compute, "f32", *[narrow] * (len(instruction.operands) - 2), "f32")


@builds(*_NEAREST, "fma", "mad", taking="rn full")
def _native(instruction: Instruction) -> Step | None:
    """The common forms, which NumPy has too."""
    (kind,) = types_of(instruction)
    if instruction.opcode in _NEAREST:
        return _step(instruction, _NEAREST[instruction.opcode]) if kind in ("f16", "f32", "f64") else None
    return _step(instruction, _fma32) if kind == "f32" else None


@builds(*_AS_FUSED, taking="rn rz rm rp ftz sat relu")
def _sum_of_product(instruction: Instruction) -> Step | None:
    (kind,), mode = types_of(instruction), rounding_of(instruction)

    def compute(*operands: np.ndarray) -> np.ndarray:
        a, b, c = _AS_FUSED[instruction.opcode](*operands)
        total, error = fused(a, b, c) if kind == "f64" else two_sum(a * b, c)
        if mode == "rm":  # terms that cancel give -0
            total = np.where((total == 0) & (error == 0), -(-a * b - c), total)
        return rounded(total, kind, mode, error, instruction.has("ftz"))

    return _in_float64(instruction, compute, _NEAREST.get(instruction.opcode, _fma32))


@builds("div", "rcp", "sqrt", "neg", "abs", taking="rn rz rm rp ftz full")
def _quotient_or_root(instruction: Instruction) -> Step | None:
    """A float64 result has enough bits to be rounded again to any narrower format."""
    (kind,), mode, opcode = types_of(instruction), rounding_of(instruction), instruction.opcode

    def compute(*operands: np.ndarray) -> np.ndarray:
        result, error = _NEAREST[opcode](*operands), None
        if kind == "f64" and mode != "rn":
            divisor = result if opcode == "sqrt" else operands[-1]
            rest, lost = fused(-result, divisor, 1.0 if opcode == "rcp" else operands[0])
            error = np.where(rest == 0, lost, rest) * np.sign(divisor)
        return rounded(result, kind, mode, error, instruction.has("ftz"))

    return _in_float64(instruction, compute)


@builds(*_APPROXIMATE, taking="approx ftz")
def _approximate(instruction: Instruction) -> Step | None:
    (kind,), function = types_of(instruction), _APPROXIMATE[instruction.opcode]
    if kind == "f64" and instruction.has("ftz"):  # these see and give only the upper words
        return _in_float64(instruction, lambda a: _upper_word(function(_upper_word(a))))
    return _in_float64(
        instruction,
        lambda *operands: rounded(function(*operands), kind),
        lambda *operands: function(*(each.astype(np.float64) for each in operands)),
    )


@builds("sin", "cos", taking="approx 2pi ftz")
def _of_turns(instruction: Instruction) -> Step | None:
    function = _APPROXIMATE[instruction.opcode]
    return _in_float64(instruction, lambda turns: rounded(function(2 * np.pi * np.fmod(turns, 1)), "f32"))


def _upper_word(values: np.ndarray) -> np.ndarray:
    return (values.view(np.uint64) >> 32 << 32).view(np.float64)


def extreme(a: np.ndarray, b: np.ndarray, is_least: bool) -> np.ndarray:
    """A NaN loses to any number, and -0 is below +0."""
    low, high = (a, b) if is_least else (b, a)
    return np.where((low < high) | (b != b) | ((a == b) & np.signbit(low)), a, b)


@builds("min", "max", taking="ftz NaN xorsign abs")
def _min_or_max(instruction: Instruction) -> Step | None:
    pick = partial(extreme, is_least=instruction.opcode == "min")
    if instruction.modifiers in (("f32",), ("f64",)) and len(instruction.operands) == 3:
        return _step(instruction, pick)

    def compute(*operands: np.ndarray) -> np.ndarray:
        result = reduce(pick, map(np.abs, operands) if instruction.has("abs") else operands)
        if instruction.has("xorsign"):
            result = np.where(np.signbit(operands[0]) ^ np.signbit(operands[1]), -result, result)
        if instruction.has("NaN"):
            result = np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, result)
        return result

    return _in_float64(instruction, compute)


@builds("copysign", taking="")
def _copy_sign(instruction: Instruction) -> Step:
    return _step(instruction, lambda sign, size: np.copysign(size, sign))


@builds("testp", taking=" ".join(_CLASSES))
def _test(instruction: Instruction) -> Step:
    name, kind = instruction.modifiers
    return pure(instruction, lambda a: _CLASSES[name](np.abs(a), format_of(kind).smallest), "pred", kind)
