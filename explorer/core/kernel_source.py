"""A kernel's source and compile-time constants."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Literal

from explorer.core.cuda_text import WORD, bare, places
from explorer.core.snapshot import Snapshot
from explorer.locations import KERNELS

Language = Literal["cuda", "triton", "ptx"]
_INCLUDE = re.compile(r'^#include "([\w.]+)"', re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


@dataclass(frozen=True)
class KernelSource:
    file: str  # in kernels/, or just a name for messages when `text` is given
    entry: str  # an extern "C" name, or a C++ one such as "transpose<32>"
    constants: tuple[tuple[str, int | str], ...] = ()  # become macros
    text: str | None = None
    arch_specific: bool = False  # needs sm_90a rather than sm_90
    is_users: bool = False  # may hold host code, and use what NVRTC lacks
    options: tuple[str, ...] = ()  # for the compiler
    symbols: tuple[str, ...] = ()  # variables that are filled from outside
    language: Language = "cuda"
    # Triton's function and arguments, for its compiler. `constants` and `options` tell them apart.
    snapshots: tuple[Snapshot, ...] = field(default=(), repr=False, compare=False)

    @property
    def code(self) -> str:
        return shipped_text(self.file) if self.text is None else self.text

    @property
    def own_text(self) -> str:
        """The file that defines the kernel, whose lines a trace counts, as it was before headers were pasted in."""
        if self.language != "cuda":
            return self.code
        where, name = places(self.code, self.file), WORD.findall(self.entry.partition("<")[0])[-1]
        found = re.search(rf"__global__[^;{{}}]*\b{name}\s*\([^;{{}}]*{{", bare(self.code))
        own = where[self.code.count("\n", 0, found.end())][0] if found else self.file
        lines: dict[int, str] = {}
        for (file, number), line in zip(where, self.code.split("\n"), strict=True):
            if file == own and (line.startswith("#line 1 ") or not line.startswith("#line ")):
                lines.setdefault(number, line.replace("#line 1 ", "#include "))
        return "\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1))

    @property
    def headers(self) -> dict[str, str]:
        """The shipped headers that it includes, directly or not, by name."""
        return {name: shipped_text(name) for name in _included(self.code)}

    @property
    def version(self) -> str:
        """A digest of the code and its headers that comments and spacing do not change. Python's counts whole."""
        return _digest(self.code) if self.language == "triton" else _version(self.code)

    @property
    def whole(self) -> str:
        """The code after its headers, with no comments: all that a compiler needs besides the constants."""
        return _whole(self.code)


def constants_of(**values: int | str) -> tuple[tuple[str, int | str], ...]:
    """`block_m=64` becomes the macro BLOCK_M, and a flag becomes 0 or 1."""
    return tuple(
        (name.upper(), value if isinstance(value, str) else int(value)) for name, value in values.items()
    )


@cache
def shipped_text(name: str) -> str:
    return (KERNELS / name).read_text(encoding="utf-8")


@lru_cache(maxsize=256)
def _included(code: str) -> tuple[str, ...]:
    direct = [name for name in _INCLUDE.findall(code) if (KERNELS / name).is_file()]
    return tuple(dict.fromkeys(found for name in direct for found in (*_included(shipped_text(name)), name)))


@lru_cache(maxsize=256)
def _version(code: str) -> str:
    whole = "\n".join([*map(shipped_text, _included(code)), code])
    return _digest(" ".join(_without_comments(whole).split()))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _without_comments(code: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", code)


@lru_cache(maxsize=256)
def _whole(code: str) -> str:
    lines = _without_comments("\n".join([*map(shipped_text, _included(code)), code])).splitlines()
    inclusions = {"#pragma once", *(f'#include "{name}"' for name in _included(code))}
    return "".join(f"{line}\n" for line in map(str.strip, lines) if line and line not in inclusions)
