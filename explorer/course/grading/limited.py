"""A process that does one job at a time on a student's file, and is ended when a job passes a limit."""

import io
import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import psutil

from explorer.errors import ExplorerError
from explorer.runtime import messages, nvrtc, switches
from explorer.runtime.process import Process
from explorer.runtime.stopping import POLL_SECONDS
from explorer.units import format_bytes

Result = TypeVar("Result")
_PATIENCE = 10  # times the CPU's limit, on the clock: for a job that waits and does no work


@dataclass(frozen=True)
class Limits:
    """Of one job, with its compiler. Time is the CPU's, so that a busy machine changes no grade."""

    seconds: float
    memory_bytes: int


class OverLimitError(ExplorerError):
    """A job took too long or too much memory."""


class CrashError(ExplorerError):
    """A job ended its process, or raised what it should not."""


class LimitedProcess:
    def __init__(self, limits: Limits, prepare: Callable[[], object], stopped: threading.Event) -> None:
        """`prepare` is called first in each new process. Once `stopped` is set, a call raises KeyboardInterrupt."""
        self._limits, self._prepare, self._stopped = limits, prepare, stopped
        self._process: Process | None = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            if self._process is None:
                self._process = Process(self._limits.seconds * _PATIENCE, __name__)
                self._ask(self._process, (self._prepare, ()), None)
            answer = self._ask(self._process, (function, arguments), self._limits)
        except BaseException:
            self.end()
            raise
        if _usage(self._process)[1] > self._limits.memory_bytes / 2:  # the next job must not pay for this one
            self.end()
        if isinstance(answer, ExplorerError):
            raise answer
        return answer

    def end(self) -> None:
        if self._process:
            for compiler in _family(self._process)[1:]:
                with suppress(psutil.Error):
                    compiler.kill()
            self._process.end()
        self._process = None

    def _ask(self, process: Process, job: object, limits: Limits | None) -> Any:
        start, used_before = time.monotonic(), _usage(process)[0]
        process.send(messages.encode(job))
        while not self._stopped.is_set():
            with suppress(queue.Empty):
                if (answer := process.receive(2 * POLL_SECONDS)) is None:
                    process.end(patience=1.0)
                    raise CrashError(f"The check crashed, with code {process.exit_code}.")
                if isinstance(answer[0], CrashError | OverLimitError):
                    raise answer[0]
                return answer[0]
            if limits:
                used, memory = _usage(process)
                if memory > limits.memory_bytes:
                    raise OverLimitError(
                        f"It needed more than {format_bytes(limits.memory_bytes)} of memory."
                    )
                if max(used - used_before, (time.monotonic() - start) / _PATIENCE) > limits.seconds:
                    raise OverLimitError(f"It took more than {limits.seconds:g} s, and was stopped.")
        raise KeyboardInterrupt


def _family(process: Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        worker = psutil.Process(process.pid)
        return [worker, *worker.children(recursive=True)]
    return []


def _usage(process: Process) -> tuple[float, int]:
    """Seconds of CPU so far, and bytes of memory now."""
    seconds, memory = 0.0, 0
    for each in _family(process):
        with suppress(psutil.Error):
            seconds += sum(each.cpu_times()[:4])  # its own, and that of children that have ended
            memory += each.memory_info().rss
    return seconds, memory


def _outcome_of(payload: bytes) -> object:
    try:
        function, arguments = pickle.loads(payload)
        return function(*arguments)
    except ExplorerError as error:
        return ExplorerError(str(error))
    except MemoryError:
        return OverLimitError("It needed more memory than there is.")
    except Exception as error:
        return CrashError(f"The check crashed: {type(error).__name__}: {error}")


def _serve(clock_seconds: float) -> NoReturn:
    os.environ[switches.CONFINED] = "1"
    os.environ[switches.COMPILE_SECONDS] = str(2 * clock_seconds)  # our own limit comes first
    pipe = messages.answering_pipe()
    nvrtc.version()  # on Windows, loading a library can hang once a thread is reading stdin
    inbox = messages.requests_until_closed()
    sys.stdin = io.StringIO()  # an input() in the teacher's file would wait on our pipe for ever
    while True:
        messages.write(pipe, messages.encode([_outcome_of(inbox.get())]))


if __name__ == "__main__":
    from explorer.course.grading import limited  # so that its errors are pickled under their own names

    limited._serve(float(sys.argv[1]))
