"""nvJitLink, NVIDIA's assembler and linker, as the compiler of PTX. It needs neither a GPU nor a driver."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from explorer.algorithms.ptx_kernels.outline import Target, code_of
from explorer.core.kernel_source import KernelSource
from explorer.errors import CompileError
from explorer.runtime import switches
from explorer.runtime.compiler_output import Output
from explorer.runtime.cuda_versions import OLDEST_FOR_CUDA_13, cannot_compile

WHEELS = "cuda-bindings nvidia-nvjitlink"
_ABSENT = f"nvJitLink, NVIDIA's assembler, is not installed here (pip install {WHEELS})"
MISSING = f"{_ABSENT}, so PTX can be traced, but not assembled or run on a GPU. NVIDIA has none for macOS."
_MOST_ERROR_LINES = 8
_REPORTING = ("-no-cache", "-verbose")  # a hit in the driver's cache comes without the report
_ONE_KIB_SHARED = """.version 6.0
.target sm_50
.address_size 64
.visible .entry probe() { .shared .align 4 .b8 held[1024]; st.volatile.shared.u32 [held], 0; ret; }
"""


def name() -> str | None:
    found = None if switches.is_on(switches.NO_NVRTC) else _installed_version()
    return found and f"nvJitLink {found[0]}.{found[1]}"


def refusal(capability: int) -> str | None:
    if (installed := name()) is None:
        return _ABSENT
    if _knows(capability):
        return None
    return cannot_compile(installed, capability, (OLDEST_FOR_CUDA_13,))


def flags(kernel: KernelSource, arch: str) -> list[str]:
    suffix = "" if arch[-1].isalpha() else Target.of(kernel.file, code_of(kernel.code)).suffix
    return [f"-arch={arch}{suffix}", *_REPORTING, *(f"-Xptxas={each}" for each in kernel.options)]


def run(kernel: KernelSource, arch: str, options: Sequence[str], ptx: bool) -> Output:
    code = code_of(kernel.code)
    try:
        cubin, log = _linked(code, options)
    except CompileError as error:
        raise CompileError(_explain(kernel, arch, str(error))) from None
    # The assembler's own report leaves out the module's shared arrays, and the functions that the kernel calls.
    # Its barriers stand, since the linker gives a stray number where there are none.
    figures = {
        "registers": _figure(log, kernel.entry, "registers"),
        "bytes stack frame": _figure(log, kernel.entry, "stack"),
        "bytes smem": max(0, _figure(log, kernel.entry, "bytes smem") - _reserved_bytes(arch)),
    }
    return Output(cubin, kernel.entry, log, code, kernel.symbols, {"PTX": kernel.code}, figures=figures)


def _linked(code: str, options: Sequence[str]) -> tuple[bytes, str]:
    """The cubin and the log."""
    from cuda.bindings import nvjitlink

    try:
        linker = nvjitlink.create(len(options), list(options))
    except nvjitlink.nvJitLinkError as error:
        raise CompileError(f"{name()} refuses {' '.join(options)}: {error}.") from None
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, code.encode(), len(code), "the PTX")
        nvjitlink.complete(linker)
        return _fetch(linker, "linked_cubin"), _text(_fetch(linker, "info_log"))
    except nvjitlink.nvJitLinkError as error:
        raise CompileError(_text(_fetch(linker, "error_log")) or str(error)) from None
    finally:
        nvjitlink.destroy(linker)


def _figure(log: str, entry: str, label: str) -> int:
    found = re.search(rf"Function properties for '{re.escape(entry)}':\s[^\n]*?(\d+) {label}", log)
    if found is None:
        raise CompileError(f"{name()} reported no {label} for {entry}.")
    return int(found[1])


@cache
def _reserved_bytes(arch: str) -> int:
    """For some GPUs the linker's figure includes the shared memory that CUDA reserves. Occupancy adds that itself."""
    return _figure(_linked(_ONE_KIB_SHARED, [f"-arch={arch}", *_REPORTING])[1], "probe", "bytes smem") - 1024


@cache
def _installed_version() -> tuple[int, int] | None:
    try:
        from cuda.bindings import nvjitlink

        return nvjitlink.version()
    except Exception:  # the bindings have a class of their own for a library that is too old
        return None


@cache
def _knows(capability: int) -> bool:
    from cuda.bindings import nvjitlink

    try:
        nvjitlink.destroy(nvjitlink.create(1, [f"-arch=sm_{capability}"]))
    except nvjitlink.nvJitLinkError:
        return False
    return True


def _fetch(linker: Any, what: str) -> bytes:
    from cuda.bindings import nvjitlink

    buffer = bytearray(getattr(nvjitlink, f"get_{what}_size")(linker))
    getattr(nvjitlink, f"get_{what}")(linker, buffer)
    return bytes(buffer)


def _text(log: bytes) -> str:
    return log.replace(b"\0", b"").decode(errors="replace")


def _explain(kernel: KernelSource, arch: str, log: str) -> str:
    if found := re.search(r"Unsupported \.version (\S+); current version is '(\S+)'", log):
        return (
            f"{kernel.file} is PTX {found[1]}, and {name()} reads up to {found[2]}. Get a newer one (pip install -U "
            f"nvidia-nvjitlink), or change its .version to {found[2]}, which works if it uses nothing newer."
        )
    if names := dict.fromkeys(re.findall(r"Undefined reference to '(.*?)'", log)):
        return (
            f"{kernel.file} uses {', '.join(names)}, which it declares .extern and does not define. "
            "Nothing else is linked in, so have its compiler put everything in one module."
            + " Numba keeps float16 arithmetic in a module of its own."
            * ("__half" in "".join(names))
        )
    source, lines = kernel.code.split("\n"), []
    for said in log.splitlines():
        if found := re.search(r"line (\d+); (?:error|fatal)\s*: (.*)", said):
            shown = "".join(source[int(found[1]) - 1 : int(found[1])])
            lines.append(
                f"{kernel.file}, line {found[1]}: {found[2]:.200}\n    {' '.join(shown.split()):.120}"
            )
        elif said.strip() and not re.search(r"^ERROR|aborted due to|warning\s*:", said):
            lines.append(re.sub(r"^(?:ptxas )?(?:error|fatal)\s*: ", "", said))
    return "\n".join([f"{kernel.file} does not assemble for {arch}:", *(lines or [log])[:_MOST_ERROR_LINES]])
