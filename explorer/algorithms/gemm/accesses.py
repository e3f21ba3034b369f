"""The telling memory accesses of the multiply's first warp."""

from collections.abc import Iterable

from explorer.algorithms.gemm import direct, rules
from explorer.algorithms.gemm.buffers import Operand, place
from explorer.algorithms.gemm.settings import Settings
from explorer.algorithms.gemm.staged_tile import RUN, StagedTile
from explorer.core.access import SHARED, Access
from explorer.core.gemm import Gemm
from explorer.hardware.banks import LANES, WORD_BYTES
from explorer.hardware.device import Device

Place = tuple[int, int] | None


def main_accesses(config: Settings, problem: Gemm, device: Device) -> tuple[Access, ...]:
    a, b, _ = place(*rules.packings(config, problem, device), problem.dtype, config.rhs_constant)
    if config.staged:
        return _staged(StagedTile.of(config, problem, device), problem, a, b)
    loads = direct.loads(config, problem, a, b)
    return *(load.first for load in loads), _store(problem, direct.first_warp(config, problem), config.n0, a)


def _store(problem: Gemm, places: Iterable[Place], run: int, like: Operand) -> Access:
    size = like.element_bytes
    addresses = tuple(
        (at[0] * problem.n + at[1]) * size if at and at[0] < problem.m and at[1] < problem.n else None
        for at in places
    )
    width = size if problem.beta else direct.load_bytes(run, problem.n, size)
    return Access("Store results", "output", addresses, width, is_write=True)


def _staged(tile: StagedTile, problem: Gemm, a: Operand, b: Operand) -> tuple[Access, ...]:
    assert tile.lanes
    squares_across = tile.lanes[1] // 2
    seats = [
        (
            RUN * (lane // 4 // squares_across * 2 + lane // 2 % 2),
            RUN * (lane // 4 % squares_across * 2 + lane % 2),
        )
        for lane in range(LANES)
    ]
    stored = seats if tile.split_k == 1 else [divmod(RUN * lane, tile.block_n) for lane in range(LANES)]
    return (
        Access("Load A from shared memory", SHARED, tuple(row * WORD_BYTES for row, _ in seats), 16),
        Access(
            "Load B from shared memory", SHARED, tuple(tile.a_bytes + x * WORD_BYTES for _, x in seats), 16
        ),
        *(_panel_copy(tile, problem, a, 0) if tile.lhs_packed else _transposing_copy(tile, problem, a)),
        *_panel_copy(tile, problem, b, tile.a_bytes),
        _store(problem, stored, RUN, a),
    )


def _first_whole_step(tile: StagedTile, problem: Gemm) -> tuple[int, int]:
    """Its k and its stage's offset. If no step is whole, those of the short one, whose k is below zero."""
    k = problem.k % tile.step_k if problem.k >= tile.step_k else problem.k - tile.step_k
    return k, tile.stage_bytes if k > 0 else 0


def _panel_copy(tile: StagedTile, problem: Gemm, operand: Operand, shared_offset: int) -> list[Access]:
    assert operand.packing
    width, size = operand.packing.x0 * operand.packing.group, operand.element_bytes
    k, stage = _first_whole_step(tile, problem)
    places = [RUN * lane if RUN * lane < tile.step_k * width else None for lane in range(LANES)]
    first = operand.pointer.offset + k * width * size
    reads = tuple(None if at is None or k * width + at < 0 else first + at * size for at in places)
    writes = tuple(None if at is None else stage + shared_offset + at * WORD_BYTES for at in places)
    return _copy(f"packed {operand.packing.matrix}", operand, reads, RUN * size, writes, RUN * WORD_BYTES)


def _transposing_copy(tile: StagedTile, problem: Gemm, a: Operand) -> list[Access]:
    start, stage = _first_whole_step(tile, problem)
    places = [divmod(lane, tile.lanes_k) for lane in range(LANES)]
    reads = tuple(
        (min(row, problem.m - 1) * problem.k + start + k) * a.element_bytes if start + k >= 0 else None
        for row, k in places
    )
    writes = tuple(stage + (k * tile.a_pitch + row) * WORD_BYTES for row, k in places)
    return _copy("A", a, reads, a.element_bytes, writes, WORD_BYTES)


def _copy(
    what: str,
    operand: Operand,
    reads: tuple[int | None, ...],
    read_bytes: int,
    writes: tuple[int | None, ...],
    write_bytes: int,
) -> list[Access]:
    read = Access(f"Read {what}", operand.pointer.buffer or "", reads, read_bytes)
    write = Access(f"Write {what} to shared memory", SHARED, writes, write_bytes, is_write=True)
    return [read, write] if any(address is not None for address in reads) else [write]
