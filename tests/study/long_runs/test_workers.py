import os
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

import riskstudy as rs
from riskstudy.study.workers.recovery import _MOST_DEATHS

RULES = """
    import os, signal, time
    import numpy as np

    def fail(how):
        if how == "raise":
            raise ValueError
        if how == "exit":
            os._exit(3)
        if how == "signal":
            os.kill(os.getpid(), signal.SIGTERM)
        sum(range(10**15))  # This holds the interpreter's lock.

    def rule(x, how, above):
        return fail(how) if np.ravel(x)[0] > above else np.mean(x)

    def batch(x, how, above):
        return fail(how) if (x[:, 0] > above).any() else x.mean(axis=1)
"""


def run(project, how, above=3.0, name="rule", workers=1, out=None, **changes):
    project.write("rules.py", RULES)
    vectorized = str(name == "batch").lower()
    use = f'use = "rules.py:{name}", how = "{how}", above = {above}, vectorized = {vectorized}'
    project.configure(f"mine = {{ {use} }}", 'mean = "sample_mean"')
    return project.load(isolate=how != "raise", **changes).run(workers=workers, out=out)


ONE_CELL = {"grid": {"theta": [1]}}
LOSSES = {
    "exit": ("crash", "its process exited with status 3"),
    "signal": ("crash", "its process was ended by SIGTERM"),
    "hang": ("timeout", "no result after 0.3 s"),
}


@pytest.mark.parametrize(
    ("how", "keys", "least"),
    [
        ("exit", {"above": 2.3, "replications": 50}, 1),
        ("signal", ONE_CELL | {"above": 2.3, "replications": 50, "on_failure": "sample_median"}, 1),
        ("exit", ONE_CELL | {"above": 2.0, "replications": 64, "on_failure": "drop"}, _MOST_DEATHS // 2 + 1),
        ("exit", ONE_CELL | {"name": "batch", "above": 2.0, "replications": 8}, 1),
        ("hang", ONE_CELL | {"timeout": 0.3, "above": 2.3, "replications": 50, "on_failure": "drop"}, 1),
        ("exit", {"model": {"use": "binomial", "n": 7}, "grid": {"theta": [0.4, 0.6]}, "above": 6.5}, 1),
    ],
    ids=["two cells", "fallback", "so many that the span is halved", "batch", "hang", "counts"],
)
@pytest.mark.slow
def test_a_lost_call_counts_as_an_exception_there_would(project, text, how, keys, least):
    keys = {"replications": 30_000} | keys
    lost, raised = run(project, how, **keys), run(project, "raise", **keys | {"timeout": None})
    assert raised.failures.occurrences.sum() >= least
    expected = text(raised)
    expected["failures"] = expected["failures"].replace(b"error,ValueError", ",".join(LOSSES[how]).encode())
    assert text(lost) == expected


def test_a_function_that_always_crashes_is_given_up_and_the_others_finish(project):
    results = run(project, "exit", above=-99, replications=100_000, out=project.out, **ONE_CELL)
    assert list(results.risk.status) == ["failed", "ok"]
    assert list(results.failures.occurrences) == [100_000]
    assert results.failures.message.str.endswith("so the rest were not tried").all()


def test_imports_do_not_count_toward_a_time_out(project):
    project.configure('rule = "rules.py:rule"')
    for number in range(10):
        project.write(f"slow{number}.py", "import time; time.sleep(0.05)")
    project.write(
        "rules.py",
        """
        import importlib, os, sys
        def rule(x):
            sys.path.append(os.path.dirname(__file__))
            return x[0] + len([importlib.import_module(f"slow{number}") for number in range(10)])
        """,
    )
    assert project.fresh(timeout=0.45, replications=1).failures.empty


def test_a_program_that_hangs_is_ended_and_its_time_out_is_cached_for_the_same_limit_only(project, cache_only):
    project.configure('rule = "sample_mean"')
    keys = {"grid": {"theta": [0, 99]}, "replications": 9, "on_failure": "drop"}
    hangs_on = float(project.load(**keys).replay(replicate=8, at={"theta": 99}).data[0])
    project.configure('rule = { use = "rules.py:rule", depends = "rules.py" }')
    project.write(
        "rules.py",
        f"""
        import os
        def rule(x):
            if x[0] == {hangs_on}:
                os.system(f"echo $$ > {{__file__}}.pid; exec sleep 600")
            return x[0]
        """,
    )
    failures = project.run(timeout=0.25, **keys).failures
    assert list(zip(failures.theta, failures.failure_kind, strict=True)) == [(99, "timeout")]
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((project.folder / "rules.py.pid").read_text())).status() == psutil.STATUS_ZOMBIE
    assert project.run(timeout=0.25, **keys).manifest["work"]["computed"] == 0
    again = project.run(timeout=0.3, **keys)
    assert again.manifest["work"] == {"computed": 9, "reused": 9}
    assert list(again.failures.message) == ["no result after 0.3 s"]


