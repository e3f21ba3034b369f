"""The user's arrays and the outputs that their reference gave, as plain data for the worker."""

import hashlib
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import psutil

from explorer.algorithms.user.binding import Binding
from explorer.algorithms.user.rules import Rule
from explorer.algorithms.user.torch_tensors import as_numpy, is_torch_tensor
from explorer.core.array import Array, is_real
from explorer.core.plan import Tensor
from explorer.core.workload import Arrays, Expected
from explorer.errors import ExplorerError, RunError
from explorer.units import format_bytes

_TOLERANCES = {
    "float8_e4m3fn": 0.125,
    "float8_e5m2": 0.25,
    "bfloat16": 2e-2,
    "float16": 1e-2,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-10,
    "complex128": 1e-10,
}


@dataclass(frozen=True)
class GivenWorkload:
    """Compared and hashed by its digest, which is taken once, and by its token."""

    digest: str
    arrays: dict[str, np.ndarray | Array] = field(compare=False, repr=False)
    outputs: dict[str, Expected] | Callable[[], dict[str, Expected]] = field(compare=False, repr=False)
    token: str = ""  # where the digest cannot cover the reference's outputs, since they are not yet computed

    def inputs(self) -> Arrays:
        return {name: _made(name, array) for name, array in self.arrays.items()}

    def expected(self, inputs: object) -> dict[str, Expected]:
        if callable(self.outputs):
            vars(self)["outputs"] = self.outputs()
        return dict(vars(self)["outputs"])

    def __getstate__(self) -> dict[str, Any]:
        """The worker never runs the user's functions."""
        return {**vars(self), "outputs": self.expected(self.arrays)}


def given_workload(
    binding: Binding, values: dict[str, Any], reference: Rule | None, tolerance: float | None
) -> GivenWorkload:
    """With an `Array` among the arguments, the reference waits until there is an output to compare."""
    compute = partial(_expected, binding, values, reference, tolerance) if reference else None
    unmade = {name: array for name, array in binding.arrays.items() if isinstance(array, Array)}
    outputs = compute() if compute and not unmade else {}
    digest = hashlib.sha256(
        repr([(name, want.absolute, want.relative) for name, want in outputs.items()]).encode()
    )
    for name, array in (*binding.arrays.items(), *((name, want.values) for name, want in outputs.items())):
        digest.update(repr((name, array.dtype.name, array.shape)).encode())
        digest.update(b"" if isinstance(array, Array) else array.reshape(-1).view(np.uint8).data)
    if compute and reference and unmade:
        digest.update(repr((reference.code, tolerance)).encode())
        return GivenWorkload(digest.hexdigest(), binding.arrays, compute, uuid.uuid4().hex)
    return GivenWorkload(digest.hexdigest(), binding.arrays, outputs)


def _expected(
    binding: Binding, values: dict[str, Any], reference: Rule, tolerance: float | None
) -> dict[str, Expected]:
    asked = {name: values[name] for name in reference.names}
    try:
        result = reference({name: _copy(name, value) for name, value in asked.items()})
    except ExplorerError as error:  # no config is to blame
        raise ExplorerError(str(error)) from error.__cause__
    writable = {tensor.name: tensor for tensor in binding.tensors if tensor.is_output}
    if not isinstance(result, Mapping):
        candidates = [name for name in writable if re.split(r"[.\[]", name)[0] not in asked] or list(writable)
        if len(candidates) != 1:
            raise ExplorerError(
                "reference must return a dict by output name, since the kernel can write to: "
                f"{', '.join(writable) or 'none of its arrays'}."
            )
        result = {candidates[0]: result}
    if not result or not set(result) <= set(writable):
        raise ExplorerError(
            f"reference returned {list(result)}, but the kernel can write to {list(writable)}."
        )
    return {name: _one(writable[name], values, tolerance) for name, values in result.items()}


def _made(name: str, value: Any) -> Any:
    if not isinstance(value, Array):
        return value
    if value.nbytes > (available := psutil.virtual_memory().available):
        raise RunError(
            f"Making {name!r} needs {format_bytes(value.nbytes)} of the host's memory, and "
            f"{format_bytes(available)} is available. `analyze` takes any size."
        )
    return value.made(name)


def _copy(name: str, value: Any) -> Any:
    """A reference may work in place, just as the kernel does."""
    if isinstance(value, dict):
        return {member: _copy(f"{name}.{member}", each) for member, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_copy(f"{name}[{index}]", each) for index, each in enumerate(value)]
        return getattr(value, "_make", type(value))(items)
    if is_torch_tensor(value):
        return value.clone()
    return value.copy() if isinstance(value, np.ndarray) else _made(name, value)


def _one(tensor: Tensor, result: Any, tolerance: float | None) -> Expected:
    values = np.array(
        as_numpy("The reference's result", result) if is_torch_tensor(result) else result, order="C"
    )
    if is_real(values.dtype) and values.dtype.type.__module__ != np.__name__:
        values = values.astype(np.float32)
    is_flat = min(values.ndim, len(tensor.shape)) <= 1 and values.size == np.prod(tensor.shape)
    if values.dtype.kind not in "biufc" or not (values.shape == tensor.shape or is_flat):
        found = "None" if result is None else f"{values.dtype} of shape {values.shape}"
        raise ExplorerError(
            f"reference returned {found} for {tensor.name!r}, which has shape {tensor.shape}."
        )
    values = values.reshape(tensor.shape)
    if tolerance is None:
        tolerance = _TOLERANCES.get(tensor.dtype, 0.0)
    # Rounding in a sum follows the size of its terms, so an element near zero gets the typical one's slack.
    finite = np.abs(values[np.isfinite(values)]) if tolerance else np.empty(0)
    typical = float(finite.mean(dtype=np.float64)) if finite.size else 0.0
    return Expected(values, absolute=tolerance * typical, relative=tolerance)
