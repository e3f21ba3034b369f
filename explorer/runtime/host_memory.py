"""How much of the host's memory a reference needs, and how much there is."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from explorer.core.plan import Tensor
from explorer.errors import RunError
from explorer.units import format_bytes

_CGROUP = Path("/sys/fs/cgroup")


def available_bytes() -> int:
    import psutil

    available = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # a container's limit, where there is one
        limit = int((_CGROUP / "memory.max").read_text())
        usage = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        available = min(available, limit - int(usage.get("anon", 0)))
    return available


def reference_bytes(tensors: Sequence[Tensor]) -> int:
    """An estimate: each tensor as given, as stored, and once in float64."""
    return sum(
        math.prod(tensor.shape) * (np.dtype(tensor.dtype).itemsize + 8) + tensor.size_bytes
        for tensor in tensors
    )


def require(needed: int, purpose: str) -> None:
    if needed > (available := available_bytes()):
        raise RunError(
            f"{purpose} needs about {format_bytes(needed)} of the host's memory, and {format_bytes(available)} "
            "is available. Use a smaller problem; `analyze` takes any size."
        )
