"""Failures, fallbacks and warnings: they come first, are counted rightly, and can be replayed."""

import re
import shlex
import shutil
import subprocess
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app
from riskstudy.core.commands import _quoted
from riskstudy.engine.decisions.incidents import Incidents, bounded, merged
from riskstudy.report.summary import Findings, summary
from riskstudy.report.tables import failure_table, paper_tables

RULES = """
def fragile(x):
    if x == 0:
        raise ValueError("no <successes>")
    return 0.05
"""
CONFIG = """
replications = 2000
grid = { theta = [0.0005, 0.3333333333333333], trials = { "a few, say" = 20 } }
model = { use = "binomial", n = "$trials" }
truth = { theta = "$theta" }
report = { figures = [] }
[estimators]
MLE = "mle"
"My rule (new)" = { use = "rules.py:fragile", on_failure = "MLE" }
"""
NORMAL = {"model": {"use": "normal", "n": 4, "sd": 1}, "truth": {"theta": 0}, "replications": 300}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_fallback_comes_first_everywhere_with_a_command_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "my studies").mkdir()
    (folder / "rules.py").write_text(RULES)
    (folder / "coin.toml").write_text("isolate = false" + CONFIG)
    done = command("gallery", "my studies/coin.toml", "--workers", 1)
    sentence, replay = (line.strip() for line in done.stdout.strip().splitlines()[1:3])
    results = rs.read_results("results/coin")
    own = results.risk[results.risk["estimator"] == "My rule (new)"]["failures"].tolist()
    assert abs(own[0] - 2000 * 0.9995**20) < 4 * 4.5
    assert sentence.startswith(f"My rule (new) failed on {sum(own):,} of 4,000 data sets ({sum(own) / 40:.3g}%)")
    assert f"on {own[0]:,} of 2,000 data sets" in sentence and "its fallback, MLE, took its place" in sentence
    assert "'" not in replay and '"my studies/coin.toml"' in replay
    again = command(*shlex.split(replay)[1:])
    assert again.exit_code == 1 and "no <successes>" in again.stderr
    for name in ("index.html", "coin/report.html"):
        page = (tmp_path / "results" / name).read_text(encoding="utf-8").partition("<body>")[2]
        assert 0 < page.find("failed on") < page.find("riskstudy replay") < page.find("squared error")
    assert "My rule (new) (with its fallback)" in Findings(results).leading[0]
    for table in list(paper_tables(results))[:3]:
        assert "§" in table.rows[0][-1].mark and "§" not in table.rows[0][-2].mark and "fallback" in table.note


def test_each_fate_is_told(study):
    said = {sentence.split()[0]: sentence for sentence, _ in Findings(study("troubled")).troubles}
    assert list(said) == ["Fragile", "Dropping", "Broken"]
    assert said["Broken"].startswith("Broken failed on 10,000 of 10,000 data sets (100%); its risk is unknown in 5")
    assert said["Broken"].endswith('The message: "RuntimeError: never works".')
    assert "were dropped" in said["Dropping"] and "conditional" in said["Dropping"]
    assert summary(study("troubled")).startswith("Fragile failed on")


def picky(x):
    if x[0] > 0:
        raise ValueError(f"the first of {x} is {x[0]:.6f}")
    return x.mean()


def test_messages_that_differ_by_a_number_are_grouped_and_only_the_culprit_is_named():
    study = rs.Study(**NORMAL, estimators={"A": picky, "B": "mle"})
    results = study.run(workers=1, progress=False)
    firsts = np.array([study.replay("A", replicate).data[0] for replicate in range(300)])
    [(sentence, replay)] = Findings(results).troubles
    assert sentence.startswith(f"A failed on {(firsts > 0).sum()} of 300 data sets")
    assert f"is {firsts[firsts > 0][0]:.6f} (numbers vary)" in sentence and "other message" not in sentence
    assert len(failure_table(results).rows) == 1
    assert eval(replay, {"study": study}).failed
    assert not re.search(r"\bB (failed|has a conditional)", summary(results))


