"""Match the user's arguments to a Triton function's parameters, and turn them into the launch's."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from explorer.algorithms.triton_kernels import internals
from explorer.algorithms.triton_kernels.descriptors import GivenDescriptor, is_descriptor
from explorer.algorithms.triton_kernels.function import TritonFunction
from explorer.algorithms.triton_kernels.pickling import snapshot_of
from explorer.algorithms.triton_kernels.tensors import GivenTensor, is_tensor
from explorer.algorithms.user.binding import Binding, check_not_reserved, checked_arguments
from explorer.core.arguments import Descriptor, Field, Pointer, Scalar
from explorer.core.snapshot import Snapshot
from explorer.errors import ExplorerError, IllegalConfigError

_SCALAR_TYPES = {
    **{
        f"{letter}{bits}": f"{name}{bits}"
        for letter, name in (("i", "int"), ("u", "uint"))
        for bits in (8, 16, 32, 64)
    },
    **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{"i1": "bool", "u1": "bool", "bf16": "bfloat16"},
}


def parameter_names(given: object, function: TritonFunction, supplied: Collection[str]) -> dict[str, str]:
    """The parameter or launch option behind each of the user's names. `supplied` come from knobs and heuristics."""
    given = checked_arguments(given, "x_ptr")
    parameters, constexprs = function.parameters, internals.constexpr_names(function.jitted)
    known = {*parameters, *internals.option_defaults()}
    open_ones = [name for name in parameters if name not in supplied]
    names = {name: name for name in given}
    if not known >= set(given):  # then they are in the function's order, as in a call
        at_run_time = [name for name in open_ones if name not in constexprs]
        placed = [name for name in given if name in at_run_time or name not in known]
        names |= dict(zip(placed, at_run_time, strict=False))
        if len(placed) > len(at_run_time) or any(name in known and names[name] != name for name in placed):
            raise ExplorerError(
                f"{function.name} takes ({', '.join(open_ones)}), but arguments has ({', '.join(given)}). "
                "Give each parameter once, by the kernel's own names or in the kernel's order."
            )
    for name in open_ones:
        if name not in names.values() and parameters[name].default is parameters[name].empty:
            where = "knobs, or one value in arguments" if name in constexprs else "arguments"
            raise ExplorerError(f"{function.name} also takes {name}. Give it in {where}.")
    return names


def kept(name: str, value: Any) -> Any:
    """With a private copy of each tensor and jitted function. One in a tuple is named as in `xs[0]`."""
    if isinstance(value, tuple | list):
        return _like(value, [kept(f"{name}[{index}]", each) for index, each in enumerate(value)])
    if is_descriptor(value) and name not in internals.option_defaults():  # extern_libs is a dict too
        return GivenDescriptor.of(f"arguments[{name!r}]", value)
    if is_tensor(value):
        return (GivenTensor.empty if 0 in value.shape else GivenTensor.of)(f"arguments[{name!r}]", value)
    if internals.is_reinterpreted(value):
        base = kept(name, value.base)
        return replace(base, stand_in=replace(base.stand_in, dtype=value.dtype), is_reinterpreted=True)
    if internals.definition_of(value):
        return snapshot_of(value)
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


def plain(value: Any) -> Any:
    """A knob's value, out of any NumPy number or `tl.constexpr`."""
    return value.item() if isinstance(value, np.generic) else internals.unwrapped(value)


def sharing_memory(arguments: Mapping[str, Any]) -> list[str]:
    """The names of the tensors that were given with the same start as another."""
    starts = {name: each.start for name, each in arguments.items() if isinstance(each, GivenTensor)}
    return [name for name, start in starts.items() if start and list(starts.values()).count(start) > 1]


def for_rules(value: Any) -> Any:
    """A descriptor is its base."""
    return _mapped(value, lambda tensor: tensor.value, lambda _, base: base)


def for_heuristics(value: Any) -> Any:
    return _mapped(value, lambda tensor: tensor.for_heuristics)


def for_the_compiler(value: Any) -> Any:
    return _mapped(value, lambda tensor: tensor.for_the_compiler)


def with_block_shapes(keywords: dict[str, Any], hook: Callable[..., Any] | None) -> dict[str, Any]:
    """Each descriptor as the config's knobs and its pre_hook leave it."""
    found: list[tuple[str, GivenDescriptor, Any]] = []

    def show(name: str, given: GivenDescriptor, base: Any) -> Any:
        given = given.for_config(name, keywords)
        found.append((name, given, given.stand_in(base)))
        return found[-1][2]

    shown = {
        name: _mapped(value, lambda tensor: tensor.stand_in, partial(show, name))
        for name, value in keywords.items()
    }
    if hook and found:
        try:
            hook(shown)
        except Exception as error:
            message = f"The config's pre_hook raised {type(error).__name__}: {error}"
            raise IllegalConfigError(message) from error
    left = (given.changed(name, vars(stand_in)) for name, given, stand_in in found)
    return {
        name: _mapped(value, lambda tensor: tensor, lambda *_: next(left)) for name, value in keywords.items()
    }


def binding_of(arguments: Mapping[str, Any], types: Mapping[str, Any]) -> Binding:
    """Both are by the user's names. Triton says of no pointer that it is only read, unless it is `tl.const`."""
    binding = Binding("", {name: for_rules(value) for name, value in arguments.items()})
    for name in types:
        for path, value, kind in _leaves(name, arguments[name], types[name]):
            value = value.base if isinstance(value, GivenDescriptor) else value
            if isinstance(value, GivenTensor) and value.array.size:
                check_not_reserved(path)
                binding.arrays[path] = value.array
                binding.tensors += (value.tensor(path, is_output=not kind.startswith("*k")),)
    return binding


def launch_arguments(name: str, value: Any, kind: Any) -> Iterator[Field | Descriptor]:
    """None for a constexpr, which an integer that equals 1 has become too."""
    for path, leaf, its_kind in _leaves(name, value, kind):
        if its_kind in _SCALAR_TYPES:
            yield Scalar(leaf, _SCALAR_TYPES[its_kind])
        elif isinstance(leaf, GivenTensor) and its_kind.startswith("*"):
            yield Pointer(path if leaf.array.size else None)
        elif isinstance(leaf, GivenDescriptor) and its_kind.startswith("tensordesc"):
            yield leaf.argument(path)
        elif its_kind != "constexpr" or isinstance(leaf, GivenTensor | GivenDescriptor):
            raise ExplorerError(
                f"arguments[{path!r}] cannot be passed as the {its_kind} that the kernel takes."
            )


def _leaves(name: str, value: Any, kind: Any) -> Iterator[tuple[str, Any, str]]:
    if isinstance(kind, tuple):
        for index, pair in enumerate(zip(value, kind, strict=True)):
            yield from _leaves(f"{name}[{index}]", *pair)
    else:
        yield name, value, kind


def _mapped(
    value: Any,
    form: Callable[[GivenTensor], Any],
    described: Callable[[GivenDescriptor, Any], Any] = GivenDescriptor.stand_in,
) -> Any:
    if isinstance(value, tuple):
        return _like(value, [_mapped(each, form, described) for each in value])
    if isinstance(value, GivenDescriptor):
        return described(value, form(value.base))
    if isinstance(value, Snapshot):
        return value.restored()
    return form(value) if isinstance(value, GivenTensor) else value


def _like(model: Any, items: list[Any]) -> tuple[Any, ...]:
    return model._make(items) if hasattr(model, "_make") else tuple(items)
