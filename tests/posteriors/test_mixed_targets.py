"""Point masses survive in a target that mixes several numbers."""

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs

VALUES, PROBABILITIES, Y = np.array([-1, 0, 1.3]), [0.2, 0.3, 0.5], [0.3, 0.5]
SLAB = {"use": "point_and_slab", "slab": "normal"}


def test_two_means_are_equal_with_the_probability_that_bayes_theorem_gives():
    weights = PROBABILITIES * stats.norm.pdf(np.array(Y)[:, None], VALUES)
    weights /= weights.sum(axis=1, keepdims=True)
    prior = rs.priors.Discrete(values=VALUES, probabilities=PROBABILITIES)
    gap = rs.posterior(rs.models.NormalMeans(p=2), prior, Y).of("theta[0] - theta[1]")
    assert gap.probability(0) == pytest.approx(weights.prod(axis=0).sum(), abs=0.003)
    assert gap.mode() == 0
    assert gap.law.discrete


def test_an_effect_size_is_zero_just_when_the_mean_is():
    post = rs.posterior(rs.models.Normal(n=2), {"theta": SLAB, "sd": rs.priors.Gamma(shape=2)}, Y)
    assert post.of("theta / sd").probability(0) == pytest.approx(post.probability(0), abs=0.003)
    assert post.of("theta / sd").mode() == 0


def bayes_test(prior):
    return rs.Study(
        model=rs.models.NormalMeans(p=2),
        truth={"theta": 0},
        target="sum(theta**2)",
        loss={"use": "hypothesis", "null": 0, "false_rejection": 3},
        estimators={"Bayes": {"use": "bayes", "prior": prior}},
        replications=64,
        keep="estimates",
    )


def test_a_bayes_test_weighs_a_point_null_about_several_numbers():
    study = bayes_test(SLAB)
    found = study.run(workers=1).estimates.null_probability
    for replicate in range(5):
        y = study.replay("Bayes", replicate).data
        null, slab = stats.norm.pdf(y), stats.norm.pdf(y, scale=2**0.5)
        assert found[replicate] == pytest.approx(np.prod(null / (null + slab)), abs=0.003)


@pytest.mark.parametrize("prior", ["normal", "flat"])
def test_a_point_null_with_no_prior_mass_is_refused(prior):
    with pytest.raises(rs.InputError, match="would always reject"):
        bayes_test(prior)
