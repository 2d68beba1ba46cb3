"""A worker runs the values that its parent planned with, or the run stops and says what differs."""

import pickle
import sys
from importlib import import_module
from pathlib import Path, PureWindowsPath
from unittest.mock import patch

import numpy as np
import pytest

import riskstudy as rs
from riskstudy.core import packages
from riskstudy.core.workspace import mirrored
from riskstudy.study.running.jobs import jobs_for
from riskstudy.study.workers.payloads import packed, unpacked

DRAW = "import numpy as np, pandas as pd, functools\ndraw = lambda: np.random.default_rng().normal(size=5)\n"


def in_a_worker(study):
    """Runs a study that was planned here in the lone worker, which an error does not end as it does joblib's."""
    with patch.object(study.plan, "isolated", True):
        return study.run(workers=1)


@pytest.mark.parametrize(
    ("rules", "differs"),
    [
        ("W = draw()\ndef rule(x): return x @ W", '"W" in rules.py'),
        ("def rule(x, w=draw()): return x @ w", '"rule" in rules.py'),
        ("rule = (lambda w: lambda x: x @ w)(draw())", '"rule" in rules.py'),
        ("rule = functools.partial(lambda x, w: x @ w, w=draw())", '"rule" in rules.py'),
        ("T = {'w': pd.Series(draw())}\n@functools.cache\ndef w(): return T['w']\ndef rule(x): return x @ w()", '"T"'),
        ("class Fit:\n k = float(draw()[0])\ndef rule(x): return Fit.k * x[0]", '"Fit" in rules.py'),
        ("def rule(x):\n import helper\n return x @ helper.W", '"W" in helper.py'),
    ],
)
def test_a_value_drawn_without_a_seed_is_refused_by_name(project, rules, differs):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", DRAW + rules)
    project.write("helper.py", DRAW + "W = draw()")
    with pytest.raises(rs.InputError, match=f"another value of {differs}.*Seed any generator"):
        project.load(isolate=True)


@pytest.mark.parametrize("held", ["None", "threading.Lock()"])
def test_a_module_that_a_script_imported_goes_by_value_or_is_checked(project, monkeypatch, text, held):
    project.write(
        "design.py", f"import threading\n{DRAW}W, HELD = draw(), {held}\ndef rule(x): return x @ W + (HELD is x)"
    )
    project.configure()
    monkeypatch.syspath_prepend(project.folder)
    design = import_module("design")

    def imports_it(x):
        import design

        return design.rule(x)

    try:
        direct, indirect = (project.load(estimators={"a": rule}) for rule in (design.rule, imports_it))
        if held == "None":
            assert text(in_a_worker(direct)) == text(direct.run(workers=1))
        with pytest.raises(rs.InputError, match='another value of "W" in design'):
            in_a_worker(indirect if held == "None" else direct)
    finally:
        del sys.modules["design"]


def test_a_study_whose_environment_has_changed_since_loading_is_loaded_again(project, monkeypatch, text):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", "import os\nC = float(os.environ['CLIP'])\ndef rule(x): return x[0].clip(-C, C)")
    monkeypatch.setenv("CLIP", "3")
    study = project.load(isolate=True)
    monkeypatch.setenv("CLIP", "1.5")
    assert text(study.run(workers=1)) == text(project.fresh())


def test_harmless_differences_are_allowed(project, text):
    project.configure('rule = "rules.py:rule"', 'other = "other.py:other"')
    project.write("helper.py", "class Counter:\n calls = 0\ncounter, memo = Counter(), {}")
    project.write("other.py", "from helper import counter, memo\ndef other(x): return x[1] + 0 * counter.calls")
    project.write(
        "rules.py",
        """
        import dataclasses, logging, os, pydantic, tempfile, threading, time
        from os import environ
        import numpy as np
        from scipy.stats import norm
        from helper import counter, memo

        STARTED, SCRATCH, LOG = time.time_ns(), tempfile.TemporaryDirectory(), logging.getLogger(__name__)
        SPARE, LOCK, NAMES = np.random.default_rng(), threading.Lock(), dict.fromkeys({"a", "b", "c", "d"})
        W = np.random.rand(5) * (1 + 2e-16 * (os.getpid() % 5))

        @dataclasses.dataclass
        class Tuning:
            names: frozenset = frozenset("abcdefgh")

        class Options(pydantic.BaseModel):
            tuning: Tuning = Tuning()

        np.full(300, float(os.getpid()))
        WORK = np.empty(300)

        def rule(x, rng=None):
            WORK[:] = x[0]
            counter.calls += 1
            memo[x[0]] = SCRATCH, LOG, LOCK, NAMES, environ, norm, Options
            return x[0] + (rng or SPARE).random() + round(W[0], 5)

        def main():
            print(time.time_ns() - STARTED)
        """,
    )
    study = project.load(replications=20)
    assert text(study.run(workers=1)) == text(in_a_worker(study))


def test_a_worker_with_another_version_of_a_library_is_refused(project, monkeypatch):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", "import mpmath\ndef rule(x): return x[0]")
    monkeypatch.setitem(packages._first_seen, "mpmath", (import_module("mpmath"), "0.1+code"))
    study = project.load()
    with pytest.raises(rs.InputError, match=r"a worker has mpmath .* but the client has 0\.1"):
        in_a_worker(study)


def test_paths_travel_in_a_form_that_any_system_can_read(project):
    project.configure('rule = { use = "rules.py:rule", depends = "data.txt" }')
    project.write("rules.py", "def rule(x): return x[0]")
    project.write("data.txt", "")
    (job,) = jobs_for(project.load().plan.entries)
    assert type(Path()).__name__.encode() in pickle.dumps(job.cells[0].bound_rule.depends)
    assert type(Path()).__name__.encode() not in packed(job).content
    assert unpacked(packed(job)).cells[0].bound_rule.depends == (project.folder / "data.txt",)
    from_windows = Path(PureWindowsPath(r"C:\study\rules.py").as_posix())
    assert mirrored(from_windows, project.out).is_relative_to(project.out)
    assert mirrored(from_windows, project.out).parts[-2:] == ("study", "rules.py")


def test_the_callers_kind_of_global_generator_changes_no_byte_and_is_kept(text):
    rules = {"mine": lambda x: x[0] * np.random.rand()}  # noqa: NPY002
    study = {"model": {"use": "normal", "n": 3, "sd": 1}, "truth": {"theta": 1}, "estimators": rules}
    expected, usual = text(rs.Study(**study, replications=50).run()), np.random.get_bit_generator()
    np.random.set_bit_generator(bits := np.random.PCG64(1))
    try:
        assert text(rs.Study(**study, replications=50).run()) == expected
        assert np.random.get_bit_generator() is bits
        assert bits.state == np.random.PCG64(1).state
    finally:
        np.random.set_bit_generator(usual)
