"""Rules for many Poisson and binomial means, against closed forms, SciPy and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app

SIZES = np.array([3, 40, 12, 7, 100, 25, 25, 9])
COUNTS = np.array([0, 31, 2, 7, 35, 4, 4, 1])
MODELS = {
    "poisson": (rs.models.PoissonMeans(p=8, exposure=SIZES), lambda theta: stats.poisson.pmf(COUNTS, SIZES * theta)),
    "binomial": (rs.models.BinomialMeans(p=8, n=SIZES), lambda theta: stats.binom.pmf(COUNTS, SIZES, theta)),
}


def test_clevenson_and_zideks_risk_is_the_closed_form():
    risk = (
        rs.Study(
            model={"use": "poisson_means", "p": 10},
            grid={"total": [1, 10, 50]},
            truth={"theta": "$total / 10"},
            loss={"use": "weighted_squared", "weight": "1 / theta"},
            estimators={"CZ": "clevenson_zidek", "MLE": "mle"},
            replications=10_000,
            challenge=False,
        )
        .run()
        .risk
    )
    assert (abs(risk.estimate - [1.069617, 10, 5.384131, 10, 8.582963, 10]) < 4 * risk.mcse).all()


@pytest.mark.parametrize("size", [{"exposure": 1}, {"trials": 10**10}])
def test_the_npmle_leaves_large_counts_far_apart_as_they_are(size):
    fit = rs.fit(np.random.default_rng(0).poisson([1e9, 2e9, 3e9, 5e9]), estimators="npmle", **size)
    assert (abs(fit["npmle"] - fit["value"]) < 0.05 * fit["sd"]).all()


def test_a_count_that_is_whole_but_for_rounding_is_that_count():
    assert rs.fit([0.07 * 100, 4], trials=[0.29 * 100, 50], estimators="mle")["mle"].tolist() == [7 / 29, 4 / 50]


def test_robbins_is_its_formula():
    x = [0, 0, 0, 1, 1, 2, 4, 5]
    expected = [(own + 1) * x.count(own + 1) / x.count(own) / 2 for own in x]
    assert rs.estimate(rs.models.PoissonMeans(p=8, exposure=2), "robbins", x)["estimate"] == pytest.approx(expected)
    with pytest.raises(rs.InputError, match="same exposure"):
        rs.estimate(MODELS["poisson"][0], "robbins", x)


@pytest.mark.parametrize("family", MODELS)
def test_any_scalar_prior_works_by_coordinate(family):
    (model, likelihood), law = MODELS[family], stats.truncnorm(-1, 3, 0.25, 0.25)
    mass, first, second = (
        integrate.quad_vec(lambda t, k=k: t**k * law.pdf(t) * likelihood(t), 0, 1)[0] for k in (0, 1, 2)
    )
    post = rs.posterior(model, law, COUNTS)
    assert post.mean() == pytest.approx(first / mass, rel=1e-6)
    assert post.bayes_action(rs.losses.WeightedSquared(weight="theta")) == pytest.approx(second / first, rel=1e-6)
    assert post.log_evidence() == pytest.approx(np.log(mass).sum())


@pytest.mark.parametrize("family", MODELS)
def test_the_conjugate_posterior_mean_has_an_exact_risk(family):
    rule = {"use": "posterior_mean", "prior": "jeffreys"}
    expected = (COUNTS + 0.5) / (SIZES + (family == "binomial"))
    assert rs.estimate(MODELS[family][0], rule, COUNTS)["estimate"] == pytest.approx(expected)
    row = rs.Study(model=MODELS[family][0], truth={"theta": 0.3}, estimators={"B": rule}).run().risk.iloc[0]
    assert abs(row.estimate - row.exact) < 4 * row.mcse


@pytest.mark.parametrize("family", MODELS)
def test_empirical_bayes_maximises_the_marginal_likelihood(family):
    def minus_log(logs):
        a, b = np.exp(logs)
        law = stats.nbinom(a, b / (b + SIZES)) if family == "poisson" else stats.betabinom(SIZES, a, b)
        return -law.logpmf(COUNTS).sum()

    a, b = np.exp(optimize.minimize(minus_log, [0, 0], method="Nelder-Mead", options={"xatol": 1e-7}).x)
    expected = (COUNTS + a) / (SIZES + b + a * (family == "binomial"))
    assert rs.estimate(MODELS[family][0], "empirical_bayes", COUNTS)["estimate"] == pytest.approx(expected, rel=1e-5)


def test_empirical_bayes_by_moments_matches_the_sample_variance():
    share = COUNTS.mean() / COUNTS.var(ddof=1)
    ours = rs.estimate(rs.models.PoissonMeans(p=8), {"use": "empirical_bayes", "method": "moments"}, COUNTS)
    assert ours["estimate"] == pytest.approx(share * COUNTS.mean() + (1 - share) * COUNTS)


@pytest.mark.parametrize("counts", [[0, 0, 0], [5, 5, 5], [2, 3, 2], [1]])
@pytest.mark.parametrize("size", ["trials", "exposure"])
def test_counts_that_vary_too_little_are_pooled_but_keep_an_interval(counts, size):
    table = rs.fit(counts, **{size: 5}).table
    assert table.empirical_bayes.tolist() == pytest.approx([np.mean(counts) / 5] * len(counts))
    family = rs.models.Binomial if size == "trials" else rs.models.Poisson
    pooled = [sum(counts)] + [0] * (5 * len(counts) - 1) * (size == "exposure")
    low, high = rs.posterior(family(n=5 * len(counts)), "jeffreys", pooled).interval(0.8)
    assert ((table.empirical_bayes_lower < low) & (high < table.empirical_bayes_upper)).all()


@pytest.mark.parametrize("family", MODELS)
def test_the_npmle_is_the_limit_of_em_on_a_fine_grid(family):
    grid = np.linspace(0, 1, 1001)[:, None]
    likelihood, weights = MODELS[family][1](grid), np.full(len(grid), 1 / len(grid))
    for _ in range(5000):
        weights *= likelihood @ (1 / (weights @ likelihood)) / 8
    expected = (weights * grid[:, 0]) @ likelihood / (weights @ likelihood)
    assert rs.estimate(MODELS[family][0], "npmle", COUNTS)["estimate"] == pytest.approx(expected, abs=2e-3)


def test_fit_takes_columns_of_counts_and_trials(tmp_path):
    pd.DataFrame({"hits": COUNTS, "at bats": SIZES}).to_csv(data := tmp_path / "in.csv", index=False)
    options = ["--value", "hits", "--trials", "at bats", "--estimator", "jeffreys", "--no-plot"]
    assert CliRunner().invoke(app, ["fit", str(data), *options, "--out", str(tmp_path / "out.csv")]).exit_code == 0
    upper = special.betaincinv(COUNTS + 0.5, SIZES - COUNTS + 0.5, 0.975)
    assert pd.read_csv(tmp_path / "out.csv").jeffreys_upper.tolist() == pytest.approx(upper)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 0.4], {"trials": 5}, "0.4 at index 1 is not a count"),
        ([1, 6], {"trials": 5}, "more than its trials"),
        ([1, 0], {"exposure": [2, 0]}, "exposure: 0 at index 1"),
        ([1, 0], {"trials": 1e15}, "over the limit"),
        ([1, 2], {"trials": 4.5}, "whole number"),
        ([1, 2], {"trials": 5, "sd": 1}, "one of"),
        ([1, 2], {"trials": 5, "estimators": "robbins"}, "poisson_means"),
    ],
)
def test_fit_names_what_is_wrong_with_counts(values, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit(values, **options)


def test_a_truth_given_by_its_norm_must_be_in_range():
    with pytest.raises(rs.InputError, match="outside the model's range"):
        rs.Study(model=MODELS["binomial"][0], truth={"norm": 9}, estimators={"MLE": "mle"}).run()


def test_the_search_finds_unequal_rates_at_which_shrinking_to_their_mean_loses():
    study = rs.Study(
        model={"use": "binomial_means", "p": 6, "n": 10},
        grid={"rate": [0.3, 0.5]},
        truth={"theta": "$rate"},
        estimators={
            "Pooled": {"use": lambda x: x.mean(axis=1, keepdims=True) / 10 + 0 * x, "vectorized": True},
            "MLE": "mle",
        },
        replications=500,
        challenge=True,
    )
    assert tuple(study.run(workers=1).dominance.loc[0, ["verdict", "scope"]]) == ("dominates", "range")
