"""The nearest config that fits, for a kernel whose shared memory is known only once it has been compiled."""

import heapq
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from explorer.core.config import Config
from explorer.core.planning import differences, make_plan
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.runtime.launchable import OutOfSharedMemoryError, as_compiled

MOST_COMPILES = 16


@contextmanager
def offering_what_fits(outlined: Report) -> Iterator[None]:
    """The search compiles, so a sweep does without it."""
    try:
        yield
    except OutOfSharedMemoryError as error:
        assert outlined.config
        knobs = outlined.config.shared_memory_knobs()
        if (found := _nearest(outlined, error)) is None:
            advice = (
                "No smaller values of its knobs were found to fit: list smaller tiles, or fewer num_stages."
            )
            raise OutOfSharedMemoryError(f"{error} {advice}", knobs) from None
        changes = differences(outlined.config, found[0])
        label = " and ".join(f"{name} = {value}" for name, value in changes.items())
        refusal = OutOfSharedMemoryError(
            f"{error} The nearest that fits has {label}, and needs {found[1]:,}.", knobs
        )
        refusal.remedy = changes
        raise refusal from None


def _nearest(outlined: Report, error: OutOfSharedMemoryError) -> tuple[Config, int] | None:
    """Each knob is tried one notch down. What those saved tells which combinations are worth compiling."""
    problem, config, device = outlined.problem, outlined.config, outlined.device
    assert problem and config and device
    choices = {knob.name: knob.choices for knob in config.knobs()}
    ladders = {name: _below(config.value_of(name), choices[name]) for name in config.shared_memory_knobs()}
    ladders = {name: ladder for name, ladder in ladders.items() if len(ladder) > 1}
    ratios = [1.0] * len(ladders)
    start = (0,) * len(ladders)
    queue, seen, compiles = [(0, start, start)], {start}, 0
    while queue and compiles < MOST_COMPILES:
        distance, _, notches = heapq.heappop(queue)
        expected = error.needed * math.prod(map(pow, ratios, notches))
        is_last = all(
            ratio >= 1 or notch + 1 == len(ladder)
            for ratio, notch, ladder in zip(ratios, notches, ladders.values(), strict=True)
        )
        if distance == 1 or (distance and (expected <= 1.15 * error.limit or is_last)):
            values = {
                name: ladder[notch] for (name, ladder), notch in zip(ladders.items(), notches, strict=True)
            }
            compiles += 1
            try:
                plan = make_plan(problem, config.changed(**values), device)[1]
                return config.changed(**values), as_compiled(plan, device).main_stage.shared_bytes
            except OutOfSharedMemoryError as still:
                ratio = still.needed / error.needed
            except ExplorerError:  # another rule refuses it alone, but perhaps not with another knob
                ratio = 0.5
            if distance == 1:
                ratios[notches.index(1)] = ratio
        for index, ladder in enumerate(ladders.values()):
            step = (*notches[:index], notches[index] + 1, *notches[index + 1 :])
            if step[index] < len(ladder) and step not in seen and (not distance or ratios[index] < 1):
                seen.add(step)
                heapq.heappush(queue, (distance + 1, tuple(-notch for notch in step), step))
    return None


def _below(value: Any, choices: tuple[Any, ...]) -> list[Any]:
    """The value, and then the smaller ones."""
    if type(value) is not int:
        return [value]
    return sorted((each for each in choices if type(each) is int and each <= value), reverse=True)
