import numpy as np
import pytest
from scipy import stats

import riskstudy as rs

PREDICT = {"target": "new_observation", "loss": "log_score", "replications": 50_000}


def test_the_log_score_of_a_count_is_its_mean_over_all_pairs():
    n, theta, counts = 12, 0.3, np.arange(13)
    rule = {"use": "posterior_predictive", "prior": "flat"}
    row = rs.Study(model=rs.models.Binomial(n=n), truth={"theta": theta}, estimators={"a": rule}, **PREDICT).run().risk
    chances = stats.binom.pmf(counts, n, theta)
    exact = -chances @ stats.betabinom.logpmf(counts, n, counts[:, None] + 1, n - counts[:, None] + 1) @ chances
    assert abs(row.estimate[0] - exact) < 4 * row.mcse[0]


@pytest.mark.parametrize("theta", [0.01, 0.3, 3])
def test_a_plug_in_that_rules_out_a_possible_count_has_infinite_risk(theta):
    study = rs.Study(model=rs.models.Poisson(n=2), truth={"theta": theta}, estimators={"a": "plug_in"}, **PREDICT)
    assert study.run().risk[["estimate", "status"]].values.tolist() == [[np.inf, "infinite"]]
