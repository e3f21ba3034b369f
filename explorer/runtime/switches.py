"""The environment variables that change how the runtime behaves."""

import os

NO_NVRTC = "TILE_EXPLORER_NO_NVRTC"  # behave as if there were no compiler
NO_GPU = "TILE_EXPLORER_NO_GPU"  # behave as if there were no GPU
SANITIZE = "TILE_EXPLORER_SANITIZE"  # exact allocations and line numbers, for compute-sanitizer
CACHE = "TILE_EXPLORER_CACHE"  # the cache's folder


def is_on(name: str) -> bool:
    return os.environ.get(name, "").strip().lower() not in ("", "0", "false", "no")
