"""What a Triton kernel's knobs did, in Triton's own terms."""

from explorer.core.planning import differences
from explorer.core.report import Report
from explorer.explanations.words import count, from_to_bytes, listed, number, rose


def knob_effects(before: Report, after: Report, said: str) -> list[str]:
    """A sentence on the knobs that were turned, without the figures that `said` has."""
    if not (after.is_triton and before.config and after.config and before.resources and after.resources):
        return []
    if (before.problem, before.device) != (after.problem, after.device):
        return []
    assert before.plan and after.plan
    turned, (old, new) = differences(before.config, after.config), (before.resources, after.resources)
    figures = {}  # each by the words that show it to have been said
    if (was := old.shared_bytes) != (now := new.shared_bytes):
        figures[from_to_bytes(was, now)] = (
            f"shared memory per block {rose(was, now)} {from_to_bytes(was, now)}"
        )
    if (was := old.registers) != (now := new.registers):
        figures[f"from {was} to {now}"] = f"registers {rose(was, now)} from {was} to {now} a thread"
    if list(turned) == ["num_stages"] and old.shared_bytes == new.shared_bytes:
        return [
            "num_stages left shared memory as it was. As a launch's option it only pipelines the loads of a loop "
            "that feed tl.dot; tl.range(..., num_stages=) is for the others."
        ]
    causes = []
    programs = [
        each.plan.main_stage.blocks // each.plan.main_stage.cluster for each in (before, after) if each.plan
    ]
    if others := [
        f"{name} = {value}" for name, value in turned.items() if name not in ("num_warps", "num_stages")
    ]:
        grid = f"{count(programs[1], 'program')} instead of {number(programs[0])}"
        causes.append(
            f"With {listed(others)} the grid has {grid if programs[0] != programs[1] else 'as many programs'}"
        )
    if "num_warps" in turned:
        warps = [each.value_of("num_warps") for each in (before.config, after.config)]
        causes.append(
            f"num_warps gives a program's tile to {count(warps[1], 'warp')} instead of {number(warps[0])}"
        )
    if "num_stages" in turned:
        stages = [each.value_of("num_stages") for each in (before.config, after.config)]
        causes.append(f"num_stages pipelines a loop's loads over {stages[1]} instead of {stages[0]} steps")
    unsaid = [text for mark, text in figures.items() if mark not in said]
    return [f"{'; '.join(causes)}{f': {listed(unsaid)}' if unsaid else ''}."] if causes else []


def remedy(report: Report, topic: str) -> str:
    """A sentence to follow a finding, with the space before it."""
    if not (report.is_triton and report.occupancy):
        return ""
    if topic == "spills":
        return " More num_warps, or a smaller tile, leaves each thread less to hold."
    return " Fewer num_stages, or a smaller tile, usually need less." * (
        report.occupancy.limiters == ("shared",)
    )
