"""The inside of a worker process.

It imports the engine once. Then, where the platform can, it forks a child to serve, and another whenever that one
dies, so that a crash costs milliseconds and not a new interpreter. The parent never runs a user's code.
"""

import os
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from riskstudy.core.errors import InputError
from riskstudy.engine.watch import watching
from riskstudy.study.workers.wire import (
    BUSY,
    CALL,
    IMPORTS,
    ONE_THREAD,
    PID,
    Session,
    kill,
    receive,
    send,
    shared_signs,
    timed,
)

_IDLE_SECONDS = 300


def main(signs_file: str, owner: int) -> None:
    signs = shared_signs(signs_file)
    with suppress(OSError):
        Path(signs_file).unlink()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move aside, so that a user's function may print or read without disturbing them.
    requests, replies = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for module in ("engine.prepare", "study.workers.actions", "study.workers.payloads"):
        import_module(f"riskstudy.{module}")
    if not hasattr(os, "fork"):
        return _serve(os.fdopen(requests, "rb"), replies, signs)

    def end_with_owner(*_: object) -> None:
        if os.getppid() != owner:
            kill(signs[PID])
            os._exit(0)

    signal.signal(signal.SIGALRM, end_with_owner)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    while True:
        if not (child := os.fork()):
            os.setpgid(0, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            try:
                _serve(os.fdopen(requests, "rb"), replies, signs)
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        kill(child)
        call, busy = signs[CALL], signs[BUSY]
        signs[PID] = signs[CALL] = signs[BUSY] = 0
        if not busy:  # It may have left half a message in a pipe.
            os._exit(0)
        send(replies, ("died", (call, status)))


def _serve(requests: IO[bytes], replies: IO[bytes], signs: Any) -> None:
    from riskstudy.study.workers.payloads import packed, unpacked

    class CountImports:
        @staticmethod
        def find_spec(*_: object) -> None:
            signs[IMPORTS] += 1

    signs[PID] = os.getpid()
    sys.meta_path.insert(0, CountImports)
    set_alarm = getattr(signal, "alarm", int)
    opened: tuple[str, Any] = "", None
    while True:
        set_alarm(_IDLE_SECONDS)
        try:
            request = receive(requests)
        except EOFError:
            return
        set_alarm(0)
        signs[BUSY] = 1
        if request is None:
            return
        session, action, payload, arguments, condemned, last = request
        try:
            if session:
                _enter(session)
            # Calls have the same numbers in every attempt only if nothing is remembered from before.
            if opened[0] != payload.name or condemned is not None:
                opened = payload.name, unpacked(payload)
            with watching(signs, condemned or {}, last):
                result, timing = timed(action, opened[1], *arguments)
            reply: tuple[str, Any] = "done", (packed(result), timing)
        except BaseException as error:
            reply = "raised", packed(_plain(error))
        sys.stdout.flush()
        signs[BUSY] = 0
        send(replies, reply)


def _enter(session: Session) -> None:
    from riskstudy.core.workspace import Workspace

    os.chdir(session.folder)
    sys.path[:] = session.path
    os.environ.clear()
    os.environ.update(session.environment | ONE_THREAD)
    Workspace.root = session.root


def _plain(error: BaseException) -> Exception:
    """An error that is sure to pickle."""
    if isinstance(error, InputError):
        return InputError(str(error))
    return RuntimeError(f"a worker failed.\n{''.join(traceback.format_exception(error))}")
