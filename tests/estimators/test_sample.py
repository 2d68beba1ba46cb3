"""Summaries of a generator's data, whatever their container and size."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.models.target import Target


@pytest.mark.parametrize("container", [np.asarray, pd.Series])
def test_samples_may_differ_in_size(container):
    study = rs.Study(
        model=lambda theta, rng: container(rng.normal(theta, size=rng.integers(3, 7))),
        truth={"theta": 1},
        estimators={
            "Mean": "sample_mean",
            "Median": "sample_median",
            "t": "t_interval",
            "Test": {"use": "t_test", "null": 0, "p_value": True},
        },
        replications=12,
        keep="estimates",
    )
    kept = study.run(workers=1).estimates.set_index(["estimator", "replicate"])
    for row in range(12):
        x = study.replay("Mean", row).data
        test = stats.ttest_1samp(x, 0)
        found = [
            kept.estimate["Mean", row],
            kept.estimate["Median", row],
            kept.lower["t", row],
            kept.p_value["Test", row],
        ]
        assert found == pytest.approx([np.mean(x), np.median(x), test.confidence_interval().low, test.pvalue])


@pytest.mark.parametrize("n", [1, 2, 9, 127, 128, 301])
@pytest.mark.parametrize("order", "CF")
def test_the_median_is_numpys_and_is_nan_with_any_observation(n, order):
    model = rs.models.Normal(n=n, sd=1)
    rule = rs.estimators.SampleMedian().rule(rs.Problem(model, Target.parse("theta", model), ()))
    data = np.array(np.random.default_rng(n).normal(size=(200, n)), order=order)
    data[3, 0] = np.nan
    np.testing.assert_allclose(rule.decide(data), np.median(data, axis=1), rtol=1e-14)


class Points(rs.Model):
    @property
    def parameters(self):
        return {"theta": rs.Parameter(shape=(2,))}

    def draw_batch(self, noise, params):
        return np.expand_dims(params["theta"], -2) + noise.normal(6).reshape(-1, 3, 2)


def test_a_users_model_of_vectors_has_a_sample_mean_and_pairs_with_sds_have_none():
    assert rs.estimate(Points(), "sample_mean", [[0, 1], [1, 2], [5, 6]])["estimate"].tolist() == [2, 3]
    model = rs.models.MetaAnalysis(studies=2, random_sd={"use": "uniform", "low": 1, "high": 2})
    with pytest.raises(rs.InputError, match="plain sample"):
        rs.estimate(model, "sample_mean", [[0, 1], [1, 2]])
