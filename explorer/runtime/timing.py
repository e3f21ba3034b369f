"""The stopwatch: replay a graph of calls that rotate through the frames, and take the median.

Events around a single launch add several microseconds, which is as long as some whole layers take.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from explorer.runtime.session import Session
from explorer.units import round_up

if TYPE_CHECKING:
    from explorer.runtime.gpu import Call

# All in microseconds.
_SHORTEST_REPLAY = 500
_LONGEST_REPLAY = 4_000
_ROUGH_REPLAY = 200
_LONG_CALL = 10_000  # beside which a launch's latency is nothing
_VERY_LONG_CALL = 500_000
_LAUNCH_LATENCY = 10  # at most this much of a lone call's time is not the call's

_FEWEST_CALLS, _MOST_CALLS = 8, 64


@dataclass(frozen=True)
class Schedule:
    calls: int  # in one replay
    repeats: int
    warm_ups: int


@dataclass(frozen=True)
class Reading:
    microseconds: float
    spread: float
    is_rough: bool = False


def schedule(estimate: float, frames: int, is_rough: bool = False) -> Schedule:
    if estimate > _LONG_CALL:
        return Schedule(1, 1 if estimate > _VERY_LONG_CALL else 3, 0)
    wanted = min(max(math.ceil(_SHORTEST_REPLAY / estimate), _FEWEST_CALLS), _MOST_CALLS)
    affordable = max(1, int((_ROUGH_REPLAY if is_rough else _LONGEST_REPLAY) / estimate))
    return Schedule(min(round_up(wanted, frames), affordable), 1 if is_rough else 5, 1)


def time_calls(
    session: Session, frames: Sequence[Sequence["Call"]], first: float = 0.0, rough_above: float = math.inf
) -> Reading:
    """`frames[i]` makes one whole call on frame i. `first` is how long a lone call took, if one was made."""
    with session.time_limit():
        # A kernel's first launch may include its loading, which matters unless calls are long anyway.
        trusts_first = first > _VERY_LONG_CALL or _LONG_CALL < rough_above < first
        estimate = first if trusts_first else session.gpu.run(frames[-1])
        if estimate > max(_LONG_CALL, rough_above):
            return Reading(estimate, 0.0, is_rough=True)
        reading = _replay(session, frames, estimate, estimate - _LAUNCH_LATENCY > rough_above)
        if reading.is_rough and reading.microseconds <= rough_above:
            return _replay(session, frames, reading.microseconds, False)
        if estimate > 2 * reading.microseconds + 4 * _LAUNCH_LATENCY and not reading.is_rough:
            return _replay(session, frames, reading.microseconds, False)  # the host had stalled the lone call
        return reading


def _replay(session: Session, frames: Sequence[Sequence["Call"]], estimate: float, is_rough: bool) -> Reading:
    plan = schedule(max(estimate, 1.0), len(frames), is_rough)
    # A replay too short to visit every frame hands the rotation on to the next.
    starts = [index * plan.calls % len(frames) for index in range(plan.warm_ups + plan.repeats)]
    graphs = {
        start: session.gpu.capture(
            [call for index in range(start, start + plan.calls) for call in frames[index % len(frames)]]
        )
        for start in set(starts)
    }
    totals = session.gpu.replay([graphs[start] for start in starts])[plan.warm_ups :]
    times = [total / plan.calls for total in totals]
    return Reading(statistics.median(times), max(times) - min(times), is_rough)
