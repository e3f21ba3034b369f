"""How much of each array's traffic gets past L1 and past L2, judged from the blocks that were traced."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from explorer.core.plan import Stage
from explorer.hardware.banks import SECTOR_BYTES
from explorer.hardware.device import Device
from explorer.prediction.model import L1_BYTES, l2_misses
from explorer.ptx import dataflow
from explorer.ptx.counts import DRAM_BYTES, Site, Traffic
from explorer.ptx.launch import Traced
from explorer.ptx.program import Program

L1_SHARE = 0.5  # of L1, that a table which all blocks read can keep
L2_SHARE = 0.6  # and of L2, whose two halves each hold a copy
QUEUE_BYTES = 512  # atomics on addresses this near wait for each other, as measured on an H100
FLOAT_TURN = 2.4  # and a float's on one address takes this much longer than an integer's


@dataclass(frozen=True)
class ArrayTraffic:
    """The loads, the stores or the atomics of one array in global memory, over the whole grid."""

    kind: str
    traffic: dict[Site, Traffic]
    distinct_bytes: float
    dram_bytes: float
    unshared: float  # of a block's misses in L1, the share that no other block on its SM has made up for

    @property
    def l2_bytes(self) -> float:
        sectors = (
            each.fewest_sectors if self.kind == "store" else each.missed_sectors
            for each in self.traffic.values()
        )
        return SECTOR_BYTES * self.unshared * sum(sectors)

    @property
    def scattered_lines(self) -> float:
        """Lines of 128 bytes that are asked of L2, beyond the fewest that would hold the data."""
        return self.unshared * sum(
            (each.wavefronts - each.ideal_wavefronts) * each.missed_sectors / each.sectors
            for each in self.traffic.values()
        )

    @property
    def queue(self) -> float:
        """Atomics that must be done one after another."""
        if self.kind != "atomic":
            return 0
        passes = float_turns = 0.0
        for site, each in self.traffic.items():
            is_float = site.instruction.has("f16", "f16x2", "bf16", "f32", "f64")
            # The compiler leaves it to one lane.
            is_joined = not is_float and math.isclose(each.turns, each.lanes)
            passes += each.sectors + (0 if is_joined else each.turns - each.requests)
            float_turns += FLOAT_TURN * each.turns * is_float
        return max(
            passes / max(1, self.distinct_bytes / QUEUE_BYTES),
            float_turns / max(1, self.distinct_bytes / DRAM_BYTES),
        )


def arrays_of(
    stage: Stage, program: Program, traced: Traced, device: Device, resident: int
) -> list[ArrayTraffic]:
    """`resident` blocks share an SM."""
    groups: dict[tuple[str, str], dict[Site, Traffic]] = defaultdict(dict)
    for site, each in traced.counts.traffic.items():
        if site.space == "global" and each.sectors:
            groups[site.name, site.kind][site] = each
    arrays = []
    for (name, kind), traffic in groups.items():
        addresses = dataflow.address_registers(site.instruction for site in traffic)
        is_by_data = bool(dataflow.from_data(program) & addresses)
        size = len(traced.buffers[name].data) if name in traced.buffers else math.inf
        asked = sum(each.block_bytes for each in traffic.values())
        distinct = max(1, min(size, _distinct_bytes(traffic, asked, traced.blocks, stage.blocks, is_by_data)))
        evicted = max(0, 1 - L2_SHARE * device.l2_bytes / distinct) if is_by_data else 0
        dram_bytes = (distinct + max(0, asked - distinct) * evicted) * (2 if kind == "atomic" else 1)
        missed = max(1, SECTOR_BYTES * sum(each.missed_sectors for each in traffic.values()))
        uses_l1 = kind == "load" and not any(site.instruction.is_streamed for site in traffic)
        kept = L1_SHARE * (L1_BYTES + device.shared_per_sm) / distinct if uses_l1 else 0
        unshared = min(1, max(1 - kept, distinct * device.sms / missed))
        arrays.append(ArrayTraffic(kind, traffic, distinct, dram_bytes, unshared))
    # Between two walks over its data, every block that runs reads its own, and has written half of its results.
    on_an_sm = (
        resident * sum(each.distinct_bytes / (1 + (each.kind != "load")) for each in arrays) / stage.blocks
    )
    l1_bytes = L1_BYTES + device.shared_per_sm - resident * stage.shared_bytes
    past_l1 = max(0, 1 - L1_SHARE * l1_bytes / max(1, on_an_sm))
    past_l2 = l2_misses(on_an_sm * min(device.sms, stage.blocks), device)
    return [_with_later_walks(each, program, past_l1, past_l2) for each in arrays]


def _with_later_walks(array: ArrayTraffic, program: Program, past_l1: float, past_l2: float) -> ArrayTraffic:
    """A loop may read again what an earlier one read. In a sample both are cut short, so that all seems to fit."""
    if array.kind != "load" or not past_l1:
        return array
    # An outer loop's latch comes last, so it stands for its inner loops too.
    walks = {one: latch for latch in program.blocks for each in latch.loop for one in each.instructions}
    first = {walks.get(site.instruction) for site, each in array.traffic.items() if each.block_bytes}
    traffic, again = dict(array.traffic), 0.0
    for site, each in array.traffic.items():
        if None not in first and walks.get(site.instruction) not in {None, *first}:
            again += SECTOR_BYTES * each.fewest_sectors
            traffic[site] = replace(
                each,
                missed_sectors=max(each.missed_sectors, past_l1 * each.sectors),
                missed_requests=max(each.missed_requests, past_l1 * each.requests),
            )
    later = {walks.get(site.instruction) for site in traffic} - first
    again = min(again, len(later) * array.distinct_bytes)
    return replace(array, traffic=traffic, dram_bytes=array.dram_bytes + past_l2 * again)


def _distinct_bytes(
    traffic: dict[Site, Traffic], asked: float, sampled_blocks: int, blocks: int, is_by_data: bool
) -> float:
    """What the whole grid touches, from how much the sampled blocks had in common. `asked` sums over its blocks."""
    sampled = sum(each.sampled_block_bytes for each in traffic.values())
    new = sum(each.sampled_new_bytes for each in traffic.values())
    if sampled_blocks == blocks or not sampled:
        return new
    each_block = sampled / sampled_blocks
    private = max(0, new - each_block) / (sampled - each_block)
    distinct = asked * (1 + private * (blocks - 1)) / blocks
    if is_by_data and sampled > new:  # they met by chance, which tells how far the addresses range
        distinct = min(distinct, sampled * new / (sampled - new))
    return max(new, distinct)
