"""Each shipped report opens with what its config says to look for."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

import riskstudy as rs
from riskstudy.report.summary import Findings

ROOT = Path(__file__).parents[2]
BEATS = "dominates?"
OPENINGS = {
    "batting": ["from 0.27 to 0.83 for James-Stein", "James-Stein has 0.27, 0.38,"],
    "bayes_vs_frequentist": ["lower .* than MLE for θ", "least mean squared error for n = 5 belongs to MLE for θ = 0"],
    "eight_schools": ["from 0.46 to 0.93 for Berger", 'likelihood" for τ = 1 and 5, and to Hierarchical for τ = 10'],
    "generalized_bayes": [rf"{BEATS} Tilted prior.*\(1 against 2\)", "Flat prior is tied with MLE"],
    "intervals": ["Wald covers less than its nominal 95%", "Clopper-Pearson .* nowhere shown to be below"],
    "large_samples": ['from 3.67 to 1.03 for "Mean, wrong prior"'],
    "minimax": ["Minimax has the least maximum .*: 0.01, 0.45 and 0.751", "has no regret"],
    "nuisance": ["Plugged in covers less .* is 75%", "Student and Integrated out cover"],
    "selection": ['^Target "Winner": Naive is clearly biased', "Naive covers less .* throughout"],
    "sequential": ["Bayesian has size 8.* above the level", "Pocock and O'Brien-Fleming have size .* in line with"],
    "stein": [f"James-Stein .*{BEATS} MLE", f"Positive part {BEATS} .*James-Stein"],
    "stein_low_dimensions": [f"{BEATS} MLE .* p = 3", "James-Stein has infinite risk .* p = 1 and 2"],
    "testing": [r"Bayes test has size 10.6%, 0.89% and 0.067%", "z test has size .* in line with the level of 5%"],
    "welch": ["Student has size .* above the level of 5% for sd ratio = 3", "Welch has size .* in line with"],
}


def options_of(name):
    return tomllib.loads((ROOT / "experiments" / f"{name}.toml").read_text(encoding="utf-8"))["report"]


@pytest.mark.parametrize("name", OPENINGS)
def test_the_first_sentences_make_the_study_s_point(name):
    stored = rs.read_results(ROOT / "results" / name)
    layout = replace(stored.layout, report=stored.layout.report | options_of(name))
    leading = Findings(rs.Results(stored.tables, layout, stored.manifest)).leading
    for pattern, sentence in zip(OPENINGS[name], leading, strict=False):
        assert re.search(pattern, sentence)


def test_every_shipped_study_says_what_it_is_about():
    for path in (ROOT / "experiments").glob("*.toml"):
        options = options_of(path.stem)
        assert options["question"].endswith("?") and options["theme"] and len(options["look_for"]) > 1, path.name


def test_a_choice_that_flips_on_one_data_set_is_no_jump_in_the_risk():
    rules = {"Fixed": {"use": "ridge", "penalty": 5}, "Chosen": {"use": "ridge", "penalty": "cv"}}
    keys = {"grid": {"correlation": [0.9], "norm": [0, 0.5]}, "estimators": rules, "isolate": False}
    verdicts = rs.load(ROOT / "experiments" / "ridge.toml", **keys).run(workers=1, progress=False).dominance
    assert verdicts.jumps.isna().all() and 0.1 < float(verdicts.crossings[0]) < 0.3
