"""Compile a kernel for any target, with no GPU, behind a cache in memory and one on disk."""

import dataclasses
import json
import math
import os
import re
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.core.kernel_source import KernelSource, Language
from explorer.errors import CompileError
from explorer.runtime import compiler_process, disk_cache, nvrtc
from explorer.runtime.compiler_output import Output
from explorer.runtime.memory_cache import MemoryCache
from explorer.runtime.stopping import POLL_SECONDS, ahead, stop_if_unwanted
from explorer.runtime.stopping import usable_cores as usable_cores
from explorer.runtime.toolchains import TOOLCHAINS

_LAUNCH_VERSION = 1  # of what `Compiled.launch` holds on disk


@dataclass(frozen=True)
class Compiled:
    cubin: bytes = field(repr=False)
    entry: str  # the kernel's symbol in the cubin
    registers: int
    static_shared_bytes: int
    spill_bytes: int  # stored, per thread
    stack_bytes: int
    log: str = field(repr=False)
    compiler: str
    barriers: int = 1
    most_threads: int = 0  # of a block, by __launch_bounds__; 0 if there is no bound
    cluster: Sequence[int] = ()  # blocks along x, y and z, by __cluster_dims__
    parameter_bytes: Sequence[int] = ()
    symbols: Sequence[
        tuple[str, int]
    ] = ()  # each of the kernel's `symbols`: its name in the cubin, and its bytes
    # The rest come from a compiler that gives everything at once, as Triton does.
    listings: Mapping[str, str] = field(default_factory=dict, repr=False)  # its steps, such as "PTX"
    launch: Mapping[str, Any] = field(default_factory=dict)  # what it decides of the launch


_remembered: MemoryCache[Compiled] = MemoryCache(
    32 * 2**20, lambda compiled: len(compiled.cubin) + sum(map(len, compiled.listings.values()))
)
_in_progress: "weakref.WeakValueDictionary[object, threading.Lock]" = weakref.WeakValueDictionary()
_in_progress_lock = threading.Lock()


def compiler_version(language: Language = "cuda") -> str | None:
    """Such as "NVRTC 13.0", or None where there is no compiler."""
    return TOOLCHAINS[language].name()


def compile_kernel(kernel: KernelSource, arch: str) -> Compiled:
    if compiler_version(kernel.language) is None:
        raise CompileError(TOOLCHAINS[kernel.language].MISSING)
    if compiled := _remembered.get((kernel, arch)):
        return compiled
    with _in_progress_lock:
        # A lock that was held at a fork is never released in the child.
        lock = _in_progress.setdefault((kernel, arch, os.getpid()), threading.Lock())
    while not lock.acquire(timeout=POLL_SECONDS):  # what is being compiled ahead is not compiled twice
        stop_if_unwanted()
    try:
        return _cached(kernel, arch) or _compile(kernel, arch)
    finally:
        lock.release()


def is_compiled(kernel: KernelSource, arch: str) -> bool:
    """Whether `compile_kernel` would return at once."""
    return compiler_version(kernel.language) is not None and _cached(kernel, arch) is not None


def compile_many(kernels: Iterable[KernelSource], arch: str) -> list[Compiled | CompileError]:
    """On every core, since NVRTC releases the GIL. The results are in the kernels' order."""

    def attempt(kernel: KernelSource) -> Compiled | CompileError:
        try:
            return compile_kernel(kernel, arch)
        except CompileError as error:
            return error

    kernels = list(kernels)
    distinct = list(dict.fromkeys(kernels))
    results = dict(zip(distinct, ahead(attempt, distinct), strict=True))
    return [results[kernel] for kernel in kernels]


def disk_key(kernel: KernelSource, arch: str) -> str:
    if kernel.language != "cuda":
        flags = TOOLCHAINS[kernel.language].flags(kernel, arch)
        return json.dumps([compiler_version(kernel.language), arch, flags, repr(kernel), _LAUNCH_VERSION])
    flags = nvrtc.code_flags(kernel, arch)
    key = [compiler_version(), flags, kernel.file, kernel.entry, nvrtc.source_of(kernel), kernel.headers]
    # The first form of entry had no launch rules, which a shipped kernel's plan keeps by itself.
    return json.dumps(key if kernel.text is None else [*key, kernel.symbols])


def _cached(kernel: KernelSource, arch: str) -> Compiled | None:
    if compiled := _remembered.get((kernel, arch)):
        return compiled
    if (stored := disk_cache.load(disk_key(kernel, arch))) is None:
        return None
    figures, _, cubin = stored.partition(b"\n")
    return _remembered.put((kernel, arch), Compiled(cubin=cubin, **json.loads(figures)))


def _compile(kernel: KernelSource, arch: str) -> Compiled:
    compiled = _read_report(compiler_process.run(kernel, arch), compiler_version(kernel.language) or "")
    figures = {name: value for name, value in dataclasses.asdict(compiled).items() if value != {}}
    del figures["cubin"]
    disk_cache.store(disk_key(kernel, arch), json.dumps(figures).encode() + b"\n" + compiled.cubin)
    return _remembered.put((kernel, arch), compiled)


def _read_report(output: Output, compiler: str) -> Compiled:
    """The log reports on every kernel in the file, so first find this one's part."""
    part = re.search(
        rf"Function properties for {re.escape(output.entry)}\s.*?Used \d+ registers[^\n]*", output.log, re.S
    )
    if part is None:
        raise CompileError(
            f"{compiler} reported no registers for {output.entry}. Is it a __global__ function?"
        )

    def figure(label: str) -> int:
        found = re.search(rf"(\d+) {label}", part[0])
        return output.figures.get(label, int(found[1]) if found else 0)

    head = "".join(re.findall(rf"\.entry\s+{re.escape(output.entry)}(?![\w$])([^{{;]*)\{{", output.ptx))

    def directive(name: str) -> list[int]:
        found = re.search(rf"\.{name}\s+([\d, ]+)", head)
        return [int(size) for size in found[1].split(",")] if found else []

    return Compiled(
        cubin=output.image,
        entry=output.entry,
        registers=figure("registers"),
        static_shared_bytes=figure("bytes smem"),
        spill_bytes=figure("bytes spill stores"),
        stack_bytes=figure("bytes stack frame"),
        log=output.log,
        compiler=compiler,
        listings=output.listings,
        launch=output.launch,
        barriers=figure("barriers"),
        most_threads=math.prod(directive("maxntid") or [0]),
        cluster=directive("reqnctapercluster"),
        parameter_bytes=[_size_of(each) for each in re.findall(r"\.param\b[^,)]*", head)],
        symbols=[(name, _size_of(_declaration(name, output.ptx))) for name in output.symbols],
    )


def _declaration(name: str, ptx: str) -> str:
    found = re.search(rf"\.(?:const|global)\b[^;=\n]*\s{re.escape(name)}(?:\[\d+\])*(?=\s*[;=])", ptx)
    if found is None:
        raise CompileError(f"{name} is not a __constant__ or __device__ variable, so symbols cannot fill it.")
    return found[0]


def _size_of(declaration: str) -> int:
    """In bytes, from such PTX as `.const .align 4 .b8 gains[16]`."""
    bits = re.findall(r"\.[bsuf](\d+)\b", declaration)
    return math.prod(map(int, [*bits[:1], *re.findall(r"\[(\d+)\]", declaration)])) // 8
