from typing import get_args

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import riskstudy as rs
from riskstudy.posteriors.bayes_factor_bounds import PriorClass, null_probability_bound

M, P = rs.models, rs.priors
ONE, UNIFORM, STANDARD = M.Normal(n=1, sd=1), P.Beta(a=1, b=1), P.Normal(mean=0, sd=1)
CLASSES = get_args(PriorClass)


@pytest.mark.parametrize(("x", "n", "factor"), [(15, 20, 0.310501), (52_263_471, 104_490_000, 11.89556)])
def test_a_fair_coin_against_a_uniform_alternative(x, n, factor):
    assert rs.bayes_factor(M.Binomial(n=n), x, null=0.5, alternative=UNIFORM) == pytest.approx(factor, rel=2e-6)


@pytest.mark.parametrize("z", [0, 2, 50, 1000])
def test_normal_factors_stay_finite_in_logs(z):
    assert rs.bayes_factor(ONE, z, 0, STANDARD, log=True) == pytest.approx(np.log(2) / 2 - z * z / 4, rel=1e-10)
    one_sided = special.log_ndtr(-z / np.sqrt(2)) - special.log_ndtr(z / np.sqrt(2))
    assert rs.bayes_factor(ONE, z, [-np.inf, 0], STANDARD, log=True) == pytest.approx(one_sided, rel=1e-9, abs=1e-12)
    assert rs.bayes_factor(ONE, z, [0, np.inf], STANDARD, log=True) == pytest.approx(-one_sided, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(("x", "n"), [(15, 20), (0, 20), (2900, 3000)])
def test_an_interval_null_is_posterior_odds_over_prior_odds(x, n):
    def log_odds(a, b):
        with mpmath.workdps(60):
            inside = mpmath.betainc(a, b, 0, 0.55) - mpmath.betainc(a, b, 0, 0.45)
            return float(mpmath.log(inside / (mpmath.beta(a, b) - inside)))

    found = rs.bayes_factor(M.Binomial(n=n), x, [0.45, 0.55], P.Beta(a=2, b=3), log=True)
    assert found == pytest.approx(log_odds(x + 2, n - x + 3) - log_odds(2, 3), rel=1e-8)


@pytest.mark.parametrize("x", [1, 60])
def test_an_atom_on_the_end_of_an_interval_is_inside_it(x):
    prior = P.Discrete(values=[0, 1, 2], probabilities=[0.1, 0.3, 0.6])
    inside = special.logsumexp(stats.norm.logpdf(x, [0, 1]), b=[0.25, 0.75])
    assert rs.bayes_factor(ONE, x, [0, 1], prior, log=True) == pytest.approx(inside - stats.norm.logpdf(x, 2))


def test_a_nuisance_parameter_may_share_an_improper_prior():
    data = np.array([0.3, 1.9, -0.4, 2.2, 1.1])

    def marginal(theta):
        return np.square(data - theta).sum() ** -2.5

    expected = marginal(0) / integrate.quad(lambda t: marginal(t) * stats.norm.pdf(t), -12, 12)[0]
    found = rs.bayes_factor(M.Normal(n=5), data, 0, {"theta": STANDARD, "sd": "scale_invariant"})
    assert found == pytest.approx(expected, rel=1e-6)


def test_a_vector_null_and_a_null_with_its_own_prior():
    y, wide = np.array([1.0, -2, 0.5]), P.Normal(mean=0, sd=2)
    under = {variance: stats.norm.pdf(y, 0, np.sqrt(variance)).prod() for variance in (1, 2, 5)}
    assert rs.bayes_factor(M.NormalMeans(p=3), y, 0, wide) == pytest.approx(under[1] / under[5])
    assert rs.bayes_factor(M.NormalMeans(p=3), y, STANDARD, wide) == pytest.approx(under[2] / under[5])


@pytest.mark.parametrize(
    ("z", "bounds"),
    [
        (1.645, (0.2054, 0.3397, 0.3894, 0.4121)),
        (1.960, (0.1278, 0.2265, 0.2904, 0.3213)),
        (2.576, (0.0350, 0.0676, 0.1094, 0.1334)),
    ],
)
def test_bounds_on_the_probability_of_a_normal_null(z, bounds):
    model, data = M.Normal(n=4, sd=6), np.full(4, 10 - 3 * z)
    assert [null_probability_bound(model, data, 10, over) for over in CLASSES] == pytest.approx(bounds, abs=5e-5)


@given(st.floats(0, 2000), st.floats(0.01, 100))
def test_narrower_classes_have_higher_bounds_and_no_prior_gets_below_them(z, sd):
    bounds = [rs.bayes_factor_bound(ONE, z, 0, over, log=True) for over in CLASSES]
    chain = [*bounds, rs.bayes_factor(ONE, z, 0, P.Normal(mean=0, sd=sd), log=True)]
    assert np.isfinite(chain).all()
    assert (np.diff(chain) > -1e-8).all()


@pytest.mark.parametrize("over", CLASSES)
@pytest.mark.parametrize("z", [0.5, 1.3, 2.576, 40])
def test_the_general_search_agrees_with_the_normal_formulas(z, over):
    general = rs.bayes_factor_bound(M.Location(family="t", df=1e14, n=1), [z], 0, over, log=True)
    assert general == pytest.approx(rs.bayes_factor_bound(ONE, z, 0, over, log=True), abs=1e-5)


@pytest.mark.parametrize(("x", "null"), [(15, 0.5), (20, 0.5), (12, 0.2), (0, 0.3), (10, 0.5)])
def test_binomial_bounds_match_brute_force(x, null):
    radii = np.linspace(1e-6, min(null, 1 - null), 20_001)
    flat = stats.beta(x + 1, 21 - x)
    greatest = {
        "all": stats.binom.pmf(x, 20, x / 20),
        "symmetric": stats.binom.pmf(x, 20, [null - radii, null + radii]).mean(axis=0).max(),
        "unimodal_symmetric": ((flat.cdf(null + radii) - flat.cdf(null - radii)) / (42 * radii)).max(),
    }
    for over, likelihood in greatest.items():
        found = rs.bayes_factor_bound(M.Binomial(n=20), x, null, over)
        assert found == pytest.approx(stats.binom.pmf(x, 20, null) / likelihood, rel=1e-6)


def test_tests_by_the_factor_and_by_its_bound_have_the_sizes_that_theory_gives():
    estimators = {
        "Factor": {"use": "bayes_factor_test", "alternative": STANDARD},
        "Bound": {"use": "bayes_factor_bound_test", "threshold": 0.2},
    }
    study = rs.Study(model=ONE, truth={"theta": 0}, loss={"use": "hypothesis", "null": 0}, estimators=estimators)
    risk = study.run(workers=1).risk
    sizes = stats.chi2.sf([2 * np.log(2), 2 * np.log(5)], 1)
    assert (abs(risk.estimate - sizes) < 4 * risk.mcse).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rs.bayes_factor(ONE, 2, 0, "flat"), "improper. Its arbitrary constant"),
        (lambda: rs.bayes_factor(ONE, 2, [0, 1], "flat"), "improper"),
        (lambda: rs.bayes_factor(ONE, 2, "flat", STANDARD), "both to be proper"),
        (lambda: rs.bayes_factor(M.Binomial(n=5), 6, 0.5, UNIFORM), "cannot come from this model"),
        (lambda: rs.bayes_factor(M.Binomial(n=5), 2, 1.5, UNIFORM), "null: 1.5 is outside"),
        (lambda: rs.bayes_factor(M.Binomial(n=5), 2, [0, 1], UNIFORM), "no probability outside"),
        (lambda: rs.bayes_factor(ONE, 2, 0, STANDARD, parameter="sd"), 'no parameter "sd"'),
        (lambda: rs.bayes_factor_bound(ONE, 2, 0, "unimodal"), 'Did you mean "unimodal_symmetric"'),
        (lambda: rs.bayes_factor_bound(ONE, 2, [0, 1]), "point null"),
        (lambda: rs.bayes_factor_bound(M.Normal(n=2), [1, 2], 0), "only parameter"),
        (lambda: rs.bayes_factor_bound(M.Binomial(n=5), 2, 0.5, "normal"), "does not fit"),
        (lambda: null_probability_bound(ONE, 2, 0, prior_probability=2), "between 0 and 1"),
    ],
)
def test_refusals_give_the_reason(call, message):
    with pytest.raises(rs.InputError, match=message):
        call()
