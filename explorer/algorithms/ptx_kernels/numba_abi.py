"""Numba passes an array as 5 parameters and 2 more for each axis, and a tuple or complex number in parts."""

import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer import checks
from explorer.algorithms.ptx_kernels.arguments import bind_parameters, taken
from explorer.algorithms.ptx_kernels.mangling import Type, demangled
from explorer.algorithms.ptx_kernels.outline import PtxEntry
from explorer.algorithms.user.binding import Binding
from explorer.core.arguments import Field, Pointer, Scalar
from explorer.core.array import Array
from explorer.errors import ExplorerError


def bind_numba(given: Mapping[str, Any], entry: PtxEntry) -> Binding:
    """The arguments of the Python function, or else one for each parameter of its PTX."""
    types = demangled(entry.symbol).types
    if types is None or len(types) != len(given) == len(entry.parameters):
        return bind_parameters(given, entry)
    if len(given) != len(types):
        raise ExplorerError(
            f"{entry.name} takes {len(types)} arguments ({', '.join(map(_spelt, types))}), but arguments has "
            f"{len(given)} ({', '.join(given)}). Give each once, in the function's order."
        )
    binding = Binding("")
    for (name, value), known in zip(given.items(), types, strict=True):
        binding.values[name] = _take(binding, name, value, known, entry)
    if len(binding.arguments) != len(entry.parameters):
        raise _not_as_expected(entry)
    return binding


def _take(binding: Binding, name: str, value: Any, known: Type, entry: PtxEntry) -> Any:
    """Adds the value's parameters to the binding, and gives what to keep of it."""
    what = f"arguments[{name!r}]"
    if known.name == "Array":
        _check_array(what, value, known)
        kept, pointer = binding.take(name, value, None)
        binding.arguments += tuple(_array_parameters(kept, pointer))
        return kept
    if known.name.startswith("complex"):
        if not isinstance(value, numbers.Complex):
            checks.refuse(what, value, f"a number for `{known.name}`")
        half = np.finfo(known.name).dtype.name
        binding.arguments += (Scalar(float(value.real), half), Scalar(float(value.imag), half))
        return value
    if known.name in ("UniTuple", "Tuple"):
        members = _members(known)
        if not isinstance(value, tuple | list) or len(value) != len(members):
            checks.refuse(what, value, f"a tuple for `{_spelt(known)}`")
        return tuple(
            _take(binding, f"{name}[{index}]", value[index], member, entry)
            for index, member in enumerate(members)
        )
    if len(binding.arguments) >= len(entry.parameters):
        raise _not_as_expected(entry)
    kept, argument = taken(binding, name, value, entry, entry.parameters[len(binding.arguments)], known)
    binding.arguments += (argument,)
    return kept


def _array_parameters(array: np.ndarray | Array, data: Field) -> Iterator[Field]:
    """As its dispatcher does. Our copy of an array is always in C's order."""
    width = array.dtype.itemsize
    strides = [width * int(np.prod(array.shape[axis + 1 :])) for axis in range(array.ndim)]
    yield from (Pointer(None), Pointer(None))  # its owners on the host
    yield from (Scalar(array.size, "int64"), Scalar(width, "int64"), data)
    yield from (Scalar(each, "int64") for each in (*array.shape, *strides))


def _check_array(what: str, value: Any, known: Type) -> None:
    element, axes, layout = (each.name for each in known.arguments[:3])
    if not isinstance(value, np.ndarray | Array) or not value.ndim:
        checks.refuse(what, value, f"a NumPy array for `{_spelt(known)}`")
    if (value.dtype.name, str(value.ndim)) != (element, axes):
        raise ExplorerError(
            f"{what} is {value.dtype.name} of shape {value.shape}, but the kernel was compiled for `{_spelt(known)}`."
        )
    if layout == "F" and value.ndim > 1:
        raise ExplorerError(
            f"The kernel was compiled for {what} in Fortran's order, and arrays here are in C's. "
            f"Compile it for `{_spelt(known)}`, which takes either."
        )


def _members(known: Type) -> tuple[Type, ...]:
    return known.arguments[:1] * int(known.arguments[1].name) if known.name == "UniTuple" else known.arguments


def _spelt(known: Type) -> str:
    """As in a signature."""
    if known.name == "Array":
        element, axes, layout = (each.name for each in known.arguments[:3])
        return f"{element}[{', '.join(':' * int(axes))}{':1' * (layout == 'C')}]"
    return (
        f"({', '.join(map(_spelt, _members(known)))})" if known.name in ("UniTuple", "Tuple") else known.name
    )


def _not_as_expected(entry: PtxEntry) -> ExplorerError:
    return ExplorerError(
        f"Numba passes one of the types of {entry.name} in a way that is not known here. Give an argument for "
        f"each of the {len(entry.parameters)} parameters of its PTX."
    )
