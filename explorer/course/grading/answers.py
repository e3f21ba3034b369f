"""The CUDA in a handed-in file, and which of it answers each exercise. Nothing in the file is run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from explorer.core.cuda_text import ATTRIBUTE, DIRECTIVE, PARENTHESES, bare, blank
from explorer.errors import ExplorerError
from explorer.files.reading import MIB, parse_json, read_text
from explorer.runtime.host_code import directives_of
from explorer.units import format_bytes

SOURCE_LIMIT = MIB
NOTEBOOK_LIMIT = 64 * MIB  # most of a notebook is its saved outputs
# Ours, and those with which CUDA is written for nvcc on Colab.
_MAGIC = re.compile(r"^[ \t]*%%(?:kernel\b(.*)|cu(?:da)?\b.*|(?:write)?file\b.*\.cuh?\b.*)", re.MULTILINE)
_PROTOTYPE = rf"{PARENTHESES}\s*;(?!\s*{{)"
_KERNEL = re.compile(r"__global__\b[^;{}()]*?(\w+)\s*\(")


@dataclass(frozen=True)
class Answer:
    source: str  # whose lines count as the file's or the cell's do
    note: str = ""


@dataclass(frozen=True)
class _Cell:
    variable: str | None  # a cell for nvcc has none
    source: str
    place: str


def read_answers(file: Path, names: Sequence[str]) -> tuple[dict[str, Answer], list[str]]:
    """By exercise, and the names of all the kernels that the file has.

    Of the cells that define an exercise's function, the last one named after it counts, or else the last
    `%%kernel` cell, or else the last of all.
    """
    cells = list(_of_notebook(file) if file.suffix.lower() == ".ipynb" else _of_source(file))
    cells.sort(key=lambda cell: cell.variable is not None)
    codes = [blank(ATTRIBUTE, bare(cell.source[:SOURCE_LIMIT])) for cell in cells]
    answers = {}
    for name in names:
        head = re.compile(rf"(?:\bvoid\s+|__global__\b[^;{{}}()]*\b){re.escape(name)}\s*(?!{_PROTOTYPE})\(")
        defining = [cell for cell, code in zip(cells, codes, strict=True) if head.search(code)]
        named = [cell for cell in defining or cells if cell.variable == name]
        if chosen := (named or defining)[-1:]:
            many = f"{len(defining)} cells define {name}, and this is {chosen[0].place}."
            answers[name] = Answer(chosen[0].source, many if len(defining) > 1 else "")
    if any(len(answer.source) > SOURCE_LIMIT for answer in answers.values()):
        raise ExplorerError(f"A kernel's cell is over the limit of {format_bytes(SOURCE_LIMIT)}.")
    return answers, list(dict.fromkeys(name for code in codes for name in _KERNEL.findall(code)))


def without_other_kernels(source: str, name: str) -> str:
    """So that a mistake in one kernel of a file does not fail the rest. Every line stays where it is."""
    code = blank(DIRECTIVE, blank(ATTRIBUTE, bare(source)))
    kernels = list(_KERNEL.finditer(code))
    starts = [max(code.rfind(mark, 0, kernel.start()) for mark in ";{}") + 1 for kernel in kernels]
    if name not in (kernel[1] for kernel in kernels):
        return source
    parts, done = [], 0
    for kernel, start, following in zip(kernels, starts, [*starts[1:], len(code)], strict=True):
        if kernel[1] != name:
            start = max(kernel.start() - len(code[start : kernel.start()].lstrip()), done)
            end = max(start, _end_of_function(code, kernel.end(), following))
            parts += [source[done:start], directives_of(source[start:end])]
            done = end
    return "".join([*parts, source[done:]])


def _end_of_function(code: str, start: int, latest: int) -> int:
    depth = 0
    for mark in re.compile("[{};]").finditer(code, start, latest):
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if depth <= 0:
            return mark.end()
    return latest


def _of_source(file: Path) -> Iterator[_Cell]:
    """Cells that were pasted in with their `%%kernel` lines stay apart, and share what comes before the first."""
    text = _plain(read_text(file, SOURCE_LIMIT))
    if "\0" in text:
        raise ExplorerError(f"{file.name} is not text.")
    marks = list(_MAGIC.finditer(text))
    opening = text[: marks[0].start()] if marks else text
    is_answer = not marks or "__global__" in bare(opening)
    if is_answer:
        yield _Cell(file.stem, opening, "the one at the top")
    for mark, end in zip(marks, [*(each.start() for each in marks[1:]), len(text)], strict=False):
        shared, line = "" if is_answer else opening, text.count("\n", 0, mark.start())
        padding = "\n" * (line - shared.count("\n"))
        source = shared + padding + text[mark.end() : end]
        yield _Cell(mark[1] and mark[1].strip(), source, f"the one at line {line + 1}")


def _of_notebook(file: Path) -> Iterator[_Cell]:
    notebook = parse_json(read_text(file, NOTEBOOK_LIMIT), file.name)
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    if not isinstance(cells, list):
        raise ExplorerError(f"{file.name} is not a Jupyter notebook of format 4: it has no cells.")
    for number, cell in enumerate(cells, 1):
        if not isinstance(cell, dict) or cell.get("cell_type") != "code":
            continue
        source = cell.get("source")
        text = _plain("".join(map(str, source)) if isinstance(source, list) else str(source))
        mark = _MAGIC.search(text)
        # Colab lets comments, such as its #@title, come before a cell's magic.
        if mark and all(line.strip()[:1] in ("", "#") for line in text[: mark.start()].split("\n")):
            yield _Cell(mark[1] and mark[1].strip(), text[mark.end() :], f"cell {number}")


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)
