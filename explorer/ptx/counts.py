"""Count what a run does. Requests are logged as they come, and worked out many at a time."""

from collections import defaultdict
from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np

from explorer.hardware.banks import LANES, LINE_BYTES, SECTOR_BYTES, WORD_BYTES
from explorer.ptx import requests
from explorer.ptx.program import BasicBlock
from explorer.ptx.regions import Buffer, Region
from explorer.ptx.requests import IDLE, firsts
from explorer.ptx.syntax import Instruction
from explorer.ptx.tensor_maps import PIECE_BYTES

DRAM_BYTES = 64  # what DRAM delivers at the least
_MOST_LOGGED_LANES = 2**20


@dataclass
class Traffic:
    """One instruction's requests to one region, over the whole grid."""

    requests: float = 0
    lanes: float = 0
    sectors: float = 0
    fewest_sectors: float = 0  # if each request's bytes lay side by side
    wavefronts: float = 0  # of shared memory, or 128-byte lines of L1
    ideal_wavefronts: float = 0
    turns: float = 0  # of an atomic: the most lanes of each request on one address
    missed_sectors: float = 0  # that its block has not loaded lately, so that L1 does not hold them
    missed_requests: float = 0
    block_bytes: float = 0  # that its block touches here for the first time, in DRAM's units
    # These two are of the blocks that ran, not scaled to the grid.
    sampled_block_bytes: float = 0
    sampled_new_bytes: float = 0  # that no block has touched before


class Site(NamedTuple):
    instruction: Instruction
    kind: str  # "load", "store" or "atomic"
    space: str
    name: str  # of the array
    size: int  # bytes for each lane, after any merging


@dataclass
class Counts:
    traffic: dict[Site, Traffic] = field(default_factory=dict)
    # The dearest request's 32 offsets.
    worst: dict[Site, tuple[int | None, ...]] = field(default_factory=dict)
    # How often each basic block ran: in warps, in threads, and in blocks of threads.
    visits: dict[BasicBlock, np.ndarray] = field(default_factory=dict)
    longest_block: float = 1  # the instructions on its path, over those of the average block


_COLUMNS = {each.name: index for index, each in enumerate(fields(Traffic))}


