import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import riskstudy as rs
from riskstudy import models
from riskstudy.core.errors import InputError
from riskstudy.engine.samplers.streams import Streams
from riskstudy.priors.base import Prior, bind

LINE, UNIT, POSITIVE = models.Normal(n=2, sd=1), models.Binomial(n=5), models.Poisson()
NORMAL = {"use": "normal", "mean": 1, "sd": 2}


def kinked(theta, rate):
    return -rate * abs(theta)


# A prior, a model that it fits, and its distribution by scipy.stats.
PROPER = [
    (NORMAL, LINE, stats.norm(1, 2)),
    ({"use": "beta", "a": 2, "b": 0.5}, UNIT, stats.beta(2, 0.5)),
    ({"use": "gamma", "shape": 3, "rate": 2}, POSITIVE, stats.gamma(3, scale=0.5)),
    ({"use": "uniform", "low": -1, "high": 3}, LINE, stats.uniform(-1, 4)),
    ({"use": "flat"}, UNIT, stats.uniform()),
    ({"use": "jeffreys"}, UNIT, stats.arcsine()),
    ({"use": "exponential_tilt", "rate": -2}, POSITIVE, stats.expon(scale=0.5)),
    ({"use": "exponential_tilt", "rate": -2}, UNIT, stats.truncexpon(2, scale=0.5)),
    ({"use": "scipy", "name": "t", "df": 4, "scale": 2}, LINE, stats.t(4, scale=2)),
    ({"use": "scipy", "name": "poisson", "mu": 3}, LINE, stats.poisson(3)),
    ({"use": "discrete", "values": [2, 0, 1], "probabilities": [1, 1, 2]}, LINE, stats.binom(2, 0.5)),
    ({"use": "mixture", "components": [0, 1], "weights": [3, 7]}, UNIT, stats.bernoulli(0.7)),
    (
        {
            "use": "mixture",
            "components": [{"use": "uniform"}, {"use": "uniform", "low": 1, "high": 4}],
            "weights": [1, 3],
        },
        LINE,
        stats.uniform(0, 4),
    ),
    ({"use": "point_and_slab", "slab": {"use": "discrete", "values": [1]}}, LINE, stats.bernoulli(0.5)),
    ({"use": "truncated", "prior": NORMAL}, POSITIVE, stats.truncnorm(-0.5, np.inf, 1, 2)),
    ({"use": "truncated", "prior": "normal", "low": 40}, LINE, stats.truncnorm(40, np.inf)),
    ({"use": "truncated", "prior": "scale_invariant", "low": 1, "high": 9}, POSITIVE, stats.loguniform(1, 9)),
    ({"use": "max_entropy", "mean": 1000, "sd": 0.01}, LINE, stats.norm(1000, 0.01)),
    ({"use": "max_entropy", "mean": 3}, POSITIVE, stats.expon(scale=3)),
    ({"use": "max_entropy", "reference": NORMAL, "mean": 4}, LINE, stats.norm(4, 2)),
    ({"use": "max_entropy", "expectations": {"abs(theta)": 2}}, LINE, stats.laplace(scale=2)),
    ({"use": "max_entropy", "mean": 2, "expectations": {"log(theta)": 1 - np.euler_gamma}}, POSITIVE, stats.gamma(2)),
    ({"use": kinked, "rate": 0.5, "vectorized": True}, LINE, stats.laplace(scale=2)),
    ({"use": kinked, "rate": 1, "sampler": lambda rng: rng.laplace()}, LINE, stats.laplace()),
]
OTHERS = {"scale_invariant", "harmonic", "hierarchical_normal", "horseshoe"}
"""Priors that are never proper on one number, or that SciPy lacks. They have tests of their own."""


@pytest.mark.parametrize("name", sorted(OTHERS))
def test_the_other_priors_pass_the_checks_that_users_run(name):
    rs.check_prior(name, POSITIVE if name == "scale_invariant" else models.NormalMeans(p=6))


def test_every_prior_has_an_example():
    assert set(Prior.catalogue()) - OTHERS - {"inverse_wishart"} == {
        spec["use"] for spec, *_ in PROPER if isinstance(spec["use"], str)
    }


