"""What a dashboard has been asked to show, and what each kind of change does to that."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from explorer.algorithms.registry import algorithms_for
from explorer.analysis.analyze import default_device, is_runnable, outline, predict
from explorer.core.config import Config
from explorer.core.knobs import value_label
from explorer.core.planning import automatic_knobs, differences, is_legal, nearest_legal, turned
from explorer.core.preset import Chooser
from explorer.core.problem import Problem
from explorer.core.report import Cache, Report
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.explanations.suggest import problem_neighbours
from explorer.hardware.catalog import find_device
from explorer.hardware.device import Device
from explorer.runtime.launchable import OutOfSharedMemoryError


@dataclass(frozen=True)
class Request:
    problem: Problem
    config: Config  # a knob at None is automatic
    device: Device
    cache: Cache = "cold"
    example: str = ""  # the preset that the problem comes from
    chooser: Chooser | None = None  # picks the config until a config knob is turned
    reasons: tuple[str, ...] = ()  # the chooser's sentences
    held: frozenset[str] = frozenset()  # knobs that were automatic, and are now kept where they were
    origin: "Request | None" = field(default=None, compare=False, repr=False)  # before the GPU was changed

    @property
    def shown_device(self) -> Device:
        """The chosen GPU, or the algorithm's what-if GPU where only that one can run it."""
        config, problem = self.config, self.problem
        if config.what_if_device and config.refusal(problem, self.device):
            what_if = find_device(config.what_if_device)
            if not config.refusal(problem, what_if):
                return what_if
        return self.device

    @property
    def is_supported(self) -> bool:
        return not self.config.refusal(self.problem, self.shown_device)

    def resolved(self) -> Config:
        try:
            return self.config.resolve(self.problem, self.shown_device) if self.is_supported else self.config
        except ExplorerError:
            return self.config

    def with_knobs(self, values: Mapping[str, Any]) -> Self:
        """Turn config knobs and hold the rest, so that whatever changes has one cause."""
        still = self._holding()
        config = turned(self.problem, still.config, self.shown_device, values, still.held)
        held = still.held - {*values, *automatic_knobs(config)}
        return replace(still, config=config, held=held, chooser=None, reasons=())

    def turned(self, name: str, value: Any) -> Self:
        """With a knob of the config, or else of the problem, at that value."""
        if name in self.config.as_dict():
            return self.with_knobs({name: value})
        return self.with_sizes({name: value})

    def with_sizes(self, values: Mapping[str, Any]) -> Self:
        """Turn knobs of the problem. The first of its tied sizes takes the others along."""
        tied = self.problem.tied_sizes
        if tied and values.keys() & tied == {tied[0]}:
            values = dict.fromkeys(tied, values[tied[0]]) | dict(values)
        return self.with_problem(self.problem.changed(**values))

    def with_config(self, config: Config | Chooser) -> Self:
        if not isinstance(config, Chooser):
            return replace(self, config=config, held=frozenset(), chooser=None, reasons=())
        chosen, reasons = config.choose(self.problem, self.device)
        return replace(self, config=chosen, held=frozenset(), chooser=config, reasons=tuple(reasons))

    def with_problem(self, problem: Problem) -> Self:
        """Where this algorithm cannot take it, the first that can takes over."""
        start = self
        names = [name for name in self.config.kernel_knobs if name in problem.as_dict()]
        if any(problem.value_of(name) != self.problem.value_of(name) for name in names):
            start = replace(self, config=self.config.changed(**dict.fromkeys(self.held)), held=frozenset())
        example = self.example if problem == self.problem else ""
        moved = start._moved(hold=start is self, problem=problem, example=example)
        return moved if problem == self.problem else moved.with_any_algorithm()

    def with_any_algorithm(self) -> Self:
        """One that runs on the chosen GPU comes before a what-if."""
        algorithms = sorted(algorithms_for(self.problem), key=lambda each: each.is_last_resort(self.problem))
        options = [self, *(self.with_config(algorithm()) for algorithm in algorithms)]
        supported = [each for each in options if each.is_supported]
        is_what_if = self.is_supported and self.shown_device != self.device
        return (
            self
            if is_what_if
            else min(supported, key=lambda each: each.shown_device != each.device, default=self)
        )

    def with_device(self, device: Device) -> "Request":
        """Automatic knobs are chosen for the new GPU, and a tour of GPUs ends where it began."""
        origin = self.origin if self.origin and self.origin._on(self.device) == self else self
        origin = replace(origin, origin=None)
        return replace(origin._on(device), origin=origin)

    def _on(self, device: Device) -> Self:
        return self if device == self.device else self._moved(hold=False, device=device)

    def showing(self, report: Report) -> Self:
        """The request that gives this report."""
        assert report.problem and report.config and report.device
        example = self.example if report.problem == self.problem else ""
        cache = report.timing.cache if report.timing and report.timing.source == "measured" else self.cache
        same = replace(self, problem=report.problem, example=example, cache=cache).with_config(report.config)
        return same if same.shown_device == report.device else replace(same, device=report.device)

    def _holding(self) -> Self:
        resolved = self.resolved()
        idle = resolved.idle_knobs(self.problem) if self.is_supported else ()
        values = {name: resolved.value_of(name) for name in automatic_knobs(self.config) if name not in idle}
        return replace(self, config=self.config.changed(**values), held=self.held | set(values))

    def _moved(self, *, hold: bool = True, **fields: Any) -> Self:
        """The knobs stay where they are, unless only letting go of the held ones makes the config legal."""
        if self.chooser:
            try:
                return replace(self, **fields).with_config(self.chooser)
            except ExplorerError as error:
                reason = f"{self.chooser.name} has no answer here, so the config stays as it was. {error}"
                return replace(self, reasons=(reason,), **fields)
        still = replace(self._holding() if hold else self, **fields)
        if not still.is_supported or still.is_legal():
            return still
        free = replace(still, config=still.config.changed(**dict.fromkeys(still.held)), held=frozenset())
        return free if free.is_legal() else still

    def is_legal(self) -> bool:
        return self.is_supported and is_legal(self.problem, self.config, self.shown_device)


