"""What the compiler made of a kernel: PTX, and the machine's own instructions."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from explorer.core.kernel_source import KernelSource
from explorer.errors import CompileError
from explorer.runtime import compiler_process, switches
from explorer.runtime.compiler import compile_kernel
from explorer.runtime.cuda_versions import NVDISASM_12, OLDEST_FOR_CUDA_13

_SECTION_START = re.compile(r"^(?=//-+ \.text\.)", re.MULTILINE)


@lru_cache(maxsize=8)
def ptx(kernel: KernelSource, arch: str) -> str:
    if kernel.language != "cuda":
        return compile_kernel(kernel, arch).listings["PTX"]
    return compiler_process.run(kernel, arch, ptx=True).image.rstrip(b"\0").decode(errors="replace")


def ttgir(kernel: KernelSource, arch: str) -> str:
    """Triton's own form, in which each tensor has its layout and each loop its stages."""
    return compile_kernel(kernel, arch).listings["TTGIR"]


@lru_cache(maxsize=8)
def sass(kernel: KernelSource, arch: str) -> str:
    """The instructions of the very cubin that is analysed and run."""
    compiled = compile_kernel(kernel, arch)
    capability = int(re.sub(r"\D", "", arch))
    if (tool := find_nvdisasm(capability)) is None:
        advice = (
            NVDISASM_12
            if capability < OLDEST_FOR_CUDA_13
            else "Get it with: pip install nvidia-cuda-nvdisasm"
        )
        raise CompileError(f"Showing SASS needs NVIDIA's disassembler. {advice}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(compiled.cubin)
        command, limit = [tool, "--print-code", str(path)], switches.compile_seconds()
        try:
            done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=limit)
        except subprocess.TimeoutExpired:
            raise CompileError(
                f"nvdisasm took more than {limit:g} s, the limit that {switches.COMPILE_SECONDS} sets."
            ) from None
    if done.returncode:
        raise CompileError(f"nvdisasm could not read the kernel: {done.stderr.strip()}")
    sections = _SECTION_START.split(done.stdout)
    return next((text for text in sections if f" .text.{compiled.entry} " in text), done.stdout)


def find_nvdisasm(capability: int = OLDEST_FOR_CUDA_13) -> str | None:
    """One that reads that GPU's code. NVIDIA's wheel puts it inside the package, not on the PATH."""
    wheels = [folder for entry in sys.path for folder in Path(entry).glob("nvidia/*/bin")]
    wheels += [Path(entry, "triton/backends/nvidia/bin") for entry in sys.path]
    homes = filter(
        None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), sys.prefix, "/usr/local/cuda")
    )
    folders: list[Path | str] = [*wheels, *os.get_exec_path(), *(Path(home, "bin") for home in homes)]
    found = filter(None, (shutil.which("nvdisasm", path=folder) for folder in folders))
    return next(
        (tool for tool in found if capability >= OLDEST_FOR_CUDA_13 or _is_before_cuda_13(tool)), None
    )


@cache
def _is_before_cuda_13(tool: str) -> bool:
    with suppress(OSError, subprocess.TimeoutExpired):
        said = subprocess.run(
            [tool, "--version"], capture_output=True, text=True, check=False, timeout=10
        ).stdout
        return re.search(r"release 1[0-2]\.", said) is not None
    return False
