"""Setting up any worker process, and a loky process that takes one call at a time.

`joblib.Parallel` has no pool of one process, and when one of several dies it cannot say which, or how. So whatever
must be isolated alone goes to a `LoneProcess`. This module imports little, so that one can be started early.
"""

import ctypes
import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

from joblib.externals.loky.backend.process import LokyProcess

from riskstudy.core.packages import installations, package_version

IDLE_SECONDS = 300
ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "VECLIB_MAXIMUM", "NUMEXPR_NUM", "NUMBA_NUM")
}
_CAN_FORK = sys.platform == "linux"
"""Windows has no fork, and on macOS it is unsafe once NumPy is loaded."""
_LOOK_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1


class Died(Exception):
    """A process ended during a call. The argument is its exit status, which is minus the number of a signal."""


class Cancelled(Exception):
    """The run that a call belongs to has ended."""


def set_up_worker(parent: int, makes_calls: bool = True, installed: str = "") -> None:
    """Make this process a worker, which ends with `parent` and leaves Ctrl-C and standard output to it.

    joblib keeps its workers while these arguments stay the same, so `installed` has them replaced after an upgrade.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.disable()  # A crash is reported as a failure, not printed.
    os.dup2(2, 1)
    sys.stdout = sys.stderr  # It escapes any character that its encoding lacks.
    multiprocessing.current_process().daemon = False
    if sys.platform != "win32":
        os.setpgid(0, 0)
        for descriptor in range(3, 256):  # A program that inherited loky's pipes would hide this process's death.
            with suppress(OSError):
                os.set_inheritable(descriptor, False)
    if sys.platform == "linux" and makes_calls:
        # Unlike the thread below, this also ends a call that holds the interpreter's lock.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    if sys.platform == "win32":
        multiprocessing.parent_process().join()
    while sys.platform != "win32" and os.getppid() == parent:
        time.sleep(_LOOK_SECONDS)
    os._exit(1)


def end_programs_of(worker: int) -> None:
    """End whatever the worker of this process id has started, such as the program that it timed out on."""
    if worker and sys.platform != "win32":
        with suppress(OSError):
            os.killpg(worker, signal.SIGKILL)


_starting = threading.RLock()


@contextmanager
def starting_workers() -> Iterator[None]:
    """Let this process start workers though it be a daemon, as Dask's are, and beside a user's `signal.py`.

    loky's resource tracker starts with them. It clears up after a kill, and is told not to warn that it does.
    """
    this = multiprocessing.current_process()
    with _starting:
        daemon = this.daemon
        before = {name: os.environ[name] for name in ("PYTHONSAFEPATH", "PYTHONWARNINGS") if name in os.environ}
        filters = f"{before.get('PYTHONWARNINGS', '')},ignore:resource_tracker"
        this.daemon, os.environ["PYTHONSAFEPATH"], os.environ["PYTHONWARNINGS"] = False, "1", filters
        try:
            yield
        finally:
            this.daemon = daemon
            del os.environ["PYTHONSAFEPATH"], os.environ["PYTHONWARNINGS"]
            os.environ.update(before)


class LoneProcess:
    """A worker process that makes one call at a time, so that its death is that call's.

    Where it can, it has a fork of itself make the calls. A death then costs no new interpreter, whose imports take a
    second or more.
    """

    def __init__(self, start_method: str) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._parent, new = os.getpid(), start_method == "loky"
        self.installed = installations() if new else ""
        make: Any = partial(LokyProcess, env=ONE_THREAD) if new else multiprocessing.context.ForkProcess
        self._process = make(target=_serve, args=(theirs, self._parent, new and _CAN_FORK), daemon=True)
        with starting_workers(), theirs:
            self._process.start()

    @property
    def alive(self) -> bool:
        """Whether it can take a call from this process, which a fork of its parent cannot give."""
        return self._parent == os.getpid() and not self._pipe.closed and bool(self._process.is_alive())

    def call(self, call: Callable[[], Any], cancelled: Callable[[], bool] = bool) -> Any:
        """`call()` in the process, or else `Died`. The process is ended if `cancelled()` turns true."""
        try:
            self._pipe.send(call)
            while not self._pipe.poll(_LOOK_SECONDS):
                if cancelled():
                    raise Cancelled
                if not self._process.is_alive():
                    raise EOFError
            result, error = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(1)
            self.close()
            raise Died(self._process.exitcode) from None
        except BaseException:
            self.close()
            raise
        if error:
            raise error
        return result

    def close(self) -> None:
        end_programs_of(self._process.pid)
        if self._process.is_alive():
            os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._process.join()
        self._pipe.close()


def _serve(pipe: Any, parent: int, forks: bool) -> None:
    """Make the calls that come down the pipe: here, or with `forks` in a copy, so that this process stays unspoilt."""
    set_up_worker(parent, makes_calls=not forks)
    # What every call needs is loaded while the parent plans, and once for all forks.
    for module in ("study.workers.attempts", "estimators.custom", "losses.distance"):
        import_module(f"riskstudy.{module}")
    package_version("numpy")
    with suppress(EOFError, OSError):
        while pipe.poll(IDLE_SECONDS):
            call = pipe.recv()
            reply: tuple[Any, Exception | None]
            try:
                reply = call_alone(call, start_method="fork") if forks else call(), None
            except Exception as error:
                reply = None, error
            pipe.send(reply)


_idle: list[LoneProcess] = []


def call_alone(call: Callable[[], Any], cancelled: Callable[[], bool] = bool, start_method: str = "loky") -> Any:
    """`call()` in the idle process that was last used, or in a new one. See `LoneProcess.call`."""
    with _starting:
        start_early(start_method)
        process = _idle.pop()
    try:
        return process.call(call, cancelled)
    finally:
        with _starting:
            _idle.append(process)


def start_early(start_method: str = "loky") -> None:
    """Have an idle process, without waiting for it to start."""
    with _starting:
        for process in _idle:
            if process.installed and process.alive and process.installed != installations():
                process.close()  # It may have imported a package that has since been upgraded.
        _idle[:] = [process for process in _idle if process.alive] or [LoneProcess(start_method)]
