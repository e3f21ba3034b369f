"""Three changes worth trying next, from among the neighbouring configs and the other algorithms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from explorer.algorithms.registry import algorithms_for
from explorer.analysis.analyze import is_runnable, outline, predict, stage_report, with_recording, with_trace
from explorer.core.config import Config
from explorer.core.knobs import Knob
from explorer.core.plan import Stage
from explorer.core.planning import differences, neighbours, turned
from explorer.core.problem import Problem
from explorer.core.report import Report, Resources
from explorer.errors import ExplorerError
from explorer.explanations import changes
from explorer.explanations.alternatives import time_ratio
from explorer.explanations.explain import MODEL_RESOLUTION
from explorer.explanations.traces import faults
from explorer.explanations.words import slower
from explorer.explanations.workspace_changes import workspace_changes
from explorer.hardware.banks import WIDEST_ACCESS
from explorer.prediction.predict import with_prediction
from explorer.prediction.resources import estimated, register_limit, resources_of

COUNT = 3
_PREDICTED_GAIN = 0.05  # a smaller one is lost in the model's error
_MORE_TILES = 1.1
_ANEW = ", with new tiles"
_ALIGNING = Knob("alignment", (), "Its rows are then aligned.", "problem")


@dataclass(frozen=True)
class Suggestion:
    label: str  # for a button
    reason: str
    problem: Problem
    config: Config
    effect: str = ""  # such as "1.8× faster, recorded"
    is_gain: bool = False  # or else it is an experiment


@dataclass(frozen=True)
class _Trial:
    knob: Knob  # for another algorithm, a stand-in
    label: str
    report: Report
    ratio: float  # its time over the present one; 1 if there is none
    source: str

    @property
    def is_faster(self) -> bool:
        return self.ratio < 1 - (MODEL_RESOLUTION if self.source == "recorded" else _PREDICTED_GAIN)


def suggestions(report: Report) -> list[Suggestion]:
    """The best gain comes first. The rest are the ones with the most to show.

    Nothing is compiled, unless the report has a trace or is Triton's: then its neighbours are traced too.
    """
    if not (report.problem and report.config and report.device and report.plan):
        return []
    baseline = _assessed(report.problem, report.config, report)
    trials = list(_trials(baseline))
    chosen: list[_Trial] = []
    while trials and len(chosen) < COUNT:
        chosen.append(max(trials, key=lambda trial: _appeal(trial, baseline, chosen)))
        others = [trial for trial in trials if trial.knob.name != chosen[-1].knob.name]
        trials = others or [trial for trial in trials if trial is not chosen[-1]]
    if aligning := [
        trial for trial in trials if trial.knob is _ALIGNING
    ]:  # the notes name it, so it is offered
        chosen[-1:] = aligning
    return [_suggestion(trial, baseline) for trial in chosen]


def problem_neighbours(problem: Problem) -> Iterator[tuple[Knob, Problem]]:
    """The problem with another layout, or with one notch more or less padding."""
    for knob in problem.knobs():
        here = problem.value_of(knob.name)
        if knob.group == "layout":
            values = [choice for choice in knob.choices if choice != here]
        elif knob.group == "padding" and here in knob.choices:
            index = knob.choices.index(here)
            values = [knob.choices[at] for at in (index - 1, index + 1) if 0 <= at < len(knob.choices)]
        else:
            continue
        for value in values:
            try:
                yield knob, problem.changed(**{knob.name: value})
            except ExplorerError:
                continue


def _trials(baseline: Report) -> Iterator[_Trial]:
    problem, config, device = baseline.problem, baseline.config, baseline.device
    assert problem and config and device
    knobs = {knob.name: knob for knob in config.knobs()}
    moves = [
        (
            knobs[name],
            problem,
            turned(problem, config, device, {name: now}, knobs if name in config.kernel_knobs else ()),
            config.value_of(name),
            now,
        )
        for other in neighbours(problem, config)
        for name, now in differences(config, other).items()
    ]
    moves += [
        (knob, other, config, problem.value_of(knob.name), other.value_of(knob.name))
        for knob, other in problem_neighbours(problem)
        if knob.group == "layout"  # other padding is another problem, whose time does not compare
    ]
    labelled = [
        (knob, _label(knob.name, was, now) + _ANEW * (knob.name in config.kernel_knobs), its, other)
        for knob, its, other, was, now in moves
    ]
    labelled += [
        (Knob("algorithm", (), "It is another algorithm.", "problem"), f"Use {other.title}", problem, other())
        for other in algorithms_for(problem)
        if other is not type(config)
    ]
    if sizes := config.aligned_sizes(problem, WIDEST_ACCESS):
        label = ", ".join(_label(name, problem.value_of(name), size) for name, size in sizes.items())
        aligned = problem.changed(**sizes)
        if _suits(aligned, baseline):
            labelled.append((_ALIGNING, label, aligned, config))
        else:
            labelled.append((_ALIGNING, label + _ANEW, aligned, type(config)()))
    for knob, label, new_problem, new_config in labelled:
        try:
            trial = _assessed(new_problem, new_config, baseline)
        except ExplorerError:
            continue
        if faults(trial.trace):
            continue
        if trial.plan != baseline.plan and is_runnable(trial) >= is_runnable(baseline):
            yield _Trial(knob, label, trial, *time_ratio(baseline, trial))


def _suits(problem: Problem, present: Report) -> bool:
    """A tile that was cut to the present size may be mostly padding on one a little larger."""
    try:
        plan = outline(problem, present.config, present.device).plan
    except ExplorerError:
        return False
    assert plan and present.plan
    return plan.output_tiles <= _MORE_TILES * present.plan.output_tiles


def _assessed(problem: Problem, config: Config, present: Report) -> Report:
    outlined = outline(problem, config, present.device)
    assert outlined.plan and outlined.device
    if not is_runnable(outlined):
        return outlined
    if present.trace or present.is_triton:
        return with_recording(with_trace(predict(outlined)))
    device = outlined.device
    stages = tuple(stage_report(stage, _resources(stage, present), device) for stage in outlined.plan.stages)
    return with_recording(with_prediction(replace(outlined, stages=stages, missing={})))


def _resources(stage: Stage, present: Report) -> Resources | None:
    """An estimate is moved by as much as it is off for the present config, so that only the change counts."""
    assert present.device
    found = resources_of(stage, present.device, may_compile=False)
    known = next((each for each in present.stages if each.stage.kernel.file == stage.kernel.file), None)
    if not (found and found.source == "predicted" and known and known.resources):
        return found
    error = known.resources.registers - estimated(known.stage, present.device).registers
    return replace(
        found, registers=max(1, min(found.registers + error, register_limit(stage, present.device)))
    )


def _appeal(trial: _Trial, baseline: Report, chosen: list[_Trial]) -> tuple[bool, float]:
    """A gain beats a lesson. Among lessons, a clear effect from a kind of knob not yet offered wins."""
    if trial.is_faster:
        return True, 1 - trial.ratio
    is_new_kind = all(other.knob.group != trial.knob.group for other in chosen)
    moves_workspace = trial.report.workspace != baseline.workspace
    if trial.knob.name == "algorithm" or trial.knob is _ALIGNING:
        return False, -1  # the menu offers the one, and the other has a place kept for it
    return False, is_new_kind + min(trial.ratio - 1, 0.6) + 0.1 * moves_workspace


def _label(name: str, was: object, now: object) -> str:
    if isinstance(now, bool):
        return f"Turn {name} {'on' if now else 'off'}"
    return f"{name} {'auto' if was is None else was} → {'auto' if now is None else now}"


def _suggestion(trial: _Trial, baseline: Report) -> Suggestion:
    assert trial.report.problem and trial.report.config
    is_same = abs(trial.ratio - 1) <= MODEL_RESOLUTION
    causes = [
        cause.sentence
        for cause in changes.causes(baseline, trial.report)
        if is_same or cause.cost * (trial.ratio - 1) > 0
    ]
    why = (causes or workspace_changes(baseline, trial.report) or [trial.knob.help])[0]
    effect = "About as fast" if is_same else slower(1, trial.ratio)
    reason = f"{effect} ({trial.source}). {why}" if trial.source else why
    shown = f"{effect.lower()}, {trial.source}" if trial.source else ""
    return Suggestion(trial.label, reason, trial.report.problem, trial.report.config, shown, trial.is_faster)
