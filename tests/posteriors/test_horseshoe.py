import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import riskstudy as rs
from riskstudy.models.noise import RandomNoise
from riskstudy.posteriors.choose import updater
from riskstudy.priors.base import bind

ANGLES, ANGLE_WEIGHTS = special.roots_legendre(1500)


def given_tau(y, sd, tau):
    """Each observation's density, and the weights, means and sds of its posterior, by Gauss's rule in arctan λ."""
    prior_variance = (tau * np.tan(np.pi / 4 * (ANGLES[:, None] + 1))) ** 2
    terms = ANGLE_WEIGHTS[:, None] / 2 * stats.norm.pdf(y, 0, np.sqrt(sd**2 + prior_variance))
    kept = prior_variance / (sd**2 + prior_variance)
    return terms.sum(axis=0), terms / terms.sum(axis=0), kept * y, np.sqrt(kept) * sd


def mean_given(y, sd, tau):
    _, weights, means, _ = given_tau(y, sd, tau)
    return (weights * means).sum(axis=0)


def over_tau(y, sd, law, count=80):
    """Values of τ, their posterior probabilities, and the log evidence."""
    low, high = np.log(np.clip(law.support(), 1e-6, 300))
    nodes, weights = special.roots_legendre(count)
    taus = np.exp(low + (high - low) * (nodes + 1) / 2)
    logs = [np.log(given_tau(y, sd, tau)[0]).sum() for tau in taus] + law.logpdf(taus)
    logs += np.log(weights * taus * (high - low) / 2)
    return taus, special.softmax(logs), special.logsumexp(logs)


def posterior(y, sd=1.0, method="auto", **options):
    return rs.posterior(rs.models.NormalMeans(p=len(y), sd=sd), {"use": "horseshoe", **options}, y, method)


@pytest.mark.parametrize("method", ["auto", "quadrature"])
@pytest.mark.parametrize(
    ("tau", "means"), [(1, [0.3797320, 2.2101159, 9.7978918]), (0.05, [0.0361839, 0.7433136, 9.7935443])]
)
def test_the_means_at_a_fixed_tau(method, tau, means):
    assert posterior([1, 3, 10], method=method, tau=tau).mean() == pytest.approx(means, abs=1e-6)


def test_with_a_fixed_tau_it_is_a_prior_in_other_models():
    found = rs.posterior(rs.models.Normal(n=1, sd=1), {"use": "horseshoe", "tau": 1}, [3.0])
    assert found.mean() == pytest.approx(2.2101159, abs=1e-6)


@pytest.mark.parametrize(
    ("tau", "law"),
    [
        ({"use": "scipy", "name": "halfcauchy"}, stats.halfcauchy()),
        ({"use": "uniform", "low": 0.5, "high": 1}, stats.uniform(0.5, 0.5)),
    ],
)
@pytest.mark.parametrize(("p", "spread"), [(4, 0), (6, 0.7), (40, 0)])
def test_means_quantiles_and_evidence_with_tau_integrated_out(tau, law, p, spread):
    rng = np.random.default_rng(p)
    sd = 1.5 * np.exp(spread * rng.standard_normal(p))
    y = np.append([7, -4], np.zeros(p - 2)) + sd * rng.standard_normal(p)
    taus, shares, log_evidence = over_tau(y, sd, law)
    found = posterior(y, sd, tau=tau)
    assert found.mean() == pytest.approx(shares @ [mean_given(y, sd, tau) for tau in taus], abs=1e-4)
    assert found.log_evidence() == pytest.approx(log_evidence, abs=1e-4)
    points = np.array([*found.interval(0.9), found.median()])[:, None]
    parts = (given_tau(y, sd, tau)[1:] for tau in taus)
    below = np.tensordot(shares, [(w * special.ndtr((points - m) / s)).sum(axis=1) for w, m, s in parts], 1)
    np.testing.assert_allclose(below, np.broadcast_to([[0.05], [0.95], [0.5]], below.shape), atol=1e-4)


