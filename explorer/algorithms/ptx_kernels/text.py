"""PTX as compilers hand it over: a file, text, bytes, or what Numba returns."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from explorer.algorithms.user.magic import CellSource
from explorer.algorithms.user.source import is_text, plain_name, read_limited, without_comments
from explorer.errors import ExplorerError
from explorer.ptx.parser import LARGEST_TEXT
from explorer.units import format_bytes

FROM_NUMBA = "For a Numba kernel, give numba.cuda.compile_ptx(function, signature, cc=(8, 0))."
_HEAD = 2**16  # as much as is read to tell PTX from CUDA
_START = re.compile(r"\s*\.(?:version|target|address_size|visible|entry)\b")
_SUFFIXES = (".ptx", ".ptx.gz", ".cubin", ".fatbin")
_BINARIES = {
    b"\x7fELF": "is machine code (a cubin, or a program), which cannot be traced. Give its PTX, as from nvcc -ptx",
    b"\x50\xed\x55\xba": "is a fatbin. Take the PTX out of it with cuobjdump --extract-ptx all",
    b"\xedCN\x7f": "is LTO-IR. Have its compiler write PTX",
    b"\x1f\x8b": "is compressed. Unpack it with gunzip",
}


def is_ptx(source: object) -> bool:
    """Or meant to be, in which case `load_ptx` says what it is instead."""
    source = _unwrapped(source)
    if isinstance(source, bytes | bytearray) or type(source).__module__.startswith("numba."):
        return True
    if is_text(source):
        return _starts_as_ptx(source[:_HEAD].lstrip("\ufeff"))
    if not isinstance(source, str | os.PathLike):
        return False
    if str(source).lower().endswith(_SUFFIXES):
        return True
    with suppress(OSError, ValueError):
        if Path(source).is_file():
            with Path(source).open("rb") as file:
                return _starts_as_ptx(_decoded(file.read(_HEAD)))
    return False


def load_ptx(source: Any) -> tuple[str, str]:
    """The name that messages will use, and the text with every line where it was."""
    if isinstance(source, Mapping) and len(source) > 1:
        raise ExplorerError(f"This is the PTX of {len(source)} signatures. Give one: inspect_asm(signature).")
    source = _unwrapped(source)
    name = "cell.ptx" if isinstance(source, CellSource) else "kernel.ptx"
    if not (is_text(source) or isinstance(source, bytes | bytearray)):
        if not isinstance(source, str | os.PathLike):
            raise ExplorerError(f"Numba compiles only once it knows the types. {FROM_NUMBA}")
        name, source = plain_name(Path(source).name), read_limited(Path(source), LARGEST_TEXT)
    if len(source) > LARGEST_TEXT:
        raise ExplorerError(f"The PTX is over the limit of {format_bytes(LARGEST_TEXT)}.")
    if not isinstance(source, str):
        for magic, what in _BINARIES.items():
            if source.startswith(magic):
                raise ExplorerError(f"{name} {what}.")
        source = _decoded(bytes(source))
    # A compiler's buffer ends in NUL, and text from a web page has spaces that do not break.
    text = re.sub(r"\r\n?", "\n", source).lstrip("\ufeff").rstrip("\0\x1a \n").replace("\xa0", " ") + "\n"
    if "\0" in text:
        raise ExplorerError(f"{name} holds NUL characters, so it is not PTX, which is text.")
    if not _starts_as_ptx(text):
        raise ExplorerError(_why_not_ptx(name, without_comments(text)))
    return name, text


def _why_not_ptx(name: str, code: str) -> str:
    if not code.strip():
        return f"{name} is empty."
    if "__global__" in code:
        return f"{name} holds CUDA source, not PTX. Give it a name that ends in .cu."
    line, found = next((number, each) for number, each in enumerate(code.split("\n"), 1) if each.strip())
    return f"{name} is not PTX, which starts with .version. Its line {line} is {found.strip()!r:.60}."


def _unwrapped(source: Any) -> Any:
    """Numba's `compile_ptx` gives the return type too, and `inspect_asm` a text for each signature."""
    if isinstance(source, Mapping | tuple):
        first = next(iter(source.values() if isinstance(source, Mapping) else source), None)
        return first if is_text(first) or isinstance(first, bytes) else source
    return source


def _starts_as_ptx(text: str) -> bool:
    return _START.match(without_comments(text)) is not None


def _decoded(content: bytes) -> str:
    return content.decode(json.detect_encoding(content), errors="replace")
