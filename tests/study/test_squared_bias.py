"""The squared bias and the variance of rules for normal means, summed over the coordinates."""

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs


def totals(rule, p, norm, sd=1.0, **keys):
    study = rs.Study(
        model={"use": "normal_means", "p": p, "sd": sd},
        truth={"norm": norm},
        estimators={"Rule": rule},
        extra_measures="squared_bias",
        replications=2000,
        **keys,
    )
    return study.run(workers=1, progress=False).measures.set_index("measure")


@pytest.mark.parametrize(("p", "norm"), [(3, 0.0), (3, 2.0), (50, 7.0), (2000, 30.0)])
def test_james_stein_s_bias_is_a_poisson_mixture(p, norm):
    k = np.arange(2000)
    bias = (p - 2) * norm * stats.poisson.pmf(k, norm**2 / 2) @ (1 / (p + 2 * k))
    assert totals("james_stein", p, norm).estimate["squared_bias"] == pytest.approx(bias**2, rel=1e-6)


@pytest.mark.parametrize("keys", [{}, {"method": "exact"}, {"loss": ["absolute", {"use": "squared", "average": True}]}])
def test_a_linear_rule_trades_bias_for_variance(keys):
    # The posterior mean is y/5.
    rows = totals({"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": 1}}, 6, 3.0, sd=2.0, **keys)
    assert rows.estimate.to_dict() == pytest.approx({"squared_bias": 5.76, "variance": 0.96, "mse": 6.72})


def test_the_positive_part_agrees_with_a_plain_simulation():
    y = np.random.default_rng(1).normal([3, 0, 0, 0, 0], 2, (400_000, 5))
    along = (y[:, 0] * np.maximum(1 - 12 / (y * y).sum(axis=1), 0)) - 3
    rows = totals({"use": "james_stein", "positive_part": True}, 5, 3.0, sd=2.0)
    assert abs(rows.estimate["squared_bias"] ** 0.5 + along.mean()) < 4 * stats.sem(along)


@pytest.mark.parametrize(
    ("rule", "p", "keys"),
    [("soft_threshold", 5, {}), ({"use": "james_stein", "a": 1}, 2, {}), ("james_stein", 5, {"loss": "absolute"})],
)
def test_it_is_skipped_where_the_integral_does_not_apply(rule, p, keys):
    assert totals(rule, p, 1.0, **keys).status.to_dict() == {"squared_bias": "skipped"}


def test_the_stein_study_draws_the_parts(experiment):
    titles = [ax.get_title() for ax in rs.plot.bias_variance(experiment("stein")).axes]
    assert titles[:3] == ["p = 3, Squared bias", "p = 3, Variance", "p = 3, Mean squared error"]
