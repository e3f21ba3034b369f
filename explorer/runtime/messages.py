"""What the notebook's process and its worker say to each other, and how it is framed on the pipe."""

import os
import pickle
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from explorer.core.plan import Tensor
from explorer.core.workload import Workload
from explorer.errors import ExplorerError

GREETING = b"tile-explorer worker\n"  # whatever precedes it was printed while Python started


@dataclass(frozen=True)
class Parcel:
    """A workload on its way to the worker. A large one gets a token, and after that only the token is sent."""

    pickled: bytes | None
    token: int | None = None

    def open(self) -> Workload:
        return pickle.loads(self.pickled or b"")


@dataclass(frozen=True)
class Job:
    """`function(session, *arguments)`, with the workload's Reference after `session` if there is a parcel."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    parcel: Parcel | None = None


@dataclass(frozen=True)
class Prepare:
    """Compute a reference in the background. It gets no answer."""

    parcel: Parcel
    tensors: tuple[Tensor, ...]


@dataclass(frozen=True)
class Clock:
    """The time limit applies only while the GPU works, not while the host computes a reference."""

    is_running: bool


@dataclass(frozen=True)
class Item:
    """One value from a job that is a generator. It survives whatever happens to the worker next."""

    value: Any


@dataclass(frozen=True)
class Done:
    value: Any


@dataclass(frozen=True)
class Failed:
    error: ExplorerError
    is_fatal: bool = False  # the worker's CUDA context is lost


@dataclass(frozen=True)
class Resend:
    """The worker has forgotten the workload behind a token."""


@dataclass(frozen=True)
class Leaving:
    """The worker was idle for too long, and takes no further job."""


def write(pipe: IO[bytes], payload: bytes) -> None:
    pipe.write(len(payload).to_bytes(8, "little"))
    pipe.write(payload)
    pipe.flush()


def read(pipe: IO[bytes]) -> bytes | None:
    """None once the other end has closed."""
    header = pipe.read(8)
    size = int.from_bytes(header, "little")
    payload = pipe.read(size) if len(header) == 8 else b""
    return payload if payload and len(payload) == size else None


def answering_pipe() -> IO[bytes]:
    """A child's standard output, kept for messages. What it prints goes to its log from here on."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    pipe.write(GREETING)
    return pipe


def requests_until_closed() -> queue.SimpleQueue[bytes]:
    """A child's requests. It leaves when their pipe closes, even in the middle of one."""
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with open(0, "rb") as requests:
            while (payload := read(requests)) is not None:
                inbox.put(payload)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    return inbox


def encode(message: object) -> bytes:
    return pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
