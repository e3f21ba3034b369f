"""A launch's raw counts as `Work`, which the time model takes."""

from collections import defaultdict
from dataclasses import replace

from explorer.analysis import instruction_costs as costs
from explorer.analysis import waits
from explorer.analysis.array_traffic import arrays_of
from explorer.core.plan import Stage, Work
from explorer.hardware.device import Device, Pipe
from explorer.hardware.occupancy import occupancy
from explorer.prediction.model import resident_blocks
from explorer.ptx import dataflow
from explorer.ptx.counts import Site, Traffic
from explorer.ptx.launch import Traced
from explorer.ptx.program import Program, is_barrier, is_mbarrier_wait
from explorer.runtime.machine_code import MachineCode

_THROUGH_L1 = ("shfl", "match", "redux")


def work_of(
    stage: Stage, program: Program, traced: Traced, device: Device, code: MachineCode | None = None
) -> Work:
    traffic, merged = traced.counts.traffic, dataflow.merged_widths(program)
    done: dict[str, float] = defaultdict(float)
    multiplied: dict[tuple[Pipe | None, str], float] = defaultdict(float)
    exchanges = barriers = handovers = 0.0
    for block, visits in traced.counts.visits.items():
        warps, _, blocks = visits.tolist()
        for instruction in block.everything:
            if merged.get(instruction) != 0 and not instruction.has("frame"):
                for name, cost in costs.cost_of(instruction, device).items():
                    done[name] += cost * warps
            if product := costs.product_of(instruction, device):
                multiplied[product.pipe, product.dtype] += product.operations * warps
            exchanges += warps * (instruction.opcode in _THROUGH_L1)
            barriers += blocks * is_barrier(instruction)
            handovers += blocks * is_mbarrier_wait(instruction)
    clocks = {name: done[name] / rate for name, rate in costs.per_clock(device).items()}
    if multiplied:  # exponentials then have their own term, since attention is often short of both
        del clocks[costs.SPECIAL]
    busiest = max(clocks, key=lambda name: clocks[name])
    registers = max(1, code.registers if code else 0)
    fit = occupancy(device, threads=stage.threads, registers=registers, shared_bytes=stage.shared_bytes)
    arrays = arrays_of(stage, program, traced, device, resident_blocks(stage, fit.blocks_per_sm, device))
    main = max(traced.counts.visits, key=lambda block: traced.counts.visits[block][0] * len(block.everything))
    pipe, dtype = max(multiplied, key=multiplied.__getitem__, default=(stage.work.pipe, stage.work.dtype))
    rings = waits.rings_of(program, traced)
    ring_steps = sum(rounds for rounds, _ in rings) / stage.blocks
    first_copy = any(site.instruction.opcode == "cp" and site.kind == "load" for site in traffic)
    trips = waits.trips_of(program, traced, arrays, min(stage.blocks, device.sms), code)
    return replace(
        stage.work,
        pipe=pipe,
        dtype=dtype,
        busiest_pipe=busiest,
        pipe_clocks=clocks[busiest],
        dram_bytes=sum(each.dram_bytes for each in arrays),
        l2_bytes=sum(each.l2_bytes for each in arrays),
        scattered_loads=sum(each.scattered_lines for each in arrays if each.kind == "load"),
        scattered_stores=sum(  # L1 passes every store on to L2, those of a thread's own arrays too
            each.wavefronts - each.ideal_wavefronts
            for site, each in traffic.items()
            if site.kind == "store" and site.space in ("global", "local")
        ),
        atomic_sectors=sum(each.sectors for site, each in traffic.items() if site.kind == "atomic"),
        contended_atomics=max((each.queue for each in arrays), default=0),
        shared_wavefronts=exchanges + sum(_passes(site, each) for site, each in traffic.items()),
        instructions=max(1, done[costs.ISSUED]),
        steps=max(1, first_copy + trips / stage.blocks) + ring_steps,
        ring_steps=ring_steps,
        steps_in_flight=max(rings, default=(0, 1))[1],
        longest_block=round(float(traced.counts.longest_block), 2),
        exponentials=done[costs.SPECIAL] * device.warp_size if multiplied else 0,
        tensor_clocks=clocks[costs.TENSOR],
        products_run_on=not (code and code.is_wgmma_serialized) and waits.leaves_products_running(traced),
        spilled_words=_spilled_words(program, traced, code),
        main_rounds=float(traced.counts.visits[main][0]),
        # Where mbarriers pace the main loop, the few barriers around it keep no warps in lockstep.
        barriers=barriers / stage.blocks if barriers > handovers / 2 else 0,
    )


def _passes(site: Site, traffic: Traffic) -> float:
    """Through shared memory and L1, which are one storage."""
    if site.space == "const":  # has a cache of its own, which is slow only where the lanes differ
        return traffic.wavefronts - traffic.ideal_wavefronts
    if site.space == "global" and (site.instruction.is_streamed or site.instruction.has("cg")):
        return 0  # a copy passes once, where it is written
    if site.space == "shared" and site.kind == "atomic":
        # Only integers have an instruction for it. Floats compare and swap until each lane has had its turn.
        is_looped = site.instruction.has("f16", "f32", "f64")
        return 2 * traffic.wavefronts + (4 * traffic.turns if is_looped else 0)
    return traffic.wavefronts


def _spilled_words(program: Program, traced: Traced, code: MachineCode | None) -> float | None:
    """Where the assembler has rearranged the loops, the one that spills most is taken to run most."""
    if code is None or program.linked.local_bytes:  # a thread's own arrays look the same
        return None
    rounds = [waits.rounds_of(each, traced)[0] for each in program.blocks if each.loop]
    warps = traced.counts.visits[program.blocks[0]][0]
    words = [each.local_words for each in code.loops]
    if len(rounds) != len(words):
        rounds, words = [max(rounds, default=warps)], [max(words, default=0)]
    in_loops = sum(each * times for each, times in zip(words, rounds, strict=True))
    return float(code.outside.local_words * warps + in_loops)
