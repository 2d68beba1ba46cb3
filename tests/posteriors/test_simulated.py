"""The quicker, rougher posteriors of a simulation, against plain sums on fine grids."""

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.estimators.base import Estimator, Problem
from riskstudy.models.target import Target
from riskstudy.posteriors.choose import updater

M = rs.models
TWO_HUMPS = {"use": "mixture", "components": [{"use": "normal", "mean": mean, "sd": 0.5} for mean in (-2, 2)]}


def rule(use, prior, model, target="theta"):
    problem = Problem(model, Target.parse(target, model), (), simulated=True)
    return Estimator.parse({"use": use, "prior": prior}).rule(problem).decide


def by_sums(logs, theta):
    """The mean, median, mode, equal-tailed and HPD ends, E|θ|³, log evidence and sd, on a fine, even grid."""
    weights, step = np.exp(logs - logs.max()), theta[1] - theta[0]
    evidence, weights = logs.max() + np.log(weights.sum() * step), weights / weights.sum()
    median, lower, upper = np.interp([0.5, 0.025, 0.975], weights.cumsum() - weights / 2, theta)
    order, mean = np.argsort(-weights), weights @ theta
    region = theta[order[weights[order].cumsum() < 0.95]]
    summaries = mean, median, theta[order[0]], lower, upper, region.min(), region.max()
    return np.array(summaries), weights @ abs(theta) ** 3, evidence, np.sqrt(weights @ (theta - mean) ** 2)


@pytest.mark.parametrize(
    ("kind", "family", "options", "n", "prior"),
    [
        (M.Location, "t", {"df": 4}, 12, stats.logistic(0, 1.5)),
        (M.Location, "cauchy", {}, 3, stats.norm(0, 2)),
        (M.Location, "gumbel_r", {"scale": 2}, 70, stats.t(3)),
        (M.Location, "laplace", {}, 9, stats.norm()),
        (M.Location, "gamma", {"a": 5}, 10, stats.laplace()),
        (M.Location, "gamma", {"a": 2}, 6, stats.norm()),
        (M.Location, "logistic", {}, 6, stats.norm(-1, 0.3)),
        (M.Scale, "fisk", {"c": 2.5}, 14, stats.gamma(2)),
        (M.Scale, "gumbel_r", {"loc": 3}, 8, stats.halfnorm(0, 2)),
    ],
)
@np.errstate(over="ignore")
def test_summaries_of_a_location_or_scale(kind, family, options, n, prior):
    model = kind(family=family, n=n, **options)
    data = model.sample({"theta": 1.3}, 4, np.random.default_rng(0))
    post = updater(model, prior, simulated=True)(data)
    regions = post.hpd(0.95)
    hull = np.nanmin(regions, axis=(1, 2)), np.nanmax(regions, axis=(1, 2))
    found = np.array([post.mean(), post.median(), post.mode(), *post.interval(0.95), *hull])
    cubes = post.marginal().map(lambda theta: abs(theta) ** 3).mean()
    for row, x in enumerate(data):
        theta = np.linspace(
            *np.clip(found[0, row] + np.ptp(found[3:5, row]) * np.array([-3, 3]), *prior.support()), 12_001
        )[1:]
        law = getattr(stats, family)(**options, **{model.role: theta[:, None]})
        summaries, cube, evidence, sd = by_sums(law.logpdf(x).sum(axis=1) + prior.logpdf(theta), theta)
        smooth, on_nodes = [0, 1, 3, 4], [2, 5, 6]
        np.testing.assert_allclose(found[smooth, row], summaries[smooth], rtol=0, atol=1e-3 * sd)
        np.testing.assert_allclose(found[on_nodes, row], summaries[on_nodes], rtol=0, atol=2 * (theta[1] - theta[0]))
        assert cubes[row] == pytest.approx(cube, rel=1e-3)
        assert post.log_evidence()[row] == pytest.approx(evidence, abs=2e-3)
    assert np.isfinite(post.grid.error).all()