@pytest.mark.parametrize(
    ("spec", "model", "law"), PROPER, ids=[getattr(p[0]["use"], "__name__", p[0]["use"]) for p in PROPER]
)
def test_a_proper_prior_is_the_distribution_that_it_names(spec, model, law):
    prior, u = Prior.parse(spec), np.array([0.01, 0.31, 0.9])
    if isinstance(spec["use"], str):
        assert pickle.loads(pickle.dumps(prior)) == prior == Prior.parse(prior.spec())
    rs.check_prior(prior, model)
    joint = bind(prior, model)
    assert joint.proper
    assert joint.quantile(u) == pytest.approx(law.ppf(u), rel=1e-6)
    assert joint.theta_moments() == pytest.approx((law.mean(), law.var()), rel=1e-6, abs=1e-8)
    drawn = joint.draw(Streams("prior").window(0, 2048))["theta"]
    assert abs(drawn.mean() - law.mean()) < 4.5 * law.std() / np.sqrt(2048)
    assert (joint.draw(Streams("prior").window(0, 64))["theta"] == drawn[:64]).all()
    if hasattr(law.dist, "pdf"):
        assert joint.log_density({"theta": law.ppf(u)}) == pytest.approx(law.logpdf(law.ppf(u)), abs=1e-6)
        assert stats.kstest(drawn, law.cdf).pvalue > 1e-5
        assert joint.atoms()[0].size == 0
    else:
        assert joint.atoms()[1] == pytest.approx(law.pmf(joint.atoms()[0]))


@pytest.mark.parametrize(
    ("prior", "model"),
    [
        ("flat", LINE),
        ("jeffreys", POSITIVE),
        ("scale_invariant", POSITIVE),
        ("scale_invariant", UNIT),
        ("exponential_tilt", LINE),
        ({"use": "truncated", "prior": "flat", "low": 0}, LINE),
        (lambda theta: -np.log1p(abs(theta)), LINE),
        ({"theta": NORMAL, "sd": "scale_invariant"}, models.Normal(n=3)),
    ],
)
def test_nothing_is_drawn_from_an_improper_prior(prior, model):
    joint = bind(prior, model)
    assert not joint.proper
    with pytest.raises(InputError, match="improper"):
        joint.draw(Streams("").window(0, 4))


def test_the_maximum_entropy_die():
    _, probabilities = bind({"use": "max_entropy", "values": [1, 2, 3, 4, 5, 6], "mean": 4.5}, POSITIVE).atoms()
    assert probabilities == pytest.approx([0.05435, 0.07877, 0.11416, 0.16545, 0.23977, 0.34749], abs=5e-6)


def test_a_table_gives_each_parameter_a_prior_or_a_value():
    prior = Prior.parse({"theta": NORMAL, "sd": 3})
    assert Prior.parse(prior.spec()) == prior
    drawn = bind(prior, models.Normal(n=3)).draw(Streams("").window(0, 4))
    assert list(drawn["sd"]) == [3] * 4
    assert len(set(drawn["theta"])) == 4
    assert bind(NORMAL, models.NormalMeans(p=3)).draw(Streams("").window(0, 4))["theta"].shape == (4, 3)


def test_cutting_a_mixture_reweights_it():
    slab = {"use": "point_and_slab", "slab": "normal", "point": 1}
    assert bind({"use": "truncated", "prior": slab, "low": 0}, LINE).atoms()[1] == pytest.approx([2 / 3])


@pytest.mark.parametrize(("prior", "df"), [("flat", 4), ({"theta": "jeffreys", "sd": "jeffreys"}, 5), ("jeffreys", 6)])
def test_non_informative_priors_on_two_parameters(prior, df):
    x = np.array([1.2, 0.3, 2.2, -0.4, 1.9, 0.8])
    expected = stats.t(df, x.mean(), x.std() / np.sqrt(df)).interval(0.9)
    assert rs.posterior(models.Normal(n=6), prior, x).interval(0.9) == pytest.approx(expected)


