"""Match the user's arrays and numbers to the kernel's parameters. A mismatch would be garbage on a GPU."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer import checks
from explorer.algorithms.user.signature import Parameter, Signature, members_of, variable_named
from explorer.core.arguments import PERSISTENT, WORKSPACE, Field, Pointer, Scalar, Struct
from explorer.core.array import Array, is_real
from explorer.core.plan import Tensor
from explorer.errors import ExplorerError


@dataclass
class Binding:
    text: str  # the source, in which structs are looked up
    values: dict[str, Any] = field(default_factory=dict)  # by the user's names
    arrays: dict[str, np.ndarray | Array] = field(default_factory=dict)  # private, read-only copies
    arguments: tuple[Field, ...] = ()  # in the kernel's order
    tensors: tuple[Tensor, ...] = ()

    def take(self, name: str, value: Any, parameter: Parameter | None) -> tuple[Any, Field]:
        """What to keep of the value, and the argument. A struct's member is named as in `matrix.elements`."""
        is_by_value = bool(parameter and not parameter.is_pointer)
        members = members_of(self.text, parameter.type_name) if parameter and is_by_value else None
        if isinstance(value, np.ndarray | np.void) and value.dtype.names and not value.ndim:
            return value.copy(), _record(np.array(value))
        if (
            isinstance(value, Mapping)
            and (is_by_value or not parameter)
            and not (parameter and parameter.dtype)
        ):
            return self._struct(name, value, members)
        if (
            members
            and (isinstance(value, tuple | list) or getattr(value, "shape", None) == (len(members),))
            and len(value) == len(members)
        ):
            kept, struct = self._struct(
                name, {each.name: given for each, given in zip(members, value, strict=True)}, members
            )
            return kept, struct
        if isinstance(value, np.ndarray | Array) and value.ndim:
            array = self.arrays[name] = checked_array(f"arguments[{name!r}]", value, parameter)
            check_not_reserved(name)
            # Every array starts as the user gave it; one that the kernel may write is restored for each check.
            is_writable = not (parameter and parameter.is_const)
            self.tensors += (Tensor(name, array.dtype.name, array.shape, is_output=is_writable),)
            return array, Pointer(name)
        return value, _scalar(f"arguments[{name!r}]", value, parameter)

    def _struct(
        self, name: str, given: Mapping[str, Any], members: tuple[Parameter, ...] | None
    ) -> tuple[Any, Struct]:
        if not given or not all(isinstance(member, str) and member for member in given):
            checks.refuse(f"arguments[{name!r}]", given, "a dict of the struct's members by name")
        kept, fields = {}, []
        for member, parameter in paired(list(given), Signature(f"The struct {name}", members), "it"):
            path, value = f"{name}.{member}", given[member]
            argument: Field
            if parameter and parameter.is_array:
                element = replace(parameter, is_pointer="*" in parameter.declared, is_array=False)
                if not isinstance(value, list | tuple | np.ndarray) or not len(value):
                    checks.refuse(f"arguments[{path!r}]", value, f"a list for `{parameter.declared}`")
                flat = value if element.dtype is None or element.is_pointer else np.ravel(value).tolist()
                taken = [self.take(f"{path}[{index}]", each, element) for index, each in enumerate(flat)]
                kept[member] = [each for each, _ in taken]
                argument = Struct(tuple((f"_{index}", each) for index, (_, each) in enumerate(taken)))
            else:
                kept[member], argument = self.take(path, value, parameter)
            fields.append((member, argument))
        return kept, Struct(tuple(fields))


def checked_arguments(given: object, example: str = "x") -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) and name for name in given):
        checks.refuse("arguments", given, f'a dict by name, such as {{"{example}": array, "n": 1024}}')
    return given


def bind(given: object, signature: Signature, text: str) -> Binding:
    arguments, binding = checked_arguments(given), Binding(text)
    for name, parameter in paired(list(arguments), signature, "arguments"):
        binding.values[name], argument = binding.take(name, arguments[name], parameter)
        binding.arguments += (argument,)
    return binding


def checked_symbols(given: object) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        checks.refuse("symbols", given, 'a dict by name, such as {"gains": array}')
    return given


def bind_symbols(given: object, text: str) -> tuple[dict[str, Any], tuple[tuple[str, bytes], ...]]:
    """Copies of the values, and the bytes that each `__constant__` or `__device__` variable starts with."""
    kept: dict[str, Any] = {}
    contents = []
    for name, value in checked_symbols(given).items():
        what, variable = f"symbols[{name!r}]", variable_named(text, name)
        if isinstance(value, list | tuple) and variable and variable.dtype:
            element = replace(variable, is_pointer=False)
            for each in np.ravel(value).tolist():
                _scalar(what, each, element)  # refuses what the type cannot hold
            value = np.array(value, variable.dtype)
        if isinstance(value, np.ndarray) and value.ndim and value.dtype.names:
            kept[name], content = value.copy(), value.tobytes()
        elif isinstance(value, np.ndarray) and value.ndim:
            kept[name] = checked_array(what, value, variable and replace(variable, is_pointer=True))
            if variable and variable.dtype and value.itemsize < np.dtype(variable.dtype).itemsize:
                checks.refuse(what, value.dtype, f"an array of {variable.dtype} for `{variable.declared}`")
            content = kept[name].tobytes()
        else:
            binding = Binding(text)
            kept[name], argument = binding.take(name, value, variable)
            if binding.arrays or isinstance(argument, Pointer):
                checks.refuse(what, value, "a NumPy array, a number, or a struct with no pointers")
            content = argument.to_bytes()
        contents.append((name, content))
    return kept, tuple(contents)


