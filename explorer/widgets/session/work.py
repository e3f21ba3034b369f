"""The slow things that a dashboard asks of the rest of the package."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from explorer.analysis import measure
from explorer.analysis import peers as vendors
from explorer.analysis.analyze import is_runnable, outline, predict
from explorer.analysis.measure import is_live, timed
from explorer.analysis.nearest_fit import offering_what_fits
from explorer.core.config import Config
from explorer.core.kernel_source import KernelSource
from explorer.core.planning import differences, make_plan, neighbours
from explorer.core.problem import Problem
from explorer.core.report import Cache, Report
from explorer.errors import ExplorerError
from explorer.explanations.suggest import problem_neighbours, suggestions
from explorer.hardware.device import Device
from explorer.prediction.model import floor_microseconds
from explorer.recorded.recordings import recorded_peers
from explorer.runtime import worker
from explorer.runtime.compiler import compile_many, compiler_version, is_compiled, usable_cores
from explorer.runtime.stopping import Item, Result, beside
from explorer.widgets.session.request import Offer, Request
from explorer.widgets.session.state import Yardsticks


def warm_up() -> None:
    """Have the worker start while the kernel compiles."""
    with suppress(ExplorerError):  # measuring will say what is wrong
        worker.worker().start()


def report_of(request: Request) -> Report:
    """All in one go: measured if it can be, and else recorded or predicted."""
    return timed(outline(request.problem, request.config, request.shown_device), request.cache)


def refuse_with_what_fits(outlined: Report) -> None:
    with offering_what_fits(outlined):
        predict(outlined)


def measured(outlined: Report, cache: Cache) -> Report:
    """Asked as a search asks, so that the time does not wait for a trace."""
    assert outlined.problem
    if outlined.problem.is_users_kernel:
        return measure.measure_outline(outlined, cache, each_stage=False)
    return measure.measure_outline(outlined, cache)


def unhurried(
    function: Callable[[], Result], waiting: Item, *, is_slow: bool
) -> Generator[Item, None, Result]:
    """A step of a job. A trace or a Triton compile runs beside the scheduler, and stops when its job is dropped."""
    return (yield from beside(function, lambda: waiting)) if is_slow else function()


def unhurried_items(items: Iterator[Item], problem: Problem) -> Generator[Item | None, None, None]:
    """With None while the next is awaited."""
    step = partial(next, items, None)
    while (item := (yield from unhurried(step, None, is_slow=problem.is_users_kernel))) is not None:
        yield item


def describe(error: Exception) -> str:
    """A user's own callable can raise anything, and no traceback belongs in a panel."""
    return str(error) if isinstance(error, ExplorerError) else f"{type(error).__name__}: {error}"


def stored_yardsticks(report: Report) -> Yardsticks:
    assert report.problem and report.device
    if report.timing is None:
        return Yardsticks()
    floor = _floor(report, report.device)
    if is_live(report):
        return Yardsticks(floor_microseconds=floor)
    advice = f"No vendor time is recorded for this problem on {report.device.name}."
    return Yardsticks(recorded_peers(report.problem, report.device), advice, floor)


def measured_yardsticks(report: Report, cache: Cache) -> Yardsticks:
    assert report.problem and report.device
    floor = _floor(report, report.device)
    try:
        peers = vendors.peers(report.problem, cache=cache)
    except ExplorerError as error:
        return Yardsticks((), f"The vendor's library could not be timed. {error}", floor)
    return Yardsticks(peers, None if peers else vendors.peer_advice(report.problem), floor)


def _floor(report: Report, device: Device) -> float | None:
    assert report.problem and report.plan
    is_warm = report.timing is not None and report.timing.cache == "warm"
    return floor_microseconds(report.problem, report.plan.main_stage, device, is_warm=is_warm) or None


def suggested_offers(request: Request, report: Report) -> tuple[Offer, ...]:
    offers = []
    for idea in suggestions(report):
        changed = request.with_problem(idea.problem)
        if type(idea.config) is not type(report.config):
            changed = replace(changed, device=request.shown_device).with_config(type(idea.config)())
        elif idea.config != report.config:
            changed = changed.with_knobs(differences(changed.resolved(), idea.config))
        if changed.resolved() != idea.config:  # a knob that was idle and automatic would now be chosen anew
            changed = changed.with_config(idea.config)
        offers.append(Offer(idea.label, changed, idea.reason, idea.effect, idea.is_gain))
    return tuple(offers)


def compile_ahead(report: Report, turned: tuple[str, ...], offers: tuple[Offer, ...]) -> Iterator[None]:
    """Compile what is one move away, a few kernels a step, leaving half the cores to the page."""
    assert report.device and report.plan
    arch = report.device.arch
    if not (is_runnable(report) and arch and compiler_version(report.plan.main_stage.kernel.language)):
        return

    def compiled(batch: list[KernelSource]) -> Generator[None, None, object]:
        return unhurried(partial(compile_many, batch, arch), None, is_slow=report.is_triton)

    batch: list[KernelSource] = []
    for kernel in _kernels_nearby(report, turned, offers):
        if kernel not in batch and not is_compiled(kernel, arch):
            batch.append(kernel)
        if len(batch) >= max(1, usable_cores() // 2):
            yield from compiled(batch)
            batch = []
            yield
    yield from compiled(batch)


def _kernels_nearby(
    report: Report, turned: tuple[str, ...], offers: tuple[Offer, ...]
) -> Iterator[KernelSource]:
    """Further along the knob that was just turned first, then what is on offer, then the other knobs."""
    problem, config, device = report.problem, report.config, report.device
    assert problem and config and device
    same_knob: list[tuple[Problem, Config]] = []
    others: list[tuple[Problem, Config]] = []
    for other in neighbours(problem, config):
        is_same_knob = any(other.value_of(name) != config.value_of(name) for name in turned)
        (same_knob if is_same_knob else others).append((problem, other))
    offered = [(offer.request.problem, offer.request.config) for offer in offers]
    others += [(other, config) for _, other in problem_neighbours(problem)]
    for its_problem, its_config in (*same_knob, *offered, *others):
        with suppress(ExplorerError):
            yield from (stage.kernel for stage in make_plan(its_problem, its_config, device)[1].stages)
