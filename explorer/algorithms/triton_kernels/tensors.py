"""NumPy arrays, `ex.Array`s and PyTorch tensors as Triton's launcher sees a tensor."""

import math
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from explorer.algorithms.user.binding import checked_array
from explorer.algorithms.user.torch_tensors import as_numpy, is_torch_tensor
from explorer.core.array import Array
from explorer.core.plan import Tensor
from explorer.errors import ExplorerError
from explorer.tensors.storage import RowMajor
from explorer.tensors.strides import Strided, StridedStorage, dense

ALIGNMENT = 16  # the only one that the launcher tells the compiler of


@dataclass(frozen=True)
class TensorStandIn:
    """Answers what the launcher, a heuristic or a grid asks of a PyTorch tensor."""

    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    itemsize: int
    misalignment: int = 0  # bytes
    values: Any = field(default=None, repr=False, compare=False)  # the copy, which answers all else

    device = SimpleNamespace(type="cuda", index=0)
    is_cuda = True

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: int | None = None) -> Any:
        return self.strides if dim is None else self.strides[dim]

    def numel(self) -> int:
        return math.prod(self.shape)

    def element_size(self) -> int:
        return self.itemsize

    def is_contiguous(self) -> bool:
        return Strided(self.shape, self.strides).is_contiguous

    def data_ptr(self) -> int:
        return self.misalignment

    def zero_(self) -> Self:
        """As a config's pre_hook may ask. An array starts as it was given, all the same."""
        return self

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        part = self.values[index]
        return part.clone() if is_torch_tensor(part) else part.copy()

    def __getattr__(self, name: str) -> Any:
        """Nothing that would change the copy, or that it could answer only of its own storage."""
        if self.values is None or name.startswith("_") or name.endswith("_") or "storage" in name:
            raise AttributeError(f"a tensor has no {name} here")
        return getattr(self.values, name)


@dataclass(frozen=True)
class GivenTensor:
    """A private copy. It keeps its strides in GPU memory, since a Triton kernel is told them."""

    array: np.ndarray | Array = field(repr=False)
    value: Any = field(repr=False)  # for the user's own functions: a PyTorch tensor stays one
    stand_in: TensorStandIn
    start: int = field(default=0, repr=False, compare=False)  # the original's address, if it had memory
    is_reinterpreted: bool = False  # the kernel sees another type than the array's

    @classmethod
    def of(cls, what: str, given: Any) -> Self:
        if is_torch_tensor(given) and given.is_meta:
            unmade = Array(tuple(given.shape) or 1, str(given.dtype).removeprefix("torch."))
            size, strides = given.element_size(), tuple(given.stride()) or (1,)
            place = given.storage_offset() * size % ALIGNMENT
            return cls(unmade, unmade, TensorStandIn(given.dtype, unmade.shape, strides, size, place))
        if is_torch_tensor(given):
            array = checked_array(what, np.atleast_1d(as_numpy(what, given)), None)
            strides, place = tuple(given.stride()) or (1,), given.data_ptr() % ALIGNMENT
            stand_in = TensorStandIn(given.dtype, array.shape, strides, array.dtype.itemsize, place)
            return cls(array, given.detach().clone(), stand_in, given.data_ptr())
        array, size = checked_array(what, given, None), given.dtype.itemsize
        strides = dense(array.shape).strides
        if isinstance(given, np.ndarray) and not given.flags.c_contiguous:
            if any(stride < 0 or stride % size for stride in given.strides):
                raise ExplorerError(f"{what} has strides {given.strides}, which no tensor can have. Copy it.")
            strides = tuple(stride // size for stride in given.strides)
        start = given.ctypes.data if isinstance(given, np.ndarray) else 0
        return cls(array, array, TensorStandIn(array.dtype, array.shape, strides, size), start)

    @classmethod
    def empty(cls, what: str, given: Any) -> Self:
        """It stands in for an argument that is not used, and is a null pointer."""
        array = as_numpy(what, given) if is_torch_tensor(given) else given
        strides = dense(array.shape).strides
        return cls(array, given, TensorStandIn(given.dtype, array.shape, strides, array.dtype.itemsize))

    @property
    def for_heuristics(self) -> TensorStandIn:
        return replace(self.stand_in, values=self.value)

    @property
    def for_the_compiler(self) -> TensorStandIn:
        """A type goes by its name, so that the compiler's process need not import PyTorch."""
        dtype = str(self.stand_in.dtype) if self.is_reinterpreted else self.array.dtype.name
        return replace(self.stand_in, dtype=dtype)

    def tensor(self, name: str, *, is_output: bool) -> Tensor:
        storage: Any = RowMajor() if self.stand_in.is_contiguous() else StridedStorage(self.stand_in.strides)
        return Tensor(name, self.array.dtype.name, self.array.shape, storage, is_output=is_output)


def is_tensor(value: object) -> bool:
    return (
        is_torch_tensor(value)
        or isinstance(value, Array)
        or (isinstance(value, np.ndarray) and value.ndim > 0)
    )
