"""The samplers and the normal approximations."""

import numpy as np
import pytest
from scipy import signal, stats

import riskstudy as rs
from riskstudy import models
from riskstudy.core.errors import InputError
from riskstudy.models.noise import RandomNoise
from riskstudy.posteriors.choose import updater
from riskstudy.posteriors.convergence import convergence
from riskstudy.posteriors.moves import t_log_pdf, t_variates
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.priors.base import bind

SAMPLERS = ["gibbs", "metropolis"]
DESIGN = np.random.default_rng(0).normal(size=(12, 4)) + 1
PAIRS = {
    "binomial": (models.Binomial(n=10), "jeffreys"),
    "cauchy": (models.Location(family="cauchy", n=7), {"use": "normal", "sd": 3}),
    "nuisance": (models.Normal(n=6), {"theta": "normal", "sd": {"use": "gamma", "shape": 3, "rate": 3}}),
    "regression": (models.Regression(x=DESIGN), "normal"),
}


def simulated(model, prior, size):
    noise = RandomNoise(size, np.random.default_rng(1))
    truth = bind(prior, model).draw(noise)
    return truth, model.draw_statistic(noise, truth)


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize(("model", "prior"), PAIRS.values(), ids=PAIRS)
def test_a_sampler_is_within_the_error_that_it_states(model, prior, method):
    _, statistic = simulated(model, prior, 48)
    exact, post = updater(model, prior)(statistic), updater(model, prior, method)(statistic, np.random.default_rng(2))
    assert not any(post.failures())
    assert post.diagnostics()["r_hat"].max() <= 1.01
    for name in model.parameters:
        ours, theirs = post.marginal(name), exact.marginal(name)
        z = ((ours.mean() - theirs.mean()) / theirs.sd()).T * np.sqrt(post.diagnostics()["effective_size"])
        assert abs(z).max() < 4.5
        assert abs(z.mean()) < 4 / np.sqrt(48)
        assert np.mean(theirs.cdf(ours.quantile(0.9))) == pytest.approx(0.9, abs=4 * 0.3 / np.sqrt(48 * 400))
    assert post.log_evidence() == pytest.approx(exact.log_evidence(), abs=0.1)


@pytest.mark.parametrize(("method", "size"), [("quadrature", 2000), ("gibbs", 150), ("metropolis", 400)])
def test_the_truth_has_a_uniform_rank_in_its_posterior(method, size):
    model, prior = PAIRS["cauchy"]
    truth, statistic = simulated(model, prior, size)
    ranks = updater(model, prior, method)(statistic, np.random.default_rng(3)).cdf(truth["theta"])
    assert stats.kstest(ranks, "uniform").pvalue > 1e-4


def test_chains_that_disagree_are_run_longer_and_then_fail():
    data = np.array([[-1, 0, 0.5, 1], [-20, -19.5, 19.5, 20], [-3e4, -3e4 + 1, 3e4 - 1, 3e4]])
    post = updater(models.Location(family="cauchy", n=4), "flat", "metropolis")(data, np.random.default_rng(0))
    assert post.diagnostics()["draws"][0] < post.diagnostics()["draws"][1]
    assert post.cdf(0.0)[1] == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(400))
    assert "did not converge" in post.failures()[2]
    assert list(np.isnan(post.mean())) == [False, False, True]


def test_the_same_seed_gives_the_same_draws():
    means = [rs.posterior(models.Binomial(n=9), "flat", 3, "metropolis", seed).mean() for seed in (1, 1, 2)]
    assert means[0] == means[1] != means[2]


@pytest.mark.parametrize("correlation", [0, 0.5, 0.8])
def test_the_effective_size_of_an_autoregression(correlation):
    draws = signal.lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(1100, 4, 60)), axis=0)[100:]
    r_hat, effective = convergence(draws)
    assert effective.mean() == pytest.approx(4000 * (1 - correlation) / (1 + correlation), rel=0.1)
    assert np.median(r_hat) < 1.01


def test_r_hat_sees_a_chain_that_is_shifted_or_too_narrow():
    draws = np.random.default_rng(0).normal(size=(500, 4, 2))
    draws[:, 0] = draws[:, 0] * [1, 0.3] + [0.6, 0]
    assert (convergence(draws)[0] > 1.02).all()