@dataclass(frozen=True)
class Offer:
    """A change that one click makes."""

    label: str
    request: Request
    reason: str = ""
    effect: str = ""  # such as "1.8× faster, recorded"
    is_gain: bool = False


def what_followed(old: Request, new: Request, turned: tuple[str, ...]) -> str:
    """A sentence on what moved without being asked to, if anything did."""
    if type(old.config) is not type(new.config):
        refusals = (old.config.refusal(new.problem, gpu) for gpu in (new.shown_device, new.device))
        why = old.problem != new.problem and next(filter(None, refusals), "")
        return f"{why} So {type(new.config).__name__} takes over." if why and new.is_supported else ""
    if not (turned and new.config.yielding_knobs and old.problem == new.problem):
        return ""
    if not (old.is_legal() and new.is_legal()):
        return ""
    before = old.resolved()
    changes = differences(before, new.resolved())
    idle = before.idle_knobs(old.problem)
    moved = [f"{name} = {value}" for name, value in changes.items() if name not in (*turned, *idle)]
    return f"To suit that, automatic knobs moved too: {', '.join(moved)}." if moved else ""


def ways_out(request: Request, error: Exception, turned: tuple[str, ...] = ()) -> tuple[Offer, ...]:
    """Other algorithms or another GPU for an unsupported problem; else the nearest legal config."""
    if not request.is_supported:
        others = [request.with_config(algorithm()) for algorithm in algorithms_for(request.problem)]
        offers = [Offer(f"Use {other.config.title}", other) for other in others if other.is_supported]
        elsewhere = request.with_device(default_device())
        if elsewhere.is_supported:
            offers.append(Offer(f"Use {elsewhere.device.name}", elsewhere))
        return tuple(offers or _other_layouts(request))
    if not isinstance(error, IllegalConfigError):
        return ()
    refused, values = request.resolved(), error.remedy
    if isinstance(error, OutOfSharedMemoryError):  # only compiling tells what fits, and that has been done
        return (_offer("Nearest that fits", request, values),) if values else ()
    # With another instruction the automatic knobs are chosen anew, so their present values are no obstacle.
    if not (values.keys() & refused.kernel_knobs and request.with_knobs(values).is_legal()):
        if not (found := next(_legal_near(request, refused, error, turned), None)):
            return ()
        values = differences(refused, found)
    return (_offer("Nearest legal", request, values),)


def _offer(lead: str, request: Request, values: Mapping[str, Any]) -> Offer:
    label = ", ".join(f"{name} = {value}" for name, value in values.items())
    return Offer(f"{lead}: {label}", request.with_knobs(values))


def _other_layouts(request: Request) -> Iterator[Offer]:
    for knob, problem in problem_neighbours(request.problem):
        if knob.group == "layout" and (other := request.with_problem(problem)).is_supported:
            yield Offer(f"Use {knob.name} = {value_label(problem.value_of(knob.name))}", other)


def _legal_near(
    request: Request, refused: Config, error: IllegalConfigError, turned: tuple[str, ...]
) -> Iterator[Config]:
    """What the rule itself advises; then one knob that it blames, sparing the one just turned; then any."""
    problem, device = request.problem, request.shown_device
    if error.remedy and fits(problem, advised := refused.changed(**error.remedy), device):
        yield advised
    blamed = tuple(sorted(error.knobs, key=turned.__contains__))
    is_sized_only = False
    with suppress(ExplorerError):  # where even the automatic config has only sizes, an offer may too
        is_sized_only = not is_runnable(outline(problem, type(refused)(), device))

    def accept(problem: Problem, config: Config, device: Device) -> bool:
        if not fits(problem, config, device):
            return False
        offered = outline(problem, config, device)
        assert offered.config
        obeys = not blamed or not differences(refused, offered.config).keys().isdisjoint(blamed)
        return obeys and (is_sized_only or is_runnable(offered))

    for test in (accept, fits):
        if found := nearest_legal(problem, refused, device, blamed, test):
            yield found


def fits(problem: Problem, config: Config, device: Device) -> bool:
    """Legal, and with room for a block as far as can be told without compiling."""
    try:
        predict(outline(problem, config, device), may_compile=False)
    except ExplorerError:
        return False
    return True
