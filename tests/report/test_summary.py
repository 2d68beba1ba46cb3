"""The sentences: what leads, and whether it is true."""

import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.report.methods import methods
from riskstudy.report.summary import _KINDS, Findings, summary
from riskstudy.report.verdicts import OrderChanges
from riskstudy.study.report_options import FINDINGS

MEANS = {"model": {"use": "normal_means", "p": 8}, "grid": {"size": [0, 1, 2, 3, 4, 5]}, "replications": 4000}


def run(**keys):
    return rs.Study(**keys).run(workers=1, progress=False)


def everything(results):
    found = Findings(results)
    return "\n".join([*found.lines(), *found.others, found.terms])


def test_stein(study):
    found = Findings(study("stein"))
    first = found.leading[0]
    assert first.startswith("James-Stein dominates MLE") and "under squared error" in first
    assert "up to 80% lower (2 against 10 at p = 10, signal = 0)" in first
    text = everything(study("stein"))
    assert (
        "Only James-Stein and Posterior mean are unbeaten under squared error for p = 5 and 10, signal 0 to 3." in text
    )
    assert "James-Stein has the least maximum mean squared error over signal 0 to 3, for p = 5 and 10" in text
    # Half of each observation has Bayes risk p/2, and risk p(1 + signal²)/4.
    assert "has the least Bayes risk under squared error for p = 5 and 10: 2.5 and 5, against 5 and 10 for MLE." in text
    (crossing,) = (line for line in found.leading if "Posterior mean has lower mean squared error than MLE" in line)
    assert "signal = 0, 0.5, 1 and 1.5, by up to 75%, and higher for signal = 2, 2.5 and 3" in crossing
    assert "by a factor of up to 2.5" in crossing
    assert float(re.search(r"signal ≈ (\d\.\d+)", crossing)[1]) == pytest.approx(3**0.5, abs=0.05)


def test_it_says_who_has_the_lower_mse_where():
    # (x + 1)/7 has risk (5θ(1 − θ) + (1 − 2θ)²)/49, which is below θ(1 − θ)/5 just where θ(1 − θ) > 5/44.
    results = run(
        method="exact",
        grid={"theta": {"from": 0, "to": 1, "points": 21}},
        model={"use": "binomial", "n": 5},
        truth={"theta": "$theta"},
        estimators={"MLE": "mle", "Laplace": {"use": "posterior_mean", "prior": {"use": "beta", "a": 1, "b": 1}}},
        report={"labels": {"theta": "θ"}},
    )
    first, second, *_ = Findings(results).leading
    assert first == (
        "The least mean squared error belongs to MLE for θ 0 to 0.1 and 0.9 to 1, and to Laplace for θ 0.15 to 0.85."
    )
    assert second.startswith("Laplace has lower mean squared error than MLE for θ 0.15 to 0.85, by up to 49%, and hi")


def test_a_winner_s_bias_is_said():
    # The MLE of an exponential rate has bias θ/(n − 1).
    rules = {"MLE": "mle", "Twice": lambda x: 2 / x.mean()}
    results = run(model={"use": "exponential", "n": 21}, truth={"theta": 1}, estimators=rules, replications=5000)
    leading = Findings(results).leading
    assert leading[0].startswith("MLE has the least mean squared error")
    bias, errors = re.search(r"So is MLE, by \+([\d.]+) \((\d+) Monte Carlo errors", " ".join(leading)).groups()
    assert abs(float(bias) - 0.05) < 4 * float(bias) / int(errors)


def test_no_bias_is_found_where_there_is_none(study):
    assert "biased" not in everything(study("point")) + everything(study("intervals"))


@pytest.mark.parametrize("loss", ["squared", {"use": "hypothesis", "null": 0}])
def test_size_leads_and_is_set_against_the_test_s_own_level(loss):
    def hasty(x):
        return {"estimate": x.mean(axis=1), "reject": abs(x.mean(axis=1)) * 2 > stats.norm.isf(0.1)}

    results = run(
        loss=loss,
        grid={"mu": [-1, 0, 1]},
        model={"use": "normal", "n": 4, "sd": 1},
        truth={"theta": "$mu"},
        estimators={"Strict": {"use": "z_test", "alpha": 0.01, "null": 0}, "Hasty": {"use": hasty, "vectorized": True}},
    )
    first, second, *_ = Findings(results).leading
    assert first.startswith("Hasty") and "at mu = 0" in first and first.endswith("is above the level of 5%.")
    assert float(re.search(r"([\d.]+)%", first)[1]) == pytest.approx(20, abs=4 * 0.4)
    assert second.startswith("Strict") and second.endswith("in line with the level of 1%.")
    assert ("has size" in first) == (loss != "squared")


