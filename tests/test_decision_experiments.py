"""What the experiments on Bayesian decisions say to look for is there."""

import numpy as np
import pytest
from scipy import stats


def wide(table, index):
    return table.dropna(subset="estimate").pivot(index=index, columns="estimator", values="estimate")


def measure(results, name, estimator):
    return results.measures.query("measure == @name and estimator == @estimator")


def assert_near(rows, expected):
    assert len(rows)
    assert (abs(rows.estimate - expected) <= 4 * rows.mcse).all()


def test_prior_sensitivity(experiment):
    results = experiment("prior_sensitivity")
    tight = results.risk.query("estimator == 'Tight normal'")
    assert_near(tight, (tight.n + 16 * tight.theta**2) / (tight.n + 4) ** 2)
    cauchy = wide(results.risk, ["n", "theta"])["Tight Cauchy"][2]
    assert cauchy[0] < 0.1 and cauchy[4] < 0.75 * cauchy.max()
    assert list(wide(results.bayes_risk, ["prior", "n"]).idxmin(axis=1)[:3]) == ["Tight normal"] * 2 + ["Vague normal"]


def test_large_samples(experiment):
    results = experiment("large_samples")
    wrong = results.risk.query("estimator == 'Mean, wrong prior' and status == 'ok'")
    assert_near(wrong, wrong.n * (wrong.n + 32) / (wrong.n + 2) ** 2)
    coverage = measure(results, "coverage", "Interval, wrong prior").estimate
    assert coverage.is_monotonic_increasing and coverage.iloc[-1] > 0.94


def test_each_bayes_rule_wins_under_its_own_loss(experiment):
    risks = wide(experiment("losses").bayes_risk, "loss")
    assert list(risks.idxmin(axis=1).str.lower()) == list(risks.index)
    assert risks.MLE["entropy"] == np.inf


def test_lindleys_paradox(experiment):
    results = experiment("testing")
    sizes = results.risk.query("signal == 0 and estimator == 'Bayes test'")
    assert_near(sizes, stats.chi2.sf((1 + 1 / sizes.n) * np.log1p(sizes.n), 1))
    z = measure(results, "rejection_rate", "z test")
    assert_near(z, stats.norm.sf(1.959964 - z.signal) + stats.norm.sf(1.959964 + z.signal))
    assert measure(results, "mean null_probability", "Bayes test").query("signal == 2").estimate.is_monotonic_increasing
    assert set(wide(results.bayes_risk, "n").idxmin(axis=1)) == {"Bayes test"}


def test_intervals(experiment):
    results = experiment("intervals")
    exact = measure(results, "coverage", "Clopper-Pearson")
    assert (exact.estimate + 4 * exact.mcse.fillna(0) >= 0.95).all()
    assert_near(measure(results, "coverage", "Wald").query("n == 10 and theta == 0.01"), 1 - 0.99**10)
    assert set(wide(results.bayes_risk, "n").idxmin(axis=1)) == {"Uniform, equal tails"}


def test_regression(experiment):
    results = experiment("regression")
    risks = wide(results.risk, "theta")
    assert list(risks.index[risks["Mean, N(1, 0.5²)"] < risks["Least squares"]][[0, -1]]) == [0.25, 1.75]
    assert_near(results.risk.query("estimator == 'Least squares'"), 1 / 3.25)
    assert_near(measure(results, "coverage", "Interval, Jeffreys"), 0.95)


def test_nuisance(experiment):
    results = experiment("nuisance")
    risks, plugged = wide(results.risk, "n"), measure(results, "coverage", "Plugged in")
    np.testing.assert_allclose(risks["Integrated out"], risks["Student"], rtol=1e-9)
    assert_near(measure(results, "coverage", "Student"), 0.95)
    assert_near(plugged, 1 - 2 * stats.t.sf(1.959964 * np.sqrt(1 - 1 / plugged.n), plugged.n - 1))
    assert_near(measure(results, "coverage", "Fixed at 1"), 1 - 2 * stats.norm.sf(1.959964 / 1.5))


def test_prediction(experiment):
    results = experiment("prediction")
    scores = wide(results.risk.query("loss == 'log_score'"), "n")
    assert (scores["Bayes density"] < scores["Plug-in density"]).all()
    assert scores.loc[100].to_numpy() == pytest.approx(stats.norm.entropy(), abs=0.03)
    assert_near(measure(results, "coverage", "Bayes interval"), 0.95)
    points = results.risk.query("loss == 'squared' and status == 'ok'")
    assert_near(points, 1 + 1 / points.n)


def test_cauchy_location(experiment):
    risk = experiment("cauchy_location").risk
    assert set(risk.query("estimator == 'Mean'").status) <= {"heavy_tail", "infinite"}
    risks = wide(risk, "n")
    assert ((2 / risks.index < risks.Pitman) & (risks.Pitman < risks.MLE) & (risks.Median > risks.MLE)).all()
