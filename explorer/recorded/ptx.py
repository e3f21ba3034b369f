"""The PTX of the lessons' kernels, stored so that they can be traced where there is no compiler."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from explorer.algorithms.user.source import without_comments
from explorer.core.kernel_source import KernelSource
from explorer.errors import CompileError
from explorer.files.formats import header, json_line, parse_lines
from explorer.files.reading import read_text
from explorer.files.writing import write_file
from explorer.recorded.fingerprints import kernel_fingerprint
from explorer.recorded.recordings import SHIPPED
from explorer.runtime.compiler import compiler_version
from explorer.runtime.ptx_source import ptx_with_lines

FORMAT, VERSION = "tile-explorer ptx", 1
PATH = SHIPPED / "lessons.ptx.gz"
ARCHITECTURES = ("sm_75", "sm_90")  # a later GPU runs an earlier one's PTX
_NEEDED = (
    "Tracing this kernel needs NVRTC, NVIDIA's compiler, which is not installed here: only the lessons' kernels, "
    "with no edit beyond comments and blank lines, come with their PTX. On Linux and Windows: pip install "
    "cuda-bindings nvidia-cuda-nvrtc. NVIDIA has none for macOS, so open the notebook on Colab or Binder."
)


def ptx_of(kernel: KernelSource, arch: str) -> tuple[str, str]:
    """The text, and the kernel's name in it: compiled if it can be, and else stored."""
    is_stored = kernel.language == "cuda" and not compiler_version()
    return stored_ptx(kernel, arch) if is_stored else ptx_with_lines(kernel, arch)


@lru_cache(maxsize=32)
def stored_ptx(kernel: KernelSource, arch: str) -> tuple[str, str]:
    key = kernel_fingerprint(kernel)
    usable = [each for each in _entries() if each["key"] == key and _number(each["arch"]) <= _number(arch)]
    if not usable:
        raise CompileError(_NEEDED)
    found = max(usable, key=lambda each: _number(each["arch"]))
    return _renumbered(found["ptx"], found["source"], kernel.code), found["entry"]


def write_ptx(kernels: Iterable[KernelSource], path: Path) -> None:
    lines = [header(FORMAT, VERSION) | {"compiler": compiler_version()}]
    for kernel in kernels:
        for arch in ARCHITECTURES:
            text, entry = ptx_with_lines(kernel, arch)
            text = re.sub(r'(\.file\s+\d+\s+")[^"\n]*[/\\]', r"\1", text)  # no folder of this machine
            known = {"key": kernel_fingerprint(kernel), "arch": arch, "source": kernel.code}
            lines.append(known | {"entry": entry, "ptx": text})
    write_file(path, "".join(map(json_line, lines)))


@cache
def _entries() -> list[dict[str, Any]]:
    return list(parse_lines(read_text(PATH), FORMAT, VERSION, PATH))[1:]


def _number(arch: str) -> int:
    return int(re.sub(r"\D", "", arch))


def _renumbered(ptx: str, then: str, now: str) -> str:
    """The two sources have the same words, so a line of one is found in the other by counting them."""
    pairs = set(zip(_lines_of_words(then), _lines_of_words(now), strict=False))
    moved = dict(pairs)
    if len(moved) < len(pairs):  # a line was split, and PTX does not say which part an instruction is from
        raise CompileError(_NEEDED)
    return re.sub(r"((?:\.loc|inlined_at)\s+1 )(\d+)", lambda at: f"{at[1]}{moved.get(int(at[2]), 0)}", ptx)


def _lines_of_words(code: str) -> list[int]:
    return [number for number, line in enumerate(without_comments(code).split("\n"), 1) for _ in line.split()]
