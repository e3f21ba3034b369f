"""PTX's types, and reading and writing operands. A register holds bits: an unsigned array, or a bool one.

A value that is the same in every thread has one element, and NumPy broadcasts it.
"""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.ptx.syntax import SINK, Address, Immediate, Instruction, Register, Unsupported

if TYPE_CHECKING:
    from explorer.ptx.threads import Threads

Step = Callable[["Threads"], None]
Reader = Callable[["Threads"], np.ndarray]
Writer = Callable[["Threads", np.ndarray], None]

STORAGE = {1: np.dtype(bool), **{bits: np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)}}
# The types that NumPy lacks are read as their bits.
TYPES: dict[str, np.dtype] = {
    "pred": STORAGE[1],
    **{f"{kind}{bits}": STORAGE[bits] for kind in "bu" for bits in (8, 16, 32, 64)},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **dict.fromkeys(("bf16", "e4m3x2", "e5m2x2"), STORAGE[16]),
    **dict.fromkeys(("f16x2", "bf16x2", "tf32", "s16x2", "u16x2"), STORAGE[32]),
    "f32x2": STORAGE[64],
}


def bits_of(kind: str) -> int:
    if kind == "b128":
        return 128
    if kind not in TYPES:
        raise ValueError(f"{kind!r} is not a type")
    return 1 if kind == "pred" else 8 * TYPES[kind].itemsize


def types_of(instruction: Instruction) -> list[str]:
    return [each for each in instruction.modifiers if each in TYPES]


def vector_length(instruction: Instruction) -> int:
    return next((int(each[1:]) for each in instruction.modifiers if re.fullmatch(r"v\d", each)), 1)


def constant(immediate: Immediate, kind: str) -> np.ndarray:
    dtype, value = TYPES[kind], immediate.value
    if immediate.float_bits:
        bits = np.array([value], STORAGE[immediate.float_bits])
        return (
            bits.view(f"float{immediate.float_bits}").astype(dtype)
            if dtype.kind == "f"
            else bits.astype(dtype)
        )
    if dtype.kind in "fb":
        return np.array([value], dtype)
    return np.array([int(value) % 2**64], np.uint64).astype(dtype)


def reader(operand: Any, kind: str) -> Reader:
    """A register wider than the type gives its low bits."""
    dtype = TYPES[kind]
    if isinstance(operand, Immediate):
        value = constant(operand, kind)
        return lambda threads: value
    if not isinstance(operand, Register):
        raise Unsupported(f"the operand {getattr(operand, 'name', operand)}")
    name, storage = operand.name, STORAGE[bits_of(kind)]
    if operand.is_negated:
        return lambda threads: ~threads.registers[name]
    if STORAGE[operand.bits] != storage:
        return lambda threads: threads.registers[name].astype(storage).view(dtype)
    if dtype == storage:
        return lambda threads: threads.registers[name]
    return lambda threads: threads.registers[name].view(dtype)


def writer(operand: Any, kind: str) -> Writer:
    """It converts the value to the type. A wider register gets it extended, by its sign if the type has one."""
    if operand == SINK:
        return lambda threads, value: None
    name, dtype, storage = operand.name, TYPES[kind], STORAGE[operand.bits]
    extended = dtype if dtype.kind == "i" else STORAGE[bits_of(kind)]

    def write(threads: "Threads", value: np.ndarray) -> None:
        value = value.astype(dtype, copy=False)
        value = (
            value.view(storage)
            if dtype.itemsize == storage.itemsize
            else value.view(extended).astype(storage)
        )
        keeps = threads.keeps
        if keeps and (keeps > 1 or name not in threads.temporaries):
            value = np.where(threads.active, value, threads.registers[name])
        threads.registers[name] = value

    return write


def address_reader(address: Address) -> Reader:
    """As signed 64-bit numbers, so that a place just before an array reads as that."""
    is_narrow = isinstance(address.base, Register) and address.base.bits == 32
    kind = "s32" if is_narrow else "s64"
    base, offset = reader(address.base, kind), constant(Immediate(address.offset), kind)
    return lambda threads: (base(threads) + offset).astype(np.int64, copy=False)


def pure(instruction: Instruction, function: Callable[..., Any], result: str, *sources: str) -> Step:
    """An instruction whose first operand is a function of the others."""
    write = writer(instruction.operands[0], result)
    reads = [reader(operand, kind) for operand, kind in zip(instruction.operands[1:], sources, strict=True)]
    return lambda threads: write(threads, function(*[read(threads) for read in reads]))


def elements(operand: Any) -> tuple[Any, ...]:
    return operand if isinstance(operand, tuple) else (operand,)
