"""Every byte that MegEngine's im2col convolution asks for: a bundle that holds one bundle per worker."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from explorer.algorithms.im2col.micro_kernels import MicroKernel
from explorer.algorithms.im2col.tiles import Tiles, product_shape
from explorer.core.conv import Conv
from explorer.core.workspace import Slot, SlotKind, Workspace
from explorer.tensors.bundles import Bundle
from explorer.units import ceil_div, round_up

PADDED, FILTER, WORKER = "padded input", "packed filter", "worker"
PANEL, COLUMNS, SUMS, RESIDUAL = "packed columns", "columns", "sums", "residual tile"
COLUMNS_THEN_SUMS = "columns, then sums"


@dataclass(frozen=True)
class Sizes:
    problem: Conv
    kernel: MicroKernel
    tiles: Tiles
    workers: int
    preprocess: bool
    vendor_bytes: int = 0  # of one packed channel tile, in ONLY_PACKA

    @property
    def channel_tiles(self) -> int:
        return ceil_div(product_shape(self.problem)[0], self.tiles.channels)

    @property
    def pixel_tiles(self) -> int:
        return ceil_div(product_shape(self.problem)[2], self.tiles.pixels)

    @property
    def tasks(self) -> int:
        return self.problem.batch * self.problem.groups * self.pixel_tiles * self.channel_tiles

    @property
    def stage_tasks(self) -> dict[str, int]:
        """The parallel tasks of each stage that upstream runs on a call."""
        problem, tasks = self.problem, {}
        if self.packed_filter.size and not self.preprocess:
            strips = ceil_div(product_shape(problem)[0], self.kernel.block[0])
            per_group = strips if self.kernel.mode == "DEFAULT" else self.channel_tiles
            tasks["pack the filter"] = problem.groups * per_group
        if self.padded_input.size:
            tasks["pad the input"] = problem.batch * problem.channels // self.kernel.pack
        return {**tasks, "unfold and multiply": self.tasks}

    @property
    def padded_input(self) -> Slot:
        """A copy of the whole input, not just its border."""
        problem = self.problem
        per_pixel = problem.batch * problem.channels * self.kernel.source_bytes
        size, image = (per_pixel * math.prod(area) for area in (problem.padded_hw, problem.input_hw))
        return Slot(PADDED, 0, size if size > image else 0, scattered=_zeros(size - image))

    @property
    def packed_filter(self) -> Slot:
        (channels, reduction, _), kernel, groups = (
            product_shape(self.problem),
            self.kernel,
            self.problem.groups,
        )
        if kernel.mode == "NO_PACK":
            return Slot(FILTER, 0, 0)
        if kernel.mode == "ONLY_PACKA":
            return Slot(FILTER, 0, groups * self.channel_tiles * self.vendor_bytes, "given")
        zeros = self._panel_zeros(channels, kernel.block[0]) * kernel.filter_bytes * groups
        return Slot(
            FILTER, 0, groups * kernel.filter_panel_bytes(channels, reduction), scattered=_zeros(zeros)
        )

    @property
    def sums_in_place(self) -> bool:
        return self.kernel.mode == "NO_PACK" and self.pixel_tiles == 1

    @cached_property
    def worker_parts(self) -> tuple[Slot, ...]:
        """In upstream's order, the empty ones included."""
        problem, kernel, tiles = self.problem, self.kernel, self.tiles
        columns = problem.reduction * tiles.pixels * kernel.source_bytes
        sums = tiles.channels * tiles.pixels * kernel.sum_bytes
        # A residual is upstream's "full" bias. With one image of one pixel that counts as per-channel.
        is_full = problem.residual and problem.batch * math.prod(problem.output_hw) > 1
        residual = Slot(RESIDUAL, 0, sums if is_full else 0)
        unused = Slot("unused", 0, 0)
        if kernel.mode == "NO_PACK":
            return _laid_out(
                Slot(COLUMNS, 0, columns), Slot(SUMS, 0, 0 if self.sums_in_place else sums), residual, unused
            )
        if kernel.mode == "ONLY_PACKA":
            return _laid_out(unused, Slot(COLUMNS, 0, columns), Slot(SUMS, 0, sums), residual)
        zeros = self._panel_zeros(tiles.pixels, kernel.block[1]) * kernel.source_bytes
        panel = Slot(
            PANEL, 0, kernel.column_panel_bytes(tiles.pixels, problem.reduction), scattered=_zeros(zeros)
        )
        # The factor `pack` reserves more than is ever used. Upstream has it, so it stays.
        return _laid_out(panel, Slot(COLUMNS_THEN_SUMS, 0, max(columns, kernel.pack * sums)), residual)

    @property
    def worker_bytes(self) -> int:
        return Bundle([part.size for part in self.worker_parts]).total_bytes

    @cached_property
    def parts(self) -> tuple[Slot, ...]:
        children = tuple(part for part in self.worker_parts if part.size)
        worker = Slot(WORKER, 0, self.worker_bytes, children=children, copies=self.workers)
        return _laid_out(
            self.padded_input, Slot(FILTER, 0, 0) if self.preprocess else self.packed_filter, worker
        )

    @property
    def workspace(self) -> Workspace:
        persistent = (self.packed_filter,) if self.preprocess and self.packed_filter.size else ()
        return Workspace(
            total_bytes=Bundle([part.size * part.copies for part in self.parts]).total_bytes,
            slots=tuple(part for part in self.parts if part.size),
            persistent_bytes=sum(slot.size for slot in persistent),
            persistent_slots=persistent,
        )

    def _panel_zeros(self, lines: int, block: int) -> int:
        reduction = self.problem.reduction
        return round_up(lines, block) * round_up(reduction, self.kernel.block[2]) - lines * reduction


def _zeros(count: int) -> tuple[tuple[SlotKind, int], ...]:
    return (("zero fill", count),) if count else ()


def _laid_out(*parts: Slot) -> tuple[Slot, ...]:
    offsets = Bundle([part.size * part.copies for part in parts]).offsets()
    return tuple(replace(part, offset=offset) for part, offset in zip(parts, offsets, strict=True))
