"""`ex.Kernel`: a user's CUDA, PTX or Triton kernel with its knobs, launch rule and data."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self, cast, get_args

from explorer import checks
from explorer.algorithms.ptx_kernels.launch import PtxLaunch
from explorer.algorithms.ptx_kernels.text import is_ptx
from explorer.algorithms.triton_kernels import versions
from explorer.algorithms.user.config import config_class
from explorer.algorithms.user.cuda_launch import CudaLaunch
from explorer.algorithms.user.launch import Launch
from explorer.algorithms.user.rules import Rule
from explorer.algorithms.user.workload import GivenWorkload, given_workload
from explorer.core.config import Config
from explorer.core.plan import Plan, Work
from explorer.core.problem import Problem
from explorer.errors import ExplorerError, IllegalConfigError
from explorer.hardware.device import Pipe
from explorer.hardware.peaks import TENSOR_PIPES, fastest_type

_UNCHECKED = "There is no reference, so the output is unchecked."


class Kernel(Problem):
    """Your own CUDA, PTX or Triton kernel, to explore, analyze, measure and sweep like any other problem.

        kernel = ex.Kernel(
            "transpose.cu",
            knobs={"TILE": [16, 32], "PAD": [0, 1]},
            arguments={"x": x, "y": np.zeros_like(x), "n": len(x)},
            block=lambda TILE: (TILE, TILE),
            grid=lambda TILE, n: (n / TILE, n / TILE),
            reference=lambda x: x.T,
        )

    source: CUDA or PTX text, a `%%kernel` cell's variable, a file's name, or a function under `@triton.jit`.
    arguments: NumPy arrays, `ex.Array`s and numbers, by the kernel's own names or in its order.
        A struct is a dict of its members, or a NumPy record.
    symbols: what `__constant__` and `__device__` variables hold at the start, by name.
    include_dirs: folders with your own headers, besides the file's. options: for the compiler.
    grid, block, shared_bytes: values, or functions that ask by name for knobs and arguments.
        The grid is rounded up; `shared_bytes` is the dynamic shared memory.
    knobs: the values to try, by name. Each is a macro, or a template argument where the kernel has one.
    legal: a function of knobs and arguments that is false for configs to leave out.
    reference: a function of the arguments that returns the output, or a dict of outputs by name.
    tolerance: the relative error allowed. By default it suits the output's type; integers must be exact.
    operations, bytes_moved: of one call, for throughput and the roofline. By default 0, and each array once.
    pipe: whose peak bounds the operations: "fp32", "fp16", "dp4a", "mma" or "wgmma". The last two have one
        for each type: that of the narrowest array, until a trace shows what is multiplied.
    entry: which kernel, if there are several, with any template arguments: "scale<float, TILE>".
    name: what to call it in titles.

    A Triton function's knobs are its constexpr parameters, num_warps and num_stages, and it has no block.
    `@triton.autotune` brings its configs. Its grid may be `lambda meta: ...`, and its arrays PyTorch's.

    PTX takes its arguments in order, and Numba's takes those of the Python function. Its knobs reach only the launch.
    """

    noun = "kernel"
    is_users_kernel = True

    def __init__(
        self,
        source: Any,
        *,
        arguments: Mapping[str, Any],
        grid: Any,
        block: Any = None,
        knobs: Mapping[str, Iterable[Any]] | None = None,
        shared_bytes: int | Callable[..., int] = 0,
        legal: Callable[..., bool] | None = None,
        reference: Callable[..., Any] | None = None,
        tolerance: float | None = None,
        operations: float | Callable[..., float] = 0,
        bytes_moved: float | Callable[..., float] | None = None,
        pipe: str = "fp32",
        entry: str | None = None,
        name: str | None = None,
        include_dirs: Iterable[str | os.PathLike[str]] = (),
        options: Iterable[str] = (),
        symbols: Mapping[str, Any] | None = None,
    ) -> None:
        self._given = {field: value for field, value in locals().items() if field != "self"}
        launch = self._launch = _launch_of(self._given)
        self._given.update(launch.kept)
        self._binding, choices, values = launch.binding, launch.choices, launch.values
        self._notes = (*([] if reference else [_UNCHECKED]), *launch.notes)
        if both := set(choices) & set(values):
            raise ExplorerError(f"{min(both)!r} is both a knob and an argument. Rename one of them.")
        for field, function in (("legal", legal), ("reference", reference)):
            if function is not None and not callable(function):
                checks.refuse(field, function, "a function or None")

        self._legal = Rule("legal", legal or True, [*choices, *values, *launch.derived])
        self._reference = Rule("reference", reference, values) if reference else None
        if tolerance is not None and checks.real("tolerance", tolerance) < 0:
            checks.refuse("tolerance", tolerance, "0 or more")
        self._tolerance = tolerance
        if bytes_moved is None:
            bytes_moved = sum(tensor.size_bytes for tensor in self._binding.tensors)
        self._operations = Rule("operations", operations, values).count(values)
        self._bytes_moved = Rule("bytes_moved", bytes_moved, values).count(values)
        self._pipe = cast(Pipe, checks.name("pipe", pipe, get_args(Pipe)))
        self.name = launch.name if name is None else str(name)
        self._make_algorithm()

    def _make_algorithm(self) -> None:
        knobs = self._launch.choices
        self.algorithm = config_class(self, knobs, {knob: self._launch.role(knob) for knob in knobs})

    def __getstate__(self) -> dict[str, Any]:
        """A copy gets a config class of its own, since that class points back at its Kernel."""
        return {name: value for name, value in vars(self).items() if name != "algorithm"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_algorithm()

    def config(self, **values: Any) -> Config:
        """A config with these knobs set. The others take their first legal values."""
        known = list(self._launch.choices)
        spelled = {
            name if name in known else checks.name("knob", name, known): values[name] for name in values
        }
        return self.algorithm(**spelled)

    def changed(self, **values: Any) -> Self:
        """A new Kernel with some of the constructor's arguments replaced."""
        for field in values:
            if field not in self._given:
                raise ExplorerError(f"Kernel has no {field!r}. It has: {', '.join(self._given)}.")
        return type(self)(**{**self._given, **values}) if values else self

    @property
    def operations(self) -> int:
        return self._operations

    @property
    def minimum_bytes(self) -> int:
        return self._bytes_moved

    @property
    def unit(self) -> str:
        if not self._operations:
            return "B"
        return "FLOP" if self._pipe.startswith("fp") or "float" in self._multiplied else "OP"

    @property
    def _multiplied(self) -> str:
        return fastest_type(each.dtype for each in self._binding.tensors if self._pipe in TENSOR_PIPES)

    @property
    def title(self) -> str:
        return self.name

    def as_dict(self) -> dict[str, Any]:
        """Enough to tell two kernels apart in a results file. Functions and arrays cannot be stored there."""
        return {"name": self.name, "fingerprint": self._fingerprint}

    def _stated_work(self) -> dict[str, Any]:
        """What every row of a sweep depends on, beyond its launch."""
        return {"operations": self._operations, "bytes_moved": self._bytes_moved, "pipe": self._pipe}

    def _data_digest(self) -> str:
        """What a row that ran depends on too: the arrays, the reference's outputs and the tolerance."""
        try:
            return self._workload.digest[:16]
        except ExplorerError:  # each row that runs will say why
            return "the reference fails"

    def without_defaults(self) -> dict[str, Any]:
        """Not its code: an edited kernel is still the same one, with an earlier time."""
        tensors = {tensor.name: (tensor.dtype, tensor.shape) for tensor in self._binding.tensors}
        return {"name": self.name, "tensors": tensors}

    def __repr__(self) -> str:
        return f"<Kernel {self.name} with knobs {', '.join(self._launch.choices) or '(none)'}>"

    # Functions cannot be compared, so each Kernel is only equal to itself.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @cached_property
    def _workload(self) -> GivenWorkload:
        return given_workload(self._binding, self._launch.values, self._reference, self._tolerance)

    @cached_property
    def _fingerprint(self) -> str:
        facts = self._launch.facts(self._legal, bool(self._reference))
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def _plan(self, knobs: dict[str, Any]) -> Plan:
        values = self._launch.named_values(knobs)
        if not self._legal(values):
            message = f"The kernel's own rule refuses this config: legal{self._legal.at(values)} is false."
            raise IllegalConfigError(message, self._legal.names)
        work = Work(
            pipe=self._pipe if self._operations else None,
            dtype=self._multiplied,
            useful_operations=self._operations,
            issued_operations=self._operations,
            dram_bytes=0 if self._given["bytes_moved"] is None else self._bytes_moved,
        )
        stage = self._launch.stage(self.name, knobs, work)
        return Plan(stages=(stage,), main=0, tensors=self._binding.tensors, notes=self._notes)


def _launch_of(given: Mapping[str, Any]) -> Launch:
    if is_ptx(given["source"]):
        return PtxLaunch(given)
    if not versions.is_triton_function(given["source"]):
        versions.refuse_plain_python(given["source"])
        return CudaLaunch(given)
    versions.require()
    from explorer.algorithms.triton_kernels.launch import TritonLaunch  # which imports Triton

    return TritonLaunch(given)
