"""The user's arrays and the outputs that their reference gave, as plain data for the worker."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.algorithms.user.binding import Binding
from explorer.algorithms.user.rules import Rule
from explorer.core.plan import Tensor
from explorer.core.workload import Arrays, Expected
from explorer.errors import ExplorerError

_TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "complex64": 1e-4, "float64": 1e-10, "complex128": 1e-10}


@dataclass(frozen=True)
class GivenWorkload:
    """Compared and hashed by its digest alone, which is taken once."""

    digest: str
    arrays: Arrays = field(compare=False, repr=False)
    outputs: dict[str, Expected] = field(compare=False, repr=False)

    def inputs(self) -> Arrays:
        return dict(self.arrays)

    def expected(self, inputs: Arrays) -> dict[str, Expected]:
        return dict(self.outputs)


def given_workload(binding: Binding, reference: Rule | None, tolerance: float | None) -> GivenWorkload:
    arrays = {tensor.name: binding.values[tensor.name] for tensor in binding.tensors}
    outputs = {} if reference is None else _expected(binding, reference, tolerance)
    digest = hashlib.sha256(
        repr([(name, want.absolute, want.relative) for name, want in outputs.items()]).encode()
    )
    for name, array in (*arrays.items(), *((name, want.values) for name, want in outputs.items())):
        digest.update(repr((name, array.dtype.name, array.shape)).encode())
        digest.update(array.data)
    return GivenWorkload(digest.hexdigest(), arrays, outputs)


def _expected(binding: Binding, reference: Rule, tolerance: float | None) -> dict[str, Expected]:
    # Copies, because a reference may work in place just as the kernel does.
    asked = {name: binding.values[name] for name in reference.names}
    try:
        result = reference({name: _copy(value) for name, value in asked.items()})
    except ExplorerError as error:  # no config is to blame
        raise ExplorerError(str(error)) from error.__cause__
    writable = {tensor.name: tensor for tensor in binding.tensors if tensor.is_output}
    if not isinstance(result, Mapping):
        candidates = [name for name in writable if name not in asked] or list(writable)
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


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _one(tensor: Tensor, result: Any, tolerance: float | None) -> Expected:
    values = np.array(result, order="C")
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
