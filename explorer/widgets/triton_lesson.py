"""What a lesson on Triton needs besides: a way to do without it, and figures that no reader's edit moves."""

import importlib
import re
from typing import Any

from IPython import get_ipython

from explorer.algorithms.triton_examples import TRITON_EXAMPLES
from explorer.algorithms.triton_kernels import versions
from explorer.analysis.analyze import outline, predict
from explorer.core.report import Report
from explorer.errors import ExplorerError
from explorer.hardware.device import Device


def why_no_triton() -> str | None:
    importlib.invalidate_caches()  # it may just have been installed
    try:
        importlib.import_module("triton")
        versions.require()
    except ImportError:
        return versions.MISSING
    except ExplorerError as error:
        return str(error)
    return None


def skip_cells_without_triton() -> None:
    transformers = get_ipython().input_transformers_post
    if _unless_it_needs_triton not in transformers:
        transformers.append(_unless_it_needs_triton)


def _unless_it_needs_triton(lines: list[str]) -> list[str]:
    text = "".join(lines)
    needs_it = re.search(r"import triton|\bkernel\b|as_triton|\blesson\.", text)
    if needs_it and not re.search(r"\bpip\b|needs_triton", text) and why_no_triton():
        return ['print("This cell needs Triton: see the top of the lesson.")\n']
    return lines


def compiled_matmul(device: Device, knobs: dict[str, Any]) -> Report:
    kernel = TRITON_EXAMPLES["matmul_1024_1024_1024"](True)
    return predict(outline(kernel, kernel.config(**knobs), device))
