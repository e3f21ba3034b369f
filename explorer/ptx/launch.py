"""Trace one launch: whole if it is small, and else a sample of its blocks with long loops cut short."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from explorer.ptx import dataflow, linker
from explorer.ptx.counts import Counter, Counts
from explorer.ptx.findings import Finding
from explorer.ptx.idle import Spoilage
from explorer.ptx.loops import takes_tickets
from explorer.ptx.machine import Machine, Meter, OutOfSteps, Stuck, steps_for
from explorer.ptx.memory import Memory
from explorer.ptx.ordering import Ordering
from explorer.ptx.program import Program
from explorer.ptx.regions import Buffer, Private, source_name
from explorer.ptx.syntax import Immediate, PtxError, Stopped, Variable
from explorer.ptx.tensor_maps import MappedTensor, encoded, refusals
from explorer.ptx.threads import Dim3, Run, Threads
from explorer.ptx.values import constant, types_of
from explorer.ptx.witness import Witness
from explorer.units import ceil_div, round_up

SAMPLE_STEPS = 6e6  # after which a loop that cannot be skipped counts as endless
LARGEST_WATCHED = 32 * 2**20  # bytes of an array in which races are looked for
_SAMPLED_THREADS, _FEWEST_SAMPLED = 2048, 4
_MOST_QUEUING = 1024  # blocks that take their work from a counter, and so must all run
_CHEAP_STEPS = 1.5e5  # a sample this quick is taken again with more blocks
_BATCH_THREADS, _BATCH_BYTES = 2**14, 2**27
_WAITS_FOR_OTHERS = "seems to depend on blocks outside the sample. Try a smaller problem."
_GOLDEN = (5**0.5 - 1) / 2

Progress = Callable[[float], object]  # hears the share that is done, and may raise to stop the work


@dataclass(frozen=True)
class Place:
    """A pointer argument."""

    buffer: str
    offset: int = 0


@dataclass(frozen=True)
class Image:
    """A pitch-2D texture of four-element texels, as an argument."""

    base: Place
    dtype: str
    width: int
    height: int
    pitch_bytes: int


@dataclass(frozen=True, kw_only=True)
class Launch:
    program: Program
    grid: Dim3
    block: Dim3
    arguments: Sequence[bytes | Place | Image | MappedTensor]
    buffers: Sequence[Buffer]  # left as they are; the result has new ones
    shared_bytes: int = 0
    symbols: Mapping[str, bytes] = field(default_factory=dict)  # for __constant__ and __device__ variables
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # of shared arrays, where known
    l1_bytes: float = 32 * 1024  # that one block can count on
    # Then the user wrote for whole blocks, and the threads and shared memory are the compiler's business.
    is_triton: bool = False
    witness: Witness | None = None


@dataclass(frozen=True, kw_only=True)
class Traced:
    buffers: dict[str, Buffer]
    findings: tuple[Finding, ...]
    counts: Counts  # scaled to the whole grid
    blocks: int  # that ran
    skipped_rounds: int
    is_rough: bool  # some of those were not like the ones that stand for them
    stopped: str | None  # why it did not reach the end; the counts are then only of what ran
    complete: bool  # every instruction of every block ran
    whole_steps: float  # what running it whole takes, or would


def trace(launch: Launch, whole_steps: float, progress: Progress = lambda share: None) -> Traced:
    """Whole if that takes at most `whole_steps`."""
    total, width = math.prod(launch.grid), round_up(math.prod(launch.block), 32)
    cluster = math.prod(launch.program.linked.cluster)
    clusters = total // cluster
    count = min(clusters, max(_FEWEST_SAMPLED - (cluster > 1), _SAMPLED_THREADS // (width * cluster)))
    sampled, steps = _run_sample(launch, clusters, count, progress)
    if sampled.stopped and sampled.stopped.endswith(_WAITS_FOR_OTHERS):
        return _trace_waiting(launch, sampled, whole_steps, progress)
    if sampled.complete or sampled.stopped:
        return sampled
    if sampled.whole_steps <= whole_steps:
        whole = trace_whole(launch, 2 * whole_steps + SAMPLE_STEPS, progress)
        if not any(each.kind == "endless" for each in whole.findings):
            return whole
        progress(0)  # the blocks differ too much for the sample to tell
    elif (more := min(clusters, 16 * count, int(count * _CHEAP_STEPS / steps))) >= 2 * count:
        return _run_sample(launch, clusters, more, progress)[0]
    return sampled


def _trace_waiting(launch: Launch, stopped: Traced, whole_steps: float, progress: Progress) -> Traced:
    """Blocks that wait for others mostly wait for earlier ones, as a chained scan's do. So the first few can run."""
    count, steps = stopped.blocks // math.prod(launch.program.linked.cluster), whole_steps + SAMPLE_STEPS
    first, _ = _run(launch, np.arange(count), SAMPLE_STEPS, lambda _: progress(0), may_skip=True)
    threads = math.prod(launch.grid) * round_up(math.prod(launch.block), 32)
    if threads <= whole_steps and (first.stopped or first.whole_steps <= steps):
        whole = trace_whole(launch, steps, progress)
        is_endless = any(each.kind == "endless" for each in whole.findings)
        if not is_endless or threads <= _BATCH_THREADS:  # else the launch may just be long
            return whole
    return stopped if first.stopped else replace(first, is_rough=True)


