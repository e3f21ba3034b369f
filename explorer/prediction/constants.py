"""The time model's constants, and the limits of a fit."""

from dataclasses import astuple, dataclass, fields, replace


@dataclass(frozen=True)
class Constants:
    """The defaults are first guesses; `tile-explorer accuracy --refit` fits them for each kernel."""

    math: float = 1.1  # these six: real time over the time at the unit's peak rate
    shared: float = 1.1
    issue: float = 1.2
    l2: float = 1.3
    dram: float = 1.15
    spills: float = 4.0
    evicted_spills: float = 0.6  # the share of the spills that the main loop reads and writes
    stall: float = 0.7  # the share of its own arithmetic that a lone warp spends waiting for it
    shared_stall: float = 0.3  # the same for shared memory, whose reads are issued ahead
    spill_stall: float = 1.0  # and for spills, which are not
    trip_microseconds: float = 0.35  # to global memory and back
    tile_microseconds: float = 0.8  # to start a tile and to store it
    launch_microseconds: float = 1.5
    early_launch: float = 0.8  # the share of that which is left if it starts while the kernel before ends
    cluster_microseconds: float = 0.5  # more, to launch clusters
    cold_microseconds: float = 0.5  # and more again, until DRAM's first bytes arrive
    drain: float = 1.5  # clocks for each instruction of the last step
    epilogue: float = 1.0  # these two: real time over the stated
    tma: float = 1.0
    exponentials: float = 1.1  # real time over the time at the peak rate
    overlap: float = 3.0  # 1 adds the terms up; a large value leaves only the longest
    barrier_clocks: float = 30.0
    lockstep: float = 0.5  # the share of its work that a lone block with barriers cannot overlap with waiting
    scattered_load: float = 1.0  # these three: what L2 takes for one, over a sector's time at its peak
    scattered_store: float = 8.0
    atomic_sector: float = 8.0
    # These bear only on traced work.
    contended_clocks: float = 1.5  # between atomics that queue
    start_clocks: float = 150.0  # between the blocks that one SM starts
    exposed_l2: float = 0.5  # these two: real time over the stated
    turns: float = 0.5
    ring_microseconds: float = 0.6  # from starting a round's copies to using them


# No fit may claim that a unit beats its peak by more than its clock can boost.
LEAST = replace(
    Constants(**{each.name: 0.01 for each in fields(Constants)}),
    **dict.fromkeys(("shared", "issue", "l2", "launch_microseconds"), 0.3),
    **dict.fromkeys(("dram", "overlap", "start_clocks", "barrier_clocks"), 1.0),
    math=0.9,
    exponentials=0.9,
    contended_clocks=0.1,
)
# Nor may it blame DRAM for waiting that no trial told apart from it: a stream reaches most of the peak.
MOST = replace(Constants(*(20 * guess for guess in astuple(Constants()))), dram=1.4)
