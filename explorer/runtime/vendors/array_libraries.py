"""CuPy and PyTorch on an Elementwise, for the operations that are one call there, into a ready output."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from explorer.algorithms.elementwise.passes import tensors_of
from explorer.core.elementwise import Elementwise
from explorer.core.plan import Tensor
from explorer.errors import RunError
from explorer.runtime.buffers import Footprint
from explorer.runtime.references import Reference
from explorer.runtime.session import Session
from explorer.runtime.vendors.contest import Contender, Interface, Ways

if TYPE_CHECKING:
    from explorer.runtime.gpu import Addresses, Call

_IN_BOTH = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "true_div": "true_divide",
    "max": "maximum",
    "min": "minimum",
    "negate": "negative",
    "exp": "exp",
    "log": "log",
    "sqrt": "sqrt",
    "not": "logical_not",
    "and": "logical_and",
    "clip": "clip",
}


@dataclass(frozen=True)
class _ArrayLibrary(Interface):
    own_names: ClassVar[dict[str, str]]
    problem: Elementwise

    @property
    def function(self) -> str | None:
        is_integer = self.problem.dtype == "int32"
        by_type = {"mod": "remainder", "floor_div": "floor_divide"} if is_integer else {"mod": "fmod"}
        return (_IN_BOTH | by_type | self.own_names).get(self.problem.op)

    @property
    def detail(self) -> str:
        return f"{self.function}(out=)"

    def _contender(self, reference: Reference, bind: Any) -> Ways:
        tensors = tensors_of(self.problem)
        return {"": partial(Contender, reference, Footprint(tensors), partial(bind, tensors))}


@dataclass(frozen=True)
class CuPy(_ArrayLibrary):
    library = "CuPy"
    own_names: ClassVar = {"pow": "power"}

    def ways(self, session: Session, reference: Reference) -> Ways:
        import cupy

        def bind(tensors: tuple[Tensor, ...], addresses: "Addresses") -> "Call":
            *operands, output = (each.storage.load(_flat(each, addresses), each.shape) for each in tensors)
            return partial(getattr(cupy, self.function or ""), *operands, out=output)

        return self._contender(reference, bind)


@dataclass(frozen=True)
class PyTorch(_ArrayLibrary):
    library = "PyTorch"
    own_names: ClassVar = {
        "pow": "pow",
        "sigmoid": "sigmoid",
        "fuse_mul_add3": "addcmul",
        "relu": "clamp_min",
    }

    def ways(self, session: Session, reference: Reference) -> Ways:
        import torch

        views = list(self.problem.views.values())
        if any(stride < 0 for view in views for stride in view.strides):
            raise RunError("PyTorch has no negative strides.")
        stream = torch.cuda.ExternalStream(session.gpu.stream.ptr)
        function = getattr(torch, self.function or "")

        def bind(tensors: tuple[Tensor, ...], addresses: "Addresses") -> "Call":
            *flats, flat_output = (torch.from_dlpack(_flat(each, addresses)) for each in tensors)
            operands = [
                flat.as_strided(view.shape, view.strides) for flat, view in zip(flats, views, strict=True)
            ]
            output = flat_output.view(self.problem.output_shape)
            if self.function == "addcmul":  # it takes the addend first
                operands = [operands[2], *operands[:2]]
            if self.function == "clamp_min":
                operands.append(0)

            def call() -> None:
                with torch.cuda.stream(stream):
                    function(*operands, out=output)

            return call

        return self._contender(reference, bind)


def _flat(tensor: Tensor, addresses: "Addresses") -> Any:
    from explorer.runtime.gpu import view

    return view(addresses[tensor.name], tensor.size_bytes, tensor.dtype)
