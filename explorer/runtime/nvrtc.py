"""The calls into NVRTC, which needs neither a GPU nor a driver."""

import os
import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from explorer.core.kernel_source import KernelSource
from explorer.errors import CompileError
from explorer.runtime import switches
from explorer.runtime.compiler_output import Output
from explorer.runtime.confinement import with_library_headers
from explorer.runtime.cuda_versions import NVRTC_12, OLDEST_FOR_CUDA_13, cannot_compile
from explorer.runtime.translation_unit import NOT_FOUND, device_code, translation_unit

MISSING = (
    "NVRTC, NVIDIA's run-time compiler, is not installed, so registers are estimated and nothing can run. "
    "On Linux and Windows: pip install cuda-bindings nvidia-cuda-nvrtc. NVIDIA has none for macOS."
)
_MOST_ERROR_LINES = 24
_STANDARD = re.compile(r"\w+|(?:float|limits|string|time|unistd|omp|stdbool|sys/\w+)\.h")  # not worth naming


def name() -> str | None:
    found = version()
    return found and f"NVRTC {found[0]}.{found[1]}"


def refusal(capability: int) -> str | None:
    if (installed := name()) is None:
        return "NVRTC, NVIDIA's compiler, is not installed here"
    return None if capability in targets() else cannot_compile(installed, capability, targets())


def version() -> tuple[int, int] | None:
    return None if switches.is_on(switches.NO_NVRTC) else _installed_version()


@cache  # every prediction asks, and would hand the GIL to whichever thread is busy
def targets() -> tuple[int, ...]:
    """The compute capabilities that it compiles for, such as 75."""
    from cuda.bindings import nvrtc

    return tuple(_result(nvrtc.nvrtcGetSupportedArchs()))


def run(kernel: KernelSource, arch: str, options: Sequence[str], ptx: bool) -> Output:
    from cuda.bindings import nvrtc

    headers = kernel.headers
    texts, names = [text.encode() for text in headers.values()], [name.encode() for name in headers]
    code = source_of(kernel).encode(errors="replace")
    program = _result(nvrtc.nvrtcCreateProgram(code, kernel.file.encode(), len(names), texts, names))
    try:
        expressions = [kernel.entry.encode(), *(f"&{name}".encode() for name in kernel.symbols)]
        for expression in expressions:
            _result(nvrtc.nvrtcAddNameExpression(program, expression))
        encoded = [option.encode() for option in options]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(encoded), encoded)
        log = _fetch(program, "ProgramLog").replace(b"\0", b"").decode(errors="replace")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileError(_explain(kernel, arch, log))
        entry, *symbols = (_result(nvrtc.nvrtcGetLoweredName(program, each)).decode() for each in expressions)
        text = _fetch(program, "PTX")
        if ptx:
            return Output(text, entry, log)
        return Output(_fetch(program, "CUBIN"), entry, log, text.decode(errors="replace"), tuple(symbols))
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def source_of(kernel: KernelSource) -> str:
    if not kernel.is_users:
        return kernel.code
    if not switches.is_on(switches.CONFINED):
        return translation_unit(kernel)
    given = [Path(option[2:]) for option in kernel.options if option.startswith("-I")]
    return with_library_headers(translation_unit(kernel), [*given, *_include_folders()])


def code_flags(kernel: KernelSource, arch: str) -> list[str]:
    """The options that decide what code comes out."""
    suffix = "a" if kernel.arch_specific and not arch.endswith("a") else ""
    macros = [f"-D{name}={value}" for name, value in kernel.constants if not kernel.is_users]
    lines = ["-lineinfo"] if switches.is_on(switches.SANITIZE) else []
    return [f"--gpu-architecture={arch}{suffix}", *language_flags(kernel), *lines, *macros]


def language_flags(kernel: KernelSource) -> list[str]:
    has_standard = any(option.lstrip("-").startswith("std") for option in kernel.options)
    return [*([] if has_standard else ["--std=c++17"]), *kernel.options]


def flags(kernel: KernelSource, arch: str) -> list[str]:
    options = [*code_flags(kernel, arch), "--ptxas-options=-v"]
    if (version() or (0, 0)) >= (12, 9):
        options.append("--no-cache")  # a hit in the driver's cache comes without the register report
    if kernel.text is not None and "#include" in source_of(kernel):
        options += [f"-I{path}" for path in _include_folders()]
    return options


@cache
def _installed_version() -> tuple[int, int] | None:
    try:
        from cuda.bindings import nvrtc

        _, major, minor = nvrtc.nvrtcVersion()
    except (ImportError, OSError, RuntimeError):
        return None
    return major, minor


@cache
def _include_folders() -> list[Path]:
    """CUDA's own headers, from NVIDIA's wheels or an installed toolkit."""
    wheels = [found for entry in sys.path for found in sorted(Path(entry).glob("nvidia/*/include"))]
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = [*wheels, *(Path(home, "include") for home in homes if home)]
    return [path for folder in folders for path in (folder, folder / "cccl") if path.is_dir()]


def _result(returned: tuple[Any, ...]) -> Any:
    if returned[0]:
        raise CompileError(f"NVRTC failed with {returned[0].name}.")
    return returned[-1]


def _fetch(program: Any, what: str) -> bytes:
    from cuda.bindings import nvrtc

    buffer = bytearray(_result(getattr(nvrtc, f"nvrtcGet{what}Size")(program)))
    _result(getattr(nvrtc, f"nvrtcGet{what}")(program, buffer))
    return bytes(buffer)


def _explain(kernel: KernelSource, arch: str, log: str) -> str:
    if "--gpu-architecture" in log:
        known = targets()
        covers = f"{name()} cannot compile for {arch}. It covers sm_{min(known)} to sm_{max(known)}."
        is_dropped = min(known) >= OLDEST_FOR_CUDA_13 and re.fullmatch(r"\w+_([56]\d|7[02])", arch)
        return f"{covers} CUDA 12's can: pip install {NVRTC_12}" if is_dropped else covers
    # Warnings come in source order too, and would push the errors out of sight.
    messages = [part for part in log.split("\n\n") if re.search(r"\b(?:error|fatal)\b", part)] or [log]
    lines = [line for part in messages for line in part.splitlines() if not line.startswith("ptxas info")]
    if lines and lines[0].startswith("__nv_name_map"):
        what = f"__global__ function that {kernel.entry!r} names"
        if names := [name for name in kernel.symbols if re.search(rf"&\s*{name}\b", log)]:
            what = f"__constant__ or __device__ variable {names[0]!r}"
        return f"{kernel.file} has no {what}:{lines[0].partition('error:')[2]}"
    hints = []
    absent = dict.fromkeys(re.findall(rf'([\w./+-]+) {NOT_FOUND}|open source file "(.*?)"', log))
    if names := [first or second for first, second in absent if not _STANDARD.fullmatch(first)]:
        hints.append(
            f"These headers were not found: {', '.join(names)}. Give your own in include_dirs. CUDA's come with: "
            "pip install nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl."
        )
    if kernel.is_users and (gone := device_code(kernel)[1] & set(re.findall(r'"(\w+)" is undefined', log))):
        hints.append(
            f"Host code is left out, and with it {', '.join(sorted(gone))}. What a kernel uses must be marked "
            "__device__ or __constant__, or be a constant."
        )
    return "\n".join([f"{kernel.file} does not compile for {arch}:", *lines[:_MOST_ERROR_LINES], *hints])