@given(st.lists(st.sampled_from(["x = {}", "y is {} or -{}e-3", "plain"]), min_size=1, max_size=60), st.integers(0, 60))
def test_grouping_does_not_depend_on_how_a_run_is_split(forms, cut):
    def log(start, stop):
        found = {}
        for replicate, form in list(enumerate(forms))[start:stop]:
            found = merged(found, {("exception", form.format(replicate % 7, 0.5)): Incidents(1, replicate)})
        return bounded(found)

    whole = log(0, 60)
    assert bounded(merged(log(0, cut), log(cut, 60))) == whole
    assert sorted(each.times for each in whole.values()) == sorted(map(forms.count, set(forms)))


def slow_to_converge(x):
    if x[0] > 0.6:
        warnings.warn("did not converge", RuntimeWarning, stacklevel=1)
    return x.mean()


@pytest.mark.filterwarnings("default")
def test_warnings_are_printed():
    study = rs.Study(**NORMAL, estimators={"MLE": "mle", "Fit": slow_to_converge})
    count = sum(study.replay("Fit", replicate).data[0] > 0.6 for replicate in range(300))
    first = summary(study.run(workers=1, progress=False)).splitlines()[0]
    assert first.startswith(f"Fit gave a warning on {count} of 300 data sets") and "did not converge" in first


def odd(x, by=1, flag=False):
    return 1 / int(x % 2) * by


COIN = {"model": {"use": "binomial", "n": 9}, "replications": 50}
BETA = {"A, B": {"use": "beta", "a": 1, "b": "$b"}}
KINDS_OF_CELL = {
    "under a prior": {"grid": {"b": [1, 2]}, "bayes_risk": BETA},
    "with both tables": {"grid": {"b": [1], "t": [0, 0.5]}, "bayes_risk": BETA, "truth": {"theta": "$t"}},
    "with a factor named prior": {"grid": {"prior": [1 / 3, 0.5]}, "truth": {"theta": "$prior"}, "on_failure": "mle"},
    "with two losses": {"truth": {"theta": 0.5}, "loss": ["squared", "absolute"], "on_failure": "drop"},
    "tuned": {
        "grid": {"flag": [True, False]},
        "truth": {"theta": 0.5},
        "estimators": {"Odd": {"use": odd, "by": "$by", "flag": "$flag", "grid": {"by": [0.5, 1]}}},
    },
}


@pytest.mark.parametrize("kind", KINDS_OF_CELL)
def test_any_kind_of_cell_is_counted_once_and_replayed(kind):
    study = rs.Study(**COIN | {"estimators": {"MLE": "mle", "Odd": odd}} | KINDS_OF_CELL[kind])
    results = study.run(workers=1, progress=False)
    sentence, replay = Findings(results).troubles[0]
    own = results.failures[results.failures["estimator"] == results.failures["estimator"][0]]
    assert f"failed on {own['occurrences'].sum()} of {50 * len(own)} data sets" in sentence
    assert isinstance(eval(replay, {"study": study}).error, ZeroDivisionError)
    assert list(paper_tables(results)) and failure_table(results)


def test_an_exact_study_has_no_share_of_data_sets_and_nothing_to_replay():
    keys = {"method": "exact", "truth": {"theta": 0.5}, "estimators": {"Odd": odd}, "on_failure": "mle"}
    results = rs.Study(model=COIN["model"], **keys).run(workers=1, progress=False)
    [(sentence, replay)] = Findings(results).troubles
    assert "failed on some of the possible data sets; its fallback, the MLE," in sentence and not replay
    assert "§" in next(paper_tables(results)).rows[0][-1].mark


@pytest.mark.parametrize("label", ["a b", "50% (x)", "$1 `rule`", 'it\'s "so"', "back\\", "θ̂ & <b>", "wow!"])
@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_a_label_reaches_the_command_as_it_is(label):
    heard = subprocess.run(["sh", "-c", f"printf %s {_quoted(label)}"], capture_output=True, check=True).stdout
    assert heard.decode() == label
