"""Estimators that assume another model than the true one."""

import numpy as np
import pytest

import riskstudy as rs


def run(model, estimator, **keys):
    return rs.Study(model=model, truth={"theta": 0.5}, estimators={"Rule": estimator}, **keys).run(workers=1)


@pytest.mark.parametrize(
    ("true", "assumed", "risk"),
    [
        (rs.models.Binomial(n=2), "poisson", 0.5 + 0.5**2),
        ("poisson", rs.models.Binomial(n=10), 0.005 + 0.45**2),
        (lambda theta, rng: rng.poisson(theta), "poisson", 0.5),
    ],
)
def test_a_lone_count_fits_any_model_of_one_count(true, assumed, risk):
    row = run(true, {"use": "mle", "model": assumed}).risk.iloc[0]
    assert abs(row.estimate - risk) < 4 * row.mcse


def test_the_assumed_model_may_be_a_users():
    own = {
        "use": lambda theta, rng: rng.normal(theta, size=3),
        "log_likelihood": lambda x, theta: -np.sum((x - theta) ** 2),
    }
    ours, theirs = (
        run(rs.models.Normal(n=3, sd=1), rule, replications=8) for rule in ("mle", {"use": "mle", "model": own})
    )
    assert theirs.risk.estimate[0] == pytest.approx(ours.risk.estimate[0], rel=1e-5)


def test_a_built_in_interval_says_why_it_failed():
    failures = run("poisson", {"use": "credible_interval", "prior": "scale_invariant"}).failures
    assert "improper" in failures.message[0]
