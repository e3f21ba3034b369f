"""An answer as a compiled launch, or the reason why it is none, in a student's terms and by the cell's lines."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from explorer.algorithms.user.signature import find_signature
from explorer.algorithms.user.source import is_text, load_source, read_source
from explorer.analysis.analyze import outline, with_resources
from explorer.core.cuda_text import ATTRIBUTE, WORD, bare, blank
from explorer.core.kernel_source import KernelSource
from explorer.core.report import Report
from explorer.course.cases import Case
from explorer.errors import CompileError, ExplorerError
from explorer.explanations.words import listed
from explorer.runtime.compiler import compile_kernel

_KERNEL = re.compile(r"\b__global__\b[\w\s]*?\b(\w+)\s*\(")
_ERROR = re.compile(r"^(\S+)\((\d+)\): (?:catastrophic )?error(?: #[\w-]+)?: (.*)", re.MULTILINE)
_UNSET = re.compile(
    r'^(\S+)\((\d+)\): warning[^:\n]*: variable "(\w+)" is used before its value', re.MULTILINE
)
_NO_EFFECT = re.compile(r"^(\S+)\((\d+)\): warning[^:\n]*: expression has no effect\n(.*)", re.MULTILINE)
_UNCLOSED = re.compile(r'At end of source: error: expected a "}"\s+\S+\((\d+)\): note')
_TOO_MUCH_SHARED = re.compile(r"too much shared data \((0x\w+) bytes, (0x\w+) max")
_MOST_ERRORS = 3
# For the compiler's words, what a beginner has most likely done.
_ADVICE = {
    'expected a ";"': "A missing semicolon is often noticed only on the line after it.",
    '"#" not expected': "In C a comment starts with `//`.",
    'operand of "*" must be a pointer': "C has no `**` for a power: multiply, or call `powf`.",
    "must be a modifiable lvalue": "What is declared `const`, as an input is, can only be read.",
    "must have pointer-to-object type": "Only an array takes an index, and a matrix argument takes just one: "
    "`row * columns + column`.",
    "must have a constant value": "An array's size must be a fixed number, so take the largest that you need.",
    'overloaded function "atomic': "It takes an address first: `&count` or `&counts[i]`, or a pointer as it is.",
    '_matrix_sync" matches': "See the order of its arguments. The corner is an address: `&a[i]` or `&tile[0][0]`.",
}
_LOST_EXPRESSIONS = {
    r"\[[^][()]*,": "C has no `[row, column]`: it drops what is before the comma. Work out a single index.",
    r"__sync\w+\s*;": "A function is called only if `()` follows its name.",
}


class Refused(ExplorerError):
    def __init__(self, message: str, *lines: int) -> None:
        super().__init__(message)
        self.lines = lines


def text_of(source: Any) -> str:
    """As its author sees it, with no header pasted in."""
    load_source(source)  # refuses what is neither text nor a file that can be read
    return str(source) if is_text(source) else read_source(Path(source))


def compiled(case: Case, source: Any) -> Report:
    """Raises Refused. It has no reference: the case has the outputs, whatever the answer declares."""
    name, device = case.exercise.name, case.exercise.device
    file, text = load_source(source, case.given.get("include_dirs", ()))
    code = blank(ATTRIBUTE, bare(text_of(source)))
    kernels = {found[1]: code.count("\n", 0, found.start(1)) + 1 for found in _KERNEL.finditer(code)}
    if name not in WORD.findall(bare(text)):
        has = listed(f"`{each}`" for each in kernels) if kernels else "no `__global__` function"
        message = f"The check looks for a kernel named `{name}`, and this source has {has}."
        raise Refused(f"{message} Keep the name that the exercise gave.", *kernels.values())
    declaration = [kernels[name]] if name in kernels else []
    try:
        try:
            kernel = case.kernel(source, reference=None)
        except ExplorerError as error:
            if find_signature(text, name).template:
                message = f"The launch calls `{name}` with no template arguments, so each needs a default."
                raise Refused(message, *declaration) from error
            if not case.given.get("knobs"):  # a typing error would explain it better
                options = tuple(case.given.get("options", ()))
                compile_kernel(
                    KernelSource(file, name, (), text, is_users=True, options=options), device.arch or ""
                )
            raise Refused(_other_parameters(case, text, error), *declaration) from error
        report = with_resources(outline(kernel, None, device))
    except CompileError as error:
        raise _from_the_compiler(str(error), file, code, declaration) from error
    assert report.plan
    for tensor in report.plan.tensors:
        if tensor.name in case.expected and not tensor.is_output:
            raise Refused(f"`{tensor.name}` is an output, so its parameter cannot be `const`.", *declaration)
    return report


def unset_variable(report: Report) -> tuple[int, str] | None:
    """The line and the name of one that is read first. The compiler then picks a value, often a lucky one."""
    return next(_warnings(report, _UNSET), None)


def idle_expression(report: Report) -> dict[str, Any]:
    """A slip that compiles, and does nothing, as fields of a Verdict."""
    for line, text in _warnings(report, _NO_EFFECT):
        for pattern, advice in _LOST_EXPRESSIONS.items():
            if re.search(pattern, text):
                return {"mistake": f"Line {line} has an expression with no effect. {advice}"}
    return {}


def _warnings(report: Report, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    assert report.plan and report.device
    kernel = report.plan.main_stage.kernel
    found = pattern.findall(compile_kernel(kernel, report.device.arch or "").log)
    return ((int(line), text) for file, line, text in found if file == kernel.file)


def _other_parameters(case: Case, text: str, error: ExplorerError) -> str:
    name = case.exercise.name
    if (declared := find_signature(text, name).parameters) is None or not re.match(
        r"arguments|\w+ takes", str(error)
    ):
        return str(error)
    ours = find_signature(case.exercise.solution, name).parameters if case.exercise.solution else None
    passed = [each.declared for each in ours or ()] or [
        f"{each}: an array of {case.arrays[each].dtype}" if each in case.arrays else each
        for each in case.given["arguments"]
    ]
    return (
        f"The parameters have changed: the launch passes `({', '.join(passed)})`, and the kernel takes "
        f"`({', '.join(each.declared for each in declared)})`. Keep those that the exercise gave."
    )


def _from_the_compiler(log: str, file: str, code: str, declaration: list[int]) -> Refused:
    errors = [each for each in dict.fromkeys(_ERROR.findall(log)) if each[0] != "__nv_name_map"]
    if not errors and (brace := _UNCLOSED.search(log)):
        message = (
            f"It does not compile. The `{{` of line {brace[1]} is never closed: a `}}` is missing below it."
        )
        return Refused(message, int(brace[1]))
    if sizes := _TOO_MUCH_SHARED.search(log):
        used, most = (int(each, 16) for each in sizes.groups())
        return Refused(
            f"Its `__shared__` arrays take {used:,} bytes, and the limit is {most:,}.", *declaration
        )
    if errors and "without execution space annotations" in errors[0][2] and not declaration:
        return Refused(
            "It does not compile. A kernel's declaration starts with `__global__`.", int(errors[0][1])
        )
    if not any(each == file for each, _, _ in errors):
        return Refused(log, *(declaration if "__global__ function" in log else ()))
    said, lines = ["It does not compile."], []
    for where, line, message in errors[:_MOST_ERRORS]:
        said.append(f"Line {line}{f' of {where}' * (where != file)}: {message.rstrip('.')}.")
        lines += [int(line)] * (where == file)
    unknown = re.match(r'identifier "(\w+)" is undefined', errors[0][2])
    if advice := [each for words, each in _ADVICE.items() if words in errors[0][2]]:
        said += advice
    elif unknown and re.search(rf"\w[\s*&]+{unknown[1]}\s*\([^;{{}}]*\)\s*{{", code):
        said.append("A function that a kernel calls goes above it, and starts with `__device__`.")
    elif len(errors) > 1:
        said.append("Mend the first error first: the others may follow from it.")
    return Refused(" ".join(said), *dict.fromkeys(lines))
