"""The covariance model with its rules, loss and prior, against closed forms, SciPy and scikit-learn."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats
from sklearn.covariance import ledoit_wolf

import riskstudy as rs
from riskstudy.study.planning.truth import true_values

AR1 = {"use": "ar1", "rho": 0.6}
SCALE = np.array([[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]])
PRIOR = {"use": "inverse_wishart", "df": 7, "scale": SCALE}
NEAR_I = {"grid": {"rho": [0, 0.1, 0.2]}, "truth": {"theta": {"use": "ar1", "rho": "$rho"}}}
X = np.random.default_rng(0).normal(size=(9, 3))


def run(model, estimators, **options):
    options = {"truth": {"theta": AR1}, "loss": "entropy", "replications": 4000, "challenge": False} | options
    return rs.Study(model={"use": "covariance"} | model, estimators=estimators, by_coordinate=False, **options).run()


@pytest.mark.parametrize(("n", "p", "risks"), [(10, 5, [1.870142, 1.654967]), (20, 10, [3.410323, 2.963572])])
def test_the_risks_under_steins_loss_are_the_closed_forms(n, p, risks):
    rules = {name: name for name in ("mle", "james_stein_covariance", "dey_srinivasan")}
    risk = run({"n": n, "p": p}, rules).risk
    assert (abs(risk.estimate[:2] - risks) < 4 * risk.mcse[:2]).all()
    assert risk.upper[2] < risks[1]
    assert risk.exact[:2].tolist() == pytest.approx(risks, abs=1e-6)


@pytest.mark.parametrize(("n", "infinite"), [(5, [True, True]), (7, [True, False]), (8, [False, False])])
def test_an_inverted_estimate_has_infinite_risk_where_the_inverse_wishart_lacks_the_moment(n, infinite):
    """Its mean needs n > p + 1, and its variance n > p + 3."""
    rules = {name: name for name in ("mle", "james_stein_covariance", "dey_srinivasan", "nonlinear_shrinkage")}
    options = {"target": "precision", "loss": ["squared", "entropy"], "replications": 50}
    risk = run({"n": n, "p": 4}, rules | {"LW": "ledoit_wolf"}, **options).risk
    assert list(risk.status == "infinite") == 4 * infinite + [False, False]


@pytest.mark.parametrize(("df", "infinite"), [(6, True), (6.5, False)])
def test_the_bayes_risk_under_squared_error_needs_the_priors_variance(df, infinite):
    options = {"model": {"use": "covariance", "n": 9, "p": 3}, "estimators": {"MLE": "mle"}, "replications": 50}
    risk = rs.Study(bayes_risk={"IW": PRIOR | {"df": df}}, **options).run().bayes_risk
    assert (risk.status[0] == "infinite") == infinite


@pytest.mark.parametrize("mean", ["zero", "unknown"])
def test_the_bayes_rule_under_jeffreys_prior_and_steins_loss_is_the_mle(mean):
    found = rs.posterior(rs.models.Covariance(n=9, p=3, mean=mean), "jeffreys", X).bayes_action(rs.losses.Entropy())
    np.testing.assert_allclose(found, X.T @ X / 9 if mean == "zero" else np.cov(X.T, ddof=0))


def test_a_matrix_too_large_for_memory_is_refused_at_once():
    with pytest.raises(rs.InputError, match="over the limit"):
        rs.models.Covariance(n=10, p=20_000)


def test_an_unknown_mean_costs_one_degree_of_freedom():
    model, truth = {"n": 11, "p": 5, "mean": "unknown"}, {"theta": AR1, "mu": 50}
    row = run(model, {"JS": "james_stein_covariance"}, truth=truth).risk.iloc[0]
    assert abs(row.estimate - 1.654967) < 4 * row.mcse
    assert row.exact == pytest.approx(1.654967, abs=1e-6)


def test_a_singular_estimate_has_infinite_risk_and_no_inverse():
    rules = {name: name for name in ("mle", "dey_srinivasan", "ledoit_wolf", "nonlinear_shrinkage")}
    risk = run({"n": 14, "p": 15}, rules, replications=100).risk
    assert list(risk.status == "infinite") == [True, True, False, False]
    assert run({"n": 4, "p": 5}, {"MLE": "mle"}, replications=100, target="precision").risk.failures[0] == 100


@pytest.mark.parametrize("power", [1, -1, 0.5])
def test_steins_loss_is_a_sum_over_eigenvalues(power):
    ratios = np.linalg.eigvals(X.T @ X @ np.linalg.inv(SCALE)).real ** power
    losses = rs.losses.Entropy(power=power)(SCALE, np.array([X.T @ X, X[:2].T @ X[:2], np.diag([1, -1, -1])]))
    assert losses == pytest.approx([np.sum(ratios - np.log(ratios) - 1), np.inf, np.inf])


@pytest.mark.parametrize("mean", ["zero", "unknown"])
@pytest.mark.parametrize(("n", "p"), [(40, 20), (5, 30), (3, 2), (6, 1)])
def test_ledoit_wolf_is_scikit_learns(n, p, mean):
    x = np.random.default_rng(n).normal(1, np.arange(1, p + 1), (n, p))
    ours = rs.estimate(rs.models.Covariance(n=n, p=p, mean=mean), "ledoit_wolf", x)["estimate"]
    np.testing.assert_allclose(ours, ledoit_wolf(x, assume_centered=mean == "zero")[0], rtol=1e-11)


@pytest.mark.parametrize(("n", "p", "largest"), [(20, 6, 3), (20, 6, 1e4), (12, 16, 3)])
def test_nonlinear_shrinkage_is_the_published_formula_in_high_precision(n, p, largest):
    x = np.random.default_rng(1).normal(0, np.geomspace(1, largest, p), (n, p))
    values, vectors = np.linalg.eigh(x.T @ x / n)
    with mpmath.workdps(50):
        kept, pi, r5 = list(map(mpmath.mpf, values[-n:])), mpmath.pi, mpmath.sqrt(5)

        def density_and_hilbert(at):
            scaled = [((at - own) / (own * n ** (-1 / 3)), own * n ** (-1 / 3) * len(kept)) for own in kept]
            return sum(3 / (4 * r5) * max(1 - z**2 / 5, 0) / h for z, h in scaled), sum(
                (-3 * z / 10 + 3 / (4 * r5) * (1 - z**2 / 5) * mpmath.log(abs((r5 - z) / (r5 + z)))) / (pi * h)
                for z, h in scaled
            )

        shrunk, c = [1 / (pi * (p - n) / n * density_and_hilbert(0)[1]) for _ in range(p - n)], min(p / n, 1)
        for own in kept:
            f, hilbert = density_and_hilbert(own)
            shrunk.append(own / ((pi * c * own * f) ** 2 + (1 - c - pi * c * own * hilbert) ** 2))
    ours = rs.estimate(rs.models.Covariance(n=n, p=p), "nonlinear_shrinkage", x)["estimate"]
    np.testing.assert_allclose(np.diag(vectors.T @ ours @ vectors), np.array(shrunk, dtype=float), rtol=1e-6)


def test_the_posterior_is_scipys_inverse_wishart():
    post, law = rs.posterior(rs.models.Covariance(n=9, p=3), PRIOR, X), stats.invwishart(16, SCALE + X.T @ X)
    precision = stats.wishart(16, np.linalg.inv(law.scale))
    for ours, theirs in ((post, law), (post.of("precision"), precision)):
        np.testing.assert_allclose(
            [ours.mean(), ours.mode(), ours.variance()], [theirs.mean(), theirs.mode(), theirs.var()]
        )
    np.testing.assert_allclose(post.bayes_action(rs.losses.Entropy()), law.scale / 16)
    first = stats.invgamma(7, scale=law.scale[0, 0] / 2)
    assert abs(post.median()[0, 0] - first.median()) < 0.05 * first.std()
    assert abs(post.of("theta[0][1]").mean() - law.mean()[0, 1]) < 0.05 * law.var()[0, 1] ** 0.5
    joint = stats.multivariate_normal(cov=SCALE).logpdf(X).sum() + stats.invwishart(7, SCALE).logpdf(SCALE)
    assert post.log_evidence() == pytest.approx(joint - law.logpdf(SCALE))


def test_jeffreys_prior_gives_the_t_interval_for_a_mean():
    model = rs.models.Covariance(n=9, p=1, mean="unknown")
    post = rs.posterior(model, {"use": "inverse_wishart", "df": 0, "scale": 0}, X[:, :1])
    assert post.marginal("mu", 0).interval() == pytest.approx(stats.ttest_1samp(X[:, 0], 0).confidence_interval())


@pytest.mark.parametrize("target", ["theta", "precision"])
def test_the_bayes_risk_is_the_closed_form(target):
    rs.check_prior(PRIOR, rs.models.Covariance(n=9, p=3))
    rules = {"Bayes": {"use": "bayes", "prior": PRIOR}}
    row = run({"n": 9, "p": 3}, rules, truth=None, bayes_risk={"IW": PRIOR}, target=target).bayes_risk.iloc[0]
    log_det = np.sum(special.digamma((16 - np.arange(3)) / 2) + np.log(2))
    expected = 3 * np.log(16) - log_det if target == "theta" else log_det - 3 * np.log(12)
    assert abs(row.estimate - expected) < 4 * row.mcse


@pytest.mark.parametrize(
    ("spec", "matrix"),
    [
        ("identity", np.eye(3)),
        (2, 2 * np.eye(3)),
        ({"use": "ar1", "rho": -0.5, "variance": 4}, [[4, -2, 1], [-2, 4, -2], [1, -2, 4]]),
        ({"use": "equal_correlation", "rho": 0.5}, (np.eye(3) + 1) / 2),
        ({"use": "spiked", "spikes": [9, 4]}, np.diag([9, 4, 1])),
    ],
)
def test_named_structures(spec, matrix):
    truth = true_values(rs.models.Covariance(n=4, p=3, mean="unknown"), {"theta": spec})
    assert (truth["theta"] == matrix).all()
    assert not truth["mu"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": {"theta": "ar"}}, 'Did you mean "ar1"'),
        ({"truth": {"theta": {"use": "ar1", "rho": 1}}}, "rho"),
        ({"truth": {"theta": {"use": "equal_correlation", "rho": -0.5}}}, "above -1/2"),
        ({"truth": {"theta": np.ones((3, 3))}}, "positive definite"),
        ({"truth": {"theta": np.triu(SCALE)}}, "symmetric"),
        ({"bayes_risk": {"N": "normal"}}, "inverse_wishart"),
        ({"estimators": {"JS": "james_stein_covariance"}}, "n of 3 or more"),
        ({"estimators": {"B": {"use": "bayes", "prior": PRIOR | {"scale": 0}}}}, "improper"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(rs.InputError, match=message):
        run({"n": 2, "p": 3}, **{"estimators": {"MLE": "mle"}} | options)


def test_the_search_finds_where_shrinking_toward_the_identity_loses():
    results = run({"n": 10, "p": 3}, {"LW": "ledoit_wolf", "MLE": "mle"}, replications=500, challenge=True, **NEAR_I)
    assert tuple(results.dominance.loc[0, ["verdict", "scope"]]) == ("dominates", "range")


def test_the_hpd_interval_of_a_variance_is_that_of_its_inverse_gamma_posterior():
    n, p = 30, 3
    x = np.random.default_rng(0).normal(size=(n, p))
    found = rs.estimate(rs.models.Covariance(n=n, p=p), {"use": "hpd_interval", "prior": "jeffreys"}, x)
    law, below = stats.invgamma((n - p + 1) / 2, scale=x[:, 0] @ x[:, 0] / 2), np.linspace(0, 0.05, 501)[1:-1]
    shortest = (law.ppf(below + 0.95) - law.ppf(below)).min()
    lower, upper = found["lower"][0, 0], found["upper"][0, 0]
    assert law.cdf(upper) - law.cdf(lower) == pytest.approx(0.95, abs=0.005)
    assert upper - lower == pytest.approx(shortest, rel=0.02)
