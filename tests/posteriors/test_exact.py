"""Closed forms and quadrature."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import riskstudy as rs
from riskstudy import models
from riskstudy.core.errors import InputError
from riskstudy.posteriors.choose import updater

X = np.array([1.2, 0.3, 2.2, -0.4, 1.9, 0.8])
DESIGN = np.array([[1, 0.0], [1, 1], [1, 2], [1, 3], [1, 4], [1, 7]])
CAUCHY = {"use": "scipy", "name": "cauchy"}
MILLION = 10**6


def normal(mean, sd):
    return {"use": "normal", "mean": mean, "sd": sd}


def beta(a, b):
    return {"use": "beta", "a": a, "b": b}


# A model, a prior, one statistic, and the posterior by scipy.stats.
CONJUGATE = {
    "binomial": (models.Binomial(n=20), beta(2, 3), 7, stats.beta(9, 16)),
    "no successes": (models.Binomial(n=20), "jeffreys", 0, stats.beta(0.5, 20.5)),
    "no failures": (models.Binomial(n=20), "jeffreys", 20, stats.beta(20.5, 0.5)),
    "a million trials": (models.Binomial(n=MILLION), "flat", 400_000, stats.beta(400_001, 600_001)),
    "a million successes": (models.Binomial(n=MILLION), "jeffreys", MILLION, stats.beta(MILLION + 0.5, 0.5)),
    "poisson": (models.Poisson(n=4), {"use": "gamma", "shape": 2, "rate": 3}, 9, stats.gamma(11, scale=1 / 7)),
    "no events": (models.Poisson(n=4), "jeffreys", 0, stats.gamma(0.5, scale=1 / 4)),
    "vague gamma": (
        models.Poisson(),
        {"use": "gamma", "shape": 0.02, "rate": 0.02},
        0,
        stats.gamma(0.02, scale=1 / 1.02),
    ),
    "normal": (models.Normal(n=4, sd=2), normal(1, 1), 3.0, stats.norm(2, 0.5**0.5)),
    "a million observations": (models.Normal(n=MILLION, sd=1), "flat", 3.0, stats.norm(3, 1e-3)),
    "50 prior sds away": (models.Normal(n=1, sd=1), normal(0, 1), 50.0, stats.norm(25, 0.5**0.5)),
    "tiny": (models.Normal(n=1, sd=1e-8), normal(0, 1e-8), 4e-8, stats.norm(2e-8, 0.5**0.5 * 1e-8)),
    "huge": (models.Normal(n=1, sd=1e8), normal(0, 1e8), 4e8, stats.norm(2e8, 0.5**0.5 * 1e8)),
    "tilt": (models.Normal(n=1, sd=1), "exponential_tilt", 0.3, stats.norm(1.3)),
    "short waits": (models.Exponential(n=3), "jeffreys", 1e-8, stats.gamma(3, scale=1e8)),
    "long waits": (models.Exponential(n=MILLION), "flat", 1e14, stats.gamma(MILLION + 1, scale=1e-14)),
    "uniform": (models.Uniform(n=4), "scale_invariant", 3e8, stats.pareto(4, scale=3e8)),
}


@pytest.mark.parametrize("method", ["closed_form", "quadrature"])
@pytest.mark.parametrize(("model", "prior", "statistic", "law"), CONJUGATE.values(), ids=CONJUGATE)
def test_conjugate_pairs_to_1e_8_of_an_sd(model, prior, statistic, law, method):
    post, close = updater(model, prior, method)(np.array([statistic])), {"abs": 1e-8 * law.std(), "rel": 0}
    assert post.mean()[0] == pytest.approx(law.mean(), **close)
    assert post.sd()[0] == pytest.approx(law.std(), **close)
    assert post.median()[0] == pytest.approx(law.median(), **close)
    assert np.ravel(post.interval(0.95)) == pytest.approx(law.interval(0.95), **close)
    assert post.cdf(law.ppf(0.7))[0] == pytest.approx(0.7, abs=1e-8)
    ((low, high),) = post.hpd(0.9)[0]
    assert law.cdf(high) - law.cdf(low) == pytest.approx(0.9, abs=1e-8)
    exact = updater(model, prior)(np.array([statistic]))
    assert post.log_normaliser() == pytest.approx(exact.log_normaliser(), abs=1e-8)
    assert post.mode()[0] == pytest.approx(exact.mode()[0], abs=1e-4 * law.std())


@given(st.integers(1, 10**5), st.floats(0, 1), st.floats(0.05, 200), st.floats(0.05, 200))
def test_quadrature_matches_any_beta_posterior(n, share, a, b):
    x = round(share * n)
    post, law = updater(models.Binomial(n=n), beta(a, b), "quadrature")(np.array([x])), stats.beta(a + x, b + n - x)
    assert post.mean()[0] == pytest.approx(law.mean(), abs=1e-8 * law.std())
    assert post.log_evidence()[0] == pytest.approx(stats.betabinom(n, a, b).logpmf(x), abs=1e-8)


def test_the_region_of_a_posterior_that_is_nearly_all_at_zero():
    post = rs.posterior(models.Poisson(), {"use": "gamma", "shape": 0.001, "rate": 0.001}, 0)
    assert post.hpd() == [pytest.approx((0, stats.gamma(0.001, scale=1 / 1.001).ppf(0.95)), rel=1e-8, abs=0)]


def test_a_peak_beyond_the_reach_of_quadrature_is_refused():
    with pytest.raises(InputError, match="could not integrate"):
        rs.posterior(models.Exponential(n=1), "jeffreys", 1e120, "quadrature")


@mpmath.workdps(40)
@pytest.mark.parametrize("method", ["closed_form", "quadrature"])
def test_a_hundred_million_trials_lose_no_digits(method):
    n, x = 104_490_000, 52_263_471
    model = models.Binomial(n=n)
    assert rs.posterior(model, "flat", x, method).log_evidence() == pytest.approx(-np.log(n + 1), abs=1e-10)
    at_half = mpmath.log(mpmath.binomial(n, x)) - n * mpmath.log(2)
    assert model.log_likelihood(np.array([x]), {"theta": 0.5})[0] == pytest.approx(float(at_half), abs=1e-10)


def test_the_binomial_reference_values():
    post = rs.posterior(models.Binomial(n=20), rs.priors.Beta(a=2, b=3), data=7)
    assert (post.mean(), post.median()) == pytest.approx((0.36, 0.356211), abs=1e-6)
    assert post.interval(0.95) == pytest.approx((0.187993, 0.553220), abs=1e-6)
    assert post.hpd(0.95) == [pytest.approx((0.181040, 0.545026), abs=1e-6)]
    assert rs.posterior(models.Binomial(n=10), "flat", 0).hpd() == [pytest.approx((0, 0.238404), abs=1e-6)]


@pytest.mark.parametrize(
    ("data", "mean"), [([-1.2, 0.3, 0.8, 2.5, 40], 0.581664774), ([-30, -29, 0.5, 31, 31.5], 2.525462279)]
)
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_the_cauchy_reference_values_in_any_unit(data, mean, unit):
    post = rs.posterior(models.Location(family="cauchy", n=5, scale=unit), "flat", np.multiply(data, unit))
    assert post.mean() / unit == pytest.approx(mean, abs=1e-9)


def pitman(x):
    """The Cauchy posterior mean by residues at the poles x_j + i."""
    poles = [mpmath.mpc(value, 1) for value in x]
    residues = [
        1 / mpmath.fprod(1 + (pole - value) ** 2 for k, value in enumerate(x) if k != j) for j, pole in enumerate(poles)
    ]
    return float((mpmath.fdot(residues, poles) / mpmath.fsum(residues)).real)


@mpmath.workdps(60)
@pytest.mark.parametrize(("n", "count"), [(3, 200), (5, 1000), (20, 60)])
def test_every_cauchy_posterior_mean_is_within_1e_6(n, count):
    model = models.Location(family="cauchy", n=n)
    data = model.sample({"theta": 0.0}, count, np.random.default_rng(n))
    data[0, :2], data[1, 0] = (1e4, 1e4 + 0.5), -1e6
    assert updater(model, "flat")(data).mean() == pytest.approx([pitman(x) for x in data], abs=1e-6, rel=0)


def test_two_peaks_a_million_widths_apart():
    post = rs.posterior(models.Location(family="cauchy", n=2), "flat", [-1e6, 0])
    assert (post.mean(), post.sd()) == pytest.approx((-5e5, np.hypot(5e5, 1)), abs=1e-8 * 5e5)


def test_a_row_is_the_same_alone_and_in_any_batch():
    model = models.Location(family="cauchy", n=5)
    data, update = model.sample({"theta": 0.0}, 200, np.random.default_rng(0)), updater(model, "flat")
    whole = update(data)
    for rows in (slice(0, 1), slice(7, 10), slice(100, 200)):
        part = update(data[rows])
        assert (part.mean() == whole.mean()[rows]).all()
        assert (part.median() == whole.median()[rows]).all()


def by_quad(density, function, points):
    pieces = list(zip([-np.inf, *points], [*points, np.inf], strict=True))
    first, total = (
        sum(integrate.quad(f, *ends, epsabs=0, epsrel=1e-11)[0] for ends in pieces)
        for f in (lambda t: function(t) * density(t), density)
    )
    return first / total


def test_a_heavy_tailed_prior_gives_way_to_distant_data():
    post = rs.posterior(models.Normal(n=1, sd=0.01), CAUCHY, 500.0)
    expected = by_quad(lambda t: np.exp(-0.5 * ((t - 500) / 0.01) ** 2) / (1 + t * t), lambda t: t, [499.9, 500.1])
    assert post.mean() == pytest.approx(expected, abs=1e-9)


def test_a_likelihood_with_kinks():
    post = rs.posterior(models.Location(family="laplace", n=6), normal(0, 2), X)
    assert post.mean() == pytest.approx(
        by_quad(lambda t: np.exp(-abs(X - t).sum() - t * t / 8), lambda t: t, sorted(X)), abs=1e-9
    )


def test_ranges_that_the_data_set():
    box = rs.posterior(models.Location(family="uniform", n=3), "flat", [2.3, 2.9, 2.5])
    assert (box.mean(), *box.interval(0.5)) == pytest.approx((2.1, 2.0, 2.2))
    assert box.hpd(0.5) == [pytest.approx((2.0, 2.2))]
    assert rs.posterior(models.Location(family="expon", n=3), "flat", [2.3, 2.9, 2.5]).mean() == pytest.approx(
        2.3 - 1 / 3
    )
    assert rs.posterior(models.Scale(family="uniform", n=3), "scale_invariant", [1, 4, 2]).mean() == pytest.approx(6)


def test_a_truncated_prior_with_the_data_far_outside():
    post = rs.posterior(models.Normal(n=1, sd=1), {"use": "uniform", "low": -1, "high": 1}, 60.0)
    assert post.mean() == pytest.approx(stats.truncnorm(-61, -59, 60).mean(), abs=1e-9)
    assert post.mode() == 1


def test_a_point_mass_and_a_slab():
    post = rs.posterior(models.Binomial(n=20), {"use": "point_and_slab", "point": 0.5, "slab": "flat"}, 15)
    null = 0.310501 / 1.310501
    assert post.probability(0.5) == pytest.approx(null, abs=1e-6)
    assert post.law.atoms()[1].ravel() == pytest.approx([null], abs=1e-6)
    assert post.quantile(0.001) == pytest.approx(stats.beta(16, 6).ppf(0.001 / (1 - null)), abs=1e-6)
    assert sum(post.probability(*piece) for piece in post.hpd()) == pytest.approx(0.95)
    assert post.mean() == pytest.approx(null / 2 + (1 - null) * 16 / 22, abs=1e-6)
    assert post.log_evidence() == pytest.approx(np.log((stats.binom.pmf(15, 20, 0.5) + 1 / 21) / 2))


def test_a_mixture_of_narrow_distant_normals():
    prior = {"use": "mixture", "components": [normal(-100, 0.01), normal(100, 0.01)], "weights": [1, 3]}
    post = rs.posterior(models.Normal(n=1, sd=100), prior, 20.0)
    assert post.cdf(0) == pytest.approx(special.expit(-np.log(3) - 0.4), abs=1e-7)
    assert [round(sum(piece) / 2) for piece in post.hpd()] == [-100, 100]


def test_a_discrete_prior_is_bayes_rule_for_events():
    post = rs.posterior(models.Binomial(n=4), {"use": "discrete", "values": [0, 0.5, 0.75]}, 3)
    assert post.probability(0.75) == pytest.approx(27 / 43)
    assert (post.median(), post.mode(), post.probability(0.0)) == (0.75, 0.75, 0)


@pytest.mark.parametrize(
    ("method", "unit"), [("closed_form", 1), ("quadrature", 1), ("quadrature", 1e-8), ("quadrature", 1e8)]
)
def test_integrating_out_the_sd_gives_students_t(method, unit):
    post = rs.posterior(models.Normal(n=6), {"theta": "flat", "sd": "scale_invariant"}, X * unit, method)
    t, variance = stats.t(5, X.mean(), stats.sem(X)), stats.invgamma(2.5, scale=3 * X.var())
    assert np.divide((post.mean(), post.sd(), *post.interval()), unit) == pytest.approx(
        (t.mean(), t.std(), *t.interval(0.95)), abs=1e-8
    )
    assert post.of("sd**2").quantile(0.9) / unit**2 == pytest.approx(variance.ppf(0.9), rel=1e-8)
    assert post.of("sd**2").mean() / unit**2 == pytest.approx(variance.mean(), rel=1e-8)


def test_a_function_of_two_parameters():
    post = rs.posterior(models.Normal(n=6), {"theta": "flat", "sd": "scale_invariant"}, X).of("theta + sd")
    # Its distribution is a noncentral t's, turned round.
    below = stats.nct(5, np.sqrt(6)).cdf((post.quantile(0.9) - X.mean()) / stats.sem(X))
    assert below == pytest.approx(0.9, abs=3e-3)
    assert post.mean() == pytest.approx(X.mean() + stats.invgamma(2.5, scale=3 * X.var()).expect(np.sqrt), rel=1e-5)


@pytest.mark.parametrize("method", ["auto", "quadrature"])
def test_two_parameters_with_no_closed_form(method):
    post = rs.posterior(
        models.Normal(n=6), {"theta": normal(0, 2), "sd": {"use": "scipy", "name": "halfcauchy"}}, X, method
    )
    theta, sd = np.linspace(-15, 15, 1501)[:, None], np.exp(np.linspace(-3, 6, 181))
    density = (
        stats.norm.pdf(X[:, None, None], theta, sd).prod(axis=0)
        * stats.norm.pdf(theta, 0, 2)
        * stats.halfcauchy.pdf(sd)
        * sd
    )
    assert post.log_evidence() == pytest.approx(np.log(density.sum() * 0.02 * 0.05), abs=1e-8)
    assert post.mean() == pytest.approx((theta * density).sum() / density.sum(), abs=1e-8)
    assert post.marginal("sd").mean() == pytest.approx((sd * density).sum() / density.sum(), abs=1e-8)


@pytest.mark.parametrize("method", ["closed_form", "quadrature"])
def test_regression(method):
    post = rs.posterior(models.Regression(x=DESIGN, sd=2), normal(1, 3), X, method)
    covariance = np.linalg.inv(DESIGN.T @ DESIGN / 4 + np.eye(2) / 9)
    assert post.mean() == pytest.approx(covariance @ (DESIGN.T @ X / 4 + 1 / 9), abs=1e-8)
    assert post.marginal("theta", 1).sd() == pytest.approx(covariance[1, 1] ** 0.5, abs=1e-8)
    assert post.of("theta[0] + 2 * theta[1]").variance() == pytest.approx([1, 2] @ covariance @ [1, 2], rel=1e-5)
    evidence = stats.multivariate_normal(DESIGN.sum(axis=1), 9 * DESIGN @ DESIGN.T + 4 * np.eye(6)).logpdf(X)
    assert post.log_evidence() == pytest.approx(evidence, abs=1e-8)


def test_a_line_through_the_origin_under_jeffreys_prior():
    x = DESIGN[:, 1]
    expected = stats.norm(x @ X / (x @ x), (x @ x) ** -0.5).interval(0.95)
    assert rs.posterior(models.Regression(x=x), "jeffreys", X).interval() == pytest.approx(expected)


def test_more_coefficients_than_observations_need_a_proper_prior():
    model, y = models.Regression(x=DESIGN.T), np.array([1.0, 2])
    assert rs.posterior(model, "normal", y).mean() == pytest.approx(
        DESIGN @ np.linalg.solve(DESIGN.T @ DESIGN + np.eye(2), y)
    )
    with pytest.raises(InputError, match="improper"):
        updater(model, "flat")


def test_many_means_are_solved_one_by_one():
    prior, y, sds = {"use": "point_and_slab", "slab": CAUCHY}, [0.5, 4, -9], [1, 2, 3]
    post = rs.posterior(models.NormalMeans(p=3, sd=sds), prior, y)
    singles = [rs.posterior(models.Normal(n=1, sd=sd), prior, value) for value, sd in zip(y, sds, strict=True)]
    assert post.median() == pytest.approx([single.median() for single in singles])
    assert post.log_evidence() == pytest.approx(sum(single.log_evidence() for single in singles))
    assert post.median()[0] == 0


@pytest.mark.parametrize(
    ("model", "prior"),
    [
        (models.Binomial(n=9), beta(2, 3)),
        (models.Poisson(n=3), "jeffreys"),
        (models.Regression(x=[1, 2]), normal(1, 2)),
        (models.NormalMeans(p=2, sd=[1, 2]), normal(1, 2)),
    ],
)
def test_a_linear_form_is_the_posterior_mean(model, prior):
    update = updater(model, prior)
    theta = np.full(2, 0.4) if model.parameters["theta"].size else 0.4
    statistic = model.statistic(model.sample({"theta": theta}, 20, np.random.default_rng(0)))
    assert update(statistic).mean() == pytest.approx(
        update.linear.slope * model.mle(statistic)["theta"] + update.linear.intercept
    )


@pytest.mark.parametrize("method", ["auto", "quadrature", "gibbs", "metropolis", "laplace"])
def test_an_improper_row_is_nan_with_its_reason_and_leaves_the_others_alone(method):
    post = updater(models.Poisson(), "scale_invariant", method)(np.array([0, 400]), np.random.default_rng(0))
    assert "improper" in post.failures()[0]
    assert not post.failures()[1]
    for summary in (
        post.mean(),
        post.sd(),
        post.median(),
        post.mode(),
        post.cdf(1.0),
        post.hpd()[:, 0, 0],
        post.expect(np.square),
    ):
        assert list(np.isnan(summary)) == [True, False]
    with pytest.raises(InputError, match="improper"):
        rs.posterior(models.Poisson(), "scale_invariant", 0, method)


@pytest.mark.parametrize("method", ["auto", "quadrature", "metropolis"])
@pytest.mark.parametrize(
    ("model", "prior"),
    [
        (models.Location(family="cauchy", n=20), "exponential_tilt"),
        (models.Uniform(n=1), "flat"),
        (models.Normal(n=2), "flat"),
        (models.Scale(family="cauchy", n=1), "flat"),
        (models.Normal(n=3), {"theta": "exponential_tilt", "sd": "scale_invariant"}),
    ],
)
def test_a_posterior_that_is_improper_for_all_data_is_refused_at_once(model, prior, method):
    with pytest.raises(InputError, match=r"improper.*whatever the data"):
        updater(model, prior, method)


@pytest.mark.parametrize("method", ["quadrature", "metropolis"])
def test_a_moment_that_does_not_exist_is_never_a_number(method):
    post = rs.posterior(models.Location(family="cauchy", n=1), "flat", 3.0, method)
    assert post.median() == pytest.approx(3, abs=0.3)
    assert post.sd() == np.inf
    with pytest.raises(InputError, match="has no mean"):
        post.mean()


def test_data_that_the_prior_rules_out():
    with pytest.raises(InputError, match="impossible"):
        rs.posterior(models.Uniform(n=2), "uniform", [0.5, 3])
    post = updater(models.Uniform(n=2), "uniform")(np.array([3.0, 0.5]))
    assert post.mean() == pytest.approx([np.nan, np.log(2)], nan_ok=True)


@pytest.mark.parametrize("scale", [2, 0.2, 1e-3, 1e-7])
def test_a_mean_feels_a_spike_in_the_prior_however_narrow(scale):
    # Under a Cauchy prior the marginal density is Voigt's, and the mean follows from its slope.
    x = np.array([0.3, 2.0, 5.0, 7.0])
    z = (x + 1j * scale) / np.sqrt(2)
    expected = x - np.sqrt(2) * (z * special.wofz(z)).real / special.wofz(z).real
    found = updater(models.Normal(n=1, sd=1), CAUCHY | {"scale": scale})(x).mean()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("shift", [0, 3, 30, 3000])
def test_two_coefficients_however_they_are_correlated(shift):
    design = DESIGN + np.array([0, shift])
    precision = design.T @ design + np.eye(2) / 1e8
    post = rs.posterior(models.Regression(x=design), normal(0, 1e4), X, method="quadrature")
    error = post.mean() - np.linalg.solve(precision, design.T @ X)
    np.testing.assert_allclose(error / np.sqrt(np.diag(np.linalg.inv(precision))), 0, atol=1e-7)
    exact = stats.norm(np.linalg.solve(precision, design.T @ X), np.sqrt(np.diag(np.linalg.inv(precision))))
    np.testing.assert_allclose(exact.cdf(post.interval(0.9)), [[0.05] * 2, [0.95] * 2], rtol=0, atol=1e-7)
