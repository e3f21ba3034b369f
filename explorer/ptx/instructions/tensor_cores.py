"""mma, wmma, and the instructions that move their fragments. A sum is rounded once; a GPU truncates as it goes."""

import re
from collections.abc import Callable

import numpy as np

from explorer.ptx.instructions.fragments import (
    fragment,
    matrix_reader,
    matrix_writer,
    words_reader,
    words_writer,
)
from explorer.ptx.instructions.table import builds
from explorer.ptx.instructions.wmma_rules import check_placement
from explorer.ptx.syntax import Immediate, Instruction
from explorer.ptx.threads import Threads
from explorer.ptx.values import Step, address_reader, elements, reader

_KINDS = ("f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2", "s32", "s8", "u8", "s4", "u4")
_SHAPES = "m8n8k4 m8n8k16 m8n8k32 m16n8k4 m16n8k8 m16n8k16 m16n8k32 m16n8k64"
_WMMA_SHAPES = "m16n16k16 m32n8k16 m8n32k16 m16n16k8 m8n8k4 m8n8k32"
_COMMON = f"sync aligned row col {' '.join(_KINDS)}"
_ROW_BYTES = 16  # of the 8 x 8 matrices that ldmatrix moves


def shape_of(instruction: Instruction) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\.m(\d+)n(\d+)k(\d+)", instruction.name)[0]))


def kinds_of(instruction: Instruction) -> list[str]:
    return [each for each in instruction.modifiers if each in _KINDS]


def _together(step: Step) -> Step:
    """The warp meets before it, and no lane leaves before it is done."""

    def synchronised(threads: Threads) -> None:
        threads.sync_warps()
        step(threads)
        threads.sync_warps()

    return synchronised


@builds("mma", taking=f"{_COMMON} {_SHAPES} satfinite rn")
@builds("wmma", taking=f"{_COMMON} {_WMMA_SHAPES} mma satfinite rn")
def _multiply(instruction: Instruction) -> Step | None:
    kinds, shape = kinds_of(instruction), shape_of(instruction)
    d, a, b, c = kinds if len(kinds) == 4 else (kinds[0], "f16", "f16", kinds[1])
    saturates = instruction.has("satfinite")
    if (shape == (8, 8, 4) and a == "f16") or (saturates and d != "s32"):  # Volta's forms
        return None
    target, *sources = instruction.operands
    write = matrix_writer(target, fragment("c", d, *shape))
    left, right, addend = (
        matrix_reader(operand, fragment(role, kind, *shape))
        for operand, role, kind in zip(sources, "abc", (a, b, c), strict=True)
    )

    def step(threads: Threads) -> None:
        sums = left(threads) @ right(threads) + addend(threads)
        write(threads, np.clip(sums, -(2**31), 2**31 - 1) if saturates else sums)
        threads.sync_warps()

    return step


def _transposed(words: np.ndarray) -> np.ndarray:
    """Each register of a warp is an 8 x 8 matrix of 16-bit elements."""
    halves = np.ascontiguousarray(words).view(np.uint16).reshape(-1, 8, 4, words.shape[-1], 2)
    matrices = halves.transpose(0, 3, 2, 4, 1).reshape(-1, words.shape[-1], 8, 4, 2)
    return np.ascontiguousarray(matrices.transpose(0, 2, 3, 1, 4)).view(np.uint32).reshape(words.shape)


def _rows_of(threads: Threads, count: int) -> np.ndarray:
    """Lane 8 i + r has the address of row r of matrix i. Lane l holds word l of each matrix."""
    return threads.lanes if count == 4 else threads.lanes[threads.lanes & 31 < 8 * count]


def _load_matrices(
    threads: Threads, instruction: Instruction, addresses: np.ndarray, count: int
) -> np.ndarray:
    rows = threads.memory.load(threads, instruction, addresses, _ROW_BYTES, _rows_of(threads, count))
    return rows.view(np.uint32).reshape(-1, 4, 32)[:, :count].transpose(0, 2, 1)


