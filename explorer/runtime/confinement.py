"""Keep source that is not trusted from naming any file but a library's headers.

No macro can make a directive's name, so a directive that opens a file must spell it out. Each such word is
therefore misspelt, wherever it stands, unless an allowed header's name follows it. Nothing here depends on
knowing what is a comment, a string or the start of a line.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from explorer.core.cuda_text import WORD
from explorer.locations import KERNELS

_REFUSED = "_is_not_allowed"
_SPLICES = r"(?:(?:\\|\?\?/)\s*)*"
_WORDS = "|".join(_SPLICES.join(word) for word in ("include", "import", "embed"))
_OPENING = re.compile(
    rf'(?<!\w)(?:include[ \t]*(?P<header><[\w./+-]+>|"[\w./+-]+")|(?:{_WORDS})(?![a-z]))', re.ASCII
)
_HEADER = re.compile(r"(?:[\w+-]+/)*[\w+-]+(?:\.(?:h|hpp|cuh))?", re.ASCII)
_NESTED = re.compile(r'\n[ \t]*#[ \t]*include(?:_next)?\b[ \t]*(?:[<"]([^>"\n]+)|(.*))')
_DEFINITION = re.compile(r"\n[ \t]*#[ \t]*define[ \t]+(\w+)(.*)")
_MAYBE_DEFINED = re.compile(r"define(?=[^\w\n/]*(\w+|/\*))", re.ASCII)
_SPLICE = re.compile(r"\\\r*\n")


def with_plain_headers(text: str) -> str:
    """It can name only headers, and only those inside a folder that is searched. Lines keep their numbers."""
    return _respelt(text, lambda header: header)


def with_library_headers(text: str, folders: Sequence[Path]) -> str:
    """It can name only the headers in `folders`, and ours. This is for the very text that the compiler gets."""

    defined, searched = set(_MAYBE_DEFINED.findall(_SPLICE.sub("", text))), tuple(folders)

    def allowed(header: str) -> str | None:
        name = header[1:-1]
        # A comment could hide any macro's name.
        if defined and _can_be_steered(name, searched) and defined & {*_steering_macros(searched), "/*"}:
            return None
        is_ours = name.endswith(".cuh") and "/" not in name and (KERNELS / name).is_file()
        # Between quotes, it would first be looked for in the working folder.
        return f"<{name}>" if is_ours or _found(name, searched) else None

    return _respelt(text, allowed)


def _respelt(text: str, allowed: Callable[[str], str | None]) -> str:
    def replacement(found: re.Match[str]) -> str:
        if not (header := found["header"]):
            return found[0] + _REFUSED
        kept = _HEADER.fullmatch(header[1:-1]) and allowed(header)
        return f"include {kept}" if kept else f"include{_REFUSED} {header}"

    return _OPENING.sub(replacement, text)


@cache
def _can_be_steered(name: str, folders: tuple[Path, ...]) -> bool:
    """Whether a header may lead to an `#include MACRO`, as CUB's lead to Thrust's."""
    files = list(_found(name, folders))
    seen = set(files)
    for file in files:
        for nested, macro in _NESTED.findall(_text_of(file)):
            if macro:
                return True
            new = {*_found(nested, (file.parent,)), *_found(nested, folders)} - seen
            seen |= new
            files += new
    return False


@cache
def _steering_macros(folders: tuple[Path, ...]) -> frozenset[str]:
    """Every word that could decide what an `#include MACRO` in those folders names."""
    words, bodies = list[str](), defaultdict(list)
    for file in filter(Path.is_file, {file for folder in folders for file in folder.rglob("*")}):
        text = _text_of(file)
        words += (word for _, macro in _NESTED.findall(text) for word in WORD.findall(macro))
        for macro, body in _DEFINITION.findall(text):
            bodies[macro].append(body)
    for word in words:
        words += WORD.findall(" ".join(bodies.pop(word, ())))
    return frozenset(words)


@cache
def _found(name: str, folders: tuple[Path, ...]) -> list[Path]:
    files = (folder / name for folder in folders)
    return [file.resolve() for file in files if os.path.isfile(file)]  # noqa: PTH113 (it never raises)


def _text_of(file: Path) -> str:
    """Each line follows a line's end, which a pattern finds much faster than `^`."""
    return "\n" + _SPLICE.sub("", file.read_text(encoding="utf-8", errors="replace"))
