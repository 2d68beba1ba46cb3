import numpy as np
import pytest
from scipy import optimize, stats

from riskstudy.estimators.shrinkage.kiefer_wolfowitz import fit_mixing
from riskstudy.numerics.bump_grid import POINTS, BumpGrid


def problem(name):
    rng = np.random.default_rng(1)
    needles = np.repeat([4.0, 0.0], [50, 950])
    theta, sd = {
        "needles": (needles, np.ones(1000)),
        "null": (np.zeros(300), np.ones(300)),
        "normal": (3 * rng.standard_normal(400), np.ones(400)),
        "cauchy": (rng.standard_cauchy(200), np.ones(200)),
        "unequal": (needles[::4], np.exp(rng.standard_normal(250))),
        "very unequal": (rng.standard_normal(40), np.exp(4 * rng.standard_normal(40))),
        "far apart": (1e6 * np.arange(5.0), np.ones(5)),
        "tiny units": (1e-3 + 1e-9 * needles[::10], np.full(100, 1e-9)),
    }[name]
    return theta + sd * rng.standard_normal((3, len(sd))), sd


def density(y, sd, atoms, weights):
    return weights @ stats.norm.pdf(y, atoms[:, None], sd)


@pytest.mark.parametrize(
    "name", ["needles", "null", "normal", "cauchy", "unequal", "very unequal", "far apart", "tiny units"]
)
def test_no_atom_of_the_grid_could_add_a_millionth(name):
    """By Jensen's inequality, the shortfall an observation is at most the log of the largest gradient."""
    y, sd = problem(name)
    prior, panels = fit_mixing(y, sd), BumpGrid.around(y, sd)
    assert (prior.weights >= 0).all()
    np.testing.assert_allclose(prior.weights.sum(axis=1), 1, atol=1e-12)
    for row in range(2):
        grid = panels.points[row, np.repeat(panels.real[row], POINTS)]
        fitted = density(y[row], sd, prior.atoms[row], prior.weights[row])
        assert (stats.norm.pdf(y[row], grid[:, None], sd) / fitted).mean(axis=1).max() < 1 + 1e-6


def upper_bound(likelihood):
    """A bound on the best mean log-likelihood over these atoms, from the dual value of Newton steps on NNLS."""
    atoms, count = likelihood.shape
    weights = np.full(atoms, 1 / atoms)
    for _ in range(60):
        ratios = likelihood / (weights @ likelihood)
        if (excess := np.log(ratios.mean(axis=1).max())) < 1e-6:
            break
        goal = optimize.nnls(np.vstack([ratios.T - 2, np.ones(atoms)]), np.eye(count + 1)[-1], maxiter=10**5)[0]
        weights = 0.3 * weights + 0.7 * goal / goal.sum()
    return np.log(weights @ likelihood).mean() + excess


@pytest.mark.parametrize("name", ["needles", "null", "normal", "unequal"])
def test_a_grid_of_a_thousand_atoms_gains_under_a_ten_thousandth(name):
    y, sd = problem(name)
    prior = fit_mixing(y[:1], sd)
    ours = np.log(density(y[0], sd, prior.atoms[0], prior.weights[0])).mean()
    grid = np.linspace(y[0].min(), y[0].max(), 1000)
    assert upper_bound(stats.norm.pdf(y[0], grid[:, None], sd)) - ours < 1e-4


def test_the_estimate_is_tweedies_formula(decide):
    y, sd = problem("unequal")
    prior = fit_mixing(y[:1], sd)
    up, at, down = (np.log(density(y[0] + h * sd, sd, prior.atoms[0], prior.weights[0])) for h in (1e-4, 0, -1e-4))
    decision = decide({"use": "npmle", "details": True}, y[0], sd)
    np.testing.assert_allclose(decision["estimate"][0], y[0] + sd * (up - down) / 2e-4, atol=1e-6)
    np.testing.assert_allclose((decision["se"][0] / sd) ** 2, 1 + (up - 2 * at + down) / 1e-8, atol=1e-5)


def test_data_past_the_limit_fail_alone(decide):
    estimate = decide("npmle", [100 * np.arange(600), np.zeros(600)])["estimate"]
    assert np.isnan(estimate[0]).all()
    assert (estimate[1] == 0).all()
