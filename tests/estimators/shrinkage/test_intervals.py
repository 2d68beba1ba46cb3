"""Empirical Bayes intervals allow for the error in the fitted prior."""

import numpy as np
import pytest
from scipy import stats

from riskstudy.data.fit import fit

SLAB, NORMAL = ({"use": name, "details": True} for name in ("spike_and_slab", "empirical_bayes"))


def coverage(decide, spec, theta, sd, rng):
    decision = decide(spec, theta + sd * rng.standard_normal(theta.shape), sd)
    return ((decision["lower"] <= theta) & (theta <= decision["upper"])).mean()


@pytest.mark.parametrize(("p", "spread"), [(3, 0), (8, 0), (8, 1), (60, 0)])
@pytest.mark.parametrize(("weight", "scale"), [(1, 0.35), (1, 1), (0.5, 1), (1, 5), (0.2, 3)])
def test_spike_and_slab_covers_on_average_over_its_prior(decide, p, spread, weight, scale):
    rng = np.random.default_rng(0)
    shape, sd = (6000 // p, p), np.exp(spread * rng.standard_normal(p))
    theta = rng.laplace(0, scale, shape) * (rng.random(shape) < weight)
    assert 0.9 < coverage(decide, SLAB, theta, sd, rng) < 0.99


@pytest.mark.parametrize("method", ["likelihood", "moments", "sure"])
@pytest.mark.parametrize(("p", "spread", "tau"), [(4, 0, 2), (8, 0, 1), (8, 1.5, 1), (100, 0, 0.5), (1000, 0, 0.25)])
def test_empirical_bayes_covers_on_average_over_its_prior(decide, method, p, spread, tau):
    rng = np.random.default_rng(0)
    theta, sd = rng.normal(3, tau, (300 + 10_000 // p, p)), np.exp(spread * rng.standard_normal(p))
    assert 0.925 < coverage(decide, NORMAL | {"method": method}, theta, sd, rng) < 0.985


@pytest.mark.parametrize("spec", [SLAB, SLAB | {"summary": "median"}, SLAB | {"scale": 1}, NORMAL], ids=str)
@pytest.mark.parametrize("values", [[0.0], [0.1, -0.2, 0, 0.3], np.zeros(8)], ids=str)
def test_a_collapsed_prior_still_gives_intervals_of_some_width(spec, values):
    table = fit(values, 1, {"rule": spec}).table
    assert (table.rule_sd == 0).all()
    assert (table.rule_upper - table.rule_lower > 1).all()


def test_spike_and_slab_intervals_are_those_of_the_hierarchical_posterior(decide):
    y, sd = np.array([0.3, -1.2, 4.0, 0.8, -2.5, 0.1]), np.array([1, 0.5, 1, 2, 1, 1])
    theta, step = np.linspace(-12, 12, 4800, retstep=True)
    middles = (np.arange(60) + 0.5) / 60
    scales, weights = 2 * np.tan(np.pi / 2 * middles), np.append(middles, 1)
    slab = stats.laplace.pdf(theta, scale=scales[:, None, None]) * stats.norm.pdf(y[:, None], theta, sd[:, None]) * step
    spike = stats.norm.pdf(y, 0, sd)
    marginal = (1 - weights[:, None, None]) * spike + weights[:, None, None] * slab.sum(axis=2)
    posterior = marginal.prod(axis=2) * np.append(np.ones(60), 60)[:, None]
    others = posterior[..., None] / posterior.sum() / marginal
    cdf = np.einsum("w,wsi,sit->it", weights, others, slab, optimize=True).cumsum(axis=1)
    cdf += np.outer(np.einsum("w,wsi->i", 1 - weights, others) * spike, theta > 0)
    decision = decide(SLAB, y, sd)
    for end, share in (("lower", 0.025), ("upper", 0.975)):
        np.testing.assert_allclose(decision[end][0], theta[(cdf >= share).argmax(axis=1)], atol=0.03)
