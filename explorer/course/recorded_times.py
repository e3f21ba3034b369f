"""The teaching kernels' recorded times, which are found without making a kernel's arrays."""

from functools import cache
from typing import Any

from explorer import checks
from explorer.algorithms.teaching import TEACHING
from explorer.errors import ExplorerError
from explorer.hardware.device import Device
from explorer.validation import teaching

_load = cache(teaching.load)


def recorded_times(name: str, device: Device, /, **knobs: Any) -> list[tuple[dict[str, Any], float]]:
    """The knobs and microseconds of each config that has these knobs."""
    entries, gpu, _ = _load()
    if gpu.name != device.name:
        raise ExplorerError(f"The teaching kernels were recorded on {gpu.name}, and not on {device.name}.")
    name = checks.name("kernel", name, TEACHING)
    its = [(each["config"], each["microseconds"]) for each in entries if each["kernel"] == name]
    if not (found := [(config, time) for config, time in its if knobs.items() <= config.items()]):
        raise ExplorerError(f"{name} was not recorded with {knobs}, but with: {[each for each, _ in its]}.")
    return sorted(found, key=lambda pair: tuple(pair[0].values()))


def recorded_time(name: str, device: Device, /, **knobs: Any) -> float:
    """Microseconds: of the fastest config, if the knobs leave several."""
    return min(time for _, time in recorded_times(name, device, **knobs))
