import numpy as np
import pytest
from scipy import integrate, stats

from riskstudy.core.errors import InputError
from riskstudy.models.noise import RandomNoise
from riskstudy.models.normal_means import NormalMeans
from riskstudy.posteriors.choose import updater
from riskstudy.posteriors.lattice import Hierarchy, Lattice
from riskstudy.priors.base import bind

EFFECTS, SDS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
HALF_CAUCHY = {"mu": {"use": "normal", "sd": 5}, "tau": {"use": "scipy", "name": "halfcauchy", "scale": 5}}
SCHOOLS = [
    (HALF_CAUCHY, [6.212, 4.940, 3.927, 4.757, 3.615, 4.043, 6.297, 4.854]),
    ({}, [11.400, 7.895, 6.131, 7.645, 5.126, 6.139, 10.667, 8.457]),
]


def posterior(options, y=EFFECTS, sd=SDS, method="auto"):
    y = np.atleast_2d(y)
    prior = options if isinstance(options, str) else {"use": "hierarchical_normal", **options}
    return updater(NormalMeans(p=y.shape[1], sd=sd), prior, method)(y, np.random.default_rng(0))


@pytest.mark.parametrize(("options", "means"), SCHOOLS)
def test_the_eight_schools(options, means):
    found = posterior(options)
    np.testing.assert_allclose(found.mean()[0], means, atol=5e-4)
    np.testing.assert_allclose(found.means.mean()[0], means, atol=5e-4)


@pytest.mark.parametrize(
    "options",
    [
        HALF_CAUCHY,
        {},
        {"mu": 0, "tau_squared": "flat"},
        {"mu": {"use": "uniform", "low": -5, "high": 10}, "tau_squared": {"use": "gamma", "shape": 2, "rate": 0.05}},
        {"tau": 4},
    ],
)
def test_gibbs_agrees_with_quadrature(options):
    exact, sampled = posterior(options), posterior(options, np.tile(EFFECTS, (16, 1)), method="gibbs")
    for summary in ("mean", "sd"):
        runs = getattr(sampled, summary)()
        assert (abs(runs.mean(axis=0) - getattr(exact, summary)()) < 5 * stats.sem(runs)).all()


def test_every_summary_agrees_with_a_plain_grid_over_mu_and_tau():
    (mu, mu_weights), (tau, tau_weights) = (np.polynomial.legendre.leggauss(count) for count in (60, 80))
    mu, tau = 2.5 + 7.5 * mu[:, None, None], 10 + 10 * tau[:, None]
    weights = np.outer(mu_weights, tau_weights) / 4 * stats.norm.pdf(EFFECTS, mu, np.hypot(SDS, tau)).prod(axis=-1)
    found = posterior({"mu": {"use": "uniform", "low": -5, "high": 10}, "tau": {"use": "uniform", "high": 20}})
    assert found.log_evidence() == pytest.approx(np.log(weights.sum()), abs=1e-7)
    weights = weights[..., None] / weights.sum()
    variance = 1 / (SDS**-2 + tau**-2)
    mean = variance * (EFFECTS / SDS**2 + mu / tau**2)
    np.testing.assert_allclose(found.mean()[0], (weights * mean).sum(axis=(0, 1)), atol=1e-6)
    np.testing.assert_allclose(
        (found.variance() + found.mean() ** 2)[0], (weights * (variance + mean**2)).sum(axis=(0, 1)), rtol=1e-6
    )
    np.testing.assert_allclose(
        (weights * stats.norm.cdf(found.quantile(0.975), mean, variance**0.5)).sum(axis=(0, 1)), 0.975, atol=1e-5
    )
    assert found.marginal("tau").mean() == pytest.approx((weights * tau).sum())
    assert found.marginal("mu").mean() == pytest.approx((weights * mu).sum())


def test_a_known_tau_gives_the_multivariate_normal():
    covariance = np.linalg.inv(np.linalg.inv(16 * np.eye(8) + 25) + np.diag(SDS**-2))
    mean, point = covariance @ (EFFECTS / SDS**2), np.arange(8.0)
    found = posterior({"mu": {"use": "normal", "sd": 5}, "tau": 4})
    assert found.joint_log_pdf(point) == pytest.approx(stats.multivariate_normal.logpdf(point, mean, covariance))
    new = stats.multivariate_normal.logpdf(point, mean, covariance + np.diag(SDS**2))
    assert found.predictive().joint_log_pdf(point) == pytest.approx(new)
    assert found.of(lambda params: params["theta"].sum(axis=1)).sd() == pytest.approx(covariance.sum() ** 0.5, rel=0.02)


