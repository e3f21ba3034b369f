"""tensormap: a kernel writes a map field by field, and publishes it. No race is looked for on a map."""

from collections.abc import Iterator

import numpy as np

from explorer.ptx.instructions.table import builds
from explorer.ptx.memory import items
from explorer.ptx.syntax import Instruction
from explorer.ptx.tensor_maps import MAP_BYTES, MARK, RECORD
from explorer.ptx.threads import Threads
from explorer.ptx.values import Step, address_reader, reader, types_of

_PUBLISHING = "global shared::cta tensormap::generic release cta cluster gpu sys sync aligned"


@builds("tensormap", taking=f"replace tile global shared::cta b1024 {' '.join(RECORD.names or ())}")
def _replace(instruction: Instruction) -> Step:
    name = next(each for each in instruction.modifiers if each in (RECORD.names or ()))
    target, *axis, value = instruction.operands
    addresses, values = address_reader(target), reader(value, types_of(instruction)[-1])
    index = [each.value for each in axis]

    def step(threads: Threads) -> None:
        given = threads.of_lanes(values)
        for data, its, places in _maps(threads, instruction, "store", threads.of_lanes(addresses), None):
            records = data[places].view(RECORD)[:, 0]
            records[name][(slice(None), *index)], records["mark"] = given[its], MARK
            data[places] = records[:, None].view(np.uint8)

    return step


@builds("tensormap", taking=f"cp_fenceproxy {_PUBLISHING}")
def _publish(instruction: Instruction) -> Step:
    targets, sources = map(address_reader, instruction.operands[:2])

    def step(threads: Threads) -> None:
        content = np.zeros((len(threads.lanes), MAP_BYTES), np.uint8)
        for data, its, places in _maps(threads, instruction, "load", threads.of_lanes(sources), "shared"):
            content[its] = data[places]
        for data, its, places in _maps(threads, instruction, "store", threads.of_lanes(targets), "global"):
            data[places] = content[its]

    return step


def _maps(
    threads: Threads, instruction: Instruction, kind: str, addresses: np.ndarray, space: str | None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """A region's bytes, the active lanes that name it, and a row of places for each."""
    for region, its, _, places in threads.memory.reach(
        threads, instruction, kind, threads.lanes, addresses, MAP_BYTES, space or instruction.space
    ):
        yield items(region, 1, for_writing=kind == "store"), its, places[:, None] + np.arange(MAP_BYTES)