def test_a_crashing_generator_ends_the_run_with_a_message():
    here = os.getpid()

    def generate(theta, rng):
        return rng.normal(theta, size=3) if os.getpid() == here else os._exit(1)

    with pytest.raises(rs.InputError, match="keeps dying outside any estimator"):
        rs.Study(model=generate, truth={"theta": 0}, estimators={"mine": lambda x: x[0]}, isolate=True).run(workers=1)


def study_of(rule, **keys):
    return rs.Study(model={"use": "normal", "n": 3, "sd": 1}, truth={"theta": 0}, estimators={"rule": rule}, **keys)


def processes_in(results):
    return set(results.estimates.process)


def test_one_worker_is_this_process_and_one_cell_is_shared_by_two(monkeypatch, tmp_path):
    monkeypatch.setattr("riskstudy.study.running.work._TASK_SECONDS", 0.01)
    here, deadline = os.getpid(), time.time() + 60

    def workers():
        return [path for path in tmp_path.iterdir() if path.name != str(here)]

    def rule(x):
        time.sleep(0.004)
        with (tmp_path / str(os.getpid())).open("a") as calls:
            calls.write(".")
            # After a few calls a worker waits for the other, however late that starts.
            while os.getpid() != here and calls.tell() > 9 and len(workers()) < 2 and time.time() < deadline:
                time.sleep(0.01)
        return {"estimate": x[0], "process": os.getpid(), "threads": int(os.environ.get("OMP_NUM_THREADS", 0))}

    assert processes_in(study_of(rule, replications=5, keep="estimates").run(workers=1)) == {os.getpid()}
    assert processes_in(study_of(rule, replications=5, keep="estimates").run()) == {os.getpid()}
    spread = study_of(rule, replications=30, keep="estimates").run(workers=2)
    assert len(processes_in(spread) - {os.getpid()}) == 2
    assert set(spread.estimates.threads) == {1}
    monkeypatch.setattr("riskstudy.study.workers.pool._LEAST_WORTH_A_POOL", 0.1)
    monkeypatch.setattr("riskstudy.study.workers.pool._SECONDS_A_MODULE", 0)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    for path in workers():
        path.unlink()
    assert len(processes_in(study_of(rule, replications=200, keep="estimates").run()) - {os.getpid()}) == 2


def test_two_workers_give_the_same_bytes_however_small_the_tasks(text, monkeypatch):
    monkeypatch.setattr("riskstudy.study.running.work._TASK_SECONDS", 0.02)
    study = rs.Study(
        model={"use": "normal_means", "p": 4},
        truth={"norm": 1},
        bayes_risk={"unit": {"use": "normal", "mean": 0, "sd": 1}},
        replications=1200,
        estimators={
            "JS": "james_stein",
            "global": lambda y: y * np.random.rand(),  # noqa: NPY002
            "warns": {"use": lambda y, rng: np.sqrt(y + 3) * rng.random(), "on_failure": "mle"},
            "batch": {"use": np.errstate(all="ignore")(lambda y: y / 2), "vectorized": True},
        },
    )
    assert text(study.run(workers=2)) == text(study.run(workers=1))


def test_reused_workers_run_an_edited_helper(project, text):
    project.configure('rule = "rules.py:rule"')
    project.write(
        "rules.py", "def make():\n def rule(x):\n  import helper\n  return helper.K\n return rule\nrule = make()"
    )
    for value in (2, 3):
        project.write("helper.py", f"K = {value}")
        assert project.load().run(workers=2).risk.estimate[0] == value**2


def test_a_function_that_cannot_be_sent_stays_here_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr("riskstudy.study.workers.pool._LEAST_WORTH_A_POOL", 0)
    monkeypatch.setattr("riskstudy.study.workers.pool._SECONDS_A_MODULE", 0)
    lock = threading.Lock()
    study = study_of(lambda x: x[0] * (not lock.locked()), replications=100)
    assert not study.run().failed
    with pytest.raises(rs.InputError, match="cannot be sent to a worker"):
        study.run(workers=2)


@pytest.mark.parametrize(
    ("rule", "message"),
    [({"use": "mle", "timeout": 1}, "for your own functions"), ({"use": np.mean, "timeout": "1"}, "number of seconds")],
)
def test_a_wrong_timeout_is_refused(rule, message):
    with pytest.raises(rs.InputError, match=message):
        study_of(rule)


# It comes last, since it ends joblib's workers, which the other tests share.
def test_a_crash_that_does_not_come_back_leaves_no_trace(project, text):
    project.configure('rule = "rules.py:rule"')
    project.write(
        "rules.py",
        """
        import os
        def rule(x):
            if x[0] > 2.5 and os.path.exists(flag := __file__ + ".once"):
                os.remove(flag)
                os.kill(os.getpid(), 9)
            print("what it prints disturbs nothing") if x[0] > 3 else None
            return x[0]
        """,
    )
    project.write("rules.py.once", "")
    results = project.load().run(workers=2)
    assert not (project.folder / "rules.py.once").exists()
    assert text(results) == text(project.fresh())
