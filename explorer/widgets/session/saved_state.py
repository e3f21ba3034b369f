"""A dashboard's state as a small versioned file, and as Python to paste."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

from explorer.algorithms.presets import PRESETS
from explorer.algorithms.registry import algorithm_named
from explorer.algorithms.triton_kernels.spelling import spelling_of
from explorer.analysis.measure import checked_cache
from explorer.core.preset import Chooser
from explorer.core.problem import Problem
from explorer.errors import ExplorerError
from explorer.files.formats import check_header, header
from explorer.files.reading import parse_json
from explorer.hardware.catalog import DEVICES, find_device
from explorer.recorded.gpus import device_as_data, device_from_data
from explorer.runtime import driver
from explorer.widgets.session.request import Request

FORMAT, VERSION = "tile-explorer dashboard", 1
LARGEST_FILE = 2**20


class Saved(NamedTuple):
    shown: Request
    pinned: Request | None
    tab: str | None


def to_text(saved: Saved) -> str:
    pinned = saved.pinned and _as_data(saved.pinned)
    content = {**header(FORMAT, VERSION), "shown": _as_data(saved.shown), "pinned": pinned, "tab": saved.tab}
    return json.dumps(content, indent=1) + "\n"


def from_text(text: str, name: str, open_problem: Problem | None = None) -> Saved:
    """A user's kernel is code, which is never stored: its state is restored onto `open_problem`."""
    if len(text) > LARGEST_FILE:
        raise ExplorerError(f"{name} is over 1 MiB, so it is not a {FORMAT} file.")
    content = parse_json(text, name)
    check_header(content, FORMAT, VERSION, name)
    try:
        pinned = _from_data(content["pinned"], open_problem) if content.get("pinned") else None
        tab = content.get("tab")
        return Saved(
            _from_data(content["shown"], open_problem), pinned, tab if isinstance(tab, str) else None
        )
    except ExplorerError as error:
        raise ExplorerError(f"{name} cannot be restored. {error}") from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ExplorerError(f"{name} is damaged: {type(error).__name__}: {error}.") from None


def as_python(request: Request) -> str:
    """Code that gives the same report, with every knob spelled out. For a Triton kernel, its `triton.Config`."""
    if spelling := spelling_of(request.problem):
        return spelling.config(request.resolved().as_dict())
    is_own, device = request.problem.is_users_kernel, request.shown_device
    lines = ["import explorer as ex"]
    if device == driver.attached_gpu():
        cache = ', cache="warm"' if request.cache == "warm" else ""
        call = f"ex.measure(problem, config{cache})"
    elif device == DEVICES.get(device.name):
        call = f"ex.analyze(problem, config, device={json.dumps(device.name)})"
    else:
        lines.append("from explorer.hardware.device import Device, ImageLimits")
        call = f"ex.analyze(problem, config, device={device!r})"
    problem = "kernel" if is_own else f"ex.{request.problem!r}"
    config = f"{'' if is_own else 'ex.'}{request.resolved()!r}"
    return "\n".join([*lines, "", f"problem = {problem}", f"config = {config}", f"report = {call}"])


def _as_data(request: Request) -> dict[str, Any]:
    device = request.device
    return {
        "algorithm": type(request.config).__name__,
        "problem": None if request.problem.is_users_kernel else request.problem.as_dict(),
        "config": request.config.as_dict(),
        "held": sorted(request.held),
        "device": device.name if device == DEVICES.get(device.name) else device_as_data(device),
        "cache": request.cache,
        "example": request.example,
        "chooser": request.chooser and request.chooser.name,
    }


def _from_data(data: dict[str, Any], open_problem: Any) -> Request:
    if data["problem"] is not None:
        algorithm = algorithm_named(data["algorithm"])
        problem = algorithm.problem_from(data["problem"])
    elif open_problem and open_problem.is_users_kernel:
        algorithm, problem = open_problem.algorithm, open_problem
    else:
        raise ExplorerError("It is of a kernel of your own: open explore(kernel), and restore it there.")
    config = algorithm().changed(**data["config"])
    device = (
        find_device(data["device"]) if isinstance(data["device"], str) else device_from_data(data["device"])
    )
    request = Request(problem, config, device, checked_cache(data["cache"]), str(data["example"]))
    choosers = {each.config.name: each.config for each in PRESETS if isinstance(each.config, Chooser)}
    if data["chooser"] in choosers:
        return request.with_config(choosers[data["chooser"]])
    return replace(request, held=frozenset(data["held"]) & set(config.as_dict()))