def test_coverage_leads_a_study_of_intervals():
    results = run(
        loss="interval_score",
        grid={"n": [3, 10]},
        model={"use": "normal", "n": "$n"},
        truth={"theta": 0, "sd": 1},
        estimators={"t": "t_interval", "Wald": "wald_interval", "Half": {"use": "t_interval", "level": 0.5}},
    )
    first, second, third, *_ = Findings(results).leading
    assert first.startswith("Wald covers less than its nominal 95% throughout")
    truth = 100 - 200 * stats.t.sf(1.96 * (2 / 3) ** 0.5, 2)
    assert float(re.search(r"coverage is ([\d.]+)%", first)[1]) == pytest.approx(truth, abs=4 * 0.44)
    assert second.endswith("below the nominal 95%.") and third.endswith("below the nominal 50%.")


def test_a_jump_is_not_called_a_crossing():
    results = run(
        method="exact",
        loss={"use": "hypothesis", "null": 0},
        grid={"mu": [0, 1, 2]},
        model={"use": "normal", "n": 1, "sd": 1},
        truth={"theta": "$mu"},
        estimators={"Usual": "z_test", "Strict": {"use": "z_test", "alpha": 0.01}},
    )
    text = everything(results)
    assert "the order changes by a jump at mu ≈ 0." in text and "curves cross" not in text


def test_a_change_that_was_not_located_is_given_as_a_step():
    changes = OrderChanges.of({"crossings": "-1.5", "jumps_": None, "changes_between": "-2 to -1; 4 to 6"}, ["jumps"])
    assert changes.brief() == "at -1.5, within 4 to 6"


def test_direction_is_named_just_where_it_matters():
    estimators = {"MLE": "mle", "JS": "james_stein", "To the mean": {"use": "james_stein", "center": "mean"}}
    lines = everything(run(**MEANS, truth={"norm": "$size"}, estimators=estimators)).splitlines()
    [plain], [turned] = ([x for x in lines if x.startswith(name) and "than MLE" not in x][:1] for name in ("JS", "To"))
    assert "coordinates" not in plain and "(θ with equal coordinates)" in turned


def test_a_verdict_names_only_the_points_that_both_have():
    estimators = {"MLE": "mle", "JS": {"use": "james_stein", "when": "$size < 2"}}
    first = Findings(run(**MEANS, truth={"norm": "$size"}, estimators=estimators)).leading[0]
    assert first.startswith("JS dominates MLE") and "for size = 0 and 1" in first


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("troubled", "MLE has infinite risk under squared error for theta 0.05 to 0.65."),
        ("troubled", "Fragile, Dropping and Broken could not be judged."),
        ("troubled", "Cells where Fragile, Dropping and Broken failed are left out."),
        ("troubled", "get no verdict: Seer."),
        ("heavy", "has no upper bound here: the losses have a heavy tail."),
        ("heavy", "belongs to Bounded for n = 2, 3 and 4"),
        ("point", "Mean has the least mean squared error: 0.196, against 0.285 for Median."),
        ("alone", "There is no verdict"),
        ("coinciding", "B and C are tied with A under squared error for mu -2 to 2."),
        ("intervals", "Wald covers less than its nominal 95% at"),
        ("intervals", "for n = 4 and 30, mu = 0 and 0.5: nowhere shown to be below the nominal 95%."),
        ("priors_only", "With the prior Narrow, Half has the least Bayes risk under squared error"),
        ("plane", "The least mean absolute error belongs to"),
        ("tuned", "replications might settle it."),
    ],
)
def test_each_kind_of_result_has_its_sentence(study, name, sentence):
    assert sentence in everything(study(name))


@pytest.mark.parametrize("name", ["crowded", "plane"])
def test_a_large_study_has_few_findings_in_the_lead(study, name):
    found = Findings(study(name))
    assert 3 <= len(found.leading) <= 7 and len(summary(study(name))) < 3000
    assert found.others and not set(found.leading) & set(found.others)


def test_a_config_chooses_what_leads(study):
    assert set(_KINDS) == set(FINDINGS)
    first, second, *_ = Findings(study("stein", findings=["regret", "maximum_risk"])).leading
    assert "Posterior mean has no regret" in first and "least maximum" in second
    with pytest.raises(rs.InputError, match='Did you mean "regret"'):
        rs.Study(**MEANS, truth={"norm": "$size"}, estimators={"MLE": "mle"}, report={"findings": "regrets"})


def test_a_label_cannot_move_the_cursor():
    estimators = {"MLE": "mle", "J\x1b[2J\nS": "james_stein"}
    assert summary(run(**MEANS, truth={"norm": "$size"}, estimators=estimators)).startswith("J [2J S dominates MLE")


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
    assert "set by ‖θ‖ = signal·√p" in text["Data generation"]
    assert "p = 5 and 10; signal at 7 values from 0 to 3" in text["Data generation"]
    assert "MLE: the maximum likelihood estimate" in text["Estimators"]
    assert "The prior was normal (mean = 0, sd = 1)" in text["Estimators"]
    assert "a = (the number of directions shrunk) − 2" in text["Estimators"] and "g(θ" not in text["Estimators"]
    assert "20,000 independent data sets" in text["Performance measures"]
    assert f"riskstudy {rs.__version__}" in text["Software"] and "seed was 0" in text["Software"]


