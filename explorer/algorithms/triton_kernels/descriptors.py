"""Tensor descriptors that are made on the host: Triton's `TensorDescriptor`, or a dict of its fields."""

import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from explorer import checks
from explorer.algorithms.triton_kernels import internals
from explorer.algorithms.triton_kernels.internals import TensorDescriptor
from explorer.algorithms.triton_kernels.tensors import ALIGNMENT, GivenTensor, is_tensor
from explorer.core.arguments import Descriptor, Pointer
from explorer.errors import ExplorerError, IllegalConfigError

_FIELDS = tuple(each.name for each in fields(TensorDescriptor))


@dataclass(frozen=True)
class GivenDescriptor:
    base: GivenTensor
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    block_shape: tuple[int | str, ...]  # a name stands for that constexpr's value
    padding: str = "zero"
    round_f32_to_tf32: bool = False

    @classmethod
    def of(cls, what: str, given: Any) -> Self:
        named = dict(given) if isinstance(given, Mapping) else vars(given)
        if not ({"base", "block_shape"} <= set(named) <= set(_FIELDS) and is_tensor(named["base"])):
            raise ExplorerError(
                f"{what} is taken for a tensor descriptor, which needs an array as its base, and a block_shape. "
                f"It may have only: {', '.join(_FIELDS)}."
            )
        base = GivenTensor.of(what, named["base"])
        return cls(base, base.stand_in.shape, base.stand_in.strides, ()).changed(what, named)

    def changed(self, what: str, named: Mapping[str, Any]) -> Self:
        """It keeps its base."""
        values = {name: named[name] for name in _FIELDS[1:] if name in named}
        for name in {"shape", "strides", "block_shape"} & set(values):
            kinds = numbers.Integral | str if name == "block_shape" else numbers.Integral
            if not isinstance(its := values[name], list | tuple) or not all(
                isinstance(n, kinds) for n in its
            ):
                checks.refuse(f"The {name} of {what}", its, "a list of whole numbers")
            values[name] = tuple(each if isinstance(each, str) else int(each) for each in its)
        changed = replace(self, **values)
        if why := next(changed._refusals(), None):
            raise IllegalConfigError(f"{what} cannot be a tensor descriptor: {why}.")
        return changed

    def for_config(self, what: str, keywords: Mapping[str, Any]) -> Self:
        sizes = [keywords.get(each, each) if isinstance(each, str) else each for each in self.block_shape]
        if unknown := [each for each in sizes if isinstance(each, str)]:
            raise ExplorerError(
                f"The block_shape of {what} names {unknown[0]!r}, which is no knob or number."
            )
        return self.changed(what, {"block_shape": sizes})

    def stand_in(self, base: Any) -> Any:
        """A new one each time, since a hook writes to it. A size that is still a name is 1."""
        named = {name: getattr(self, name) for name in _FIELDS}
        named |= {"base": base, "shape": list(self.shape), "strides": list(self.strides)}
        named["block_shape"] = [1 if isinstance(each, str) else each for each in self.block_shape]
        return internals.unchecked_descriptor(named)

    def argument(self, buffer: str) -> Descriptor:
        rounds = self.round_f32_to_tf32 if "round_f32_to_tf32" in _FIELDS else None
        return Descriptor(Pointer(buffer), self.shape, self.strides, self.padding == "nan", rounds)

    def _refusals(self) -> Iterator[str]:
        dtype, rank = self.base.array.dtype, len(self.shape)
        if not (1 <= rank <= 5 and rank == len(self.strides) == len(self.block_shape)):
            yield (
                f"its shape {self.shape}, strides {self.strides} and block_shape {self.block_shape} must each have "
                "the same 1 to 5 axes"
            )
        if not all(0 < each < 2**31 for each in self.shape):
            yield f"its shape is {self.shape}, and each extent must be above 0 and below 2³¹"
        *outer, last = self.strides
        if last != 1 or any(not 0 <= each < 2**40 or each * dtype.itemsize % ALIGNMENT for each in outer):
            yield f"its strides are {self.strides}; the last must be 1, and the others multiples of 16 bytes"
        if self.base.stand_in.misalignment:
            yield "its base is not aligned to 16 bytes"
        if any(isinstance(each, int) and (each < 1 or each & each - 1) for each in self.block_shape):
            yield f"its block_shape is {self.block_shape}, and Triton takes only powers of two"
        if self.padding not in ("zero", "nan") or (self.padding == "nan" and "float" not in dtype.name):
            yield f'its padding is {self.padding!r}, and must be "zero", or "nan" for floating point'
        if self.round_f32_to_tf32 and dtype.name != "float32":
            yield f"round_f32_to_tf32 is set, and its base is {dtype.name}"


def is_descriptor(value: object) -> bool:
    return isinstance(value, TensorDescriptor | Mapping)
