"""Match the user's arrays and numbers to a PTX kernel's parameters, which often say no more than their size."""

import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer import checks
from explorer.algorithms.ptx_kernels.mangling import Type, called, demangled
from explorer.algorithms.ptx_kernels.outline import Declared, PtxEntry, variables_of
from explorer.algorithms.user.binding import Binding, checked_symbols, paired
from explorer.algorithms.user.signature import Parameter, Signature
from explorer.core.arguments import Field, Pointer
from explorer.core.array import Array, is_real
from explorer.errors import ExplorerError

_C_NAMES = {"float16": "half", "float32": "float", "float64": "double"}


def bind_parameters(given: Mapping[str, Any], entry: PtxEntry) -> Binding:
    """One argument for each parameter. Unused pointers at the end, such as Triton's two, may be left out."""
    declared, types = entry.parameters, demangled(entry.symbol).types
    needed = len(declared)
    while (
        needed > len(given) and declared[needed - 1].is_pointer and not entry.names(declared[needed - 1].name)
    ):
        needed -= 1
    if len(given) != needed:
        listed = ", ".join(map(str, declared[:needed]))
        raise ExplorerError(
            f"{entry.name} takes {needed} arguments ({listed}), but arguments has {len(given)} "
            f"({', '.join(given)}). Give each parameter once, in the kernel's order. What its compiler took as "
            "a constant is no parameter."
        )
    if types is None or len(types) != len(declared):
        types = None
    names = tuple(Parameter(each.name, "", "", False, False) for each in declared[:needed])
    binding = Binding("")
    for index, (name, _) in enumerate(paired(list(given), Signature(entry.name, names), "arguments")):
        binding.values[name], argument = taken(
            binding, name, given[name], entry, declared[index], types[index] if types else None
        )
        binding.arguments += (argument,)
    binding.arguments += (Pointer(None),) * (len(declared) - needed)
    return binding


def taken(
    binding: Binding, name: str, value: Any, entry: PtxEntry, declared: Declared, known: Type | None
) -> tuple[Any, Field]:
    """What to keep of the value, and the argument. `known` is the type that the kernel's mangled name gives."""
    what = f"arguments[{name!r}]"
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    parameter = (known and _as_in_c(known)) or _as_in_ptx(what, value, entry, declared)
    kept, argument = binding.take(name, value, parameter)
    size = 8 if isinstance(argument, Pointer) else len(argument.to_bytes())
    if size != declared.size:
        raise ExplorerError(
            f"{what} has {size:,} bytes, and the kernel takes {declared.size:,} there (`{declared}`). "
            "A struct is a dict of NumPy numbers and arrays, or a NumPy record with the same offsets and size."
        )
    return kept, argument


def _as_in_c(known: Type) -> Parameter | None:
    is_pointer = known.name == "*"
    inner = known.arguments[0] if is_pointer else known
    is_const = inner.name == "const"
    name = (inner.arguments[0] if is_const else inner).name
    name = _C_NAMES.get(name, name + "_t" * bool(re.fullmatch(r"u?int(8|16|32|64)", name)))
    parameter = Parameter("", "const " * is_const + name + "*" * is_pointer, name, is_pointer, is_const)
    return parameter if is_pointer or parameter.dtype else None


def _as_in_ptx(what: str, value: Any, entry: PtxEntry, declared: Declared) -> Parameter | None:
    """None where the value's own type stands."""

    def as_type(name: str, *, is_pointer: bool = False) -> Parameter:
        return Parameter("", str(declared), name, is_pointer, False)

    is_number = isinstance(value, numbers.Real | np.bool_) or (
        isinstance(value, np.generic) and is_real(value.dtype)
    )
    is_array = isinstance(value, np.ndarray | Array)
    if declared.count or declared.bits > 64:
        if is_array or value is None or (is_number and not isinstance(value, np.generic)):
            wanted = (
                f"a dict of a struct's members, a NumPy record or a NumPy number, of {declared.size} bytes"
            )
            checks.refuse(what, value, f"{wanted} for `{declared}`")
        return None
    use = "float" if declared.kind == "f" else "pointer" if declared.is_pointer else entry.use_of(declared)
    if declared.bits == 64 and use != "float" and (is_array or value is None or use == "pointer"):
        return as_type("void", is_pointer=True)
    is_whole = isinstance(value, numbers.Integral | np.bool_)
    if declared.bits <= 16 and declared.kind != "f" and is_number and not is_whole:
        if isinstance(value, np.generic) and value.itemsize == declared.size:
            return None  # PTX passes the narrow floats as integers
        checks.refuse(
            what, value, f"a whole number, or such a NumPy float as np.float16(1), for `{declared}`"
        )
    if declared.kind == "f" or (
        declared.kind == "b"
        and declared.bits > 16
        and (use == "float" if use else is_number and not is_whole)
    ):
        return as_type(_C_NAMES.get(f"float{declared.bits}", "half"))
    is_large = is_whole and declared.kind != "s" and value >= 2 ** (declared.bits - 1)  # .u32 is C's int too
    return as_type(f"{'u' * bool(is_large)}int{declared.bits}_t")


def bind_variables(given: object, file: str, code: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Copies of the values by the user's names, and the bytes that each variable starts with by the PTX's."""
    variables, kept, contents = {each.name: each for each in variables_of(code)}, {}, {}
    for name, value in checked_symbols(given).items():
        what = f"symbols[{name!r}]"
        if len(found := called(name, variables)) != 1:
            known = ", ".join(demangled(each).path[-1] for each in list(variables)[:12]) or "none"
            raise ExplorerError(f"{file} has no single .const or .global variable {name!r}. It has: {known}.")
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind in "OSU":
            checks.refuse(what, value, "a NumPy array or a NumPy number, since PTX keeps few types")
        variable = variables[found[0]]
        if value.nbytes > variable.size:
            raise ExplorerError(
                f"{what} has {value.nbytes:,} bytes, and the variable holds {variable.size:,}."
            )
        is_typed = variable.kind == "f" or variable.bits > 8
        if is_typed and (
            value.itemsize * 8 != variable.bits or (variable.kind == "f" and not is_real(value.dtype))
        ):
            raise ExplorerError(f"{what} holds {value.dtype.name}, but the variable is `{variable}`.")
        kept[name] = value.astype(value.dtype.newbyteorder("="))
        contents[variable.name] = kept[name].tobytes()
    return kept, contents
