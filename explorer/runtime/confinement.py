"""Keep source that is not trusted from naming any file but a library's headers.

No macro can make a directive's name, so a directive that opens a file must spell it out. Each such word is
therefore misspelt, wherever it stands, unless a header's name follows it. A name that is not allowed becomes
one that is never found. Nothing here depends on knowing what is a comment, a string or the start of a line.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from explorer.algorithms.user.source import INCLUDE
from explorer.core.cuda_text import WORD
from explorer.locations import KERNELS

_SPLICES = r"(?:(?:\\|\?\?/)\s*)*"
_WORDS = "|".join(_SPLICES.join(word) for word in ("include_next", "include", "import", "embed"))
_OPENING = re.compile(
    r'(?<!\w)(?:(?P<word>include|__has_include\()[ \t]*(?P<header><[\w./+-]+>|"[\w./+-]+")'
    rf"|(?:{_WORDS})(?!\w|[ \t]*\())",  # a kernel may well be named embed
    re.ASCII,
)
_HEADER = re.compile(r"(?:[\w+-]+/)*[\w+-]+(?:\.(?:h|hpp|cuh))?", re.ASCII)
_NESTED = re.compile(r'\n[ \t]*#[ \t]*include(?:_next)?\b[ \t]*(?:[<"]([^>"\n]+)|(.*))')
_DEFINITION = re.compile(r"\n[ \t]*#[ \t]*define[ \t]+(\w+)(.*)")
_MAYBE_DEFINED = re.compile(r"define(?=[^\w\n/]*(\w+|/\*))", re.ASCII)
_SPLICE = re.compile(r"\\\r*\n")


def with_plain_headers(text: str) -> str:
    """`load_source` will paste in only headers, and only those inside a folder that it searches."""

    def replacement(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return found[0] if _HEADER.fullmatch(name) else f'#include "{"_".join(WORD.findall(name))}_"'

    return INCLUDE.sub(replacement, text)


def with_library_headers(text: str, folders: Sequence[Path]) -> str:
    """It can name only the headers in `folders`, and ours. This is for the very text that the compiler gets."""

    defined, searched = set(_MAYBE_DEFINED.findall(_SPLICE.sub("", text))), tuple(folders)

    def is_allowed(name: str) -> bool:
        # A comment could hide any macro's name.
        if defined and _can_be_steered(name, searched) and defined & {*_steering_macros(searched), "/*"}:
            return False
        is_ours = name.endswith(".cuh") and "/" not in name and (KERNELS / name).is_file()
        return is_ours or bool(_found(name, searched))

    def replacement(found: re.Match[str]) -> str:
        if not found["header"]:
            return f"{found[0]}_is_not_allowed"
        name = found["header"][1:-1]
        # Between quotes, it would first be looked for in the working folder.
        return f"{found['word']} <{name if _HEADER.fullmatch(name) and is_allowed(name) else 'not_allowed'}>"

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
