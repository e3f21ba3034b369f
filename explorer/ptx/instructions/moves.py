"""Moves, selections and comparisons."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.ptx.instructions.formats import decode, encode, flushed, is_float
from explorer.ptx.instructions.table import builds
from explorer.ptx.linker import LOCAL_SLOT, PARAMETER_SLOT, SHARED_SLOT, base_of
from explorer.ptx.syntax import Instruction
from explorer.ptx.threads import Threads
from explorer.ptx.values import TYPES, Reader, Step, bits_of, elements, pure, reader, types_of, writer

_ORDERED: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")},
    "ne": lambda a, b: (a < b) | (a > b),
    "num": lambda a, b: (a == a) & (b == b),
}
_OPPOSITES = {"equ": "ne", "neu": "eq", "ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt", "nan": "num"}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **_ORDERED,
    **{name: _ORDERED[same] for name, same in {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.items()},
    **{name: lambda a, b, other=other: ~_ORDERED[other](a, b) for name, other in _OPPOSITES.items()},
}
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


@builds("mov")
def _move(instruction: Instruction) -> Step:
    (kind,), (target, source) = types_of(instruction), instruction.operands
    if not isinstance(target, tuple) and not isinstance(source, tuple):
        return pure(instruction, lambda value: value, kind, kind)
    bits = bits_of(kind) // len(target if isinstance(target, tuple) else source)
    if isinstance(source, tuple):
        reads, write = [reader(each, f"b{bits}") for each in source], writer(target, kind)
        return lambda threads: write(
            threads,
            sum(read(threads).astype(TYPES[kind]) << bits * place for place, read in enumerate(reads)),  # type: ignore[arg-type]
        )
    read, writes = reader(source, kind), [writer(each, f"b{bits}") for each in target]

    def unpack(threads: Threads) -> None:
        whole = read(threads)
        for place, write in enumerate(writes):
            write(threads, whole >> bits * place)

    return unpack


@builds("selp")
def _select(instruction: Instruction) -> Step:
    (kind,) = types_of(instruction)
    return pure(instruction, lambda a, b, chosen: np.where(chosen, a, b), kind, kind, kind, "pred")


@builds("slct", taking="ftz")
def _select_by_sign(instruction: Instruction) -> Step:
    kind, sign = types_of(instruction)
    read_sign, (target, *sources) = (
        _comparable(instruction, instruction.operands[3], sign),
        instruction.operands,
    )
    write, a, b = writer(target, kind), reader(sources[0], kind), reader(sources[1], kind)
    return lambda threads: write(threads, np.where(read_sign(threads) >= 0, a(threads), b(threads)))


def _comparable(instruction: Instruction, operand: Any, kind: str) -> Reader:
    read = reader(operand, kind)
    if instruction.has("ftz"):
        return lambda threads: flushed(decode(read(threads), kind), kind)
    return (lambda threads: decode(read(threads), kind)) if kind in ("bf16", "f16x2", "bf16x2") else read


@builds("setp", "set", taking=" ".join((*COMPARISONS, *LOGIC, "ftz")))
def _compare(instruction: Instruction) -> Step:
    kinds, (targets, left, right, *third) = types_of(instruction), instruction.operands
    compare, is_pair = COMPARISONS[instruction.modifiers[0]], kinds[-1].endswith("x2")
    a, b = (_comparable(instruction, each, kinds[-1]) for each in (left, right))
    other = reader(third[0], "pred") if third else None
    result = kinds[0] if instruction.opcode == "set" else "pred"
    writes = [writer(each, result) for each in elements(targets)]

    def step(threads: Threads) -> None:
        holds = compare(a(threads), b(threads))
        results = list(holds.T) if is_pair else [holds, ~holds] if len(writes) > 1 else [holds]
        if other:
            results = [LOGIC[instruction.modifiers[1]](each, other(threads)) for each in results]
        if result != "pred":
            results = [_truth(np.stack(results, axis=1) if is_pair else results[0], result)]
        for write, each in zip(writes, results, strict=True):
            write(threads, each)

    return step


def _truth(holds: np.ndarray, kind: str) -> np.ndarray:
    """True is 1.0 as a float, and all ones as an integer or as a half of one."""
    if is_float(kind):
        return encode(holds.astype(np.float64), kind)
    return holds @ np.array([0xFFFF, 0xFFFF0000], np.uint32) if holds.ndim == 2 else -holds.astype(np.int32)


@builds("cvta")
def _convert_address(instruction: Instruction) -> Step:
    (kind,), slot = types_of(instruction), {"shared": SHARED_SLOT, "local": LOCAL_SLOT}.get(instruction.space)
    if instruction.space == "param":  # its address has the base already, unless it was cut to 32 bits
        return pure(instruction, lambda a: a | np.uint64(base_of(PARAMETER_SLOT)), kind, kind)
    base = np.array([base_of(slot) if slot else 0], np.uint64)
    return pure(instruction, lambda a: a - base if instruction.has("to") else a + base, kind, kind)


@builds("isspacep")
def _is_in_space(instruction: Instruction) -> Step:
    slots = {"shared": SHARED_SLOT, "local": LOCAL_SLOT}
    if slot := slots.get(instruction.space):
        return pure(instruction, lambda address: address >> 40 == slot, "pred", "u64")
    return pure(
        instruction,
        lambda address: (address >> 40 > LOCAL_SLOT) == (instruction.space == "global"),
        "pred",
        "u64",
    )
