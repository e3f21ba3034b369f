"""The environment variables that change how the runtime behaves."""

import math
import os
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from explorer import checks

NO_NVRTC = "TILE_EXPLORER_NO_NVRTC"  # behave as if there were no compiler
NO_GPU = "TILE_EXPLORER_NO_GPU"  # behave as if there were no GPU
NO_COMPILE_AHEAD = "TILE_EXPLORER_NO_COMPILE_AHEAD"  # a dashboard compiles only what it shows
SANITIZE = "TILE_EXPLORER_SANITIZE"  # exact allocations and line numbers, for compute-sanitizer
CACHE = "TILE_EXPLORER_CACHE"  # the cache's folder
COMPILE_SECONDS = "TILE_EXPLORER_COMPILE_SECONDS"  # the time limit for compiling a user's kernel
CONFINED = "TILE_EXPLORER_CONFINED"  # for grading: a user's source can include only libraries' headers
STAND_IN = "TILE_EXPLORER_STAND_IN"  # for tests: a module whose `Gpu` and `DEVICE` replace the real ones
_MOST_SECONDS = 1_000_000  # the system's timed waits overflow not far beyond


def is_on(name: str) -> bool:
    return os.environ.get(name, "").strip().lower() not in ("", "0", "false", "no")


def compile_seconds() -> float:
    given = os.environ.get(COMPILE_SECONDS, "").strip() or "60"
    seconds = math.nan
    with suppress(ValueError):
        seconds = float(given)
    if not 0 < seconds <= _MOST_SECONDS:
        checks.refuse(COMPILE_SECONDS, given, f"a number of seconds above 0 and at most {_MOST_SECONDS:,}")
    return seconds


def stand_in() -> ModuleType | None:
    return import_module(os.environ[STAND_IN]) if is_on(STAND_IN) else None
