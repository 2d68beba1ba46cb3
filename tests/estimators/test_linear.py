import numpy as np
import pytest
from scipy import integrate, stats

import riskstudy as rs


def run(model, prior, **keys):
    estimators = {"MLE": "mle", "Bayes": {"use": "posterior_mean", "prior": prior}}
    return rs.Study(model=model, estimators=estimators, bayes_risk={"own": prior}, **keys).run()


def agrees(table, values):
    np.testing.assert_allclose(table.exact, values, rtol=1e-7)
    assert (abs(table.estimate - values) < 4 * table.mcse).all()


def test_binomial_rules_against_enumeration():
    results = run(rs.models.Binomial(n=12), rs.priors.Beta(a=2, b=5), truth={"theta": 0.3})
    x = np.arange(13)

    def risk(estimates, theta):
        return stats.binom.pmf(x, 12, theta) @ (estimates - theta) ** 2

    rules = x / 12, (x + 2) / 19
    agrees(results.risk, [risk(rule, 0.3) for rule in rules])
    averaged = [integrate.quad(lambda t, r: risk(r, t) * stats.beta.pdf(t, 2, 5), 0, 1, (r,))[0] for r in rules]
    agrees(results.bayes_risk, averaged)


def test_poisson_rules():
    results = run(rs.models.Poisson(n=4), rs.priors.Gamma(shape=3, rate=2), truth={"theta": 5})
    agrees(results.risk, [5 / 4, (20 + (3 - 10) ** 2) / 36])
    agrees(results.bayes_risk, [1.5 / 4, 1.5 / 6])


def test_absolute_error_of_a_normal_mean():
    results = run(rs.models.Normal(n=4, sd=2), rs.priors.Normal(mean=1, sd=1), truth={"theta": 3}, loss="absolute")
    agrees(results.risk, [stats.halfnorm.mean(), stats.foldnorm(2, scale=0.5).mean()])
    agrees(results.bayes_risk, [stats.halfnorm.mean(), stats.halfnorm(scale=0.5**0.5).mean()])


@pytest.mark.parametrize("average", [False, True])
def test_unequal_variances(average):
    loss = {"use": "squared", "average": average}
    model, prior = rs.models.NormalMeans(p=2, sd=[1, 3]), rs.priors.Normal(mean=0, sd=1)
    results = run(model, prior, truth={"theta": [2, -1]}, loss=loss)
    agrees(results.risk, np.array([10, 0.25 + 1 + 0.09 + 0.81]) / (1 + average))
