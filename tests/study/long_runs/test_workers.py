import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import riskstudy as rs
from riskstudy.study.cache.names import Names
from riskstudy.study.running.jobs import jobs_for
from riskstudy.study.workers.payloads import packed, unpacked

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


@pytest.mark.parametrize(
    ("how", "kind", "message", "keys"),
    [
        ("exit", "crash", "its process exited with status 3", {}),
        ("signal", "crash", "its process was ended by SIGTERM", {"on_failure": "sample_median"}),
        (
            "exit",
            "crash",
            "its process exited with status 3",
            {"on_failure": "drop", "above": 2.4, "replications": 200},
        ),
        ("exit", "crash", "its process exited with status 3", {"name": "batch", "replications": 20, "above": 2.0}),
        (
            "hang",
            "timeout",
            "no result after 0.2 s",
            {"timeout": 0.2, "replications": 50, "above": 2.3, "on_failure": "drop"},
        ),
        (
            "exit",
            "crash",
            "its process exited with status 3",
            {"model": {"use": "poisson"}, "above": 6.5} | {"replications": 30_000},
        ),
    ],
)
def test_a_lost_call_counts_as_an_exception_there_would(project, text, how, kind, message, keys):
    if "model" in keys:
        keys = keys | {"model": {"use": "binomial", "n": 7}, "truth": {"theta": "0.4 + $theta / 5"}}
    lost, raised = (
        text(run(project, how, **keys)),
        text(run(project, "raise", **keys | {"workers": 1, "timeout": None})),
    )
    assert b"error,ValueError" in raised["failures"]
    raised["failures"] = raised["failures"].replace(b"error,ValueError", f"{kind},{message}".encode())
    assert lost == raised


def test_a_function_that_always_crashes_is_given_up_and_the_others_finish(project):
    results = run(project, "exit", above=-99, replications=100_000, out=project.out)
    assert list(results.risk.status) == ["failed", "ok"] * 2
    assert list(results.failures.occurrences) == [100_000] * 2
    assert results.failures.message.str.endswith("so the rest were not tried").all()


def test_imports_do_not_count_toward_a_time_out_and_a_program_that_hangs_is_ended(project):
    project.configure('rule = "rules.py:rule"')
    for number in range(4):
        project.write(f"slow{number}.py", "import time; time.sleep(0.15)")
    project.write(
        "rules.py",
        """
        import importlib, os, sys
        def rule(x):
            if x[0] > 50:
                os.system(f"echo $$ > {__file__}.pid; exec sleep 600")
            sys.path.append(os.path.dirname(__file__))
            return x[0] + len([importlib.import_module(f"slow{number}") for number in range(4)])
        """,
    )
    results = project.fresh(timeout=0.5, grid={"theta": [0, 1, 99]}, replications=1, on_failure="drop")
    assert list(zip(results.failures.theta, results.failures.failure_kind, strict=True)) == [(99, "timeout")]
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((project.folder / "rules.py.pid").read_text())).status() == psutil.STATUS_ZOMBIE


def test_time_outs_are_cached_for_the_same_limit_only(project):
    keys = {"above": 2.3, "replications": 50, "out": project.out, "on_failure": "drop"}
    assert len(run(project, "hang", timeout=0.1, **keys).failures) == 1
    assert run(project, "hang", timeout=0.1, **keys).manifest["work"]["computed"] == 0
    again = run(project, "hang", timeout=0.15, **keys)
    assert 0 < again.manifest["work"]["computed"] <= 50
    assert list(again.failures.message) == ["no result after 0.15 s"]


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


def test_one_worker_is_this_process_and_one_cell_is_shared_by_two(monkeypatch):
    monkeypatch.setattr("riskstudy.study.running.work._TASK_SECONDS", 0.01)

    def rule(x):
        time.sleep(0.004)
        return {"estimate": x[0], "process": os.getpid(), "threads": int(os.environ.get("OMP_NUM_THREADS", 0))}

    assert processes_in(study_of(rule, replications=5, keep="estimates").run(workers=1)) == {os.getpid()}
    assert processes_in(study_of(rule, replications=5, keep="estimates").run()) == {os.getpid()}
    spread = study_of(rule, replications=100, keep="estimates").run(workers=2)
    assert len(processes_in(spread) - {os.getpid()}) == 2
    assert set(spread.estimates.threads) == {1}
    monkeypatch.setattr("riskstudy.study.workers.pool._LEAST_WORTH_A_POOL", 0.1)
    monkeypatch.setattr("riskstudy.study.workers.pool._SECONDS_A_MODULE", 0)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    assert len(processes_in(study_of(rule, replications=100, keep="estimates").run()) - {os.getpid()}) == 2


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


@pytest.mark.parametrize(
    "config", sorted(Path(rs.__file__).parents[1].glob("experiments/*.toml")), ids=lambda p: p.stem
)
def test_every_shipped_study_can_be_sent_and_keeps_its_names_there(config):
    jobs = jobs_for(rs.load(config).plan.entries)
    for job, keys in list(jobs.items())[:: 1 + len(jobs) // 4]:
        sent = unpacked(packed(keys))
        assert [Names(()).of(key) for key in sent[:3]] == [Names(()).of(key) for key in keys[:3]]
        assert len(sent) == len(job.cells)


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
