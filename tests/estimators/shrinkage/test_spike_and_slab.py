import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from riskstudy.estimators.shrinkage.laplace_slab import Slab, SlabPosterior, fit_slab


def log_slab(y, sd, rate):
    sides = [sign * rate * y + special.log_ndtr(-sign * y / sd - rate * sd) for sign in (-1, 1)]
    return np.log(rate / 2) + (rate * sd) ** 2 / 2 + np.logaddexp(*sides)


def mixed(spike, slab, weight):
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log1p(-weight) + spike, np.log(weight) + slab).sum()


def brute_force_maximum(y, sd):
    spike = stats.norm.logpdf(y, 0, sd)

    def profile(log_rate):
        slab = log_slab(y, sd, np.exp(log_rate))
        inner = optimize.minimize_scalar(lambda t: -mixed(spike, slab, np.exp(t)), bounds=(-14, 0))
        return min(inner.fun, -slab.sum(), -spike.sum())

    grid = np.linspace(-np.log(abs(y).max()) - 1, 4 - np.log(np.min(sd)), 30)
    best = grid[np.argmin([profile(t) for t in grid])]
    return -optimize.minimize_scalar(profile, bounds=(best - 0.5, best + 0.5)).fun


@pytest.mark.parametrize(
    ("count", "size", "spread"), [(0, 0, 0), (1, 4, 0), (5, 3, 0), (5, 7, 0), (1, 500, 0), (500, 1, 0), (5, 4, 1)]
)
def test_the_fit_reaches_the_likelihoods_maximum(count, size, spread):
    rng = np.random.default_rng(count)
    sd = np.exp(spread * rng.standard_normal(1000))
    y = np.repeat([size, 0], [count, 1000 - count]) + sd * rng.standard_normal((5, 1000))
    for row, weight, rate in zip(y, *fit_slab(y, sd, None), strict=True):
        ours = mixed(stats.norm.logpdf(row, 0, sd), log_slab(row, sd, rate), weight)
        assert ours > brute_force_maximum(row, sd) - 1e-6


@pytest.mark.parametrize("y", [-6.0, -0.3, 0.0, 2.0, 4.5, 60.0])
@pytest.mark.parametrize(("weight", "rate"), [(0.1, 0.5), (1.0, 2.0)])
def test_the_posterior_agrees_with_quadrature(y, weight, rate):
    sd = 1.5
    posterior = SlabPosterior(np.array([[y]]), np.array([sd]), Slab(np.array([weight]), np.array([rate])))

    def integral(power, high=100.0):
        def term(t):
            return t**power * weight * rate / 2 * np.exp(-rate * abs(t) - ((y - t) / sd) ** 2 / 2)

        points = [point for point in (0, y) if point < high]
        return integrate.quad(term, -30, high, points=points, epsabs=0, epsrel=1e-10, full_output=True)[0]

    spike = (1 - weight) * np.exp(-((y / sd) ** 2) / 2)
    total = integral(0) + spike
    mean = integral(1) / total
    assert posterior.mean().item() == pytest.approx(mean, abs=1e-8)
    assert posterior.sd().item() == pytest.approx(np.sqrt(integral(2) / total - mean**2), abs=1e-6)
    median = posterior.median().item()
    below = integral(0, median) + spike * (median > 0)
    assert below / total - 1e-7 <= 0.5 <= (below + spike * (median == 0)) / total + 1e-7


def test_a_given_scale_is_kept(decide):
    y = np.array([0.1, -0.4, 5.0, 0.7, -6.0, 1.0])
    decision = decide({"use": "spike_and_slab", "scale": 2, "details": True}, y)
    best = optimize.minimize_scalar(lambda w: -mixed(stats.norm.logpdf(y), log_slab(y, 1, 0.5), w), bounds=(0, 1))
    assert decision["slab_scale"] == 2
    assert decision["slab_weight"] == pytest.approx(best.x, abs=1e-4)