@pytest.mark.parametrize("method", ["laplace", "large_sample"])
def test_the_normal_approximation_converges_as_n_grows(method):
    sizes, gaps = np.array([10, 1000, 100_000]), []
    for n in sizes:
        law, post = (
            stats.beta(2 + 0.3 * n, 3 + 0.7 * n),
            rs.posterior(models.Binomial(n=n), {"use": "beta", "a": 2, "b": 3}, 3 * n // 10, method),
        )
        levels = np.linspace(0.01, 0.99, 99)
        gaps.append(abs(post.cdf(law.ppf(levels)) - levels).max())
    assert (gaps * np.sqrt(sizes) < 0.6).all()


def test_laplace_is_exact_for_a_normal_posterior():
    model, y = models.Regression(x=DESIGN), np.arange(12.0)
    exact, post = rs.posterior(model, "normal", y), rs.posterior(model, "normal", y, "laplace")
    assert post.mean() == pytest.approx(exact.mean(), abs=1e-8)
    assert post.sd() == pytest.approx(exact.sd(), rel=1e-5)
    assert post.log_evidence() == pytest.approx(exact.log_evidence(), abs=1e-5)


def test_the_large_sample_posterior_is_the_mle_with_its_information():
    x = np.array([1.2, 0.3, 2.2, -0.4, 1.9, 0.8])
    post = rs.posterior(models.Normal(n=6), "flat", x, "large_sample")
    assert (post.mean(), post.sd(), post.marginal("sd").sd()) == pytest.approx(
        (x.mean(), x.std() / 6**0.5, x.std() / 12**0.5)
    )


@pytest.mark.parametrize(
    ("model", "prior", "data", "method", "words"),
    [
        (models.Binomial(n=9), "flat", 0, "laplace", "smooth peak"),
        (models.Binomial(n=9), "flat", 0, "large_sample", "smooth peak"),
        (models.Location(family="laplace", n=3), "flat", [0, 1, 3], "laplace", "smooth peak"),
        (models.Binomial(n=9), "flat", 3, "metroplis", 'Did you mean "metropolis"'),
        (models.Binomial(n=9), {"use": "discrete", "values": [0.5]}, 3, "gibbs", "point masses"),
        (models.Location(family="cauchy", n=1), "flat", 0, "closed_form", "no posterior in closed form"),
        (models.Regression(x=DESIGN), "normal", np.ones(12), "quadrature", "one or two"),
        (models.Regression(x=np.eye(61)), {"use": "scipy", "name": "cauchy"}, np.ones(61), "auto", "up to 60"),
    ],
)
def test_a_method_that_does_not_apply_says_why(model, prior, data, method, words):
    with pytest.raises(InputError, match=words):
        rs.posterior(model, prior, data, method)


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_sampler_finds_the_second_peak_where_the_prior_is_at_odds_with_the_data(method):
    model, prior = models.Normal(n=10), {"theta": "normal", "sd": {"use": "scipy", "name": "halfcauchy"}}
    statistic = np.array(
        [[mean, rms] for rms, first in ((0.3, 7.5), (0.02, 10.5)) for mean in first + np.arange(8) / 5]
    )
    exact, post = updater(model, prior)(statistic), updater(model, prior, method)(statistic, np.random.default_rng(2))
    near = exact.marginal("sd").cdf(1.5)
    assert ((near > 0.1) & (near < 0.9)).sum() >= 4
    sound = post.failures() == ""
    assert sound[:8].all()
    assert post.marginal("sd").cdf(1.5)[sound] == pytest.approx(near[sound], abs=4 * 0.5 / np.sqrt(400))


@pytest.mark.parametrize(
    "theta", ["flat", {"use": "exponential_tilt", "rate": 0.4}, {"use": "normal", "mean": 2, "sd": 0.3}]
)
def test_gibbs_integrates_out_each_kind_of_conjugate_mean(theta):
    model, x = models.Normal(n=6), [1.2, 0.3, 2.2, -0.4, 1.9, 0.8]
    prior = {"theta": theta, "sd": {"use": "uniform", "low": 0.1, "high": 3}}
    exact, post = rs.posterior(model, prior, x), rs.posterior(model, prior, x, "gibbs")
    error = 4 / np.sqrt(post.diagnostics()["effective_size"])
    for target in ("theta", "sd", "abs(theta - 1) / sd"):
        assert post.of(target).mean() == pytest.approx(exact.of(target).mean(), abs=error * exact.of(target).sd())
    assert post.predictive().cdf(0.0) == pytest.approx(exact.predictive().cdf(0.0), abs=error / 2)


def test_gibbs_mixes_on_a_collinear_design():
    model, y = models.Regression(x=DESIGN + 20 * DESIGN[:, :1] ** 2), np.arange(12.0)
    exact, post = rs.posterior(model, "normal", y), rs.posterior(model, "normal", y, "gibbs")
    assert (abs(post.mean() - exact.mean()) < 4 * exact.sd() / np.sqrt(400)).all()


@pytest.mark.parametrize("dimension", [1, 2, 3, 9])
def test_proposals_have_the_density_that_the_chains_take_them_to_have(dimension):
    z = t_variates(np.random.default_rng(0), dimension, (20_000,))
    # Weighted by normal over t, they are a normal sample.
    squares = np.square(z, dtype=float).sum(axis=0)
    weights = np.exp(stats.norm.logpdf(z).sum(axis=0) - t_log_pdf(z))
    for values, expected in ((1, 1), (squares, dimension), (z[-1] > 1, stats.norm.sf(1)), (z.prod(axis=0) > 0, 0.5)):
        assert abs(np.mean(weights * values) - expected) < 4 * stats.sem(weights * values)


@pytest.mark.parametrize("scale", [1e-8, 0.03, 1, 1e7])
def test_laplace_has_the_mode_and_curvature_of_a_logistic_sample_in_any_units(scale):
    model, prior = models.Location(family="logistic", n=5, scale=scale), {"use": "normal", "sd": 2 * scale}
    z = np.random.default_rng(0).logistic(3, 2, (200, 5))
    post = updater(model, prior, "laplace")(scale * z)
    mode = post.mean() / scale
    scores = np.tanh((z - mode[:, None]) / 2)
    assert scores.sum(axis=1) == pytest.approx(mode / 4, abs=1e-7)
    # The search may take the curvature 3e-5 of an sd short of the peak.
    assert (scale / post.sd()) ** 2 == pytest.approx((1 - scores**2).sum(axis=1) / 2 + 1 / 4, rel=3e-5)


@pytest.mark.parametrize("spike", [1e-5, 1e-9])
def test_chains_that_cannot_leave_a_spike_for_the_slab_are_never_a_wrong_number(spike):
    prior = {"use": "mixture", "components": [{"use": "normal", "sd": sd} for sd in (spike, 2)]}
    model, x = models.Normal(n=1, sd=1), np.array([1.0, 2.0])
    exact, post = updater(model, prior)(x), updater(model, prior, "metropolis")(x, np.random.default_rng(0))
    assert ((post.failures() != "") | (abs(post.mean() - exact.mean()) < 4 * exact.sd() / np.sqrt(400))).all()


def test_a_scale_too_large_for_floating_point_does_not_attract_the_chains():
    model = models.Normal(n=3)
    density = UnnormalisedPosterior(bind({"theta": "normal", "sd": stats.halfcauchy()}, model), np.array([[0.0, 1.0]]))
    log_sds = np.array([5.0, 100, 300, 1e4, 1e8])
    logs = density.on_line(np.array([0 * log_sds, log_sds])[..., None], np.arange(1))[:, 0]
    assert (logs[1:] < logs[0]).all()


def test_laplaces_method_in_a_simulation_fails_just_where_the_mode_is_on_the_boundary():
    """Under an exponential prior that is where the log-likelihood's slope at 0 is below 1."""
    model, prior = rs.models.Location(family="logistic", n=5), {"use": "scipy", "name": "expon"}
    x = model.sample({"theta": 0.3}, 500, np.random.default_rng(0))
    slope = np.tanh(x / 2).sum(axis=1) - 1
    failed = updater(model, prior, "laplace", simulated=True)(x).failures() != ""
    assert (failed == (slope < 0))[abs(slope) > 0.05].all()
