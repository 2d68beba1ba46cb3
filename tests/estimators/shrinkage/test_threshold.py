import numpy as np
import pytest
from scipy import stats

from riskstudy.core.errors import InputError
from riskstudy.estimators.shrinkage.threshold import sure_threshold
from riskstudy.losses.distance import Squared
from riskstudy.models.normal_means import NormalMeans


def test_thresholds_count_in_sds(decide):
    y, sd = [3, -3, 0.5, -5], [1, 2, 1, 2]
    assert decide({"use": "soft_threshold", "threshold": 2}, y, sd)["estimate"].tolist() == [[1, 0, 0, -1]]
    assert decide({"use": "hard_threshold", "threshold": 2}, y, sd)["estimate"].tolist() == [[3, 0, 0, -5]]
    assert decide("soft_threshold", y, sd)["estimate"][0, 0] == pytest.approx(3 - np.sqrt(2 * np.log(4)))


@pytest.mark.parametrize("name", ["soft_threshold", "hard_threshold"])
@pytest.mark.parametrize("threshold", [0, 1.2, "universal"])
def test_the_exact_risk_is_the_simulated_one(make_rule, losses, name, threshold):
    theta, sd, spec = np.array([0, -1, 2.5, 9]), np.array([1, 0.5, 2, 1]), {"use": name, "threshold": threshold}
    errors = losses(spec, theta, sd, 100_000)
    exact = make_rule(spec, NormalMeans(p=4, sd=sd)).risk(Squared(), theta[None])
    assert abs(errors.mean() - exact) < 4 * stats.sem(errors)


@pytest.mark.parametrize("spread", [0, 1])
def test_no_threshold_has_a_lower_risk_estimate(spread):
    rng = np.random.default_rng(0)
    sd = np.exp(spread * rng.standard_normal(30))
    z = np.round(rng.standard_normal((40, 30)) * np.geomspace(0.3, 30, 40)[:, None], 1)

    def sure(level):
        return (sd**2 * (1 - 2 * (abs(z) <= level + 1e-12) + np.minimum(z**2, level**2))).sum(axis=1)

    ours, top = sure_threshold(z * sd, sd), np.sqrt(2 * np.log(30))
    assert (ours <= top).all()
    assert (sure(ours[:, None]) <= np.min([sure(level) for level in np.arange(0, top, 0.01)], axis=0) + 1e-9).all()


def test_sure_cannot_choose_a_hard_threshold(decide):
    with pytest.raises(InputError, match="universal"):
        decide({"use": "hard_threshold", "threshold": "sure"}, [1, 2])