@pytest.mark.parametrize("signals", [0, 6])
def test_a_fitted_tau_maximises_the_likelihood_above_one_over_p(signals):
    y = np.repeat([5.0, 0], [signals, 30 - signals]) + np.random.default_rng(0).standard_normal(30)
    best = optimize.minimize_scalar(
        lambda tau: -np.log(given_tau(y, 1, tau)[0]).sum(), bounds=(1 / 30, 10), options={"xatol": 1e-7}
    )
    found = posterior(y, tau="fitted")
    assert found.marginal("tau").mean() == pytest.approx(best.x, rel=1e-3)
    assert found.mean() == pytest.approx(mean_given(y, 1, best.x), abs=1e-4)


@pytest.mark.parametrize("tau", [1e-6, 50, "fitted", "flat", {"use": "gamma", "shape": 0.01, "rate": 0.01}], ids=str)
@pytest.mark.parametrize("p", [3, 2000])
def test_the_table_gives_the_means_of_plain_quadrature(tau, p):
    rng, model = np.random.default_rng(0), rs.models.NormalMeans(p=p, sd=2)
    y = 2 * rng.standard_normal((4, p))
    y[1, :2], y[2], y[3, 0] = (9, -11), 30 * y[2], 1e9
    table, plain = (updater(model, {"use": "horseshoe", "tau": tau}, way)(y).mean() for way in ("auto", "quadrature"))
    np.testing.assert_allclose(table, plain, atol=5e-4, rtol=0)


def test_the_coordinates_depend_on_each_other_through_tau():
    y, law = np.array([2.5, -2.5, 2.5]), stats.halfcauchy()
    taus, shares, _ = over_tau(y, 1, law)
    found = posterior(y)
    product = shares @ [mean_given(y, 1, tau)[:2].prod() for tau in taus]
    assert abs(product - found.mean()[:2].prod()) > 0.08
    assert found.of("theta[0] * theta[1]").mean() == pytest.approx(product, abs=0.04)
    new, parts = np.array([1.0, 0, 4]), (given_tau(y, 1, tau)[1:] for tau in taus)
    density = shares @ [(w * stats.norm.pdf(new, m, np.hypot(s, 1))).sum(axis=0).prod() for w, m, s in parts]
    assert found.predictive().law.joint_log_pdf(new)[0] == pytest.approx(np.log(density), abs=1e-4)


def test_draws_follow_the_density():
    joint = bind({"use": "horseshoe", "tau": 0.5}, rs.models.NormalMeans(p=4))
    theta = joint.draw(RandomNoise(5000, np.random.default_rng(0)))["theta"].ravel()
    inside = (theta > 0.2) & (theta < 3)
    expected = integrate.quad(lambda t: np.exp(rs.priors.Horseshoe(tau=0.5).log_density(t)), 0.2, 3)[0]
    assert abs(inside.mean() - expected) < 4 * stats.sem(inside)


def test_its_posterior_mean_has_the_least_bayes_risk_under_it():
    estimators = {"MLE": "mle", "Bayes": {"use": "posterior_mean", "prior": "horseshoe"}}
    model = rs.models.NormalMeans(p=10)
    study = rs.Study(model=model, bayes_risk={"Horseshoe": "horseshoe"}, estimators=estimators, replications=2000)
    mle, bayes = study.run(workers=1).bayes_risk.itertuples()
    rng = np.random.default_rng(0)
    y = model.sample(bind("horseshoe", model).draw(RandomNoise(500, rng)), 500, rng)
    variances = updater(model, "horseshoe")(y).variance().sum(axis=1)
    assert abs(bayes.estimate - variances.mean()) < 4 * np.hypot(bayes.mcse, stats.sem(variances))
    assert bayes.estimate < mle.estimate - 2


def test_fit_takes_it_by_name():
    y = [1, 3, 10, 0.2]
    table = rs.fit([*y, 5], [1, 1, 1, 1, 0], "horseshoe").table
    np.testing.assert_allclose(table.horseshoe, [*posterior(y).mean(), 5])
    np.testing.assert_allclose(table.horseshoe_sd[:4], posterior(y).sd())
    np.testing.assert_allclose(table.horseshoe_upper[:4], posterior(y).interval()[1])


@pytest.mark.parametrize(
    ("y", "tau", "message"),
    [
        ([1.0], "flat", "improper"),
        ([1, 2], "scale_invariant", "improper"),
        ([1, 2], "normal", "negative"),
        ([1], 0, "tau"),
    ],
)
def test_a_bad_prior_on_tau_is_explained(y, tau, message):
    with pytest.raises(rs.InputError, match=message):
        posterior(y, tau=tau)
