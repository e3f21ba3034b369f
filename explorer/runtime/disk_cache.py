"""A bounded cache of bytes on disk. Any trouble with the disk is a miss, never an error."""

import contextlib
import hashlib
import itertools
import os
import tempfile
import zlib
from pathlib import Path

from explorer.runtime import switches

LIMIT_BYTES = 256 * 2**20
_FORMAT = "v1"  # a folder per format, so that releases can share a home
_SUFFIX = ".cached"
_WRITES_PER_TRIM = 200
_writes = itertools.count()


def folder() -> Path | None:
    if chosen := os.environ.get(switches.CACHE):
        return Path(chosen) / _FORMAT
    try:
        import platformdirs
    except ImportError:  # a bare checkout
        return None
    return platformdirs.user_cache_path("tile-explorer", appauthor=False) / _FORMAT


def load(key: str) -> bytes | None:
    if (path := _path(key)) is None:
        return None
    try:
        value = zlib.decompress(path.read_bytes())  # its checksum exposes a torn file
    except (OSError, zlib.error):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # recently used entries outlive the others
    return value


def store(key: str, value: bytes) -> None:
    if (path := _path(key)) is None:
        return
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Written aside and renamed, so that another process sees all of it or none.
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix="draft-", suffix=_SUFFIX)
        with os.fdopen(handle, "wb") as file:
            file.write(zlib.compress(value, 1))
        Path(draft).replace(path)
    if next(_writes) % _WRITES_PER_TRIM == 0:
        trim()


def trim(limit_bytes: int = LIMIT_BYTES) -> None:
    """Delete the least recently used entries until the rest fit."""
    if (home := folder()) is None:
        return
    entries = []
    with contextlib.suppress(OSError):
        for path in home.glob(f"*{_SUFFIX}"):
            with contextlib.suppress(OSError):  # another process may be trimming too
                entries.append((path.stat(), path))
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > limit_bytes:
            with contextlib.suppress(OSError):
                path.unlink()


def _path(key: str) -> Path | None:
    home = folder()
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
    return None if home is None else home / f"{digest}{_SUFFIX}"
