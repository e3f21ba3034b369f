"""Reports in plain words: what limits a config, and what a change did and why."""

from dataclasses import replace

from explorer.analysis.analyze import why_it_does_not_fit
from explorer.core.plan import Work
from explorer.core.report import Report, Timing
from explorer.explanations import changes, facts, limits
from explorer.explanations.triton_knobs import knob_effects, remedy
from explorer.explanations.words import Finding, by, capitalised, rose, slower, source_of
from explorer.explanations.workspace_changes import workspace_changes
from explorer.hardware.peaks import TENSOR_PIPES
from explorer.prediction import model
from explorer.recorded.gpus import gpu_name
from explorer.units import format_bytes, format_rate, format_ratio, format_share, format_time

WORTH_SAYING = 0.05  # of the time
MODEL_RESOLUTION = 0.02  # the model cannot tell times this close apart
CLOCK_RESOLUTION = 0.01  # nor can a measurement, however small its spread


def what_limits(report: Report) -> str:
    """The bottleneck, then the one or two things that cost the most time."""
    if report.plan is None:
        return (
            "This row was imported with only its parameters and time, so there is nothing to explain it with."
        )
    timing = report.main.timing if report.main else None
    assert report.problem
    if timing is None or not timing.terms or report.occupancy is None or facts.is_untraced(report):
        return _without_a_model(report)
    assert report.main
    waste = sorted(limits.waste(report), key=lambda finding: -finding.cost)
    waste = [finding for finding in waste if finding.cost >= WORTH_SAYING][:2]
    where = f" in '{report.main.name}'" if len(facts.per_call(report)) > 1 else ""
    hedge = "likely limit" if timing.is_real else "predicted limit"
    verdict = f"The {hedge}{where} is {limits.bottleneck(report)}."
    verdict += remedy(report, "spills") * (timing.bottleneck == model.SPILLS)
    sentences = [finding.sentence for finding in waste]
    is_outweighed = bool(waste) and waste[0].cost > 0.5
    sentences.insert(1 if is_outweighed else 0, verdict)
    return " ".join(sentences)


def what_changed(before: Report, after: Report) -> str:
    """How the time moved, the likeliest reasons, and what happened to the workspace."""
    verdict, direction = _verdict(before, after)
    if before.plan is None or after.plan is None:
        return verdict or "One of the two has no time, so there is nothing to compare."
    assert before.device and after.device
    reasons = _reasons(changes.causes(before, after), direction)
    if gpu_name(before.device) != gpu_name(after.device):
        reasons = [*_other_gpu(before, after), *reasons]
    known = (
        *before.plan.notes,
        why_it_does_not_fit(after.plan, after.device),
    )  # which is a warning of its own
    notes = [note for note in after.plan.notes if note not in known]
    notes = [note for note in notes if not any(note[1:] in reason for reason in reasons)]
    rest = [
        *knob_effects(before, after, " ".join(reasons)),
        *reasons,
        *workspace_changes(before, after),
        *notes[:1],
    ]
    if before.plan == after.plan and before.device == after.device:
        rest = ["The kernels and their launches are exactly the same."]
    elif direction and not reasons:
        is_real = all(each.timing and each.timing.is_real for each in (before, after))
        rest.insert(
            0, "Nothing that the model counts explains that." if is_real else "No one cause stands out."
        )
    return " ".join(filter(None, [verdict, *rest]))


def is_same_time(before: Timing, after: Timing) -> bool:
    """Whether two times of one kind differ by no more than their spread."""
    resolution = CLOCK_RESOLUTION if before.is_real else MODEL_RESOLUTION
    noise = max(before.spread, after.spread, resolution * before.microseconds)
    return abs(after.microseconds - before.microseconds) <= noise


def _without_a_model(report: Report) -> str:
    assert report.plan
    sentences = []
    if report.timing and report.timing.terms:
        name, bound = report.timing.terms[0]
        what = {model.MATH: "arithmetic", model.DRAM: "DRAM traffic"}.get(name, "launch")
        sentences.append(f"Its {what} alone needs {format_time(bound)} at the GPU's peak.")
        sentences.append(
            f"It runs at {format_share(bound / report.timing.microseconds)} of that roofline."
            if report.timing.is_real
            else "That is only a roofline bound: the real time is longer."
        )
    elif report.timing is None:
        sentences.append(report.missing.get("timing", ""))
    if report.occupancy:
        sentences.append(
            f"{capitalised(limits.fitting(report))}: {format_share(report.occupancy.fraction)} occupancy."
        )
        if (busy := facts.balance(report)) < 0.85:
            sentences.append(f"The grid keeps the average SM busy only {format_share(busy)} of the time.")
    elif sizes := facts.slot_sizes(report.plan.workspace.slots):
        largest = max(sizes, key=lambda name: sizes[name])
        total = format_bytes(report.plan.workspace.total_bytes)
        sentences.append(
            f"Of the {total} workspace, '{largest}' takes the most: {format_bytes(sizes[largest])}."
        )
    return " ".join(filter(None, sentences))