def test_prose_has_no_config_syntax():
    results = run(
        loss={"use": "squared", "average": True},
        grid={"size": [0, 1]},
        model={"use": "normal_means", "p": 4},
        truth={"theta": ["$size", 0, 0, 2]},
        estimators={"MLE": "mle", "Plus": {"use": "james_stein", "positive_part": True, "center": "mean"}},
    )
    told = " ".join(paragraph for paragraphs in methods(results).values() for paragraph in paragraphs)
    found = everything(results)
    assert "squared error per coordinate" in found and "may differ in other directions" in found
    assert "replaced by zero wherever it would be negative" in told
    assert not re.findall(r"\[truth\]|\$|True|\w=|\b[a-z]{2,}_[a-z]{2,}|\bmle\b", f"{found} {told}")


def test_a_ratio_that_does_not_move_is_said_to_stay(study):
    assert "for James-Stein, and stays at 0.5 for Posterior mean." in everything(study("stein"))


def test_the_winner_is_never_shown_with_the_higher_risk():
    # The mean's risk has a formula. The rival's has none, and exceeds it by far less than either's error.
    rules = {"Mean": "mle", "Stretched": {"use": lambda x: 1.002 * x.mean(axis=1), "vectorized": True}}
    for seed in range(4):
        results = run(model={"use": "normal", "n": 1, "sd": 1}, truth={"theta": 0}, estimators=rules, seed=seed)
        own, other = re.search(r"^Mean has the least .*: ([\d.]+), against ([\d.]+)", summary(results)).groups()
        assert float(own) < float(other)


@pytest.mark.parametrize("weights", [{}, {"false_rejection": 5}, {"false_rejection": "$cost", "false_acceptance": 2}])
def test_a_lone_test_that_gives_a_p_value_is_scored_and_its_risk_jumps_at_the_null(weights):
    test = {"use": lambda x: {"p_value": 2 * stats.norm.sf(abs(x[:, 0]))}, "vectorized": True}
    results = run(
        loss={"use": "hypothesis", "null": 0, **weights},
        grid={"mu": [-2, -1, 0, 1, 2]} | ({"cost": [5]} if "$cost" in weights.values() else {}),
        model={"use": "normal", "n": 1, "sd": 1},
        truth={"theta": "$mu"},
        estimators={"z": test},
    )
    null = results.risk.query("mu == 0").iloc[0]
    assert abs(null.estimate - (0.25 if weights else 0.05)) < 4 * null.mcse
    assert summary(results).startswith("z has size")
    pieces = [
        line.get_xdata().tolist() for line in rs.plot.risk_curves(results).axes[0].lines if line.get_label() == "z"
    ]
    assert pieces == [[-2, -1], [0], [1, 2]]


def test_a_crossing_is_told_even_if_the_loss_beyond_it_is_within_the_tolerance():
    rules = {"MLE": "mle", "Hard": {"use": "james_stein", "a": 17, "positive_part": True}}
    keys = {"model": {"use": "normal_means", "p": 10}, "truth": {"norm": "$norm"}, "grid": {"norm": [0, 2, 4, 200]}}
    assert "and slightly higher elsewhere; the curves cross at norm ≈ 4.4." in summary(run(**keys, estimators=rules))


def test_a_maximum_over_the_grid_is_not_passed_off_as_one_over_its_range():
    rules = {"MLE": "mle", "Hodges": {"use": lambda x: x[:, 0] * (abs(x[:, 0]) > 0.03), "vectorized": True}}
    keys = {"model": {"use": "normal", "n": 1, "sd": 0.001}, "truth": {"theta": "$mu"}, "grid": {"mu": [-1, 0, 1]}}
    assert "Between the grid's points, Hodges does worse." in everything(run(**keys, estimators=rules))


def test_bias_and_coverage_are_told_where_failures_were_dropped():
    def positive(x):
        return {"estimate": np.where(x[:, 0] > 1, x[:, 0], np.nan), "se": np.ones(len(x))}

    rules = {"Picky": {"use": positive, "vectorized": True, "on_failure": "drop"}}
    text = everything(run(model={"use": "normal", "n": 1, "sd": 1}, truth={"theta": 0}, estimators=rules))
    left_out = r"\. Data sets on which Picky failed are left out\."
    bias = re.search(rf"Picky is clearly biased, by \+([\d.]+){left_out}", text)[1]
    assert float(bias) == pytest.approx(stats.truncnorm.mean(1, np.inf), abs=4 * 0.012)
    assert re.search(f"Picky covers less than its nominal 95%: its coverage is 8.*{left_out}", text)
