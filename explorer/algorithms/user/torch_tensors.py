"""PyTorch tensors as NumPy arrays. Whoever has one has imported PyTorch, so nothing here does."""

import sys
from typing import Any

import ml_dtypes
import numpy as np

from explorer.errors import ExplorerError


def is_torch_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def as_numpy(what: str, tensor: Any) -> np.ndarray:
    """NumPy lacks bfloat16 and the float8 types, so those cross as their bits."""
    name = str(tensor.dtype).removeprefix("torch.")
    try:
        here = tensor.detach().cpu()
        if not hasattr(ml_dtypes, name):
            return np.asarray(here.numpy())
        bits = getattr(sys.modules["torch"], f"int{8 * here.element_size()}")
        return np.asarray(here.view(bits).numpy()).view(getattr(ml_dtypes, name))
    except (RuntimeError, TypeError) as error:
        raise ExplorerError(f"{what} cannot be read: {error}") from None
