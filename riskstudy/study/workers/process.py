"""Worker processes, as their owner sees them. Each takes one task at a time, so its death is that task's."""

import atexit
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from riskstudy.study.workers.wire import (
    CALL,
    IMPORTS,
    ONE_THREAD,
    PID,
    SIGNS_SIZE,
    Payload,
    Session,
    Timing,
    kill,
    receive,
    send,
    shared_signs,
)

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from riskstudy.study.workers.server import main; main(sys.argv[2], int(sys.argv[3]))"
)


class Died(Exception):
    """The process was lost in the user's call numbered `call`, or outside any if that is 0."""

    def __init__(self, call: int, kind: str, message: str) -> None:
        super().__init__(call, kind, message)
        self.call, self.kind, self.message = call, kind, message


class Cancelled(Exception):
    """The run that a task belongs to has ended."""


def timeout_message(seconds: float) -> str:
    return f"no result after {seconds:g} s"


def crash_message(status: int) -> str:
    names = {-each.value: each.name for each in signal.Signals}
    return (
        f"its process was ended by {names[status]}" if status in names else f"its process exited with status {status}"
    )


class Process:
    def __init__(self) -> None:
        self.session = self.run = ""
        self._starting = threading.Lock()
        self._start()

    def _start(self) -> None:
        handle, self._signs_file = tempfile.mkstemp(prefix="riskstudy-")
        os.write(handle, bytes(SIGNS_SIZE))
        os.close(handle)
        self._signs, self.session = shared_signs(self._signs_file), ""
        path = json.dumps([*map(str, sys.path), str(Path(__file__).parents[3])])
        self._server = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, path, self._signs_file, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C is the owner's to deal with.
        )

    @property
    def ready(self) -> bool:
        return bool(self._signs[PID])

    def kill(self) -> None:
        with self._starting:
            self._server.kill()
            self._server.wait()
            kill(self._signs[PID])
            self._signs[PID] = 0

    def close(self) -> None:
        self.kill()
        for pipe in (self._server.stdin, self._server.stdout):
            with suppress(OSError):
                assert pipe
                pipe.close()
        with suppress(OSError):
            Path(self._signs_file).unlink()

    def call(
        self,
        session: Session,
        action: Callable[..., Any],
        payload: Payload,
        arguments: tuple[Any, ...],
        timeout: float | None,
        condemned: Mapping[int, Exception] | None = None,
        last: float = float("inf"),
    ) -> tuple[Any, Timing]:
        """`action(the payload's content, *arguments)` and how long it took, or else `Died`.

        With `condemned`, even if empty, the parcel is opened afresh. See `engine.watch`.
        """
        from riskstudy.study.workers.payloads import unpacked

        if self.session not in ("", session.name):
            self._ask(None)
        if self._server.poll() is not None:
            self.close()
        with self._starting:
            if self.run in _cancelled:
                raise Cancelled
            if self._server.returncode is not None:
                self._start()
        request = None if self.session else session, action, payload, arguments, condemned, last
        self.session = session.name
        with self._limited(timeout) as overdue:
            outcome, content = self._ask(request)
        if overdue and outcome != "died":  # It finished just as it was killed.
            self.close()
        if outcome == "done":
            return unpacked(content[0]), content[1]
        if outcome == "raised":
            raise unpacked(content)
        call, status = content
        if timeout and overdue:
            raise Died(call if call in overdue else 0, "timeout", timeout_message(timeout))
        raise Died(call, "crash", crash_message(status))

    def _ask(self, request: Any) -> tuple[str, Any]:
        assert self._server.stdin
        assert self._server.stdout
        reply: tuple[str, Any]
        try:
            send(self._server.stdin, request)
            reply = receive(self._server.stdout)
        except (EOFError, OSError, ValueError):
            self.close()
            reply = "died", (self._signs[CALL], self._server.returncode)
        if reply[0] == "died":
            self.session = ""
        return reply

    @contextmanager
    def _limited(self, timeout: float | None) -> Iterator[list[int]]:
        """Kill the process if one call lasts `timeout`, and put that call in the list."""
        overdue: list[int] = []
        if timeout is None:
            yield overdue
            return
        done, tick = threading.Event(), min(timeout / 10, 0.2)

        # Ticks are counted in place of time, so that a suspended machine times nothing out.
        def watch() -> None:
            seen, ticks = (0, 0), 0
            while not done.wait(tick):
                now = self._signs[CALL], self._signs[IMPORTS]
                seen, ticks = now, ticks + 1 if now == seen else 0
                if now[0] and ticks * tick >= timeout:
                    overdue.append(now[0])
                    kill(self._signs[PID])
                    return

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield overdue
        finally:
            done.set()
            thread.join()


_lock = threading.Lock()
_idle: list[Process] = []
_lent: set[Process] = set()
_cancelled: set[str] = set()


def warm_up(count: int) -> None:
    """Have `count` processes starting, without waiting for them."""
    with _lock:
        _idle.extend(Process() for _ in range(count - len(_idle)))


@contextmanager
def borrowed(session: Session, run: str) -> Iterator[Process]:
    """A process of one's own, for a task of `run`. One that is left in the middle of a task is not used again."""
    with _lock:
        _idle.sort(key=lambda process: (process.session == session.name, process.ready))
        process = _idle.pop() if _idle else Process()
        process.run = run
        _lent.add(process)
    try:
        yield process
    except BaseException as error:
        if not isinstance(error, ValueError | RuntimeError):
            process.close()
        raise
    finally:
        with _lock:
            _lent.remove(process)
            _idle.append(process)


def cancel(run: str) -> None:
    """Stop the tasks of `run`, now and to come."""
    with _lock:
        _cancelled.add(run)
        for process in _lent:
            if process.run == run:
                process.kill()


@atexit.register
def close_all() -> None:
    with _lock:
        _cancelled.update(process.run for process in _lent)
        for process in _lent:
            process.kill()
        while _idle:
            _idle.pop().close()


def _disown() -> None:
    _idle.clear()
    _lent.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
