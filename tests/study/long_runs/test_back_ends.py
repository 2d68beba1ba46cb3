"""joblib's back ends, platforms with no fork, and what a run leaves of its caller's process."""

import gc
import io
import os
import random
import signal
import subprocess
import sys
import time
import warnings
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
from joblib.parallel import LokyBackend

import riskstudy as rs
from riskstudy.study.workers.processes import call_alone

pytestmark = pytest.mark.slow


def study_of(rule, **keys):
    keys = {"truth": {"theta": 0}, "replications": 40} | keys
    return rs.Study(model={"use": "normal", "n": 3, "sd": 1}, estimators={"mine": rule, "MLE": "mle"}, **keys)


def test_the_callers_loky_back_end_is_used_and_its_threads_are_not():
    class Counting(LokyBackend):
        batches = 0

        def submit(self, *arguments, **keywords):
            self.batches += 1
            return super().submit(*arguments, **keywords)

    here = os.getpid()
    study = study_of(lambda x: {"estimate": x[0], "here": os.getpid() == here}, keep="estimates")
    for backend in ("threading", counting := Counting(inner_max_num_threads=1)):
        with joblib.parallel_config(backend, n_jobs=2):
            assert study.run().estimates.here.max() == 0
    assert counting.batches >= 2


def test_a_back_end_that_a_death_would_hang_gives_the_same_bytes(text, monkeypatch):
    study = study_of(lambda x: os._exit(1) if x[0] > 1.8 else x[0] * random.random(), isolate=True, on_failure="drop")
    with joblib.parallel_config("multiprocessing"), monkeypatch.context() as patch:
        # Forks are as good as new interpreters here, and far quicker.
        patch.setattr("riskstudy.study.workers.recovery.call_alone", partial(call_alone, start_method="fork"))
        results = study.run(workers=2)
    assert list(results.failures.failure_kind) == ["crash"]
    assert text(results) == text(study.run(workers=1))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_leaves_the_callers_process_as_it_was(project, workers):
    def state():
        return {
            "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
            "warnings": (warnings.filters[:], np.geterr()),
            "random": (random.getstate(), repr(np.random.get_state())),  # noqa: NPY002
            "environment": (dict(os.environ), Path.cwd(), sys.path[:], sys.stdout, sys.stderr),
            "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        }

    project.configure('rule = "rules.py:rule"', 'mean = "sample_mean"')
    project.write("rules.py", "import random, numpy as np\ndef rule(x): return random.random() * np.random.rand()")
    load, before = rs.load, state()
    load(project.folder / "study.toml", isolate=workers > 1).run(workers=workers, out=project.out)
    assert state() == before


def test_a_small_study_of_built_in_rules_starts_no_process(monkeypatch):
    monkeypatch.setattr("multiprocessing.process.BaseProcess.start", lambda _: pytest.fail("a process was started"))
    monkeypatch.setattr("joblib.Parallel", lambda *_, **__: pytest.fail("workers were asked for"))
    monkeypatch.setattr("riskstudy.study.workers.recovery.call_alone", lambda *_: pytest.fail("a worker was used"))
    assert not study_of("sample_median", isolate=True).run().failed


@pytest.mark.parametrize("workers", [1, 2])
def test_a_call_that_goes_on_is_named_with_its_cell(workers, monkeypatch, tmp_path):
    monkeypatch.setattr("riskstudy.study.workers.hangs._LOOK_SECONDS", 0.05)
    told, deadline = tmp_path / "told", time.time() + 60

    class Listener(io.StringIO):
        def write(self, text):
            told.touch()
            return super().write(text)

    def rule(x):
        while 94 < x[0] < 104 and not told.exists() and time.time() < deadline:
            time.sleep(0.01)
        return x[0]

    with redirect_stderr(Listener()) as heard:
        study_of(rule, grid={"mean": [0, 1, 99]}, truth={"theta": "$mean"}, replications=1).run(workers, progress=False)
    assert '"mine" has been in one call for over 0.15 s, at mean = 99. If' in heard.getvalue()


WITH_NO_FORK = """
import multiprocessing, os, sys, time
import riskstudy as rs
from riskstudy.study.workers import processes
processes._CAN_FORK = False
multiprocessing.set_start_method("spawn")
del os.fork

def rule(x):
    if x[0] > 50:
        print("θ", os.getpid(), *{"pandas", "seaborn", "matplotlib"} & set(sys.modules))
        time.sleep(600)
    return os._exit(3) if x[0] == fatal else x[0]

def study(*thetas, rule=rule):
    model, grid = {"use": "normal", "n": 1, "sd": 1}, {"theta": thetas}
    keys = {"truth": {"theta": "$theta"}, "replications": 1, "isolate": True, "on_failure": "drop"}
    return rs.Study(model=model, grid=grid, estimators={"rule": rule}, **keys)

# One data set is fatal, and no probe near it: here each death costs a new interpreter.
fatal = study(-99, rule="mle").replay(at={"theta": -99}).data[0]
if sys.argv[1] == "crash first":
    print(*study(-99, 0, 1).run(workers=1, progress=False).failures.message, flush=True)
study(0, 1, 99).run(workers=1)
"""


@pytest.mark.parametrize(("stop", "first"), [("SIGINT", "crash first"), ("SIGKILL", "")])
def test_with_spawn_and_cp1252_a_busy_worker_prints_and_ends_with_its_parent(stop, first):
    environment = os.environ | {"PYTHONPATH": str(Path(rs.__file__).parents[1]), "PYTHONIOENCODING": "cp1252"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WITH_NO_FORK, first], env=environment, **pipes) as parent:
        try:
            printed, pid, *heavy_imports = parent.stderr.readline().split()
            assert not heavy_imports
            worker = psutil.Process(int(pid))
            assert (printed, worker.ppid()) == (r"\u03b8", parent.pid)
            parent.send_signal(getattr(signal, stop))
            output, _ = parent.communicate(timeout=20)  # The worker holds the pipe for as long as it lives.
        finally:
            parent.kill()
    assert output == ("its process exited with status 3\n" if first else "")
