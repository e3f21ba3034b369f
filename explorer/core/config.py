"""The algorithm interface. A config's type is its algorithm: knobs, rules and a plan."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

from explorer.core.access import Access
from explorer.core.knobs import Adjustable
from explorer.core.plan import Plan
from explorer.core.problem import Problem
from explorer.core.tactic import Tactic
from explorer.core.workload import Workload
from explorer.errors import UnsupportedProblemError
from explorer.hardware.device import Device

Space = dict[str, Sequence[Any]]


@dataclass(frozen=True)
class Suite:
    """Problems on which an algorithm is timed beside the vendor's library."""

    cases: Mapping[str, Problem]
    searched: int  # of the model's ranking, before the walk to neighbours
    other_cases: Mapping[str, Mapping[str, Problem]] = field(default_factory=dict)  # for `bench --layers`
    peer_layout: str | None = None  # holds the vendor to one layout; otherwise it is at its best
    fixed: Mapping[str, Any] = field(default_factory=dict)  # knobs that the search leaves alone
    remark: str = ""  # said beside the ratio: what our side leaves out or has, in whole sentences


@dataclass(frozen=True)
class Trials:
    """The configs timed for the model. A pair counts a shape's draws from all values, and from the search space."""

    fitted: tuple[int, int] = (60, 30)
    held_out: tuple[int, int] = (100, 0)
    drawn_share: float = 1  # of the knobs, in a draw from all values; the rest are left automatic
    searched: int = 0  # held-out shapes on which the whole search space is timed as well
    holds_out_suites: bool = False  # the model is judged on the suites' cases, and fitted on all trial shapes


@dataclass(frozen=True, repr=False)
class Config(Adjustable, ABC):
    """Subclasses are frozen keyword-only dataclasses whose fields are all knobs.

    Callers go through `core.planning.make_plan`, which calls these in order and adds the device's limits.
    """

    title: ClassVar[str]  # for the dashboard's menu
    problem_type: ClassVar[type[Problem] | tuple[type[Problem], ...]]
    what_if_device: ClassVar[str | None] = None  # where to show it when the chosen GPU cannot run it
    suits_mali: ClassVar[bool] = False  # its sizes mean something on a GPU that runs no CUDA
    pictures: ClassVar[tuple[str, ...]] = ()  # tabs of its own, by their names in `widgets.tabs.pictures`
    # When one knob is turned, those that were automatic are held still, with two exceptions.
    kernel_knobs: ClassVar[tuple[str, ...]] = ()  # its own or the problem's: the rest are then chosen anew
    yielding_knobs: ClassVar[tuple[str, ...]] = ()  # these give way if they must, the last one first
    trials: ClassVar[Trials] = Trials()

    def __post_init__(self) -> None:
        # None asks for the automatic value, which for a knob with a fixed default is that default.
        self._set(**{each.name: each.default for each in fields(self) if getattr(self, each.name) is None})
        given = [knob for knob in self.knobs() if self.value_of(knob.name) is not None]
        self._set(**{knob.name: knob.canonical(self.value_of(knob.name)) for knob in given})

    @classmethod
    def problem_types(cls) -> tuple[type[Problem], ...]:
        return cls.problem_type if isinstance(cls.problem_type, tuple) else (cls.problem_type,)

    @classmethod
    def problem_from(cls, values: Mapping[str, Any]) -> Problem:
        """A stored problem, which is of the type that has those fields."""
        kinds = cls.problem_types()
        return min(kinds, key=lambda kind: len(values.keys() - {each.name for each in fields(kind)}))(
            **values
        )

    @classmethod
    def check_solves(cls, problem: Problem) -> None:
        if not isinstance(problem, cls.problem_type):
            wanted = " or ".join(map(_with_article, cls.problem_types()))
            raise UnsupportedProblemError(
                f"{cls.__name__} solves {wanted}, not {_with_article(type(problem))}."
            )

    @classmethod
    def refusal(cls, problem: Any, device: Device) -> str | None:
        """Why no config of this algorithm takes the problem on that device, if none does."""
        return None

    @abstractmethod
    def resolve(self, problem: Any, device: Device) -> Self:
        """Fill in every knob left at None, legally if the given knobs allow it."""

    @abstractmethod
    def plan(self, problem: Any, device: Device) -> Plan:
        """The launches of a resolved config. Raises IllegalConfigError for a broken rule."""

    @classmethod
    @abstractmethod
    def workload(cls, problem: Any) -> Workload: ...

    @classmethod
    @abstractmethod
    def search_space(cls, problem: Any, device: Device) -> Space:
        """Knob values worth trying for speed: at most about 500 combinations, the best among them."""

    def own_search_space(self, problem: Any, device: Device) -> Space:
        """For an algorithm whose space depends on a knob that this config gives."""
        return self.search_space(problem, device)

    def listed_points(self, problem: Any) -> list[dict[str, Any]]:
        """The combinations of the search space to try, where that is not all of them."""
        return []

    def accesses(self, problem: Any, device: Device) -> tuple[Access, ...]:
        """The main stage's telling memory accesses, for a resolved, legal config."""
        return ()

    def unstated_accesses(self) -> str:
        """Whole sentences on what `accesses` leaves out."""
        return ""

    def tactics(self, problem: Any, device: Device, at_once: int) -> tuple[Tactic, ...]:
        """For a resolved, legal config, of which so many tiles run at once."""
        return ()

    @classmethod
    def aligned_sizes(cls, problem: Any, boundary: int) -> dict[str, int]:
        """For each size that misaligns a tensor's rows, the next at which they are a multiple of so many bytes."""
        return {}

    def activation_layout(self, problem: Any, device: Device) -> str | None:
        """The layout that the main stage reads, for a problem that has `layouts`."""
        return None

    @classmethod
    def trial_shapes(cls) -> list[Problem]:
        """Dealt out in turn: the model is fitted on the first, judged on the second, and so on; but see `trials`."""
        return []

    @classmethod
    def suites(cls) -> dict[str, Suite]:
        """Its benchmarks, by name."""
        return {}

    @classmethod
    def is_last_resort(cls, problem: Any) -> bool:
        """Whether it is chosen for this problem only where no other algorithm takes it."""
        return False

    @classmethod
    def without_weights(cls) -> Self:
        """The automatic config where neither operand is known beforehand."""
        return cls()

    def idle_knobs(self, problem: Any) -> tuple[str, ...]:
        """Knobs that have no effect, given the others. Controls grey them out and sweeps skip them."""
        return ()

    def shared_memory_knobs(self) -> tuple[str, ...]:
        """The knobs to name when a block needs too much shared memory."""
        return ()

    def with_defaults(self, **values: Any) -> Self:
        """For `resolve`: take these values wherever a knob is still None."""
        return self.changed(**{name: value for name, value in values.items() if self.value_of(name) is None})


def _with_article(kind: type) -> str:
    return f"a{'n' * (kind.__name__[0] in 'AEIOU')} {kind.__name__}"
