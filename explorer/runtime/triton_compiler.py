"""Triton as a compiler, for `compiler_process`. It needs neither a GPU nor a driver."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from explorer.algorithms.triton_kernels import versions
from explorer.core.kernel_source import KernelSource
from explorer.errors import CompileError
from explorer.runtime.compiler_output import Output

MISSING = versions.MISSING
_MOST_ERROR_LINES = 8
_WRAPPED = re.compile(r"""^\w*(?:Error|Exception)\((['"])(.*)\1\)$""", re.DOTALL)  # as an exception's repr


def name() -> str | None:
    version = versions.installed()
    return version and f"Triton {version}"


def refusal(capability: int) -> str | None:
    """It says so itself, where it cannot compile for a GPU."""
    return None if name() else "Triton is not installed here"


def flags(kernel: KernelSource, arch: str) -> list[str]:
    """Its switches are environment variables. People with no GPU often set the one that turns compiling off."""
    return [f"{key}={os.environ[key]}" for key in _switches() if key != "TRITON_INTERPRET"]


def run(kernel: KernelSource, arch: str, options: Sequence[str], ptx: bool) -> Output:
    for key in _switches():  # this process may be older than the caller's settings
        del os.environ[key]
    os.environ.update(option.partition("=")[::2] for option in options)
    versions.require()
    from explorer.algorithms.triton_kernels import internals

    with _diagnostics() as said:
        try:
            function, keywords = (each.restored() for each in kernel.snapshots)
            binary = internals.compiled(function, keywords, int(re.sub(r"\D", "", arch)))
        except Exception as error:
            said.seek(0)
            frames = list(internals.frames_of(error))
            raise CompileError(_explain(kernel, arch, frames, said.read().decode(errors="replace"))) from None
    listings = {form.upper(): binary.forms[form] for form in ("ttgir", "ptx")}
    launch = internals.launch_of(binary)
    return Output(binary.forms["cubin"], binary.name, binary.log, listings["PTX"], (), listings, launch)


def _switches() -> list[str]:
    return sorted(key for key in os.environ if key.startswith("TRITON_"))


@contextmanager
def _diagnostics() -> Iterator[IO[bytes]]:
    """MLIR writes its own to the standard error, past Python."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as file:
        usual = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield file
        finally:
            os.dup2(usual, 2)
            os.close(usual)


def _explain(
    kernel: KernelSource, arch: str, frames: list[tuple[str, int, int, str]], diagnostics: str
) -> str:
    """The user's lines that led to it, innermost last, and then the cause."""
    excerpts = {each.body.strip(): each for snapshot in kernel.snapshots for each in snapshot.excerpts}
    lines = [f"{kernel.file} does not compile for {arch}:"]
    for source, line, column, _ in frames:
        if excerpt := excerpts.get(source.strip()):
            text = excerpt.body.splitlines()[line - 1]
            indent = len(text) - len(text.lstrip())
            place = f"{excerpt.file}, line {excerpt.definition_line + line - 1}:"
            lines += [place, f"    {text.strip()}", f"    {' ' * (column - indent)}^"]
    located = re.findall(r"^([\w.-]+):(\d+):\d+: error: (.{1,300})", diagnostics, re.MULTILINE)
    lines += [f"{file}, line {line}: {message}" for file, line, message in located[:2]]
    lines += re.findall(r"^(?:<unknown>:0: error|LLVM ERROR): (.{1,300})", diagnostics, re.MULTILINE)[:1]
    cause = next((said for *_, said in reversed(frames) if said), "A tl.static_assert failed.")
    return "\n".join([*lines, *_WRAPPED.sub(r"\2", cause).splitlines()[:_MOST_ERROR_LINES]])