@pytest.mark.parametrize(("n", "gap"), [(4, 3), (6, 40), (20, 12), (20, 300), (200, 4)])
def test_two_clusters_of_data_make_two_peaks(n, gap):
    noise = 0.2 * np.random.default_rng(1).standard_normal(n // 2)
    x, theta = np.append(noise, gap - noise), np.linspace(-20, gap + 20, 20_001)
    prior = stats.norm(0, gap)
    (mean, *_), _, _, sd = by_sums(-np.log1p((x[:, None] - theta) ** 2).sum(axis=0) + prior.logpdf(theta), theta)
    post = updater(M.Location(family="cauchy", n=n), prior, simulated=True)(x[None])
    assert post.mean() == pytest.approx(mean, abs=2e-3 * sd)
    assert post.mode() < gap / 2


def spiked(theta):
    return np.logaddexp(-(theta**2) / 8, 3 - ((theta - 0.7) / 0.02) ** 2)


@pytest.mark.parametrize(
    "prior",
    [
        stats.cauchy(0, 0.002),
        stats.norm(40, 0.5),
        stats.uniform(-1, 2.5),
        TWO_HUMPS,
        {"use": spiked, "vectorized": True},
        {"use": "point_and_slab", "slab": "normal"},
    ],
)
def test_priors_that_the_nodes_might_miss(prior):
    model = M.Location(family="t", df=3, n=8)
    data = model.sample({"theta": 1.2}, 12, np.random.default_rng(2))
    rough, accurate = (updater(model, prior, simulated=simulated)(data) for simulated in (True, False))
    assert (abs(rough.mean() - accurate.mean()) < 2e-3 * accurate.sd()).all()
    assert (abs(rough.mode() - accurate.mode()) < 2e-3 * accurate.sd()).all()


def test_the_mode_at_a_corner_that_the_model_does_not_declare():
    model = M.Scale(family="triang", c=0.3, n=25)
    data = model.sample({"theta": 1.0}, 24, np.random.default_rng(7))
    rough, accurate = (updater(model, stats.lognorm(0.3), simulated=simulated)(data) for simulated in (True, False))
    assert (abs(rough.mode() - accurate.mode()) < 1e-2 * accurate.sd()).all()


def test_a_linex_action_and_one_that_a_heavy_tail_rules_out():
    data = np.random.default_rng(8).standard_normal((5, 4))
    found = updater(M.Location(family="norm", n=4), "flat", simulated=True)(data).log_mgf(-2)
    np.testing.assert_allclose(found, -2 * data.mean(axis=1) + 0.5, atol=1e-4)
    assert (updater(M.Location(family="t", df=30, n=4), "flat", simulated=True)(data).log_mgf(-0.1) == np.inf).all()


def test_a_pole_of_the_prior_is_the_mode_and_a_heavy_tail_leaves_no_mean():
    data = np.random.default_rng(3).logistic(6, size=(3, 10))
    assert not rule("posterior_mode", {"use": "gamma", "shape": 0.5}, M.Location(family="logistic", n=10))(data).any()
    no_mean = rule("posterior_mean", "flat", M.Location(family="t", df=5, n=10), "exp(theta)")(data)
    assert not np.isfinite(no_mean["estimate"] if isinstance(no_mean, dict) else no_mean).any()
    assert (rule("posterior_mean", "flat", M.Scale(family="halfcauchy", n=2))(abs(data[:, :2])) == np.inf).all()


def test_a_target_that_is_one_only_between_two_nodes():
    data = np.random.default_rng(4).standard_normal((20, 5))
    found = rule("posterior_mean", "flat", M.Location(family="norm", n=5), "abs(theta - 0.1) < 0.05")(data)
    law = stats.norm(data.mean(axis=1), 5**-0.5)
    np.testing.assert_allclose(found, law.cdf(0.15) - law.cdf(0.05), atol=2e-4)


def mirrored(x, theta):
    return -((x - theta[:, None] ** 2) ** 2).sum(axis=1) / 2


def swapped(x, theta, other):
    return np.logaddexp(*(-((x - mean[:, None]) ** 2) / 2 for mean in (theta, other))).sum(axis=1)


def test_the_far_peak_of_a_users_likelihood():
    def one(theta, rng, size):
        return rng.normal(theta**2, size=(size, 4))

    def two(theta, other, rng, size):
        return rng.normal(np.stack([theta, other] * 2, axis=-1), size=(size, 4))

    model = rs.Model.parse({"use": one, "log_likelihood": mirrored, "vectorized": True})
    mean = updater(model, stats.norm(1, 3), simulated=True)(np.full((1, 4), 25.0)).mean()
    assert mean == pytest.approx(5 * np.tanh(5 / 9), abs=0.005)
    model = rs.Model.parse({"use": two, "log_likelihood": swapped, "vectorized": True})
    post = updater(model, dict.fromkeys(["theta", "other"], stats.norm(10, 30)), simulated=True)(
        np.array([[0, 20, 0, 20.0]])
    )
    assert post.mean() == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize("n", [5, 40])
def test_the_table_for_a_normal_sample(n):
    model, prior = M.Normal(n=n), {"theta": stats.t(3), "sd": stats.halfnorm(0, 2)}
    statistic = model.statistic(model.sample({"theta": 1.0, "sd": 1.2}, 3, np.random.default_rng(5)))
    interval = rule("credible_interval", prior, model)(statistic)
    found = np.array([rule("posterior_mean", prior, model)(statistic), interval["lower"], interval["upper"]])
    theta, sd = np.linspace(-11, 13, 6001), np.exp(np.linspace(-3, 2.5, 120))[:, None]
    for row, (mean, rms) in enumerate(statistic):
        logs = -n * ((theta - mean) ** 2 + rms**2) / (2 * sd**2) - (n - 1) * np.log(sd) + prior["sd"].logpdf(sd)
        summaries, _, _, spread = by_sums(np.logaddexp.reduce(logs) + prior["theta"].logpdf(theta), theta)
        np.testing.assert_allclose(found[:, row], summaries[[0, 3, 4]], rtol=0, atol=3e-4 * spread)


def test_the_table_for_two_coefficients():
    x, prior = np.array([[1, 0.5], [1, -1], [1, 2], [1, 1]]), stats.logistic(0.5)
    model, theta = M.Regression(x=x), np.stack(np.meshgrid(*[np.linspace(-7, 8, 151)] * 2), axis=-1).reshape(-1, 2)
    data = model.sample({"theta": np.array([2, -1.0])}, 3, np.random.default_rng(6))
    weights = np.exp(-np.square(data[:, None] - theta @ x.T).sum(axis=2) / 2) * prior.pdf(theta).prod(axis=1)
    found = rule("posterior_mean", prior, model)(model.statistic(data))
    np.testing.assert_allclose(found, weights @ theta / weights.sum(axis=1)[:, None], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "prior"),
    [
        (M.Location(family="cauchy", n=6), stats.logistic()),
        (M.Scale(family="t", df=3, n=20), stats.gamma(2)),
        (M.Normal(n=12), {"theta": stats.t(3), "sd": stats.gamma(2)}),
    ],
)
def test_a_row_has_the_same_digits_in_any_batch(model, prior):
    def answers(rows):
        points = [rule(use, prior, model)(rows) for use in ("posterior_mean", "posterior_median", "posterior_mode")]
        return np.array([*points, rule("hpd_interval", prior, model)(rows)["upper"]])

    statistic = model.statistic(model.sample(dict.fromkeys(model.parameters, 1.5), 300, np.random.default_rng(0)))
    whole = answers(statistic)
    for rows in (slice(5, 6), slice(93, 200)):
        np.testing.assert_array_equal(answers(statistic[rows]), whole[:, rows])


def test_rules_that_share_a_grid_have_the_risks_that_they_have_alone():
    def risks(*estimators):
        model, named = M.Location(family="t", df=3, n=6), {str(each): each for each in estimators}
        study = rs.Study(model=model, truth={"theta": 1}, estimators=named, replications=300, challenge=False)
        return study.run(workers=1, progress=False).risk.set_index("estimator").estimate

    rules = [
        {"use": f"posterior_{use}", "prior": {"use": "normal", "sd": sd}}
        for use, sd in [("mean", 1), ("mode", 1), ("mode", 2)]
    ]
    together = risks(*rules)
    assert together.nunique() == 3
    for each in rules[1:]:
        assert risks(each).item() == together[str(each)]


def test_one_data_set_keeps_its_digits():
    x, model = np.array([0.3, 1.9, -0.4, 2.2]), M.Location(family="norm", n=4)
    found = rs.estimate(model, {"use": "posterior_median", "prior": "normal"}, x)["estimate"]
    assert found == pytest.approx(x.sum() / 5, abs=1e-9)
