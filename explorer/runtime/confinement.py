"""Keep source that is not trusted from naming any file but a library's headers.

No macro can make a directive's name, so a directive that opens a file must spell it out. Each such word is
therefore misspelt, wherever it stands, unless an allowed header's name follows it. Nothing here depends on
knowing what is a comment, a string or the start of a line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from explorer.core.cuda_text import WORD
from explorer.locations import KERNELS

REFUSED = "_is_not_allowed"
_SPLICES = r"(?:(?:\\|\?\?/)\s*)*"
_WORDS = "|".join(_SPLICES.join(word) for word in ("include", "import", "embed"))
_OPENING = re.compile(
    rf'(?<!\w)(?:include[ \t]*(?P<header><[\w./+-]+>|"[\w./+-]+")|(?:{_WORDS})(?![a-z]))', re.ASCII
)
_HEADER = re.compile(r"(?:[\w+-]+/)*[\w+-]+(?:\.(?:h|hpp|cuh))?", re.ASCII)
_NESTED = re.compile(r'^[ \t]*#[ \t]*include(?:_next)?\b[ \t]*(?:[<"]([^>"\n]+)|(.*))', re.MULTILINE)
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)
_MAYBE_DEFINED = re.compile(r"define(?=[^\w\n/]*(\w+|/\*))", re.ASCII)
_SPLICE = re.compile(r"\\\r*\n")


def with_plain_headers(text: str) -> str:
    """It can name only headers, and only those inside a folder that is searched. Lines keep their numbers."""
    return _respelt(text, lambda header: header)


def with_library_headers(text: str, folders: Sequence[Path]) -> str:
    """It can name only the headers in `folders`, and ours. This is for the very text that the compiler gets."""

    defined = set(_MAYBE_DEFINED.findall(_SPLICE.sub("", text)))

    def allowed(header: str) -> str | None:
        name = header[1:-1]
        steering = _steering_macros(name, tuple(folders))
        if steering and defined & {*steering, "/*"}:  # a comment could hide any macro's name
            return None
        is_ours = name.endswith(".cuh") and "/" not in name and (KERNELS / name).is_file()
        # Between quotes, it would first be looked for in the working folder.
        return f"<{name}>" if is_ours or _found(name, tuple(folders)) else None

    return _respelt(text, allowed)


def _respelt(text: str, allowed: Callable[[str], str | None]) -> str:
    def replacement(found: re.Match[str]) -> str:
        if not (header := found["header"]):
            return found[0] + REFUSED
        kept = _HEADER.fullmatch(header[1:-1]) and allowed(header)
        return f"include {kept}" if kept else f"include{REFUSED} {header}"

    return _OPENING.sub(replacement, text)


@cache
def _steering_macros(name: str, folders: tuple[Path, ...]) -> frozenset[str]:
    """Those that decide what a header goes on to include, as in Thrust's `#include MACRO`, which CUB leads to."""
    files = _found(name, folders)
    seen, words, libraries = set(files), list[str](), set[Path]()
    for file in files:
        for nested, macro in _directives(file)[0]:
            reached = set(_found(nested, (file.parent, *folders)))
            if (
                macro and (library := _library_of(file, folders)) not in libraries
            ):  # it may lead anywhere there
                libraries.add(library)
                reached.update(filter(Path.is_file, library.rglob("*")))
            files += reached - seen
            seen |= reached
            words += WORD.findall(macro)
    bodies = defaultdict(list)
    for file in files if words else ():
        for macro, body in _directives(file)[1]:
            bodies[macro].append(body)
    for word in words:
        words += WORD.findall(" ".join(bodies.pop(word, ())))
    return frozenset(words)


def _library_of(file: Path, folders: tuple[Path, ...]) -> Path:
    """Such as include/thrust."""
    searched = {folder.resolve() for folder in folders}
    return next((each for each in file.parents if searched & {each, each.parent}), file.parent)


@cache
def _found_in(folder: Path, name: str) -> Path | None:
    try:
        return (folder / name).resolve() if (folder / name).is_file() else None
    except OSError:  # too long a name
        return None


def _found(name: str, folders: tuple[Path, ...]) -> list[Path]:
    return [file for folder in folders if (file := _found_in(folder, name))]


@cache
def _directives(file: Path) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """What it includes and what it defines, in any branch."""
    text = _SPLICE.sub("", file.read_text(encoding="utf-8", errors="replace"))
    return _NESTED.findall(text), _DEFINITION.findall(text)
