"""atom and red."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from explorer.ptx.instructions.floating import extreme
from explorer.ptx.instructions.formats import decode, encode, flushed, is_float, rounded
from explorer.ptx.instructions.table import builds
from explorer.ptx.memory import items
from explorer.ptx.syntax import Instruction
from explorer.ptx.threads import Threads
from explorer.ptx.values import TYPES, Step, address_reader, elements, reader, types_of, writer

_UPDATES: dict[str, Callable[..., Any]] = {
    **{"add": np.add, "min": np.minimum, "max": np.maximum},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}
_ONE_BY_ONE = 64  # lanes on one address, past which an operation that can is accumulated at once
_ORDERING = "relaxed acquire release acq_rel cta cluster gpu sys"
_MODIFIERS = f"global shared shared::cta shared::cluster {_ORDERING} L2::cache_hint noftz v2 v4 v8"


def _update(name: str, kind: str) -> Callable[..., Any]:
    if not is_float(kind) or (name == "add" and TYPES[kind].kind == "f"):
        return _UPDATES[name]
    function: Callable[..., Any] = np.add if name == "add" else partial(extreme, is_least=name == "min")
    return lambda old, new: encode(rounded(function(decode(old, kind), decode(new, kind)), kind), kind)


def reduction(name: str, kind: str) -> Callable[[np.ndarray, np.ndarray, np.ndarray], object]:
    """For TMA: it updates memory at some indices, which may repeat, with as many values."""
    return lambda memory, index, values: _in_turn(memory, index, _update(name, kind), [values])


def _add_flushing(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Global memory's float32 adder has no subnormal numbers."""
    return flushed(flushed(old, "f32") + flushed(new, "f32"), "f32")


def _has_tiny(*terms: np.ndarray) -> bool:
    """If not, no sum of them is subnormal."""
    return any(((np.abs(each) < 2.0**-102) & (each != 0)).any() for each in terms)


@builds("atom", "red", taking=f"{_MODIFIERS} {' '.join(_UPDATES)}")
def _atomic(instruction: Instruction) -> Step:
    """Each element of a vector is updated on its own."""
    (kind,), operands = types_of(instruction), list(instruction.operands)
    name = next(each for each in instruction.modifiers if each in _UPDATES)
    writes = (
        [writer(each, kind) for each in elements(operands.pop(0))] if instruction.opcode == "atom" else []
    )
    addresses, update, dtype = address_reader(operands[0]), _update(name, kind), TYPES[kind]
    sources = zip(*map(elements, operands[1 : 2 + (name == "cas")]), strict=True)
    reads = [[reader(each, kind) for each in element] for element in sources]
    size = dtype.itemsize * len(reads)

    def step(threads: Threads) -> None:
        if instruction.has("release", "acq_rel"):
            threads.fence()
        old = np.zeros((len(reads), threads.count), dtype)
        for region, lanes, places in threads.memory.locate(
            threads, instruction, "atomic", addresses(threads), size
        ):
            if shadow := threads.memory.shadows.get(region):
                shadow.read(threads, instruction, lanes, places, size)
            memory = items(region, size, for_writing=True).view(dtype)
            for element, its in enumerate(reads):
                given = [np.broadcast_to(read(threads), threads.count)[lanes] for read in its]
                index = places // dtype.itemsize + element
                flushes = kind == "f32" and region.space == "global" and _has_tiny(memory[index], *given)
                old[element, lanes] = _in_turn(memory, index, _add_flushing if flushes else update, given)
        for write, values in zip(writes, old, strict=False):
            write(threads, values)

    return step


def _compare_and_swap(
    memory: np.ndarray, index: np.ndarray, expected: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """A pass for each swap on one address, since the many lanes that fail need no turn of their own."""
    old, lanes = np.empty(len(index), memory.dtype), np.arange(len(index))
    while len(lanes):
        old[lanes] = found = memory[index[lanes]]
        able = lanes[(found == expected[lanes]) & (found != new[lanes])]
        if not len(able):
            break
        places, first = np.unique(index[able], return_index=True)
        memory[places] = new[able[first]]
        nearest = np.searchsorted(places, index[lanes]).clip(max=len(places) - 1)
        lanes = lanes[(places[nearest] == index[lanes]) & (lanes > able[first][nearest])]
    return old


def _in_turn(memory: np.ndarray, index: np.ndarray, update: Any, given: list[np.ndarray]) -> np.ndarray:
    """Lanes on one address go in their order. Returns what each found there."""
    if update is _UPDATES["cas"]:
        return _compare_and_swap(memory, index, *given)
    order = np.argsort(index, kind="stable")
    starts = np.flatnonzero(np.diff(index[order], prepend=-1))
    lengths, old = np.diff(starts, append=len(order)), np.empty(len(order), memory.dtype)
    if isinstance(update, np.ufunc):
        for start, length in zip(starts[lengths > _ONE_BY_ONE], lengths[lengths > _ONE_BY_ONE], strict=True):
            lanes = order[start : start + length]
            running = update.accumulate(
                np.append(memory[index[lanes[0]]], given[0][lanes]), dtype=memory.dtype
            )
            old[lanes], memory[index[lanes[0]]] = running[:-1], running[-1]
        lengths = np.where(lengths > _ONE_BY_ONE, 0, lengths)
    for turn in range(lengths.max()):
        lanes = order[starts[lengths > turn] + turn]
        old[lanes] = memory[index[lanes]]
        memory[index[lanes]] = update(old[lanes], *(each[lanes] for each in given))
    return old
