"""The shipped experiments that run a user's file, against theory and other libraries."""

import numpy as np
import pytest
from scipy import optimize, stats

import riskstudy as rs
from riskstudy.study.starter import shipped


def test_custom(experiment):
    study, risk = rs.load(shipped()["custom"]), experiment("custom").risk
    mean = risk[risk.estimator == "Mean"]
    assert (abs(mean.estimate - (1 + 99 * mean.share) / 20) < 4 * mean.mcse).all()
    best = risk.loc[risk.groupby("share").estimate.idxmin(), "estimator"]
    assert (best.iloc[0], best.iloc[-1]) == ("Mean", "Median")
    huber, trimmed = (study.replay(label, 3, {"share": 0.3}) for label in ("Huber", "10% trimmed"))
    x = huber.data
    limit = 1.345 * stats.median_abs_deviation(x, scale="normal")
    root = optimize.brentq(lambda center: np.clip(x - center, -limit, limit).sum(), x.min(), x.max())
    assert huber.run().decision["estimate"] == pytest.approx(root, abs=1e-4)
    assert trimmed.run().decision["estimate"] == pytest.approx(stats.trim_mean(x, 0.1))


def test_welch(experiment):
    rates = experiment("welch").measures
    exact = rates.query("sd_ratio == '1' and estimator == 'Student'")
    power = stats.ncf.sf(stats.f.ppf(0.95, 1, 38), 1, 38, np.maximum(exact.difference**2, 1e-9))
    assert (abs(exact.estimate - power) < 4 * exact.mcse).all()
    size = rates[rates.difference == 0].set_index(["estimator", "sd_ratio"]).estimate
    assert (abs(size["Welch"] - 0.05) < 0.015).all()
    assert size["Student", "1/3"] < 0.01
    assert size["Student", "3"] > 0.18
