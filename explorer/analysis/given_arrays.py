"""A user's arrays, from whichever library, as NumPy or CuPy arrays over the same memory."""

import sys
from typing import Any

import numpy as np

from explorer.algorithms.user.torch_tensors import is_torch_tensor
from explorer.core.plan import Tensor
from explorer.errors import ExplorerError, RunError
from explorer.tensors.storage import Array
from explorer.tensors.strides import StridedStorage

_DLPACK_GPU_MEMORY = (2, 13)  # kDLCUDA and kDLCUDAManaged


def checked_array(tensor: Tensor, value: Any) -> Array:
    try:
        array = _as_array(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise RunError(f"{tensor.name} cannot be read as an array: {error}") from None
    if array.shape != tensor.shape or array.dtype != tensor.dtype:
        raise ExplorerError(
            f"{tensor.name} must be {tensor.dtype} of shape {tensor.shape}, but is {array.dtype} of shape "
            f"{array.shape}. {_advice(tensor, array.shape)}"
        )
    storage = tensor.storage
    if isinstance(storage, StridedStorage) and 0 in storage.strides:
        kept = storage.load(storage.store(array), array.shape)
        if not ((kept == array) | ((kept != kept) & (array != array))).all():
            raise ExplorerError(f"The problem says that {tensor.name} is broadcast, but its copies differ.")
    return array


def _advice(tensor: Tensor, shape: tuple[int, ...]) -> str:
    wanted = tensor.shape
    if shape != wanted and len(shape) == len(wanted) == 4 and (shape[0], shape[3], *shape[1:3]) == wanted:
        return (
            "Its axes are N, C, H, W in every layout: pass the view .transpose(0, 3, 1, 2), which is no copy."
        )
    if shape != wanted and len(shape) == 4 and (shape[0], shape[2], shape[1], shape[3]) == wanted:
        return "Its middle axes are the other way round: pass the view .swapaxes(1, 2)."
    if shape != wanted and shape[:-2] + shape[:-3:-1] == wanted:
        return "Its last two axes are the other way round from the problem's."
    return "Nothing is converted for you, since that could change its values."


def _as_array(value: Any) -> Array:
    if is_torch_tensor(value):
        torch = sys.modules["torch"]
        value, name = value.detach(), str(value.dtype).removeprefix("torch.")
        # NumPy's and CuPy's DLPack lack these, so they cross as integers.
        if name.startswith(("bfloat", "float8")):
            return _as_array(value.view(torch.int16 if name == "bfloat16" else torch.int8)).view(name)
    has_dlpack = hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray)
    is_on_gpu = has_dlpack and value.__dlpack_device__()[0] in _DLPACK_GPU_MEMORY
    if is_on_gpu or hasattr(value, "__cuda_array_interface__"):
        import cupy

        if isinstance(value, cupy.ndarray):
            return value
        return cupy.from_dlpack(value) if is_on_gpu else cupy.asarray(value)
    return np.from_dlpack(value) if has_dlpack else np.asarray(value)