def test_a_joint_density_of_two_parameters_the_normal_inverse_gamma():
    def log_density(theta, sd):
        return -6 * np.log(sd) - (1 + theta**2) / sd**2

    # θ | sd ~ N(0, sd²/2) and sd² ~ InvGamma(2, 1).
    x = np.array([1.0, 3, 2])
    rate = 1 + (3 * x.var() + 6 / 5 * x.mean() ** 2) / 2
    post = rs.posterior(models.Normal(n=3), {"use": log_density, "vectorized": True}, x)
    assert post.interval() == pytest.approx(stats.t(7, 1.2, np.sqrt(rate / 3.5 / 5)).interval(0.95), abs=1e-7)


def test_a_joint_density_of_a_vector():
    prior = {"use": lambda theta: -np.square(theta[:, 0] - theta[:, 1]) / 2, "whole_vector": True, "vectorized": True}
    assert rs.posterior(models.NormalMeans(p=2), prior, [0, 3]).mean() == pytest.approx([1, 2], abs=1e-8)


def test_a_users_density_with_a_cliff_is_normalised():
    joint = bind(lambda theta: -theta if theta > 0.37 else -np.inf, LINE)
    assert integrate.quad(lambda x: np.exp(joint.log_density({"theta": np.array(x)})), 0.37, 60)[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("prior", "model", "words"),
    [
        (NORMAL, UNIT, r"lies in \[0, 1\].*truncated"),
        ({"use": "discrete", "values": [0, 1]}, models.Exponential(n=2), "outside the model's range"),
        ("scale_invariant", LINE, "can be negative"),
        ("jeffreys", models.Uniform(n=2), "no Fisher information"),
        (NORMAL, models.Normal(n=3), '"sd" has no prior'),
        ({"theta": "flat", "sigma": "flat"}, models.Normal(n=3), 'no parameter "sigma"'),
        ({"theta": "flat", "sd": -1}, models.Normal(n=3), "sd: -1 is outside"),
        ({"mean": 0, "sd": 1}, LINE, "add use = "),
        ({"use": "uniform", "low": 2}, LINE, "not below"),
        ({"use": "discrete", "values": [0, 1], "probabilities": [1]}, LINE, "one for each"),
        ({"use": "mixture", "components": [0, "flat"]}, LINE, "improper"),
        ({"use": "mixture", "components": ["norml"]}, LINE, 'Did you mean "normal"'),
        ({"use": "truncated", "prior": "uniform", "low": 2}, LINE, "no probability"),
        ({"use": "scipy", "name": "gamma"}, POSITIVE, 'needs the option "a"'),
        ({"use": "max_entropy", "values": [1, 2], "mean": 3}, LINE, "no maximum-entropy prior"),
        ({"use": "max_entropy", "mean": 3}, LINE, "no maximum-entropy prior"),
        ({"use": "max_entropy", "expectations": {"thta": 3}}, POSITIVE, 'Did you mean "theta"'),
        (
            {"use": kinked, "rate": 1, "sampler": lambda rng: rng.normal(scale=5)},
            LINE,
            "does not draw from the density",
        ),
        (kinked, LINE, "cannot be called"),
        (lambda theta: -np.inf, LINE, "zero wherever"),
    ],
)
def test_a_prior_that_does_not_fit_is_refused_with_the_mend(prior, model, words):
    with pytest.raises(InputError, match=words):
        bind(prior, model)


def test_a_frozen_scipy_distribution_is_a_prior():
    assert rs.posterior(rs.models.Binomial(n=20), stats.beta(2, b=3), 7).mean() == pytest.approx(9 / 25)
    assert rs.posterior(rs.models.Normal(n=1, sd=1), stats.norm(1, 2), 6).mean() == pytest.approx(5)


def test_a_sampler_is_not_taken_for_a_density():
    with pytest.raises(rs.InputError, match="a prior is a log density"):
        rs.posterior(rs.models.Normal(n=1, sd=1), lambda rng: rng.normal(), 1)


def test_an_end_that_rounds_to_just_below_zero_is_zero():
    prior = {"use": "scipy", "name": "truncnorm", "a": -1.5, "b": 3.5, "loc": 0.3, "scale": 0.2}
    assert bind(prior, UNIT).law().support() == (0, 1)
