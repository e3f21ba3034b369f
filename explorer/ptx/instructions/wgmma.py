"""wgmma: four warps multiply 64 rows by up to 256 columns by 32 bytes of k, straight from shared memory."""

from collections.abc import Callable
from functools import cache

import numpy as np

from explorer.ptx import streaming
from explorer.ptx.instructions.formats import FORMATS, decode
from explorer.ptx.instructions.fragments import fragment, matrix_reader
from explorer.ptx.instructions.table import builds
from explorer.ptx.instructions.tensor_cores import kinds_of, shape_of
from explorer.ptx.linker import SHARED_SLOT, SHARED_START
from explorer.ptx.syntax import Instruction, Stopped
from explorer.ptx.tensor_maps import PIECE_BYTES, swizzled
from explorer.ptx.threads import WARPGROUP, Threads
from explorer.ptx.values import STORAGE, TYPES, Step, reader

_SPANS = (0, 128, 64, 32)  # of the swizzle, by a descriptor's top two bits
_K_BYTES = 32
_SHAPES = " ".join(f"m64n{n}k{k}" for n in range(8, 257, 8) for k in (8, 16, 32))

# Gives each warpgroup's matrix as rows of k, from a row of its threads.
_Operand = Callable[[Threads, np.ndarray], np.ndarray]


@builds("wgmma", taking="sync aligned fence commit_group wait_group")
def _order(instruction: Instruction) -> Step:
    if instruction.has("fence"):
        return Threads.sync_warps
    if instruction.has("commit_group"):
        return lambda threads: threads.products.commit(threads)
    allowed = instruction.operands[0].value

    def wait(threads: Threads) -> None:
        """A product is the whole warpgroup's, so any of its threads can then say that it is done."""
        threads.products.wait(threads, allowed)
        threads.sync_warps()
        warps = threads.warps_of(threads.active)
        threads.ordering.meet(warps, threads.warpgroup[32 * warps - threads.ids[0]])

    return wait


