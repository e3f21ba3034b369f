"""A stored figure's identity, which says what was launched, and the digests that say whether it is still fresh."""

import dataclasses
import hashlib
import json
from functools import lru_cache
from typing import Any

from explorer.core.arguments import Argument, Descriptor, Scalar, Struct
from explorer.core.kernel_source import KernelSource
from explorer.core.plan import Plan, Stage
from explorer.core.problem import Problem


def canonical(value: object) -> str:
    """JSON with one spelling. It leaves out the fields of a dataclass that are at their defaults."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=_plain)


def identity(problem: Problem) -> str:
    return canonical([type(problem).__name__, problem.without_defaults()])


@lru_cache(maxsize=4096)
def kernel_fingerprint(kernel: KernelSource) -> str:
    # Only strings and numbers.
    return digest(repr((kernel.version, kernel.entry, kernel.constants, *kernel.options)))


def launch_fingerprint(plan: Plan) -> str:
    """Of all but the kernels' code."""
    stages = list(map(_launch_of, plan.stages))
    symbols = [digest(repr(stage.symbols)) for stage in plan.stages if stage.symbols]
    return digest(canonical((stages, tensor_sizes(plan), *symbols)))


def _launch_of(stage: Stage) -> tuple[object, ...]:
    """What Triton's compiler decides follows from the kernel, and a plan is the same before it has."""
    if stage.kernel.language == "triton":
        return stage.grid, list(map(without_floats, stage.call))
    return stage.grid, stage.block, stage.shared_bytes, stage.once, list(map(without_floats, stage.arguments))


def plan_fingerprint(plan: Plan) -> str:
    """Equal for plans that run the same code in the same launches."""
    return run_fingerprint(
        launch_fingerprint(plan), [kernel_fingerprint(each.kernel) for each in plan.stages]
    )


def run_fingerprint(launch: str, kernels: list[str]) -> str:
    return digest(" ".join([launch, *kernels]))


def tensor_sizes(plan: Plan) -> list[tuple[object, ...]]:
    return [(tensor.name, tensor.dtype, tensor.shape, tensor.size_bytes) for tensor in plan.tensors]


def without_floats(argument: Argument | Descriptor) -> object:
    """Scales and the floor of a ReLU do not change what is executed."""
    if isinstance(argument, Struct):
        return [without_floats(value) for _, value in argument.fields]
    if isinstance(argument, Scalar):
        return None if argument.dtype.startswith(("float", "bfloat")) else int(argument.value)
    return argument


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:14]


def _plain(value: Any) -> Any:
    if not dataclasses.is_dataclass(value):
        return value.item()  # a NumPy number
    fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
    return {field.name: given for field, given in fields if given != field.default}