def check_not_reserved(name: str) -> None:
    if name in (WORKSPACE, PERSISTENT):
        raise ExplorerError(f"The name {name!r} is reserved. Call that array something else in arguments.")


def paired(names: list[str], signature: Signature, given: str) -> list[tuple[str, Parameter | None]]:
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
            f"{signature.name} takes ({', '.join(declared)}), but {given} has ({', '.join(names)}). "
            "Give each parameter once, by the kernel's own names or in the kernel's order."
        )
    return list(zip(names, signature.parameters, strict=True))


def checked_array(what: str, value: np.ndarray | Array, parameter: Parameter | None) -> np.ndarray | Array:
    if not (value.dtype.kind in "biuc" or is_real(value.dtype)) or value.size == 0:
        checks.refuse(what, value, "an array of numbers that is not empty")
    if parameter and parameter.dtype:
        if not parameter.is_pointer:
            raise ExplorerError(f"{what} is an array, but the kernel takes `{parameter.declared}`.")
        if not _reads_as(value.dtype, np.dtype(parameter.dtype)):
            module = "ml_dtypes" if parameter.dtype == "bfloat16" else "np"
            advice = f"Convert it with .astype({module}.{parameter.dtype})."
            raise ExplorerError(
                f"{what} holds {value.dtype.name}, but the kernel takes `{parameter.declared}`. "
                + (f"Give it the dtype {parameter.dtype!r}." if isinstance(value, Array) else advice)
            )
    if isinstance(value, Array):
        return value
    array = np.array(value, value.dtype.newbyteorder("="), order="C")
    array.flags.writeable = False
    return array


def _reads_as(given: np.dtype, declared: np.dtype) -> bool:
    """Kernels often read narrow integers as packed words, and complex numbers as pairs of floats."""
    if declared.name == "bfloat16" and given.kind in "iu":  # its bits
        return True
    if given.kind in "biu" and declared.kind in "biu":
        return given.itemsize <= declared.itemsize
    return given == declared or (given.kind == "c" and given.itemsize == 2 * declared.itemsize)


def _record(value: np.ndarray) -> Struct:
    """A NumPy record. One with no gaps is laid out as C would, and any other is taken byte for byte."""
    names = value.dtype.names
    if names and value.itemsize > sum(value.dtype[name].itemsize for name in names):
        value, names = np.frombuffer(value.tobytes(), np.uint8), None
    parts = (
        [(name, value[name]) for name in names]
        if names
        else [(f"_{index}", np.array(each)) for index, each in enumerate(value)]
    )
    return Struct(
        tuple(
            (name, _record(part) if part.ndim or part.dtype.names else _scalar(name, part, None))
            for name, part in parts
        )
    )


def _scalar(what: str, value: Any, parameter: Parameter | None) -> Scalar | Pointer:
    if parameter and parameter.is_pointer:
        if value is None:
            return Pointer(None)
        checks.refuse(what, value, f"a NumPy array (or None) for `{parameter.declared}`")
    if isinstance(value, np.ndarray):
        value = value[()]
    if not (
        isinstance(value, numbers.Real | np.bool_) or (isinstance(value, np.generic) and is_real(value.dtype))
    ):
        checks.refuse(what, value, "a NumPy array, a real number, or a dict of a struct's members")
    if (
        parameter
        and parameter.dtype
        and not (parameter.dtype == "bfloat16" and isinstance(value, np.integer))
    ):
        dtype = np.dtype(parameter.dtype)
    elif isinstance(value, np.generic):
        dtype = value.dtype
    elif parameter and parameter.type_name.removeprefix("unsigned ") in ("long", "long int"):
        dtype = np.dtype("L" if "unsigned" in parameter.type_name else "l")  # as wide as the host's
    elif parameter:
        checks.refuse(
            what, value, f"a NumPy number, such as np.int64({value}), to suit `{parameter.declared}`"
        )
    else:
        dtype = np.dtype({bool: "bool", int: "int32"}.get(type(value), "float32"))
    if is_real(dtype):
        return Scalar(float(value), dtype.name)
    if dtype.kind == "b":
        return Scalar(checks.flag(what, value), dtype.name)
    whole = int(value) if isinstance(value, bool | np.bool_) else value
    return Scalar(checks.integer(what, whole, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype.name)
