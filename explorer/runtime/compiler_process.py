"""Users' source is compiled in other processes, since a call into a compiler cannot be stopped and may crash."""

import os
import pickle
import queue
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NoReturn

from explorer.core.kernel_source import KernelSource
from explorer.errors import CompileError
from explorer.runtime import assembler, messages, nvrtc, switches
from explorer.runtime.compiler_output import Output
from explorer.runtime.memory_cache import MemoryCache
from explorer.runtime.process import Process
from explorer.runtime.stopping import POLL_SECONDS, stop_if_unwanted, usable_cores
from explorer.runtime.toolchains import TOOLCHAINS

IDLE_SECONDS = 300.0
_TAKEN = object()  # by another thread
_too_slow: MemoryCache[bool] = MemoryCache(256)  # so that nobody waits out the same limit twice


def run(kernel: KernelSource, arch: str, *, ptx: bool = False, options: Sequence[str] = ()) -> Output:
    """The one way to a compiler. Shipped kernels are known to be quick, and are compiled in this process."""
    toolchain = TOOLCHAINS[kernel.language]
    if toolchain.name() is None:
        raise CompileError(toolchain.MISSING)
    request = kernel, arch, (*toolchain.flags(kernel, arch), *options), ptx
    if kernel.text is None:
        return toolchain.run(*request)
    limit = switches.compile_seconds()
    key = kernel, arch, request[2], limit
    # Triton keeps what it chose for its first target, such as how to convert FP8.
    specialty = (arch, request[2]) if kernel.language == "triton" else None
    if not _too_slow.get(key):
        with suppress(TimeoutError):
            payload = messages.encode((_working_folder(), request))
            return _ask(kernel.file, specialty, payload, time.monotonic() + limit)
        _too_slow.put(key, True)
    raise CompileError(
        f"{kernel.file} took more than {limit:g} s to compile, and was stopped. Unroll less, or set the "
        f"environment variable {switches.COMPILE_SECONDS} to a longer limit."
    )


def _working_folder() -> Path | None:
    """NVRTC looks for `#include "name"` there."""
    with suppress(FileNotFoundError):
        return Path.cwd()
    return None


@cache
def _idle(pid: int) -> dict[Process, object]:
    """With each one's specialty, oldest first. By process, because a forked child must not share its parent's pipes."""
    return {}


def _take(specialty: object) -> Process:
    """Those of other specialties make room, since each may hold hundreds of megabytes."""
    idle = _idle(os.getpid())
    for process, its in reversed(list(idle.items())):
        if its == specialty and idle.pop(process, _TAKEN) is not _TAKEN:
            if process.is_alive:
                return process
            process.end()
    for process in list(idle)[: -usable_cores()]:
        if idle.pop(process, _TAKEN) is not _TAKEN:
            process.end()
    try:
        return Process(IDLE_SECONDS, "explorer.runtime.compiler_process")
    except OSError as error:
        raise CompileError(f"The compiler's process could not be started: {error}.") from None


def _ask(file: str, specialty: object, payload: bytes, deadline: float) -> Output:
    stop_if_unwanted()
    process = _take(specialty)
    try:
        process.send(payload)
        answer = _await_answer(process, deadline)
    except BaseException:
        process.end()
        raise
    if isinstance(answer, Output | CompileError):
        _idle(os.getpid())[process] = specialty
        if isinstance(answer, CompileError):
            raise answer
        return answer
    process.end(patience=1.0)
    if isinstance(answer, messages.Leaving):
        return _ask(file, specialty, payload, deadline)
    last_words = "".join(f" It last wrote: {line}" for line in process.log[-1:])
    raise CompileError(f"The compiler crashed on {file}, with code {process.exit_code}.{last_words}")


def _await_answer(process: Process, deadline: float) -> object:
    while True:
        with suppress(queue.Empty):
            return process.receive(POLL_SECONDS)
        stop_if_unwanted()
        if time.monotonic() > deadline:
            raise TimeoutError


def _serve(idle_seconds: float) -> NoReturn:
    """The other end. It leaves when its pipe closes, even in mid-compile, and after a while idle."""
    pipe = messages.answering_pipe()
    nvrtc.version()  # on Windows, loading a library can hang once a thread is reading stdin
    assembler.name()
    inbox = messages.requests_until_closed()
    with suppress(queue.Empty):
        while True:
            folder, request = pickle.loads(inbox.get(timeout=idle_seconds))
            os.chdir(folder or Path.home())
            try:
                messages.write(pipe, messages.encode(TOOLCHAINS[request[0].language].run(*request)))
            except CompileError as error:
                messages.write(pipe, messages.encode(error))
            os.chdir(Path(sys.executable).anchor)  # Windows cannot delete a folder that a process is in
    messages.write(pipe, messages.encode(messages.Leaving()))
    os._exit(0)


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
