"""What a Triton kernel's knobs did, in Triton's own terms."""

from collections.abc import Iterator
from typing import Any

from explorer.core.planning import differences
from explorer.core.report import Report, Resources
from explorer.explanations.words import count, from_to_bytes, listed, number, rose

_IDLE_STAGES = (
    " As a launch's option it pipelines only loads that feed tl.dot. tl.range takes its own, for the others."
)


def knob_effects(before: Report, after: Report, said: str) -> list[str]:
    """A sentence on the knobs that were turned, without the figures that `said` has."""
    old, new = before.resources, after.resources
    if not (after.is_triton and after.plan and before.config and after.config and old and new):
        return []
    if (before.problem, before.device) != (after.problem, after.device):
        return []
    if not (turned := differences(before.config, after.config)):
        return []
    if list(turned) == ["num_stages"] and old.shared_bytes == new.shared_bytes:
        code = "".join(each.body for each in after.plan.main_stage.kernel.snapshots[0].excerpts)
        is_idle = "dot" not in code and "num_stages" not in code
        return [f"num_stages left shared memory as it was.{_IDLE_STAGES * is_idle}"]
    figures = [text for mark, text in _figures(old, new) if mark not in said]
    return [f"{'; '.join(_causes(before, after, turned))}{f': {listed(figures)}' if figures else ''}."]


def _figures(old: Resources, new: Resources) -> Iterator[tuple[str, str]]:
    """Each with the words that would show it to have been said."""
    if (was := old.shared_bytes) != (now := new.shared_bytes):
        yield (sizes := from_to_bytes(was, now)), f"shared memory per block {rose(was, now)} {sizes}"
    if (was := old.registers) != (now := new.registers):
        yield f"from {was} to {now}", f"registers {rose(was, now)} from {was} to {now} a thread"


def _causes(before: Report, after: Report, turned: dict[str, Any]) -> Iterator[str]:
    assert before.plan and after.plan and before.config
    was, now = (stage.blocks // stage.cluster for stage in (before.plan.main_stage, after.plan.main_stage))
    others = [
        f"{name} = {value}" for name, value in turned.items() if name not in ("num_warps", "num_stages")
    ]
    if others:
        grid = "as many programs" if was == now else f"{count(now, 'program')} instead of {number(was)}"
        yield f"With {listed(others)} the grid has {grid}"
    if "num_warps" in turned:
        earlier = number(before.config.value_of("num_warps"))
        yield f"num_warps gives a program's tile to {count(turned['num_warps'], 'warp')} instead of {earlier}"
    if "num_stages" in turned:
        earlier = before.config.value_of("num_stages")
        yield f"num_stages asks for a pipeline of depth {turned['num_stages']} instead of {earlier}"


def remedy(report: Report, topic: str) -> str:
    """A sentence to follow a finding, with the space before it."""
    if not (report.is_triton and report.occupancy):
        return ""
    if topic == "spills":
        return " More num_warps, or a smaller tile, leaves each thread less to hold."
    return " Fewer num_stages, or a smaller tile, usually need less." * (
        report.occupancy.limiters == ("shared",)
    )
