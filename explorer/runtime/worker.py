"""The client of the one process that runs kernels, so that a fault there never takes the notebook with it."""

import atexit
import contextlib
import itertools
import math
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from explorer import checks
from explorer.core.plan import Plan, Tensor
from explorer.core.report import Cache
from explorer.core.workload import Arrays, Execution, Workload
from explorer.errors import ExplorerError, RunError
from explorer.runtime import driver, jobs, messages, switches
from explorer.runtime.jobs import Measurement
from explorer.runtime.launchable import as_compiled, compile_stages
from explorer.runtime.process import Process

TIMEOUT_SECONDS = 20.0  # for each stretch of work on the GPU
IDLE_SECONDS = 600.0
_SANITIZER_SLOWDOWN = 20
_LARGE_WORKLOAD_BYTES = 2**16
_FRESH = "The next run starts a fresh worker, and nothing in this process is lost."


class Worker:
    """Thread-safe: jobs wait for each other in one queue."""

    def __init__(self, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._process: Process | None = None
        self._turn = threading.Lock()
        self._starting = threading.Lock()
        self._tokens: weakref.WeakKeyDictionary[Workload, int] = weakref.WeakKeyDictionary()
        self._next_token = itertools.count()

    def start(self) -> None:
        """Returns at once. The process gets ready while the caller does something else."""
        self._running()

    def stop(self) -> None:
        """Give back all GPU memory now. The next job starts another process."""
        if process := self._process:
            self._discard(process, patience=2.0)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process and self._process.is_alive else None

    @property
    def log(self) -> list[str]:
        """The last lines that the worker, or a kernel's printf, wrote."""
        return self._process.log if self._process else []

    def prepare(self, workload: Workload, tensors: Sequence[Tensor] = ()) -> None:
        """Have the reference computed, and laid out as `tensors`, in the background. Returns at once."""
        parcel = self._parcel(workload)
        if parcel.token is None:  # a large one carries its arrays with it, and may fill the pipe
            self._running().send(messages.encode(messages.Prepare(parcel, tuple(tensors))))

    def measure(
        self,
        plan: Plan,
        workload: Workload,
        *,
        cache: Cache = "cold",
        timeout: float = TIMEOUT_SECONDS,
        each_stage: bool = True,
        rough_above: float = math.inf,
    ) -> Measurement:
        """Check the plan's output against the workload's reference, then time it.

        A search saves time with `each_stage=False`, and with `rough_above`: a call that takes more
        microseconds than that is timed briefly, and its time carries a doubt that says so.
        """
        plan = as_compiled(plan, driver.require_gpu())
        compiled = compile_stages(plan, driver.require_gpu())
        arguments = plan, compiled, cache, each_stage, rough_above
        return self.call(jobs.measure, *arguments, workload=workload, timeout=timeout)

    def execute(
        self, plan: Plan, inputs: Arrays, *, timeout: float = TIMEOUT_SECONDS, scratch: bool = True
    ) -> Execution:
        """Run every stage once. With `scratch=False` the workspace and persistent memory come back empty."""
        plan = as_compiled(plan, driver.require_gpu())
        compiled = compile_stages(plan, driver.require_gpu())
        return self.call(jobs.execute, plan, compiled, inputs, scratch, timeout=timeout)

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        workload: Workload | None = None,
        timeout: float = TIMEOUT_SECONDS,
        on_item: Callable[[Any], None] = lambda _: None,
    ) -> Any:
        """Run a module-level function in the worker, as `messages.Job` describes."""
        timeout = checks.real("timeout", timeout, positive=True)
        if switches.is_on(switches.SANITIZE):
            timeout *= _SANITIZER_SLOWDOWN
        with self._turn:
            while True:
                parcel = None if workload is None else self._parcel(workload)
                payload = messages.encode(messages.Job(function, arguments, parcel))
                process = self._running()
                try:
                    process.send(payload)
                    answer = self._await_answer(process, timeout, on_item)
                except BaseException as error:
                    # The answer, if it ever came, would be taken for the next job's.
                    self._discard(process)
                    if isinstance(error, KeyboardInterrupt):  # not a RunError, or a sweep would carry on
                        raise KeyboardInterrupt(f"The run on the GPU was stopped. {_FRESH}") from None
                    raise
                if isinstance(answer, messages.Done):
                    return answer.value
                if isinstance(answer, messages.Failed):
                    raise self._error(process, answer)
                if isinstance(answer, messages.Leaving):
                    self._discard(process)
                self._tokens.clear()

    def _await_answer(self, process: Process, timeout: float, on_item: Callable[[Any], None]) -> Any:
        deadline = math.inf
        while True:
            try:
                message = process.receive(0.05)  # in short waits, which Windows can interrupt
            except queue.Empty:
                if time.monotonic() < deadline:
                    continue
                raise RunError(
                    f"The kernel ran for more than {timeout:g} s, and was stopped. {_FRESH}"
                ) from None
            if message is None:
                process.end(patience=1.0)
                last_words = "".join(f" It last wrote: {line}" for line in process.log[-1:])
                raise RunError(f"The GPU worker ended with code {process.exit_code}. {_FRESH}{last_words}")
            if isinstance(message, messages.Clock):
                deadline = time.monotonic() + timeout if message.is_running else math.inf
            elif isinstance(message, messages.Item):
                on_item(message.value)
            else:
                return message

    def _error(self, process: Process, failure: messages.Failed) -> ExplorerError:
        if not failure.is_fatal:
            return failure.error
        self._discard(process, patience=0.5)
        assertion = next((f" {line}" for line in process.log if "Assertion" in line), "")
        return RunError(f"{failure.error}{assertion} {_FRESH}")

    def _parcel(self, workload: Workload) -> messages.Parcel:
        with contextlib.suppress(TypeError, KeyError):  # not every type takes a weak reference
            return messages.Parcel(None, self._tokens[workload])
        pickled, token = messages.encode(workload), None
        if len(pickled) > _LARGE_WORKLOAD_BYTES:
            token = next(self._next_token)
            with contextlib.suppress(TypeError):
                self._tokens[workload] = token
        return messages.Parcel(pickled, token)

    def _running(self) -> Process:
        driver.require_gpu()
        with self._starting:
            if self._process is None or not self._process.is_alive:
                if self._process:
                    self._process.end()
                self._process = Process(self._idle_seconds)
            return self._process

    def _discard(self, process: Process, patience: float = 0.0) -> None:
        with self._starting:
            if self._process is process:
                self._process = None
        process.end(patience)


_making = threading.Lock()


def worker() -> Worker:
    """This process's one worker."""
    with _making:
        return _worker_of(os.getpid())  # a forked child must not share its parent's pipes


@cache
def _worker_of(pid: int) -> Worker:
    made = Worker()
    atexit.register(lambda: made.stop() if os.getpid() == pid else None)
    return made
