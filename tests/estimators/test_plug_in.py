"""Rules for θ under other targets."""

import numpy as np
import pytest

import riskstudy as rs

THETA = [3.0, 0, 0, 0, 0, 0]


def kept(estimator, target, model=None):
    keys = {"truth": {"theta": THETA}, "estimators": {"Rule": estimator}, "replications": 8, "keep": "estimates"}
    return rs.Study(model=model or rs.models.NormalMeans(p=6), target=target, **keys).run(workers=1).estimates


@pytest.mark.parametrize("rule", ["james_stein", "berger", "strawderman", "soft_threshold", "npmle", "spike_and_slab"])
def test_a_function_of_theta_is_that_function_of_the_estimate(rule):
    whole = kept(rule, "theta").estimate.to_numpy().reshape(-1, 6)
    np.testing.assert_allclose(kept(rule, "theta[0] - theta[1]").estimate, whole[:, 0] - whole[:, 1], atol=1e-12)


def test_a_coordinate_keeps_its_interval_and_another_function_does_not():
    rule, parts = {"use": "empirical_bayes", "details": True}, ["estimate", "se", "lower", "upper"]
    np.testing.assert_allclose(kept(rule, "theta[2]")[parts], kept(rule, "theta").query("coordinate == 2")[parts])
    assert "lower" not in kept(rule, "sum(theta)")


def test_ridge_predicts_with_its_fitted_values():
    x = np.random.default_rng(0).normal(size=(4, 6))
    whole, new = (kept("ridge", target, rs.models.Regression(x=x)) for target in ("theta", "new_observation"))
    np.testing.assert_allclose(new.estimate.to_numpy().reshape(-1, 4), whole.estimate.to_numpy().reshape(-1, 6) @ x.T)


def test_a_pole_that_would_spoil_the_band_is_refused():
    with pytest.raises(rs.InputError, match="positive_part = true"):
        kept({"use": "james_stein_subspace", "x": [1, 2, 3, 4, 5, 6]}, "theta[0]")
