"""Loads, stores, cp.async, fences, and the calls that the runtime provides."""

import numpy as np

from explorer.ptx import transit
from explorer.ptx.instructions.table import builds
from explorer.ptx.linker import PARAMETER_SLOT, base_of
from explorer.ptx.mbarriers import Mbarrier
from explorer.ptx.syntax import Immediate, Instruction, Stopped, Symbol, Unsupported
from explorer.ptx.threads import Threads
from explorer.ptx.values import TYPES, Step, address_reader, elements, reader, types_of, vector_length, writer


@builds("ld", "ldu")
def _load(instruction: Instruction) -> Step:
    (kind,), (targets, address) = types_of(instruction), instruction.operands[:2]
    writes, dtype = [writer(each, kind) for each in elements(targets)], TYPES[kind]
    size, addresses = dtype.itemsize * vector_length(instruction), address_reader(address)
    is_parameter = instruction.space == "param" and isinstance(address.base, Immediate)
    # A choice between two arguments compiles to one between their addresses, cut to 32 bits.
    base = base_of(PARAMETER_SLOT) if instruction.space == "param" else 0

    def step(threads: Threads) -> None:
        if is_parameter:  # the same for every thread, so it stays one element
            start = address.base.value + address.offset - base_of(PARAMETER_SLOT)
            loaded = threads.memory.regions[PARAMETER_SLOT].data[start : start + size]
        elif instruction in threads.memory.idle:
            threads.memory.touch(threads, instruction, "load", addresses(threads) | base, size)
            return
        else:
            loaded = threads.memory.load(threads, instruction, addresses(threads) | base, size)
        columns = loaded.view(dtype).reshape(-1, len(writes))
        for place, write in enumerate(writes):
            write(threads, np.ascontiguousarray(columns[:, place]))

    return step


@builds("st")
def _store(instruction: Instruction) -> Step:
    (kind,), (address, sources) = types_of(instruction), instruction.operands[:2]
    reads, addresses = [reader(each, kind) for each in elements(sources)], address_reader(address)
    barriers = address_reader(instruction.operands[2]) if instruction.uses_mbarrier else None  # of st.async

    def count(barrier: Mbarrier, its: np.ndarray) -> None:
        barrier.landed_bytes += len(its) * len(reads) * TYPES[kind].itemsize

    def step(threads: Threads) -> None:
        if instruction.has("release"):
            threads.fence()
        if instruction in threads.memory.idle:
            size = len(reads) * TYPES[kind].itemsize
            threads.memory.touch(threads, instruction, "store", addresses(threads), size)
            return
        values = np.empty((threads.count, len(reads)), TYPES[kind])
        for place, read in enumerate(reads):
            values[:, place] = read(threads)
        threads.memory.store(threads, instruction, addresses(threads), values)
        if barriers:
            threads.mbarriers.signal(threads, instruction, threads.lanes, threads.of_lanes(barriers), count)

    return step


@builds("cp")
def _cp_async(instruction: Instruction) -> Step | None:
    """The data moves at once, but may not be read until its group has been waited for."""
    if instruction.modifiers[0] != "async" or instruction.has("bulk", "mbarrier"):
        return None
    if instruction.has("commit_group", "wait_group", "wait_all"):
        return lambda threads: _commit_or_wait(threads, instruction)
    target, source, size, *more = instruction.operands
    to, origin, size = address_reader(target), address_reader(source), size.value
    limit = more[0] if len(more) > instruction.has("L2::cache_hint") else Immediate(size)
    is_flag = getattr(limit, "bits", 0) == 1
    read_limit = reader(limit, "pred" if is_flag else "u32")

    def step(threads: Threads) -> None:
        wanted = np.broadcast_to(
            size * ~read_limit(threads) if is_flag else read_limit(threads), threads.count
        )
        addresses, lanes = np.broadcast_to(origin(threads), threads.count), threads.lanes
        whole, partial = lanes[wanted[lanes] >= size], lanes[(wanted[lanes] > 0) & (wanted[lanes] < size)]
        if instruction in threads.memory.idle and not len(partial):
            threads.memory.touch(threads, instruction, "load", addresses, size, whole, "global")
            threads.memory.touch(threads, instruction, "store", to(threads), size, space="shared")
            return
        data = threads.memory.load(threads, instruction, addresses, size, whole, "global")
        data = data.view(np.uint8).reshape(-1, size)
        for byte in range(size - 1 if len(partial) else 0):
            its = partial[wanted[partial] > byte]
            data[its, byte] = threads.memory.load(threads, instruction, addresses + byte, 1, its, "global")[
                its
            ]
        for region, its, places in threads.memory.store(
            threads, instruction, to(threads), data, space="shared"
        ):
            if shadow := threads.memory.shadows.get(region):
                threads.copies.begin(its, transit.send(shadow, threads, instruction, its, places, size))

    return step


def _commit_or_wait(threads: Threads, instruction: Instruction) -> None:
    if not instruction.has("wait_group"):
        threads.copies.commit(threads)
    if not instruction.has("commit_group"):
        threads.copies.wait(threads, instruction.operands[0].value if instruction.operands else 0)


@builds("membar", "fence")
def _fence(instruction: Instruction) -> Step:
    return Threads.proxy_fence if instruction.has("proxy") else Threads.fence


@builds("prefetch", "prefetchu", "nanosleep", "griddepcontrol", "setmaxnreg", "pmevent")
def _no_effect(instruction: Instruction) -> Step:
    return lambda threads: None


@builds("createpolicy")
def _cache_policy(instruction: Instruction) -> Step:
    """It is only ever passed on as a hint."""
    write = writer(instruction.operands[0], "b64")
    return lambda threads: write(threads, np.zeros(1, np.uint64))


@builds("tcgen05")
def _tensor_memory(instruction: Instruction) -> Step:
    raise Unsupported("Blackwell's tensor memory, which a trace for sm_90 or sm_120 does without,")


@builds("call", "trap")
def _call(instruction: Instruction) -> Step:
    """The linker has written out every other call."""
    name = next((each.name for each in instruction.operands if isinstance(each, Symbol)), None)
    if name == "vprintf":
        return lambda threads: None
    if name != "__assertfail" and instruction.opcode == "call":
        raise Unsupported(
            f"recursion and the runtime's functions, here {name}," if name else "calls through pointers,"
        )

    def step(threads: Threads) -> None:
        what = "An assert fails" if name else "The kernel traps"
        raise Stopped(
            f"{what} on line {instruction.line}, in {threads.describe(threads.ids[threads.lanes[0]])}."
        )

    return step
