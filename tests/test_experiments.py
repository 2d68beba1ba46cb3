"""The committed results agree with a fresh run, and the first four experiments with closed forms."""

from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.study.cache.names import Names
from riskstudy.study.config import read_toml
from riskstudy.study.planning.factors import parse_grid
from riskstudy.study.running.jobs import jobs_for
from riskstudy.study.starter import shipped
from riskstudy.study.workers.payloads import packed, unpacked

ROOT = Path(__file__).parent.parent
COSTLY = {
    "batting",
    "covariance",
    "eight_schools",
    "empirical_bayes",
    "logistic",
    "meta_analysis",
    "minimax",
    "needles_and_straw",
    "poisson_means",
    "ridge",
    "selection",
    "shrinkage",
}
"""These are run again on a part of their grids, which changes none of the risks there."""


def agrees(table, values):
    np.testing.assert_allclose(table.exact, values, rtol=1e-7, atol=1e-12)
    assert (abs(table.estimate - values) <= 4 * table.mcse + 1e-12).all()


def verdicts(results, estimator, rival):
    return results.dominance.query("estimator == @estimator and rival == @rival")


def james_stein(p, norm, a):
    return float(p - (2 * a * (p - 2) - a**2) * mpmath.hyp1f1(1, p / 2, -(norm**2) / 2) / (p - 2))


def cells_of(table):
    return table.loc[:, :"loss"].astype(object)


def on_every_third_level(config):
    grid = {}
    for factor, levels in parse_grid(read_toml(config)["grid"], reserved={}).items():
        kept = levels[::-3][::-1]
        grid[factor] = dict(kept) if isinstance(kept[0].shown, str) else [level.value for level in kept]
    return rs.load(config, grid=grid, challenge=False).run(workers=1, progress=False)


