"""Match the user's arrays and numbers to the kernel's parameters. A mismatch would be garbage on a GPU."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer import checks
from explorer.algorithms.user.signature import Parameter, Signature
from explorer.core.arguments import PERSISTENT, WORKSPACE, Argument, Pointer, Scalar
from explorer.core.plan import Tensor
from explorer.errors import ExplorerError


@dataclass(frozen=True)
class Binding:
    values: dict[str, Any]  # by the user's names; arrays are private, read-only copies
    arguments: tuple[Argument, ...]  # in the kernel's order
    tensors: tuple[Tensor, ...]


def bind(given: object, signature: Signature) -> Binding:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) and name for name in given):
        checks.refuse("arguments", given, 'a dict by name, such as {"x": array, "n": 1024}')
    values: dict[str, Any] = {}
    arguments: list[Argument] = []
    tensors = []
    for name, parameter in _pairs(list(given), signature):
        if isinstance(given[name], np.ndarray) and given[name].ndim:
            array = values[name] = _array(name, given[name], parameter)
            arguments.append(Pointer(name))
            # Every array starts as the user gave it; one that the kernel may write is restored for each check.
            is_writable = not (parameter and parameter.is_const)
            tensors.append(Tensor(name, array.dtype.name, array.shape, is_output=is_writable))
        else:
            values[name] = given[name]
            arguments.append(_scalar(name, given[name], parameter))
    return Binding(values, tuple(arguments), tuple(tensors))


def _pairs(names: list[str], signature: Signature) -> list[tuple[str, Parameter | None]]:
    """By name where the names are the kernel's own, and otherwise in order."""
    if signature.parameters is None:
        return [(name, None) for name in names]
    declared = [parameter.name for parameter in signature.parameters]
    if set(declared) == set(names):
        return [(parameter.name, parameter) for parameter in signature.parameters]
    is_misplaced = any(
        name in declared and name != other for name, other in zip(names, declared, strict=False)
    )
    if len(names) != len(declared) or is_misplaced:
        raise ExplorerError(
            f"{signature.name} takes ({', '.join(declared)}), but arguments has ({', '.join(names)}). "
            "Give each parameter once, by the kernel's own names or in the kernel's order."
        )
    return list(zip(names, signature.parameters, strict=True))


def _array(name: str, value: np.ndarray, parameter: Parameter | None) -> np.ndarray:
    if name in (WORKSPACE, PERSISTENT):
        raise ExplorerError(f"The name {name!r} is reserved. Call that array something else in arguments.")
    if value.dtype.kind not in "biufc" or value.size == 0:
        checks.refuse(f"arguments[{name!r}]", value, "an array of numbers that is not empty")
    if parameter and parameter.dtype:
        if not parameter.is_pointer:
            raise ExplorerError(
                f"arguments[{name!r}] is an array, but the kernel takes `{parameter.declared}`."
            )
        if not _reads_as(value.dtype, np.dtype(parameter.dtype)):
            raise ExplorerError(
                f"arguments[{name!r}] holds {value.dtype.name}, but the kernel takes `{parameter.declared}`. "
                f"Convert it with .astype(np.{parameter.dtype})."
            )
    array = np.array(value, value.dtype.newbyteorder("="), order="C")
    array.flags.writeable = False
    return array


def _reads_as(given: np.dtype, declared: np.dtype) -> bool:
    """Kernels often read narrow integers as packed words, and complex numbers as pairs of floats."""
    if given.kind in "biu" and declared.kind in "biu":
        return given.itemsize <= declared.itemsize
    return given == declared or (given.kind == "c" and given.itemsize == 2 * declared.itemsize)


def _scalar(name: str, value: Any, parameter: Parameter | None) -> Argument:
    field = f"arguments[{name!r}]"
    if parameter and parameter.is_pointer:
        if value is None:
            return Pointer(None)
        checks.refuse(field, value, f"a NumPy array (or None) for `{parameter.declared}`")
    if isinstance(value, np.ndarray):
        value = value[()]
    if not isinstance(value, numbers.Real | np.bool_):
        checks.refuse(field, value, "a NumPy array or a real number")
    if parameter and parameter.dtype:
        dtype = np.dtype(parameter.dtype)
    elif isinstance(value, np.generic):
        dtype = value.dtype
    elif parameter:
        checks.refuse(
            field, value, f"a NumPy number, such as np.int64({value}), to suit `{parameter.declared}`"
        )
    else:
        dtype = np.dtype({bool: "bool", int: "int32"}.get(type(value), "float32"))
    if dtype.kind == "f":
        return Scalar(float(value), dtype.name)
    if dtype.kind == "b":
        return Scalar(checks.flag(field, value), dtype.name)
    whole = int(value) if isinstance(value, bool | np.bool_) else value
    return Scalar(checks.integer(field, whole, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype.name)
