"""A network as plain data: what both network readers return."""

from dataclasses import dataclass, replace
from typing import Self

from explorer.core.conv import Conv, Pair
from explorer.core.gemm import Gemm
from explorer.errors import ExplorerError
from explorer.units import ceil_div

MOST_LAYERS = 10_000


@dataclass(frozen=True)
class Layer:
    """`problem` is a Conv or a Gemm, just as in the file."""

    name: str
    problem: Conv | Gemm
    runs_as: Conv | Gemm  # the same, but that an int8 network's products with weights are 1×1 convolutions
    has_weights: bool = True  # false for a product of two activations, as in attention

    @classmethod
    def of(cls, name: str, problem: Conv | Gemm, dtype: str, *, has_weights: bool = True) -> Self:
        runs_as = problem
        if isinstance(problem, Gemm) and dtype == "int8" and has_weights and problem.batch == 1:
            runs_as = Conv(batch=problem.m, channels=problem.k, size=1, filters=problem.n, kernel=1)
        return cls(name, problem, runs_as, has_weights)

    def rebatched(self, old: int, new: int) -> Self:
        """More images mean more rows against the same weights, or else more independent products."""
        is_rows = isinstance(self.problem, Gemm) and self.has_weights and self.problem.batch == 1
        field = "m" if is_rows else "batch"
        try:
            problem = self.problem.changed(**{field: ceil_div(self.problem.value_of(field) * new, old)})
        except ExplorerError as error:
            raise ExplorerError(f"batch={new:,} is too large for the layer {self.name}: {error}") from None
        if self.runs_as == self.problem:
            return replace(self, problem=problem, runs_as=problem)
        return self.of(self.name, problem, "int8")


@dataclass(frozen=True)
class Skipped:
    """Something in the file that is not modelled."""

    name: str
    kind: str
    reason: str


@dataclass(frozen=True)
class LayerList:
    layers: tuple[Layer, ...]
    batch: int
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()  # whole sentences on how the file was read


def gemm_dtype(dtype: str) -> str:
    """A Gemm has no int8 form, and float16 is the nearest."""
    return "float16" if dtype == "int8" else dtype


def same_padding(size: int, kernel: int, stride: int, dilation: int, *, extra_first: bool = False) -> Pair:
    """The zeros before and after that make the output ceil(size / stride) long."""
    total = max(0, (ceil_div(size, stride) - 1) * stride + (kernel - 1) * dilation + 1 - size)
    return (total - total // 2, total // 2) if extra_first else (total // 2, total - total // 2)
