import numpy as np
from scipy import stats

from riskstudy.losses.distance import Squared
from riskstudy.models.normal_means import NormalMeans

THETA, SD = np.array([0.0, 0, 0, 3, 3, -1]), np.array([1.0, 1, 2, 1, 0.5, 1])


def test_the_linear_oracle_has_the_least_risk_of_any_factor(make_rule, losses):
    factors, spec = np.linspace(0, 1, 10_001), {"use": "oracle_linear", "center": 0.5}
    least = np.min(factors**2 * np.sum(SD**2) + (1 - factors) ** 2 * np.sum((THETA - 0.5) ** 2))
    np.testing.assert_allclose(make_rule(spec, NormalMeans(p=6, sd=SD)).risk(Squared(), THETA[None]), least)
    errors = losses(spec, THETA, SD, 20_000, truth={"theta": THETA})
    assert abs(errors.mean() - least) < 4 * stats.sem(errors)


def test_the_separable_oracle_is_the_posterior_mean_under_the_true_means(decide):
    y = np.random.default_rng(0).normal(THETA, SD, (7, 6))
    weights = stats.norm.pdf(y[..., None], THETA, SD)
    for truth in (THETA, np.tile(THETA, (7, 1))):
        ours = decide("oracle_separable", y, SD, truth={"theta": truth})["estimate"]
        np.testing.assert_allclose(ours, weights @ THETA / weights.sum(axis=-1), atol=1e-12)
