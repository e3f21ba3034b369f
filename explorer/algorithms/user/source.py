"""A user's CUDA source, from text or a file, made ready for NVRTC without moving any of its lines."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeGuard

from explorer import checks
from explorer.algorithms.user.magic import CellSource
from explorer.core.cuda_text import bare
from explorer.errors import ExplorerError
from explorer.locations import KERNELS
from explorer.units import format_bytes

SOURCE_LIMIT = 4 * 2**20
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:<([^>\n]+)>|"([^"\n]+)")', re.MULTILINE)
_PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once", re.MULTILINE)
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
CUDA_HEADER = re.compile(r"cuda|mma\.h|cooperative_groups|cub/|math_constants")
_NVCC_ONLY = re.compile(r"-O\d|--?expt-[\w-]+")  # NVRTC always optimises, and needs neither

# NVRTC has no system headers. It has what kernels use from these built in...
_BUILT_IN = ("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h")
_BUILT_IN_C = ("stdio", "stdlib", "stddef", "math", "assert")
# ...and one line can stand for <stdint.h>.
_INTEGER_TYPES = " ".join(
    f"typedef signed {base} int{bits}_t; typedef unsigned {base} uint{bits}_t;"
    for base, bits in (("char", 8), ("short", 16), ("int", 32), ("long long", 64))
)
_STAND_INS = {
    **dict.fromkeys(_BUILT_IN, ""),
    **{spelling: "" for name in _BUILT_IN_C for spelling in (f"{name}.h", f"c{name}")},
    **dict.fromkeys(("stdint.h", "cstdint"), _INTEGER_TYPES),
}


def is_text(source: object) -> TypeGuard[str]:
    """As against a file's name."""
    return isinstance(source, str) and ("\n" in source or "{" in source)


def load_source(source: object, include_dirs: object = ()) -> tuple[str, str]:
    """The name that compile errors will use, and the text."""
    folders = checked_folders(include_dirs)
    if is_text(source):
        if len(source) > SOURCE_LIMIT:
            raise ExplorerError(f"The source is over the limit of {format_bytes(SOURCE_LIMIT)}.")
        name = "cell.cu" if isinstance(source, CellSource) else "kernel.cu"
        return name, _with_includes(str(source), name, None, folders, set())
    if not isinstance(source, str | os.PathLike):
        checks.refuse("source", source, "CUDA or PTX text, a %%kernel cell's variable or a file's name")
    file = Path(source)
    return plain_name(file.name), _with_includes(
        read_source(file), plain_name(file.name), file.parent, folders, {file.resolve()}
    )


def absent_headers(text: str, options: tuple[str, ...]) -> list[str]:
    """The user's own that were not pasted in, and that the compiler will not find either."""
    folders = [Path(), KERNELS, *(Path(option[2:]) for option in options if option.startswith("-I"))]
    names = (
        name for _, name in INCLUDE.findall(without_comments(text)) if name and not CUDA_HEADER.match(name)
    )
    return [
        name
        for name in dict.fromkeys(names)
        if not any(map(os.path.isfile, (each / name for each in folders)))
    ]


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    return _COMMENT.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)


def read_source(file: Path) -> str:
    return re.sub(r"\r\n?", "\n", read_limited(file, SOURCE_LIMIT).decode("utf-8-sig", errors="replace"))


def read_limited(file: Path, limit: int) -> bytes:
    try:
        if (size := file.stat().st_size) > limit:
            raise ExplorerError(
                f"{file.name} is {format_bytes(size)}, over the limit of {format_bytes(limit)}."
            )
        return file.read_bytes()
    except (OSError, ValueError) as error:
        raise ExplorerError(f"Cannot read the kernel's source: {error}.") from None


def plain_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)


def checked_options(given: object) -> tuple[str, ...]:
    return tuple(option for option in listed_options(given) if not _NVCC_ONLY.fullmatch(option))


def listed_options(given: object) -> tuple[str, ...]:
    """Text is split at its spaces, as a shell would."""
    options = given.split() if isinstance(given, str) else given
    if not isinstance(options, list | tuple) or not all(
        isinstance(each, str) and each.isprintable() for each in options
    ):
        checks.refuse("options", given, 'a list of compiler options, such as ["--use_fast_math"]')
    for option in options:
        if re.match("--?(?:arch|gpu-architecture|gencode)", option):
            raise ExplorerError(f"Leave {option!r} out of options: the device decides the architecture.")
    return tuple(options)


def checked_folders(given: object) -> list[Path]:
    listed = [given] if isinstance(given, str | os.PathLike) else given
    folders: list[Any] = list(listed) if isinstance(listed, Iterable) else [listed]
    for folder in folders:
        if not isinstance(folder, str | os.PathLike) or not os.path.isdir(folder):  # noqa: PTH112 (it never raises)
            checks.refuse("include_dirs", folder, "a folder that exists")
    return list(map(Path, folders))


def _with_includes(text: str, file: str, beside: Path | None, folders: list[Path], seen: set[Path]) -> str:
    """The user's own headers are pasted in, each once, so that the text alone is the whole kernel."""

    def replacement(match: re.Match[str]) -> str:
        if (name := match[1] or match[2]) in _STAND_INS:
            return _STAND_INS[name]
        places = [folder / name for folder in ([beside] if beside and match[2] else []) + folders]
        header = next(filter(os.path.isfile, places), None)
        if header is None or "#" not in code[match.start() : match.end()]:  # the second is in a comment
            return match[0]
        if header.resolve() in seen:
            return ""
        seen.add(header.resolve())
        body = _with_includes(
            _PRAGMA_ONCE.sub("", read_source(header)), plain_name(header.name), header.parent, folders, seen
        )
        line = text.count("\n", 0, match.start()) + 1
        return f'#line 1 "{plain_name(header.name)}"\n{body}\n#line {line} "{file}"\n'

    if "\0" in text:
        raise ExplorerError("The kernel's source holds NUL characters. Save it as UTF-8 text.")
    code = bare(text)
    return INCLUDE.sub(replacement, text)