@pytest.mark.parametrize("name", shipped())
def test_the_committed_tables_agree_with_a_fresh_run(experiment, name):
    """Streams may differ between NumPy builds, so the numbers need only agree within their errors."""
    stored, config = rs.read_results(ROOT / "results" / name), shipped()[name]
    fresh = on_every_third_level(config) if name in COSTLY else experiment(name)
    as_given = {"grid": read_toml(config).get("grid", {}), "challenge": read_toml(config).get("challenge")}
    as_the_command_runs_it = fresh.manifest["config"] | as_given | {"isolate": True}
    assert stored.manifest["config"] == as_the_command_runs_it, "run `make experiment`"
    for old, new in ((stored.risk, fresh.risk), (stored.bayes_risk, fresh.bayes_risk)):
        if name in COSTLY:
            old = cells_of(new).merge(old.astype(cells_of(old).dtypes))
        assert cells_of(old).equals(cells_of(new))
        assert ((old.status == "infinite") == (new.status == "infinite")).all()
        allowed = 5 * np.hypot(old.mcse, new.mcse).fillna(0) + 1e-6 * abs(old.estimate)
        assert (abs(old.estimate - new.estimate) <= allowed)[old.status == "ok"].all()


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_study_can_be_sent_and_keeps_its_names_there(shipped_study, name):
    jobs = jobs_for(shipped_study(name).plan.entries)
    for job, keys in list(jobs.items())[:: 1 + len(jobs) // 4]:
        sent = unpacked(packed(keys))
        assert [Names(()).of(key) for key in sent[:3]] == [Names(()).of(key) for key in keys[:3]]
        assert len(sent) == len(job.cells)


def test_stein(experiment):
    risk = experiment("stein").risk
    risk = risk.assign(norm=risk.signal * risk.p**0.5).set_index("estimator")
    agrees(rows := risk.loc["MLE"], rows.p)
    agrees(rows := risk.loc["James-Stein"], [james_stein(row.p, row.norm, row.p - 2) for row in rows.itertuples()])
    agrees(rows := risk.loc["Posterior mean"], (rows.p + rows.norm**2) / 4)
    agrees(rows := risk.loc["Positive part"], rows.exact)
    bayes = experiment("stein").bayes_risk.set_index("estimator")
    agrees(rows := bayes.loc["James-Stein"], rows.p / 2 + 1)
    agrees(rows := bayes.loc["Posterior mean"], rows.p / 2)
    assert list(verdicts(experiment("stein"), "James-Stein", "MLE").verdict) == ["dominates"] * 4
    assert list(verdicts(experiment("stein"), "Positive part", "James-Stein").verdict) == ["dominates"] * 4
    crossing = verdicts(experiment("stein"), "Posterior mean", "MLE")
    np.testing.assert_allclose(crossing.crossings.astype(float), [3**0.5] * 4, atol=0.02)


def test_stein_family(experiment):
    rows = experiment("stein_family").risk.dropna(subset="c")
    agrees(rows, [james_stein(row.p, row.norm, row.c * (row.p - 2)) for row in rows.itertuples()])
    assert set(rows.c[rows.groupby(["p", "norm"]).estimate.idxmin()]) == {1}
    for label, c in rows.groupby("estimator").c.first().items():
        expected = {0: "equivalent", 2: "equivalent"}.get(c, "dominates" if c < 2 else "dominated")
        assert set(verdicts(experiment("stein_family"), label, "MLE").verdict) == {expected}


def test_bayes_vs_frequentist(experiment):
    def estimates(label, n):
        x = np.arange(n + 1)
        return {
            "MLE": x / n,
            "Mean, uniform": (x + 1) / (n + 2),
            "Median, uniform": stats.beta.median(x + 1, n - x + 1),
            "Median, Jeffreys": stats.beta.median(x + 0.5, n - x + 0.5),
            "Mean, Beta(2, 8)": (x + 2) / (n + 10),
            "Minimax": (x + n**0.5 / 2) / (n + n**0.5),
        }[label]

    results = experiment("bayes_vs_frequentist")
    for (label, n), rows in results.risk.groupby(["estimator", "n"]):
        x, theta = np.arange(n + 1)[:, None], rows.theta.to_numpy()
        agrees(rows, (stats.binom.pmf(x, n, theta) * (estimates(label, n)[:, None] - theta) ** 2).sum(axis=0))
    for row in results.bayes_risk.itertuples():
        (a, b), x = {"Uniform": (1, 1), "Beta(2, 8)": (2, 8), "Beta(8, 2)": (8, 2)}[row.prior], np.arange(row.n + 1)
        mean, variance = stats.beta.stats(a + x, b + row.n - x)
        value = stats.betabinom.pmf(x, row.n, a, b) @ (variance + (estimates(row.estimator, row.n) - mean) ** 2)
        assert abs(row.estimate - value) < 4 * row.mcse


def test_bayes_vs_frequentist_normal(experiment):
    results, variances = experiment("bayes_vs_frequentist_normal"), {"N(0, 1)": 1, "N(0, 0.5²)": 0.25}
    for prior, variance in variances.items():
        rows = results.risk[results.risk.estimator == f"Bayes {prior}"]
        weight = rows.n * variance / (1 + rows.n * variance)
        agrees(rows, weight**2 / rows.n + ((1 - weight) * rows.theta) ** 2)
        for row in verdicts(experiment("bayes_vs_frequentist_normal"), f"Bayes {prior}", "MLE").itertuples():
            edge = (2 * variance + 1 / row.n) ** 0.5
            np.testing.assert_allclose([float(x) for x in row.crossings.split(";")], [-edge, edge], atol=0.05)
        assert set(results.best.estimator[results.best.prior == prior]) == {f"Bayes {prior}"}


def test_generalized_bayes(experiment):
    risk = experiment("generalized_bayes").risk
    agrees(risk, np.where(risk.estimator == "Tilted prior", 2, 1))
    assert list(verdicts(experiment("generalized_bayes"), "MLE", "Tilted prior").verdict) == ["dominates"]