def test_a_prior_on_tau_may_mix_a_point_mass_with_a_density():
    parts = [{"use": "discrete", "values": [0], "probabilities": [1]}, {"use": "gamma", "shape": 2, "rate": 0.2}]
    found = posterior({"tau": {"use": "mixture", "components": parts, "weights": [0.3, 0.7]}})
    apart = [posterior({"tau": part}) for part in (0, parts[1])]
    weights = np.array([0.3, 0.7]) * np.exp([part.log_normaliser()[0] for part in apart])
    np.testing.assert_allclose(found.mean(), np.average([part.mean() for part in apart], 0, weights))
    np.testing.assert_allclose(apart[0].mean(), np.average(EFFECTS, weights=SDS**-2))


@pytest.mark.parametrize("p", [4, 30, 1000])
@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize(
    "options", [{}, HALF_CAUCHY, {"mu": 1, "tau_squared": "flat"}, {"tau": {"use": "uniform", "low": 0.5, "high": 9}}]
)
def test_the_shared_rule_is_right_wherever_it_answers(p, spread, options):
    rng = np.random.default_rng(p)
    sd, tau = np.exp(spread * rng.standard_normal(p)), np.array([0, 0.3, 1, 3, 50, 1e4])[:, None]
    y = 1 + np.hypot(sd, tau) * rng.standard_normal((6, p))
    found = posterior(options, y, sd)
    joint = found.joint
    lattice = Lattice(Hierarchy(joint.variance, p, joint.mu, joint.spread, joint.power))
    assert not np.isnan(lattice.mean(y)[2:4]).any()
    np.testing.assert_allclose(found.mean() / sd, found.means.mean() / sd, atol=1e-6, equal_nan=False)


@pytest.mark.parametrize("p", [3, 10, 2000])
def test_the_harmonic_mean_in_closed_form_is_the_quadratures(p):
    y = np.array([0, 1e-3, 1, 2, 1e6])[:, None] * np.random.default_rng(p).standard_normal(p)
    closed, numerical = (posterior("harmonic", y, 2.0, method).mean() for method in ("auto", "quadrature"))
    np.testing.assert_allclose(closed, numerical, rtol=1e-6, equal_nan=False)


def test_the_harmonic_prior_is_the_power_of_the_length():
    """In three dimensions, the mean of 1/‖θ‖ under N(y, I) is the potential of a Gaussian charge."""
    y = np.array([1.0, 2, -2])
    potential = integrate.quad(lambda t: 2 * stats.norm.pdf(t), 0, 3)[0] / 3
    assert posterior("harmonic", y, 1.0).log_normaliser() == pytest.approx(np.log(potential))


@pytest.mark.parametrize(
    ("options", "p", "message"),
    [
        ("harmonic", 2, "improper"),
        ({"mu": 0, "tau_squared": "flat"}, 1, "improper"),
        ({"tau_squared": "flat"}, 3, "improper"),
        ({}, 2, "improper"),
        ({"tau": "scale_invariant"}, 20, "improper"),
        ({"tau": "normal"}, 5, "tau: the normal prior allows negative values"),
        ({"tau": 1, "tau_squared": 1}, 5, "Keep one"),
    ],
)
def test_a_prior_with_no_posterior_is_refused(options, p, message):
    with pytest.raises(InputError, match=message):
        posterior(options, np.arange(p), 1.0)


def test_draws_share_mu_and_tau():
    prior = {
        "use": "hierarchical_normal",
        "mu": {"use": "normal", "mean": 1, "sd": 2},
        "tau": {"use": "uniform", "high": 3},
    }
    joint = bind(prior, NormalMeans(p=2))
    first, second = joint.draw(RandomNoise(50_000, np.random.default_rng(0)))["theta"].T - 1
    assert joint.theta_moments() == pytest.approx((1, 7))
    for values, expected in ((first, 0), (first**2, 7), (first * second, 4)):
        assert abs(values.mean() - expected) < 4 * stats.sem(values)
