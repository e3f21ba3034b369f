"""The compiler of each language."""

from collections.abc import Sequence
from typing import Protocol

from explorer.core.kernel_source import KernelSource, Language
from explorer.runtime import assembler, nvrtc, triton_compiler
from explorer.runtime.compiler_output import Output


class Toolchain(Protocol):
    MISSING: str  # how to get it

    def name(self) -> str | None:
        """With its version, or None where it is not installed."""

    def refusal(self, capability: int) -> str | None:
        """Why it compiles nothing for such a GPU here, as the start of a sentence."""

    def flags(self, kernel: KernelSource, arch: str) -> list[str]: ...

    def run(self, kernel: KernelSource, arch: str, options: Sequence[str], ptx: bool) -> Output:
        """Nothing can stop this call, so go through `compiler_process.run`."""


TOOLCHAINS: dict[Language, Toolchain] = {"cuda": nvrtc, "triton": triton_compiler, "ptx": assembler}
