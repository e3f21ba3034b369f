"""The worker's main loop. It leaves when its pipe closes, after a fault, and after a while idle."""

import inspect
import os
import pickle
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from typing import IO, NoReturn

from explorer.errors import ExplorerError, RunError
from explorer.runtime import messages
from explorer.runtime.references import References
from explorer.runtime.session import Session, describe

_TIDY_AFTER_SECONDS = 5.0
Send = Callable[[object], None]
Inbox = queue.SimpleQueue[messages.Job | Exception]


def main(idle_seconds: float) -> NoReturn:
    pipe = messages.answering_pipe()  # which a library's print or a kernel's printf cannot corrupt
    sys.stdout = sys.stderr
    # The other pipe moves off the standard input, out of reach of libraries that load later, such as cuDNN.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.setswitchinterval(2e-4)  # a reference computed in the background must not hold up launches

    def send(message: object) -> None:
        messages.write(pipe, messages.encode(message))

    try:
        session = Session(lambda is_running: send(messages.Clock(is_running)))
    except Exception as error:
        traceback.print_exc()
        send(messages.Failed(RunError(f"The GPU could not be opened: {describe(error)}."), is_fatal=True))
        _leave()
    # Only now: on Windows, loading a library can hang while another thread waits on the standard input.
    references, inbox = References(), Inbox()
    threading.Thread(target=_listen, args=(requests, references, inbox), daemon=True).start()
    while (job := _next_job(inbox, session, idle_seconds)) is not None:
        answer = _answer(job, session, references, send)
        send(answer)
        if isinstance(answer, messages.Failed) and answer.is_fatal:
            _leave()
        del job, answer  # they may hold a user's arrays
    send(messages.Leaving())
    _leave()


def _listen(pipe: IO[bytes], references: References, inbox: Inbox) -> None:
    while (payload := messages.read(pipe)) is not None:
        try:
            message = pickle.loads(payload)
        except Exception as error:  # such as a class that this process cannot import
            message = error
        if isinstance(message, messages.Prepare):
            references.prepare(message.parcel, message.tensors)
        else:
            inbox.put(message)
        del message, payload
    _leave()  # even in the middle of a kernel


def _next_job(inbox: Inbox, session: Session, idle_seconds: float) -> messages.Job | Exception | None:
    first_wait = min(_TIDY_AFTER_SECONDS, idle_seconds)
    for seconds in (first_wait, idle_seconds - first_wait):
        try:
            return inbox.get(timeout=seconds)
        except queue.Empty:
            session.gpu.release_unused()  # someone else may need the memory
    return None


def _answer(job: messages.Job | Exception, session: Session, references: References, send: Send) -> object:
    try:
        if isinstance(job, Exception):
            raise job
        arguments = job.arguments
        if job.parcel:
            if (reference := references.find(job.parcel)) is None:
                return messages.Resend()
            arguments = (reference, *arguments)
        value = job.function(session, *arguments)
        if not inspect.isgenerator(value):
            return messages.Done(value)
        for item in value:
            send(messages.Item(item))
        return messages.Done(None)
    except Exception as error:
        if session.has_faulted():
            return messages.Failed(RunError(_fault(error)), is_fatal=True)
        if isinstance(error, ExplorerError):
            return messages.Failed(error.with_traceback(None))
        traceback.print_exc()
        return messages.Failed(RunError(f"The run failed: {describe(error)}."))


def _fault(error: Exception) -> str:
    text = describe(error)
    hints = {
        "illegal memory access": " It read or wrote outside its buffers: check its indices at the edges.",
        "misaligned": " A wide load or store needs an address that is a multiple of its size.",
    }
    return f"The kernel faulted on the GPU: {text}." + "".join(
        hint for key, hint in hints.items() if key in text
    )


def _leave() -> NoReturn:
    sys.stderr.flush()
    os._exit(0)  # Python's own shutdown would wait for background threads, and call into a lost context


if __name__ == "__main__":
    main(float(sys.argv[1]))
