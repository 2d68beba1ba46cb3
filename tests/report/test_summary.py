import re
import subprocess
import sys

import pytest

import riskstudy as rs
from riskstudy.report.methods import methods
from riskstudy.report.summary import headline, summary

MEANS = {"model": {"use": "normal_means", "p": 8}, "grid": {"size": [0, 1, 2, 3, 4, 5]}, "replications": 4000}


def said(**keys):
    return summary(rs.Study(**keys).run(workers=1, progress=False))


def test_stein(study):
    lines = summary(study("stein")).splitlines()
    assert lines[0] == headline(study("stein")) == "James-Stein dominates MLE for p = 5 and 10, signal 0 to 3."
    assert "Only James-Stein and Posterior mean are unbeaten for p = 5 and 10, signal 0 to 3." in lines
    assert "James-Stein has the least maximum risk for p = 5 and 10, signal 0 to 3." in lines
    assert "With the prior N(0, 1), Posterior mean has the least Bayes risk for p = 5 and 10." in lines
    assert "within 0.1% are tied" in lines[-1]
    (crossing,) = (line for line in lines if line.startswith("Posterior mean crosses MLE"))
    assert float(re.search(r"signal ≈ (\d\.\d+)", crossing)[1]) == pytest.approx(3**0.5, abs=0.05)


def test_direction_is_named_just_where_it_matters():
    estimators = {"MLE": "mle", "JS": "james_stein", "To the mean": {"use": "james_stein", "center": "mean"}}
    lines = said(**MEANS, truth={"norm": "$size"}, estimators=estimators).splitlines()
    assert "JS dominates MLE for size 0 to 5." in lines
    assert "To the mean dominates MLE for size 0 to 5 (θ with equal coordinates)." in lines


def test_each_winner_has_one_sentence():
    estimators = {"MLE": "mle", "JS": "james_stein", "Plus": {"use": "james_stein", "positive_part": True}}
    lines = said(**MEANS, truth={"norm": "$size"}, estimators=estimators).splitlines()
    assert lines[:2] == ["JS dominates MLE for size 0 to 5.", "Plus dominates MLE and JS for size 0 to 5."]


def test_a_verdict_names_only_the_points_that_both_have():
    estimators = {"MLE": "mle", "JS": {"use": "james_stein", "when": "$size < 2"}}
    assert said(**MEANS, truth={"norm": "$size"}, estimators=estimators).startswith(
        "JS dominates MLE for size = 0 and 1."
    )


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("troubled", "MLE has infinite risk for theta 0.05 to 0.65."),
        ("troubled", "Broken failed for theta 0.05 to 0.65: RuntimeError: never works."),
        ("troubled", "Dropping has a conditional risk for theta = 0.05"),
        ("troubled", "get no verdict: Seer."),
        ("heavy", "so the band on the risk is open above."),
        ("point", "Mean has lower risk than Median."),
        ("alone", "There is no verdict"),
        ("coinciding", "B and C are tied with A for mu -2 to 2."),
        ("intervals", "Wald covers less than 95% at"),
        ("intervals", "Wide is not shown to cover less than 95% for n = 4 and 30, mu = 0 and 0.5."),
        ("intervals", "The rejection rate of Test runs from 0.0"),
        ("priors_only", "With the prior Narrow, Half has the least Bayes risk."),
        ("tuned", "replications might settle it."),
    ],
)
def test_each_kind_of_result_has_its_sentence(study, name, sentence):
    assert sentence in summary(study(name))


def test_a_large_study_has_a_short_summary_that_says_so(study):
    text = summary(study("crowded"))
    assert len(text.splitlines()) < 20 and len(text) < 3000
    assert "There is more in dominance.csv" in text


def test_a_label_cannot_move_the_cursor():
    estimators = {"MLE": "mle", "J\x1b[2J\nS": "james_stein"}
    assert said(**MEANS, truth={"norm": "$size"}, estimators=estimators).startswith("J [2J S dominates MLE")


def test_words_need_no_plotting_library():
    code = "import sys, riskstudy.report.summary, riskstudy.report.notebook; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_notebook_shows_findings_and_escapes_labels(study):
    page = study("labels")._repr_html_()
    assert "&lt;b&gt;A&amp;B&lt;/b&gt; dominates" in page and "<script>" not in page
    assert "<code>.risk</code> (81)" in page


def test_methods_tell_the_config(study):
    text = {heading: " ".join(paragraphs) for heading, paragraphs in methods(study("stein", aims="To see.")).items()}
    assert text["Aims"] == "To see."
    assert "norm = signal * sqrt(p)" in text["Data generation"]
    assert "p = 5 and 10; signal at 7 values from 0 to 3" in text["Data generation"]
    assert "posterior_mean (prior = normal (mean = 0, sd = 1))" in text["Estimators"]
    assert "20,000 independent data sets" in text["Performance measures"]
    assert f"riskstudy {rs.__version__}" in text["Software"] and "seed was 0" in text["Software"]