@builds("wgmma", taking=f"mma_async sync aligned satfinite e4m3 e5m2 {_SHAPES}")
def _multiply(instruction: Instruction) -> Step:
    (d, a, b), (m, n, k) = kinds_of(instruction), shape_of(instruction)
    sums, first, second, keeps, *given = instruction.operands
    flags = [int(each.value) for each in given]
    sign, turns = flags[0] * flags[1] if flags else 1, [0, 0, *flags[2:]][-2:]
    left = (
        _in_registers(first, a, k)
        if isinstance(first, tuple)
        else _in_shared(instruction, first, a, m, turns[0], 4)
    )
    right, keep = _in_shared(instruction, second, b, n, turns[1], 1), reader(keeps, "pred")
    names, per_register = [each.name for each in sums], 2 if d == "f16" else 1
    if len(names) * per_register != n // 2:
        raise ValueError("the sums do not suit the shape")

    def step(threads: Threads) -> None:
        members = _warpgroups(threads, instruction)
        if instruction in threads.memory.idle:
            for rows, warps_reading in [(m, 4), (n, 1)][isinstance(first, tuple) :]:
                _count_only(threads, instruction, members, rows, warps_reading)
            return
        warps, lanes = threads.ids[members[:, ::32]].reshape(-1) >> 5, members.reshape(-1)
        threads.sync_warps()
        threads.ordering.share(warps, np.arange(len(warps)) // 4)
        product = sign * left(threads, members) @ right(threads, members).transpose(0, 2, 1)
        # By warp, the half and the row of its 16, then each 8 columns, the lane of the row and its two sums.
        product = product.astype(TYPES[d] if d == "s32" else np.float32, copy=False).reshape(
            -1, 2, 8, n // 8, 4, 2
        )
        product = product.transpose(*((3, 1, 0, 2, 4, 5) if d == "f16" else (3, 1, 5, 0, 2, 4)))
        registers = np.empty((len(names), threads.count), np.uint32)
        for row, name in zip(registers, names, strict=True):
            row[:] = threads.registers[name]
        by_warp = registers.reshape(len(names), -1, 32)
        ours = by_warp.take(lanes[::32] >> 5, axis=1)
        if not (is_kept := threads.of_lanes(keep)).all():
            ours *= is_kept.reshape(-1, 32)
        totals = ours.view(TYPES[d]).reshape(product.shape)
        if instruction.has("satfinite"):
            totals[...] = np.clip(totals + product.astype(np.int64), -(2**31), 2**31 - 1)
        else:
            totals += product
        by_warp[:, lanes[::32] >> 5] = ours
        threads.registers.update(zip(names, registers, strict=True))

    return step


def _count_only(
    threads: Threads, instruction: Instruction, members: np.ndarray, rows: int, warps: int
) -> None:
    """An operand's wavefronts follow from its size, wherever it lies."""
    lanes = np.repeat(members[:, : 32 * warps : 32], rows * _K_BYTES // PIECE_BYTES // warps)
    threads.counter.stream(
        instruction, "load", threads.memory.regions[SHARED_SLOT], lanes, np.array([SHARED_START])
    )


def _warpgroups(threads: Threads, instruction: Instruction) -> np.ndarray:
    """A row of lanes for each that takes part."""
    groups, starts, counts = np.unique(
        threads.warpgroup[threads.lanes], return_index=True, return_counts=True
    )
    if len(threads.lanes) != WARPGROUP * len(groups):
        thread = threads.describe(threads.ids[threads.lanes[starts[counts.argmin()]]])
        message = (
            f"Line {instruction.line} has {thread} run `wgmma`, which needs its whole warpgroup, "
            f"with only {counts.min()} of the {WARPGROUP} threads."
        )
        threads.findings.add("divergent barrier", instruction.line, message)
        raise Stopped(message)
    return threads.lanes.reshape(-1, WARPGROUP)


def _in_registers(operand: object, kind: str, k: int) -> _Operand:
    """Each warp holds its 16 rows as it would for mma."""
    read = matrix_reader(operand, fragment("a", kind, 16, 8, k))
    return lambda threads, members: read(threads)[members[:, ::32] >> 5].reshape(-1, 64, k).astype(np.float32)


def _in_shared(
    instruction: Instruction, operand: object, kind: str, rows: int, is_turned: int, warps: int
) -> _Operand:
    """`is_turned` where m or n runs along memory, and not k. The rows count as read by so many of the warps."""
    descriptors = reader(operand, "u64")
    # Each piece's line, and its place along that: a line is a row, or else one k.
    lines, length = (16, rows // 8) if is_turned else (rows, _K_BYTES // PIECE_BYTES)
    line, along = np.divmod(np.arange(lines * length), length)
    readers = 32 * (along * warps // length if is_turned else line * warps // lines)

    def read(threads: Threads, members: np.ndarray) -> np.ndarray:
        fields = np.broadcast_to(descriptors(threads), threads.count)[members[:, :1]].view(np.int64)
        addresses = np.empty((len(members), len(line)), np.int64)
        for mode in np.unique(fields >> 62 & 3).tolist():
            its, span = fields[:, 0] >> 62 & 3 == mode, _SPANS[mode]
            start, leading, stride = ((fields[its] >> shift & 0x3FFF) << 4 for shift in (0, 16, 32))
            # Eight lines of one span make an atom, or without a swizzle, eight lines of one piece.
            width = max(span, PIECE_BYTES)
            across, down = (stride, leading) if is_turned and not span else (leading, stride)
            atom, within = np.divmod(along * PIECE_BYTES, width)
            plain = start + line // 8 * down + atom * across + (line % 8 * width + within)
            addresses[its] = swizzled(plain, span, fields[its] >> 49 & 7)
        lanes = (members[:, :1] + readers).reshape(-1)
        data = streaming.load_shared(threads, instruction, lanes, addresses.reshape(-1), threads.products)
        values = _values(data, kind).reshape(len(members), lines, -1)
        return values.transpose(0, 2, 1) if is_turned else values

    return read


def _values(data: np.ndarray, kind: str) -> np.ndarray:
    """As float32, which also holds any sum of 32 products of bytes exactly."""
    if kind in ("s8", "u8"):
        return data.view(TYPES[kind]).astype(np.float32)
    if kind == "tf32":
        return decode(data.view(np.uint32), kind).astype(np.float32)
    return _table(kind).take(data.view(STORAGE[FORMATS[kind].bits]))


@cache
def _table(kind: str) -> np.ndarray:
    bits = FORMATS[kind].bits
    return decode(np.arange(2**bits, dtype=STORAGE[bits]), kind).astype(np.float32)
