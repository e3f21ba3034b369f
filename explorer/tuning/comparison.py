"""The one comparison: a problem on other GPUs, in other layouts, or with other amounts of workspace."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from explorer.algorithms.registry import algorithms_for
from explorer.analysis.analyze import is_runnable, outline, predict
from explorer.analysis.measure import is_live, timed
from explorer.analysis.nearest_fit import offering_what_fits
from explorer.core.config import Config
from explorer.core.planning import automatic_knobs
from explorer.core.problem import Problem
from explorer.core.report import Cache, Report
from explorer.errors import ExplorerError
from explorer.hardware.device import Device
from explorer.progress import progress_bar
from explorer.runtime.launchable import OutOfSharedMemoryError
from explorer.tuning.ranking import Ranking, workspace_of
from explorer.tuning.search import attempts, fastest

_SIZES_PER_ALGORITHM = 10


@dataclass(frozen=True)
class Case:
    """One row of a comparison: the fastest of some configs."""

    label: str
    problem: Problem
    device: Device
    configs: tuple[Config, ...]
    fallback: Config | None = None  # for where none of them is legal
    searched: int = 0  # on the attached GPU, how many of the leading algorithm's likeliest are tried too


@dataclass(frozen=True)
class Outcome:
    case: Case
    report: Report | None = None
    remark: str = ""  # why there is no report, or what is special about this one


def compare(cases: Sequence[Case], cache: Cache = "cold") -> Iterator[list[Outcome]]:
    """The outcomes so far, after each config that is tried."""
    outcomes: list[Outcome] = []
    for case in cases:
        reports: list[Report] = []
        reasons: list[str] = []
        nearest: list[Config] = []
        for config in _configs(case, reports, nearest):
            try:
                with offering_what_fits(outlined := outline(case.problem, config, case.device)):
                    reports.append(timed(outlined, cache))
            except ExplorerError as error:
                reasons.append(str(error))
                if isinstance(error, OutOfSharedMemoryError) and error.remedy and outlined.config:
                    nearest.append(outlined.config.changed(**error.remedy))
            yield outcomes
        best, remark = fastest(reports), ""
        if best is None:
            remark = reasons[-1] if reasons else "Nothing runs this problem there."
        elif best.config in nearest:
            remark = f"With a smaller config. {reasons[0]}"
        elif len(reasons) == len(case.configs):
            remark = f"With its automatic config. {reasons[0]}"
        outcomes = [*outcomes, Outcome(case, best, remark)]
        yield outcomes  # before the next case, whose compile may be slow
    yield outcomes


def each_at_once(cases: Sequence[Case]) -> list[Outcome]:
    """For cases of one config each, with the compiler on every core and nothing to show meanwhile."""
    found: dict[int, Report | ExplorerError] = {}
    for index, case in enumerate(cases):
        try:
            found[index] = outline(case.problem, case.configs[0], case.device)
        except ExplorerError as error:
            found[index] = error
    runnable = {
        index: each for index, each in found.items() if isinstance(each, Report) and is_runnable(each)
    }
    remarks: dict[int, str] = {}
    with progress_bar(total=len(runnable), unit="config") as bar:
        for measured in (False, True):
            chosen = {index: each for index, each in runnable.items() if is_live(each) == measured}
            for index, (_, ended) in zip(chosen, attempts(chosen.values(), measured=measured), strict=True):
                found[index] = ended
                if isinstance(ended, OutOfSharedMemoryError):
                    found[index], remarks[index] = _made_to_fit(cases[index], chosen[index])
                bar.update()
    return [
        Outcome(cases[index], each, remarks.get(index, ""))
        if isinstance(each, Report)
        else Outcome(cases[index], remark=str(each))
        for index, each in found.items()
    ]


def _made_to_fit(case: Case, outlined: Report) -> tuple[Report | ExplorerError, str]:
    """The nearest config that fits, if it differs only in knobs that were left open. Otherwise the refusal."""
    try:
        with offering_what_fits(outlined):
            return predict(outlined), ""
    except OutOfSharedMemoryError as error:
        if not (error.remedy and error.remedy.keys() <= set(automatic_knobs(case.configs[0]))):
            return error, ""
        assert outlined.config
        nearest = outline(case.problem, outlined.config.changed(**error.remedy), case.device)
        remark = f"With a smaller config. {error}"
    ((_, ended),) = attempts([nearest], measured=is_live(nearest))
    return ended, remark


def gpu_cases(problem: Problem, config: Config, devices: Sequence[Device]) -> list[Case]:
    automatic = type(config)()
    fallback = None if config == automatic else automatic
    return [Case(device.name, problem, device, (config,), fallback) for device in devices]


def layout_cases(problem: Problem, device: Device) -> list[Case]:
    """Input and output in each layout, by whichever algorithm is fastest for it."""
    laid_out = {layout: problem.changed(layout=layout) for layout in problem.layouts}
    return [
        Case(layout, each, device, tuple(automatic_configs(each, device)), searched=3)
        for layout, each in laid_out.items()
    ]


def workspace_cases(problem: Problem, device: Device) -> list[Case]:
    """Each algorithm's automatic config, and those one knob away that need another amount of workspace."""
    found = []
    for automatic in automatic_configs(problem, device):
        near = [
            automatic.changed(**{each.name: value}) for each in automatic.knobs() for value in each.choices
        ]
        by_size: dict[int, Config] = {}
        for report in _runnable(problem, [automatic, *near], device):
            assert report.config
            by_size.setdefault(workspace_of(report), report.config)
        # Far more than the automatic config needs buys nothing, and would flatten the plot.
        own = next(iter(by_size))
        sizes = sorted(size for size in by_size if size <= max(2 * own, problem.minimum_bytes))
        every = max(1, len(sizes) // _SIZES_PER_ALGORITHM)
        found += [by_size[size] for size in dict.fromkeys([own, *sizes[::every]])]
    return [Case(repr(config), problem, device, (config,)) for config in found]


def automatic_configs(problem: Problem, device: Device) -> list[Config]:
    """Resolved, for each algorithm that can run the problem there."""
    reports = _runnable(problem, [algorithm() for algorithm in algorithms_for(problem)], device)
    return [report.config for report in reports if report.config]


def _configs(case: Case, reports: list[Report], nearest: list[Config]) -> Iterator[Config]:
    """`reports` fills as these are tried, and `nearest` with what would fit where one does not."""
    yield from case.configs
    if not reports:
        yield from nearest[:1]
    if case.fallback and not reports:
        yield case.fallback
    if case.searched and (leader := fastest(reports)) and leader.config and is_live(leader):
        ranked = Ranking(case.problem, type(leader.config)(), case.device).everywhere()
        yield from (report.config for report in ranked[: case.searched] if report.config)


def _runnable(problem: Problem, configs: Sequence[Config], device: Device) -> Iterator[Report]:
    for config in configs:
        with suppress(ExplorerError):
            if is_runnable(report := outline(problem, config, device)):
                yield report