def trace_whole(launch: Launch, steps: float, progress: Progress = lambda share: None) -> Traced:
    clusters = math.prod(launch.grid) // math.prod(launch.program.linked.cluster)
    return _run(launch, np.arange(clusters), steps, progress, may_skip=False)[0]


def _run_sample(launch: Launch, clusters: int, count: int, progress: Progress) -> tuple[Traced, float]:
    """It has no outputs, so Triton's long unrolled arithmetic is left out, unless that leaves a fault in doubt."""
    has_queue = launch.is_triton and clusters <= _MOST_QUEUING and takes_tickets(launch.program)
    chosen = _sample(clusters, clusters if has_queue else count)  # a few would take the work of all
    run = partial(_run, launch, chosen, SAMPLE_STEPS, lambda _: progress(0), may_skip=True)
    if launch.is_triton and count < clusters:
        traced, steps = run(spoilage=(spoilage := Spoilage(launch.program)))
        if not (spoilage.matters or traced.stopped or any(each.kind == "race" for each in traced.findings)):
            return traced, steps
    return run()


def _sample(total: int, count: int) -> np.ndarray:
    """The first cluster, the last, and one from each stretch between, placed so as not to line up with the grid."""
    if count >= total:
        return np.arange(total)
    edges = [1 + (total - 2) * index // (count - 2) for index in range(count - 1)]
    inner = [
        start + int((end - start) * ((index + 1) * _GOLDEN % 1))
        for index, (start, end) in enumerate(pairwise(edges))
    ]
    return np.array([0, *inner, total - 1])


def _blocks_of(clusters: np.ndarray, grid: Dim3, shape: tuple[int, ...]) -> np.ndarray:
    """By their places in the grid. Where a kernel declares no cluster, each block is one."""
    if any(extent % size for extent, size in zip(grid, shape, strict=True)):
        raise PtxError(f"The grid {grid} is not made of whole clusters of {shape} blocks.")
    counts = [extent // size for extent, size in zip(grid, shape, strict=True)]
    corners = np.array(np.unravel_index(clusters, counts, order="F")) * np.array(shape)[:, None]
    within = np.array(np.unravel_index(np.arange(math.prod(shape)), shape, order="F"))
    x, y, z = (corners[:, :, None] + within[:, None]).reshape(3, -1)
    return x + grid[0] * (y + grid[1] * z)


def _run(
    launch: Launch,
    clusters: np.ndarray,
    limit: float,
    progress: Progress,
    *,
    may_skip: bool,
    spoilage: Spoilage | None = None,
) -> tuple[Traced, float]:
    program, total, width = launch.program, math.prod(launch.grid), round_up(math.prod(launch.block), 32)
    blocks, cluster = (
        _blocks_of(clusters, launch.grid, program.linked.cluster),
        math.prod(program.linked.cluster),
    )
    buffers = {each.name: each.for_a_run() for each in launch.buffers}
    regions, textures = _global_memory(launch, buffers)
    granule = _granule(program)
    run = Run(
        *(program, launch.grid, launch.block, launch.shared_bytes, blocks),
        Memory(regions, granule, LARGEST_WATCHED * granule // 4, spoilage),
        Counter(width, dataflow.merged_widths(program), launch.l1_bytes),
        Ordering(len(blocks), width, cluster),
        textures,
        launch.is_triton,
        launch.witness,
    )
    weights = np.ones(len(blocks))
    if len(blocks) < total:
        weights[cluster:-cluster] = (total - 2 * cluster) / (len(blocks) - 2 * cluster)
    shared = [
        ("shared memory" if launch.is_triton else source_name(each), start, each.size or launch.shared_bytes)
        for each, start in program.linked.shared
    ]
    local = [("its local memory", 0, program.linked.local_bytes)]
    block_bytes = sum(size for _, _, size in shared) * (1 + 24 // granule)
    block_bytes += width * (sum(program.registers.values()) // 8 + program.linked.local_bytes)
    batch = cluster * max(1, min(_BATCH_THREADS // width, _BATCH_BYTES // max(1, block_bytes)) // cluster)

    meter, stopped, rounds, cut = Meter(limit, bool), None, 0, 0.0
    is_rough = has_cut_waits = False
    for first in range(0, len(blocks), batch):
        count = min(batch, len(blocks) - first)
        meter.tick = partial(progress, first / len(blocks))
        meter.tick()
        run.counter.begin_batch(weights[first : first + count])
        run.memory.begin_batch(
            Private("shared", shared, count, launch.shapes, launch.is_triton),
            Private("local", local, count * width),
        )
        machine = Machine(Threads(run, first, count), meter, may_skip=may_skip)
        try:
            with np.errstate(all="ignore"):
                machine.run()
        except Stopped as error:
            stopped = str(error)
        except Stuck as error:
            stopped = f"The loop on line {error.line} {_WAITS_FOR_OTHERS}"
            has_skipped = machine.skipper and machine.skipper.rounds  # rounds that might have written it
            if count == total and not has_skipped:
                stopped = f"The loop on line {error.line} waits for a value that no thread will ever write."
                run.findings.add("endless", error.line, stopped)
        except OutOfSteps as error:
            stopped = (
                f"The loop on line {error.loop.line} had not ended after {error.rounds:,} rounds, when the tracer's "
                f"budget of {limit:,.0f} steps was spent."
            )
            if (error.loop.may_spin and len(blocks) < total) or machine.threads.mbarriers.are_ignored:
                stopped = f"The loop on line {error.loop.line} {_WAITS_FOR_OTHERS}"
            else:
                run.findings.add("endless", error.loop.line, stopped)
        if machine.skipper:
            rounds, cut = rounds + machine.skipper.rounds, cut + machine.skipper.instructions
            is_rough |= machine.skipper.was_rough
            has_cut_waits |= machine.threads.mbarriers.are_ignored
        if stopped:
            break
    per_batch = (1 + cut / meter.instructions) / ceil_div(len(blocks), batch)
    in_a_batch = steps_for(meter.instructions, meter.accesses, min(batch, total) * width) * per_batch
    traced = Traced(
        buffers=buffers,
        findings=run.findings.all,
        counts=run.counter.totals(),
        blocks=len(blocks),
        skipped_rounds=rounds,
        is_rough=is_rough,
        stopped=stopped,
        complete=len(blocks) == total and not (rounds or stopped or has_cut_waits or spoilage),
        whole_steps=in_a_batch * ceil_div(total, batch),
    )
    return traced, meter.steps


def _granule(program: Program) -> int:
    """The narrowest access of shared or global memory, up to a word: races are told apart to that many bytes."""
    plain = (
        each for each in program.instructions if each.opcode in ("ld", "st", "atom", "red") and types_of(each)
    )
    narrow = (each for each in program.instructions if each.opcode == "wmma" and each.address)
    sizes = [dataflow.access_bytes(each) for each in plain if each.space in ("shared", "global", "generic")]
    return min([4, *sizes, *(1 if each.has("s8", "u8") else 2 for each in narrow)])


def _global_memory(launch: Launch, buffers: dict[str, Buffer]) -> tuple[dict[int, Buffer], dict[int, Any]]:
    """Every buffer by its slot, and the textures by their handles."""
    linked = launch.program.linked
    slots = {name: linker.FIRST_BUFFER_SLOT + index for index, name in enumerate(buffers)}
    regions = {slots[name]: buffer for name, buffer in buffers.items()}
    for variable, slot in linked.variables:
        regions[slot] = _variable(variable, linked.addresses, launch.symbols.get(source_name(variable)))
    if len(launch.arguments) != len(linked.parameters):
        raise PtxError(
            f"The kernel takes {len(linked.parameters)} arguments, and {len(launch.arguments)} were given."
        )
    textures: dict[int, Any] = {}
    parameters = bytearray()
    for number, (argument, (parameter, offset)) in enumerate(
        zip(launch.arguments, linked.parameters, strict=True), 1
    ):
        if isinstance(argument, Image):
            textures[number] = argument, linker.base_of(slots[argument.base.buffer]) + argument.base.offset
            argument = number.to_bytes(8, "little")
        elif isinstance(argument, MappedTensor):
            if why := next(refusals(argument), None):
                raise PtxError(f"CUDA would refuse the tensor map of argument {number}: {why}.")
            argument = encoded(argument, linker.base_of(slots[argument.buffer or ""]) + argument.offset)
        elif isinstance(argument, Place):
            argument = (linker.base_of(slots[argument.buffer]) + argument.offset).to_bytes(8, "little")
        if len(argument) != parameter.size:
            raise PtxError(
                f"Argument {number} has {len(argument)} bytes, and the kernel takes {parameter.size} there."
            )
        parameters += bytes(offset - len(parameters)) + argument
    data = np.frombuffer(bytes(parameters), np.uint8)
    regions[linker.PARAMETER_SLOT] = Buffer("the parameters", data, is_output=False, space="param")
    return regions, textures


def _variable(variable: Variable, addresses: dict[str, int], given: bytes | None) -> Buffer:
    if variable.size > 2**32:
        raise PtxError(
            f"The variable {source_name(variable)} has {variable.size:,} bytes, over the limit of 4 GiB."
        )
    if given is None:
        values = (
            each if isinstance(each, Immediate) else Immediate(addresses.get(each.name, 0) + each.offset)
            for each in variable.initial
        )
        given = b"".join(constant(each, variable.type).tobytes() for each in values)
    data = np.zeros(variable.size, np.uint8)
    data[: len(given)] = np.frombuffer(given[: variable.size], np.uint8)
    element_bytes, is_global = min(variable.alignment, 4), variable.space == "global"
    return Buffer(source_name(variable), data, element_bytes, is_output=is_global, space=variable.space)