def _verdict(before: Report, after: Report) -> tuple[str, int]:
    """A sentence on the speed, and its direction: 1 if slower, -1 if faster, 0 if neither or unknown.

    Across problems it is throughput that compares, since more work taking longer is no surprise.
    """
    growth, resized = _growth(before, after)
    old, new = before.timing, after.timing
    if old is None or new is None:
        return resized, 0
    if old.is_bound or new.is_bound:
        return f"{resized} A roofline bound cannot tell configs apart.".strip(), 0
    if old.is_real != new.is_real:
        sentence, direction = _unlike_verdict(old, new, growth)
        return f"{resized} {sentence}".strip(), direction
    labels = source_of(old), source_of(new)
    if resized:
        rates = [each.throughput for each in (before, after)]
        was, now = (format_rate(rate.per_second, rate.unit) for rate in rates if rate)
    else:
        was, now = format_time(old.microseconds), format_time(new.microseconds)
    figures = (
        f"{was} → {now}, {labels[1]}" if labels[0] == labels[1] else f"{was} {labels[0]} → {now} {labels[1]}"
    )
    scaled = replace(old, microseconds=growth * old.microseconds, spread=growth * old.spread)
    if is_same_time(scaled, new):
        what = "No difference in throughput" if resized else "No difference"
        beyond = "beyond the timing's spread" if new.is_real else "that the model can resolve"
        return f"{resized} {what} {beyond} ({figures}).".strip(), 0
    direction = 1 if new.microseconds > scaled.microseconds else -1
    return (
        f"{resized} {capitalised(_change(old.microseconds, new.microseconds, growth))} ({figures}).".strip(),
        direction,
    )


def _growth(before: Report, after: Report) -> tuple[float, str]:
    """How much more work the second problem is, and a sentence if that is not 1."""
    if not (before.problem and after.problem):
        return 1, ""
    was, now = facts.size_of(before), facts.size_of(after)
    if was == now or not (was and now):
        return 1, ""
    what, growth = "data" if after.problem.unit == "B" else "arithmetic", now / was
    if 0.5 < growth < 1.95:
        amount = f"{format_share(abs(growth - 1))} {'more' if growth > 1 else 'less'}"
    else:
        amount = f"{format_ratio(growth)} the"
    return growth, f"The problem has {amount} {what}."


def _change(old: float, new: float, growth: float) -> str:
    return (
        slower(old, new) if growth == 1 else f"throughput {rose(new, growth * old)} {by(growth * old / new)}"
    )


def _unlike_verdict(old: Timing, new: Timing, growth: float) -> tuple[str, int]:
    start = (
        f"This time is {new.source} ({format_time(new.microseconds)}) and the last was {old.source} "
        f"({format_time(old.microseconds)}), so they do not compare"
    )
    if not (old.predicted and new.predicted):
        return f"{start}.", 0
    ratio = new.predicted / old.predicted / growth
    if abs(ratio - 1) <= MODEL_RESOLUTION:
        return f"{start}; the model sees no difference{' in throughput' * (growth != 1)}.", 0
    change = _change(old.predicted, new.predicted, growth)
    return f"{start}; by the model alone {'it is ' * (growth == 1)}{change}.", 1 if ratio > 1 else -1


def _other_gpu(before: Report, after: Report) -> list[str]:
    """The peaks are those of the two rooflines."""
    assert before.device and after.device and before.plan and after.plan
    old, new = before.device, after.device
    stages = before.plan.main_stage, after.plan.main_stage
    was, now = (
        model.peak_of(stage, gpu) or gpu.peak("fp32") for stage, gpu in zip(stages, (old, new), strict=True)
    )
    has_two_types = stages[0].work.dtype != stages[1].work.dtype
    earlier, later = (_pipe(stage.work, has_two_types) for stage in stages)
    both = " with mma" * (stages[1].work.pipe == "mma")  # a GPU may have a faster instruction
    pipes = both if earlier == later else f" ({later} against {earlier})"
    ratios = {
        f"arithmetic peak{pipes}": now / was if was and now else 0,
        "DRAM bandwidth": new.bytes_per_second / old.bytes_per_second,
        "shared memory per SM": new.shared_per_sm / old.shared_per_sm,
    }
    differing = [
        f"{format_ratio(ratio)} the {name}"
        for name, ratio in ratios.items()
        if ratio and abs(ratio - 1) > 0.05
    ]
    return [f"Against {old.name}, {new.name} has {', '.join(differing)}."] if differing else []


def _pipe(work: Work, with_type: bool) -> str:
    return (work.pipe or "fp32") + f" in {work.dtype}" * (with_type and work.pipe in TENSOR_PIPES)


def _reasons(causes: list[Finding], direction: int) -> list[str]:
    """Up to two causes that push the way the speed went, then the strongest that pushes back. If none does, none."""
    telling = [cause for cause in causes if abs(cause.cost) >= WORTH_SAYING / 2]
    lead = direction or (telling[0].cost if telling else 0)
    chosen = [cause.sentence for cause in telling if cause.cost * lead > 0][: 2 if direction else 1]
    opposed = [cause for cause in telling if cause.cost * lead < 0]
    if chosen and opposed:
        side = {1: "In its favour,", -1: "Against that,", 0: "But"}[direction]
        chosen.append(f"{side} {_lowered(opposed[0].sentence)}")
    if len(chosen) == 1 or not (
        chosen or direction
    ):  # what moved and made no difference is worth knowing too
        chosen += [cause.sentence for cause in causes if cause.topic == "occupancy" and cause.cost == 0]
    return chosen


def _lowered(sentence: str) -> str:
    return sentence if sentence.startswith(("L2", "DRAM")) else sentence[0].lower() + sentence[1:]