@builds("ldmatrix", "stmatrix", taking="sync aligned m8n8 x1 x2 x4 trans shared shared::cta")
def _move_matrices(instruction: Instruction) -> Step:
    is_load = instruction.opcode == "ldmatrix"
    registers, address = instruction.operands if is_load else instruction.operands[::-1]
    addresses, count = address_reader(address), len(elements(registers))
    turn: Callable[..., np.ndarray] = _transposed if instruction.has("trans") else np.asarray
    read, write = words_reader(registers, "b32"), words_writer(registers, "b32") if is_load else None

    def load(threads: Threads) -> None:
        assert write
        write(threads, turn(_load_matrices(threads, instruction, addresses(threads), count)))

    def store(threads: Threads) -> None:
        rows = np.zeros((threads.count // 32, 4, 32), np.uint32)
        rows[:, :count] = turn(read(threads)).reshape(-1, 32, count).transpose(0, 2, 1)
        threads.memory.store(threads, instruction, addresses(threads), rows, _rows_of(threads, count))

    move = _together(load if is_load else store)

    def step(threads: Threads) -> None:
        if instruction not in threads.memory.idle:
            move(threads)
            return
        kind, rows = "load" if is_load else "store", _rows_of(threads, count)
        threads.memory.touch(threads, instruction, kind, addresses(threads), _ROW_BYTES, rows)

    return step


@builds("movmatrix", taking="sync aligned m8n8 trans")
def _transpose(instruction: Instruction) -> Step:
    write, read = words_writer(instruction.operands[0], "b32"), words_reader(instruction.operands[1], "b32")
    return _together(lambda threads: write(threads, _transposed(read(threads))))


@builds("wmma", taking=f"{_COMMON} {_WMMA_SHAPES} load store a b c d global shared shared::cta")
def _move_fragment(instruction: Instruction) -> Step:
    """With the accesses that ptxas makes of it for sm_90."""
    (kind,), is_load = kinds_of(instruction), instruction.has("load")
    role = next((each for each in "ab" if instruction.has(each)), "c")
    layout, (first, second, *given) = fragment(role, kind, *shape_of(instruction)), instruction.operands
    registers, address = (first, second) if is_load else (second, first)
    # Where each lane's elements lie in memory: on which line, and how far along it.
    line, along = np.divmod(layout.places, layout.shape[1])[:: 1 if instruction.has("row") else -1]
    bits, length, lane = layout.bits, int(along.max()) + 1, np.arange(32)
    base, stride = address_reader(address), reader(given[0] if given else Immediate(length), "s32")
    run = layout.run if line[0, 0] == line[1, 0] else 1
    turn: Callable[..., np.ndarray] = np.asarray
    if bits == 16 and run == 1:  # it moves whole words all the same, and transposes them in registers
        line, along = line[0] + lane[:, None] // 4, along[0] + lane[:, None] % 4 * 2
        run, turn = 2, _transposed
    starts = list(zip(line.T[::run], along.T[::run], strict=True))

    # Tiles that lie side by side are taken to be in order, however short their lines.
    unit = min(len(elements(registers)) * max(32, bits), length * bits) // 8

    def checked(move: Step) -> Step:
        def step(threads: Threads) -> None:
            check_placement(threads, instruction, base(threads), stride(threads), bits, unit)
            move(threads)

        return _together(step)

    def addresses(threads: Threads, lines: np.ndarray, places: np.ndarray) -> np.ndarray:
        offsets = (threads.by_warp(stride(threads)) * lines + places) * bits >> 3
        return (threads.by_warp(base(threads)) + offsets).reshape(-1)

    if not is_load:
        read = words_reader(registers, layout.word)

        def store(threads: Threads) -> None:
            runs = turn(read(threads)).view(np.uint8).reshape(threads.count, len(starts), -1)
            for place, start in enumerate(starts):
                threads.memory.store(threads, instruction, addresses(threads, *start), runs[:, place])

        return checked(store)
    write = words_writer(registers, layout.word)

    def load(threads: Threads) -> None:
        size = run * bits // 8
        runs = [threads.memory.load(threads, instruction, addresses(threads, *each), size) for each in starts]
        write(threads, turn(np.stack(runs, axis=1)))

    if instruction.space != "shared" or role == "c" or run == 1:
        return checked(load)
    count = min(len(starts), 4 if bits == 16 else 2)
    corners = np.reshape([line[0, ::run], along[0, ::run]], (2, -1, count))[:, :, lane // 8 % count]
    rows = list(zip(corners[0] + lane % 8, corners[1], strict=True))

    def load_as_ldmatrix(threads: Threads) -> None:
        words = [_load_matrices(threads, instruction, addresses(threads, *each), count) for each in rows]
        write(threads, turn(np.concatenate(words, axis=2)))

    return checked(load_as_ldmatrix)
