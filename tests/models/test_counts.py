from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from riskstudy import models
from riskstudy.core.errors import InputError
from riskstudy.models.noise import RandomNoise


def noise():
    return RandomNoise(300, np.random.default_rng(0))


@given(st.sampled_from([1, 7, 39, 500, 10**6, 10**9]), st.floats(1e-9, 1 - 1e-9), st.booleans())
def test_a_binomial_count_is_the_quantile_of_its_uniform(n, theta, each):
    drawn = models.Binomial(n=n).draw_statistic(source := noise(), {"theta": np.full(300, theta) if each else theta})
    assert drawn.dtype == np.int64
    assert (drawn == stats.binom.ppf(source.uniform(), n, theta)).all()


@given(st.floats(-9, 9), st.booleans())
def test_a_poisson_total_is_the_quantile_of_its_uniform(power, each):
    theta, source = 10**power, noise()
    drawn, law = (
        models.Poisson(n=2).draw_statistic(source, {"theta": np.full(300, theta) if each else theta}),
        stats.poisson(2 * theta),
    )
    assert ((law.cdf(drawn - 1) <= source.uniform()) & (source.uniform() < law.cdf(drawn))).all()


@pytest.mark.parametrize("theta", [0.0, 1.0, np.arange(300) % 2.0])
def test_certain_failure_and_certain_success_are_legal(theta):
    assert (models.Binomial(n=9).draw_statistic(noise(), {"theta": theta}) == 9 * theta).all()


@pytest.mark.parametrize(
    ("model", "theta", "law"),
    [
        (models.Binomial(n=20), 0.02, stats.binom(20, 0.02)),
        (models.Binomial(n=20), 1.0, stats.binom(20, 1)),
        (models.Binomial(n=10**6), 0.4, stats.binom(10**6, 0.4)),
        (models.Poisson(n=5), 300.0, stats.poisson(1500)),
    ],
)
def test_outcomes_leave_out_a_negligible_tail(model, theta, law):
    values, probabilities = model.outcomes({"theta": theta})
    assert probabilities == pytest.approx(law.pmf(values), rel=1e-7)
    assert law.cdf(values[0] - 1) + law.sf(values[-1]) < 1e-24


def test_impossible_counts_and_huge_means_are_refused():
    with pytest.raises(InputError, match="whole numbers from 0 to 5"):
        models.Binomial(n=5).observed(6)
    with pytest.raises(InputError, match="too large"):
        models.Poisson().draw_statistic(noise(), {"theta": 1e20})


@pytest.mark.parametrize("n", [41, 45, 90, 700, 10**5])
def test_counts_just_beside_a_step_of_the_distribution_function_fall_on_the_right_side(n):
    rng = np.random.default_rng(n)
    theta = rng.random(20_000)
    count = rng.binomial(n, theta)
    below, mass = stats.binom.cdf(count - 1, n, theta), stats.binom.pmf(count, n, theta)
    inside = 10 ** rng.uniform(-5, -0.3, len(theta))
    uniform = below + mass * np.where(rng.random(len(theta)) < 0.5, inside, 1 - inside)
    source = SimpleNamespace(uniform=lambda: uniform)
    assert (models.Binomial(n=n).draw_statistic(source, {"theta": theta}) == count).all()