class Counter:
    """Each logged request and visit has a weight, which grows when later iterations like it are skipped."""

    def __init__(self, width: int, merged: dict[Instruction, int], l1_bytes: float) -> None:
        """`l1_bytes` is how much of L1 one block can count on."""
        self._width, self._merged, self._l1_bytes = width, merged, l1_bytes
        self.block_weights = np.ones(1)
        self._sites: dict[Site, int] = {}
        self._logged: list[tuple[Site, Region, np.ndarray, np.ndarray]] = []
        self._logged_lanes = 0
        self._site_of: list[int] = []
        self._weights: list[float] = []
        self._results: list[np.ndarray] = []
        self._visits: list[tuple[BasicBlock, np.ndarray]] = []
        self._visit_weights: list[float] = []
        self._lengths: list[tuple[np.ndarray, np.ndarray]] = []  # of each batch's blocks, with their weights
        self._touched: dict[tuple[Region, bool], np.ndarray] = {}
        self._worst: dict[Site, tuple[float, np.ndarray]] = {}

    def begin_batch(self, block_weights: np.ndarray) -> None:
        """Each block stands for this many of the grid's."""
        self._work_out()
        self.block_weights, self._last_mask = block_weights, None
        self._lengths.append((np.zeros(len(block_weights)), block_weights))

    def visit(self, block: BasicBlock, mask: np.ndarray) -> None:
        if mask is not self._last_mask:
            lanes = mask.reshape(len(self.block_weights), -1, LANES).sum(axis=2)
            figures = np.stack([(lanes > 0).sum(axis=1), lanes.sum(axis=1), lanes.any(axis=1)])
            self._last_mask, self._last_figures = mask, figures @ self.block_weights  # type: ignore[assignment]
            self._active_blocks = figures[2]
        self._lengths[-1][0][:] += len(block.instructions) * self._active_blocks
        self._visits.append((block, self._last_figures))
        self._visit_weights.append(1.0)

    def request(
        self,
        instruction: Instruction,
        kind: str,
        region: Region,
        lanes: np.ndarray,
        offsets: np.ndarray,
        size: int,
        weight: float = 1.0,
    ) -> None:
        size = self._merged.get(instruction, size)
        if not size or region.space == "param" or instruction.has("frame"):
            return
        site = Site(instruction, kind, region.space, region.name_at(int(offsets[0])), size)
        self._site_of.append(self._sites.setdefault(site, len(self._sites)))
        self._weights.append(weight)
        self._logged.append((site, region, lanes, offsets))
        self._logged_lanes += len(lanes) + LANES
        if self._logged_lanes > _MOST_LOGGED_LANES:
            self._work_out()

    def stream(
        self, instruction: Instruction, kind: str, region: Region, lanes: np.ndarray, offsets: np.ndarray
    ) -> None:
        """The pieces of a TMA copy or a wgmma count as requests of 32 pieces. They meet no bank conflict."""
        if region.space == "shared":
            warps = lanes[np.flatnonzero(np.diff(lanes >> 5, prepend=-1))] & -LANES
            warps, lane = np.unique(warps)[:, None], np.arange(LANES)
            run = np.tile(offsets.min() + PIECE_BYTES * lane, len(warps))
            self.request(
                instruction, kind, region, (warps + lane).reshape(-1), run, PIECE_BYTES, len(lanes) / len(run)
            )
        else:
            starts = np.flatnonzero(np.diff(lanes, prepend=-1))
            lane = (np.arange(len(lanes)) - np.repeat(starts, np.diff(starts, append=len(lanes)))) % LANES
            self.request(instruction, kind, region, (lanes & -LANES) + lane, offsets, PIECE_BYTES)

    def mark(self) -> tuple[int, int]:
        return len(self._weights), len(self._visits)

    def repeat(
        self, since: tuple[int, int], times: float, by_block: np.ndarray, loop: set[BasicBlock]
    ) -> None:
        """What a loop did since a mark counts this many times more, which is the mean of `by_block`.

        Other warps may have been in other loops meanwhile.
        """
        inside = {each for block in loop for each in block.everything}
        sites = {number for site, number in self._sites.items() if site.instruction in inside}
        for index in range(since[0], len(self._weights)):
            self._weights[index] *= 1 + times * (self._site_of[index] in sites)
        length = 0.0
        for index, (block, _) in enumerate(self._visits[since[1] :], since[1]):
            if block in loop:
                length += len(block.instructions) * self._visit_weights[index]
                self._visit_weights[index] *= 1 + times
        self._lengths[-1][0][:] += by_block * length

    def totals(self) -> Counts:
        self._work_out()
        sums = np.zeros((len(self._sites), len(_COLUMNS)))
        if self._results:
            np.add.at(sums, self._site_of, np.concatenate(self._results) * np.array(self._weights)[:, None])
        visits: dict[BasicBlock, np.ndarray] = defaultdict(lambda: np.zeros(3))
        for (block, figures), weight in zip(self._visits, self._visit_weights, strict=True):
            visits[block] += weight * figures
        worst = {
            site: tuple(None if offset == IDLE else offset for offset in row.tolist())
            for site, (_, row) in self._worst.items()
        }
        traffic = {site: Traffic(*row) for site, row in zip(self._sites, sums.tolist(), strict=True)}
        lengths, weights = np.concatenate(self._lengths or [(np.ones(1), np.ones(1))], axis=1)
        return Counts(
            traffic, worst, dict(visits), max(1, lengths.max() / max(1, np.average(lengths, weights=weights)))
        )

    def _work_out(self) -> None:
        logged, self._logged, self._logged_lanes = self._logged, [], 0
        results = np.zeros((len(logged), len(_COLUMNS)))
        groups = defaultdict(list)
        for index, (site, region, _, _) in enumerate(logged):
            groups[region, site.size, site.kind, site.instruction.is_streamed].append(index)
        for (region, size, kind, is_streamed), members in groups.items():
            addresses, entry, blocks = self._by_request([logged[index] for index in members], members)
            elapsed = entry * (sum(len(each[2]) for each in logged) / len(logged) / len(self.block_weights))
            figures = self._figures(region, kind, size, addresses, blocks, elapsed * size)
            if is_streamed and "sectors" in figures:  # TMA goes past L1
                figures |= {"missed_sectors": figures["sectors"], "missed_requests": figures["requests"]}
            for name, values in figures.items():
                weights = values if name.startswith("sampled") else values * self.block_weights[blocks]
                results[:, _COLUMNS[name]] += np.bincount(entry, weights, len(logged))
            self._keep_worst(logged, entry, figures.get("sectors", figures["wavefronts"]), addresses)
        self._results.append(results)

    def _by_request(self, logged: list, numbers: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A row of addresses for each warp's request, with its number in the log and its block."""
        offsets, everyone = (
            np.concatenate([each[3] for each in logged]),
            self._width * len(self.block_weights),
        )
        if not logged[0][0].instruction.is_streamed and len(offsets) == everyone * len(logged):
            blocks = np.arange(0, everyone, LANES) // self._width
            return offsets.reshape(-1, LANES), np.repeat(numbers, len(blocks)), np.tile(blocks, len(logged))
        lanes = np.concatenate([each[2] for each in logged])
        entry = np.repeat(numbers, [len(each[2]) for each in logged])
        starts = np.ones(len(lanes), bool)
        starts[1:] = (lanes[1:] >> 5 != lanes[:-1] >> 5) | (entry[1:] != entry[:-1])
        starts[1:] |= lanes[1:] <= lanes[:-1]  # a stream has many requests from one warp
        addresses = np.full((np.count_nonzero(starts), LANES), IDLE)
        addresses[np.cumsum(starts) - 1, lanes & 31] = offsets
        return addresses, entry[starts], lanes[starts] // self._width

    def _figures(
        self,
        region: Region,
        kind: str,
        size: int,
        addresses: np.ndarray,
        blocks: np.ndarray,
        elapsed: np.ndarray,
    ) -> dict[str, np.ndarray]:
        figures = {"requests": np.ones(len(addresses)), "lanes": (addresses != IDLE).sum(axis=1)}
        if region.space == "shared":
            figures["wavefronts"], figures["ideal_wavefronts"] = requests.wavefronts(addresses, size)
            if kind != "atomic":
                return figures
        ordered = np.sort(addresses, axis=1)
        distinct = firsts(ordered).sum(axis=1)
        if kind == "atomic":
            figures["turns"] = requests.most_on_one_address(ordered)
        if region.space in ("local", "const"):  # lanes are served together only at one offset
            words = max(1, size // WORD_BYTES) if region.space == "local" else 1
            figures["wavefronts"], figures["ideal_wavefronts"] = distinct * words, figures["requests"] * words
        elif isinstance(region, Buffer):
            sectors = ordered // SECTOR_BYTES
            is_first = firsts(sectors)
            figures["sectors"] = is_first.sum(axis=1)
            figures["fewest_sectors"] = -(-distinct * size // SECTOR_BYTES)
            figures["wavefronts"] = firsts(ordered // LINE_BYTES).sum(axis=1)
            figures["ideal_wavefronts"] = -(-distinct * size // LINE_BYTES)
            figures |= self._reuse(region, kind, np.nonzero(is_first)[0], sectors[is_first], blocks, elapsed)
        return figures

    def _reuse(
        self,
        buffer: Buffer,
        kind: str,
        rows: np.ndarray,
        sectors: np.ndarray,
        blocks: np.ndarray,
        elapsed: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """L1 holds a sector while its block has since asked for less than its share of L1."""
        count, per_unit = len(blocks), DRAM_BYTES // SECTOR_BYTES
        keys = (blocks[rows] << 40) + sectors
        order = np.argsort(keys, kind="stable")
        keys, rows, units = keys[order], rows[order], sectors[order] // per_unit
        is_missed = np.ones(len(keys), bool)
        if kind == "load":
            is_missed[1:] = (keys[1:] != keys[:-1]) | (np.diff(elapsed[rows]) > self._l1_bytes)
        missed = np.bincount(rows[is_missed], minlength=count)
        starts = np.flatnonzero(np.diff(keys // per_unit, prepend=-1))
        units, first_rows = units[starts], np.minimum.reduceat(rows, starts)
        touched = self._touched.get((buffer, kind == "load"))
        if touched is None:
            touched = self._touched[buffer, kind == "load"] = np.zeros(
                len(buffer.data) // DRAM_BYTES + 1, bool
            )
        unique = np.unique(units, return_index=True)[1]
        new = unique[~touched[units[unique]]]
        touched[units] = True
        in_block = DRAM_BYTES * np.bincount(first_rows, minlength=count)
        return {
            "missed_sectors": missed,
            "missed_requests": missed > 0,
            "block_bytes": in_block,
            "sampled_block_bytes": in_block,
            "sampled_new_bytes": DRAM_BYTES * np.bincount(first_rows[new], minlength=count),
        }

    def _keep_worst(self, logged: list, entry: np.ndarray, costs: np.ndarray, addresses: np.ndarray) -> None:
        starts = np.flatnonzero(np.diff(entry, prepend=-1))
        ends, dearest = [*starts[1:].tolist(), len(entry)], np.maximum.reduceat(costs, starts).tolist()
        for start, end, cost in zip(starts.tolist(), ends, dearest, strict=True):
            site = logged[entry[start]][0]
            if cost > self._worst.get(site, (0,))[0]:
                self._worst[site] = cost, addresses[start + costs[start:end].argmax()].copy()
