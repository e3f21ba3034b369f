"""The environment variables that change how the runtime behaves."""

import os
from importlib import import_module
from types import ModuleType

NO_NVRTC = "TILE_EXPLORER_NO_NVRTC"  # behave as if there were no compiler
NO_GPU = "TILE_EXPLORER_NO_GPU"  # behave as if there were no GPU
SANITIZE = "TILE_EXPLORER_SANITIZE"  # exact allocations and line numbers, for compute-sanitizer
CACHE = "TILE_EXPLORER_CACHE"  # the cache's folder
STAND_IN = "TILE_EXPLORER_STAND_IN"  # for tests: a module whose `Gpu` and `DEVICE` replace the real ones


def is_on(name: str) -> bool:
    return os.environ.get(name, "").strip().lower() not in ("", "0", "false", "no")


def stand_in() -> ModuleType | None:
    return import_module(os.environ[STAND_IN]) if is_on(STAND_IN) else None
