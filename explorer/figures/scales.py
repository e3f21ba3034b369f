"""Axis units that suit the largest value, so that ticks read 0, 200, 400 and the title says TOP/s."""

from collections.abc import Sequence


def byte_scale(largest: float) -> tuple[float, str]:
    return _scale(largest, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def time_scale(microseconds: float) -> tuple[float, str]:
    return _scale(microseconds, 1000, ("µs", "ms", "s"))


def rate_scale(largest: float, unit: str) -> tuple[float, str]:
    return _scale(largest, 1000, [f"{prefix}{unit}/s" for prefix in ("", "k", "M", "G", "T")])


def _scale(largest: float, step: int, units: Sequence[str]) -> tuple[float, str]:
    power = sum(largest >= 2 * step**power for power in range(1, len(units)))
    return step**power, units[power]
