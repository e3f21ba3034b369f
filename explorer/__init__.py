"""Understand GPU kernels by touching them. `explore()` opens the dashboard."""

import sys
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that importing the package is quick and needs neither plotly nor Jupyter.
_HOMES = {
    "Conv": "core.conv",
    "Gemm": "core.gemm",
    "Attention": "core.attention",
    "Elementwise": "core.elementwise",
    "Dp4a": "algorithms.conv.dp4a",
    "Imma": "algorithms.conv.imma",
    "Wgmma": "algorithms.conv.wgmma",
    "Depthwise": "algorithms.depthwise.config",
    "Im2col": "algorithms.im2col.config",
    "ReshapedGemm": "algorithms.gemm.config",
    "StagedElementwise": "algorithms.elementwise.config",
    "TensorCores": "algorithms.tensor_cores.config",
    "FlashAttention": "algorithms.attention.flash",
    "UnfusedAttention": "algorithms.attention.unfused",
    "Kernel": "algorithms.user.kernel",
    "KernelExercise": "course.exercise",
    "Array": "core.array",
    "Device": "hardware.device",
    "ExplorerError": "errors",
    "occupancy": "hardware.occupancy",
    "bank_conflicts": "hardware.banks",
    "analyze": "analysis.analyze",
    "measure": "analysis.measure",
    "trace": "analysis.trace",
    "run": "analysis.run",
    "compare": "tuning.compare",
    "sweep": "tuning.sweep",
    "as_triton": "tuning.triton_configs",
    "load_results": "tuning.results",
    "load_network": "networks.network",
    "explore": "widgets.explore",
    "picture": "widgets.tabs.pictures",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(import_module(f"explorer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)


if "IPython" in sys.modules:  # a notebook gets the %%kernel magic
    import_module("explorer.algorithms.user.magic").register()
