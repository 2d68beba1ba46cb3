"""The scipy.stats families that SciPy itself gets wrong, or is slow at. calibration/ sweeps them all."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import riskstudy as rs
from riskstudy.core.errors import InputError
from riskstudy.distributions.lookup import TOO_SLOW
from riskstudy.distributions.named import Named

SEARCHED = {
    "exponnorm": {"K": 1.5},
    "norminvgauss": {"a": 1.25, "b": 0.5},
    "geninvgauss": {"p": 2.3, "b": 1.5},
    "foldnorm": {"c": 1.95},
    "foldcauchy": {"c": 4.7},
}


def posterior_mean(name, options, x, sd):
    return rs.posterior({"use": "normal", "n": 1, "sd": sd}, {"use": "scipy", "name": name, **options}, [x]).mean()


def test_von_mises_is_one_turn_of_the_circle():
    def weight(theta, power):
        return theta**power * np.exp(2 * np.cos(theta) - (theta - 2.5) ** 2 / 8)

    whole, first = (integrate.quad(weight, -np.pi, np.pi, (power,))[0] for power in (0, 1))
    assert posterior_mean("vonmises", {"kappa": 2}, 2.5, 2) == pytest.approx(first / whole)
    assert first / whole == pytest.approx(0.387, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "options", "mean", "variance"),
    [
        ("invweibull", {"c": 0.8}, np.inf, np.inf),
        ("invweibull", {"c": 1.5}, special.gamma(1 / 3), np.inf),
        ("invweibull", {"c": 4}, special.gamma(0.75), special.gamma(0.5) - special.gamma(0.75) ** 2),
        ("fisk", {"c": 1}, np.inf, np.inf),
        ("levy_l", {}, -np.inf, np.inf),
        ("skewcauchy", {"a": 0.5}, np.nan, np.inf),
        ("lognorm", {"s": 5}, np.exp(12.5), np.exp(50) - np.exp(25)),
    ],
)
def test_a_moment_is_finite_only_if_the_tails_allow(name, options, mean, variance):
    law = Named.of(name, options)
    np.testing.assert_allclose([law.mean(), law.variance()], [mean, variance])


def test_a_predictive_inherits_the_infinite_moments_of_its_family():
    def predictive(c):
        model = {"use": "scale", "family": "invweibull", "c": c, "n": 3}
        return rs.posterior(model, {"use": "gamma", "shape": 2, "rate": 1}, [0.5, 1, 4]).predictive()

    assert predictive(0.8).mean() == np.inf
    assert predictive(1.5).variance() == np.inf


@pytest.mark.parametrize("name", SEARCHED)
def test_draws_are_quantiles_with_no_call_of_scipys_root_search(name, monkeypatch):
    theirs, levels = getattr(stats, name)(**SEARCHED[name]), np.random.default_rng(1).random(8)
    monkeypatch.delattr(stats.rv_continuous, "ppf")
    draws = Named.of(name, SEARCHED[name]).draw(np.random.default_rng(1), (8,))
    np.testing.assert_allclose(theirs.cdf(draws), levels, atol=1e-8)
    model = {"use": "location", "family": name, "n": 10, **SEARCHED[name]}
    study = rs.Study(model=model, truth={"theta": 0}, estimators={"MLE": "mle"}, replications=100)
    assert np.isfinite(study.run(workers=1, progress=False).risk.estimate[0])


@pytest.mark.parametrize(("name", "options"), [("exponnorm", {"K": 1.5}), ("skewnorm", {"a": 4})])
def test_the_first_draws_do_not_depend_on_how_many_follow(name, options):
    few, many = (Named.of(name, options).draw(np.random.default_rng(0), (size,)) for size in (5, 5000))
    assert list(few) == list(many[:5])


def test_quantiles_from_an_integrated_density_reach_far_into_the_tails():
    law, theirs, tail = Named.of("exponnorm", {"K": 1.5}), stats.exponnorm(1.5), np.array([1e-6, 1e-10])
    np.testing.assert_allclose(theirs.cdf(law.quantile(tail)), tail, rtol=1e-3)
    np.testing.assert_allclose(theirs.sf(law.upper_quantile(tail)), tail, rtol=1e-3)


def test_the_tukey_lambda_density_keeps_falling():
    p = np.array([0.3, 1e-6, 1e-30])
    z, density = (p**-0.5 - (1 - p) ** -0.5) / -0.5, 1 / (p**-1.5 + (1 - p) ** -1.5)
    np.testing.assert_allclose(Named.of("tukeylambda", {"lam": -0.5}).log_pdf(z), np.log(density))


@pytest.mark.parametrize(("name", "options"), [("dweibull", {"c": 0.62}), ("pearson3", {"skew": -8})])
def test_priors_with_a_pole_inside_the_range_that_scipy_declares(name, options):
    theta = getattr(stats, name).ppf((np.arange(20_000) + 0.5) / 20_000, **options)
    expected = np.average(theta, weights=stats.norm.pdf(theta, 0.2, 0.5))
    assert posterior_mean(name, options, 0.2, 0.5) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", TOO_SLOW)
def test_a_family_whose_density_is_too_slow_is_refused_with_another_to_use(name):
    with pytest.raises(InputError, match=f'the {name} family is too slow.*Use "'):
        Named.of(name, {})
