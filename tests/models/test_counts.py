from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from riskstudy import models
from riskstudy.core.errors import InputError
from riskstudy.engine.samplers.streams import any_noise
from riskstudy.models.counting import random_uniforms, split_evenly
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


@given(st.sampled_from([1, 3, 40, 700]), st.floats(-3, 7), st.booleans())
def test_each_of_many_counts_is_the_quantile_of_its_uniform(p, power, each):
    rng, source = np.random.default_rng(p), RandomNoise(50, np.random.default_rng(0))
    sizes = rng.integers(1, 2 + 10**power, p, dtype=np.int64)
    theta = rng.choice([0, 0.01, 0.4, 0.97, 1], (50, p) if each else p)
    for model, law in (
        (models.BinomialMeans(p=p, n=sizes.tolist()), stats.binom(sizes, theta)),
        (models.PoissonMeans(p=p, exposure=sizes.tolist()), stats.poisson(sizes * theta)),
    ):
        drawn, uniform = model.draw_statistic(source, {"theta": theta}), random_uniforms(source, p)
        assert ((law.cdf(drawn - 1) <= uniform) & (uniform < law.cdf(drawn))).all()


@pytest.mark.parametrize(("n", "theta"), [(2, 0.3), (7, 4.0), (12, 30.0), (9, 2000.0)])
def test_poisson_observations_are_independent_poisson_counts_that_add_up_to_the_statistic(n, theta):
    model, source = models.Poisson(n=n), RandomNoise(size := 20_000, np.random.default_rng(n))
    total = model.draw_statistic(source, {"theta": theta})
    data = model.complete(total, source, {"theta": theta})
    assert (data.sum(axis=1) == total).all()
    cuts = stats.poisson.ppf([0.05, 0.3, 0.7, 0.95], theta)
    assert abs((data[..., None] <= cuts).mean(axis=0) - stats.poisson.cdf(cuts, theta)).max() < 4 * 0.5 / size**0.5
    assert abs(np.corrcoef(data.T) - np.eye(n)).max() < 4 / size**0.5


def test_a_total_is_split_alike_in_a_large_batch_and_a_small_one():
    totals = np.random.default_rng(0).poisson(40, 5000)
    large, small = (split_evenly(totals[:size], 11, any_noise(size)) for size in (5000, 20))
    assert (large[:20] == small).all()
