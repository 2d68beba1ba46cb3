import numpy as np
import pytest
from scipy import stats

from riskstudy import models
from riskstudy.core.errors import InputError


@pytest.mark.parametrize("n", [2, 3, 5, 15])
def test_the_cauchy_mle_is_the_highest_of_all_stationary_points(n):
    model = models.Location(family="cauchy", n=n)
    data = model.sample({"theta": 0.0}, 300, np.random.default_rng(n))
    data[:100] = data[:100].round(1)
    for x, found in zip(data, model.mle(data)["theta"], strict=True):
        # The likelihood is one over a polynomial, so its stationary points are the roots of another.
        roots = np.roots(np.polyder(np.poly(np.concatenate([x + 1j, x - 1j])).real)).real
        assert stats.cauchy.logpdf(x - found).sum() > stats.cauchy.logpdf(x - roots[:, None]).sum(axis=1).max() - 1e-9


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (models.Scale(family="gamma", a=3, n=5), lambda x: x.mean(axis=1) / 3),
        (models.Scale(family="uniform", n=5), lambda x: x.max(axis=1)),
        (models.Scale(family="pareto", b=2, n=5), lambda x: x.min(axis=1)),
        (models.Scale(family="norm", loc=2, n=5), lambda x: np.sqrt(((x - 2) ** 2).mean(axis=1))),
        (models.Location(family="gumbel_r", n=80), lambda x: -np.log(np.exp(-x).mean(axis=1))),
        (models.Location(family="halfnorm", n=5), lambda x: x.min(axis=1)),
        (models.Location(family="uniform", n=5), lambda x: (x.min(axis=1) + x.max(axis=1) - 1) / 2),
    ],
)
def test_mles_with_a_formula(model, expected):
    data = model.sample({"theta": 3.0}, 20, np.random.default_rng(0))
    assert model.mle(data)["theta"] == pytest.approx(expected(data), rel=1e-8)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_mle_follows_the_units(scale):
    data = np.array([[-1.2, 0.3, 0.8, 2.5, 40]])
    for plain, scaled in [
        (models.Location(family="cauchy", n=5), models.Location(family="cauchy", n=5, scale=scale)),
        (models.Scale(family="t", df=2, n=5),) * 2,
    ]:
        assert scaled.mle(data * scale)["theta"] / scale == pytest.approx(plain.mle(data)["theta"], rel=1e-7)


@pytest.mark.parametrize(
    ("model", "each"),
    [
        (models.Location(family="cauchy", n=4, scale=2), 1 / 8),
        (models.Location(family="laplace", n=4), 1),
        (models.Location(family="t", df=3, n=4), 4 / 6),
        (models.Location(family="gamma", a=5, n=4), 1 / 3),
        (models.Scale(family="weibull_min", c=0.5, n=4), 0.25 / 4),
    ],
)
def test_information_against_formulas(model, each):
    assert model.information({"theta": 2.0}) == pytest.approx(4 * each, rel=1e-6)


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda: models.Location(family="cauchi", n=3), 'Did you mean "cauchy"'),
        (lambda: models.Location(family="poisson", n=3), "no continuous scipy.stats family"),
        (lambda: models.Location(family="t", n=3), 'needs the option "df"'),
        (lambda: models.Location(family="t", df=-1, n=3), "does not allow df = -1"),
        (lambda: models.Location(family="t", df="3", n=3), "should be a number"),
        (lambda: models.Location(family="norm", sd=2, n=3), 'named "sd"'),
        (lambda: models.Scale(family="norm", scale=2, n=3), "is θ here"),
        (lambda: models.Location(family="expon", n=3).information({"theta": 0.0}), "no Fisher information"),
        (lambda: models.Location(family="gamma", a=0.5, n=3).mle(np.ones((1, 3))), "no MLE"),
        (lambda: models.Normal(n=1), "Give sd"),
        (lambda: models.Regression(x=[[1, 2], [3]]), "one length"),
        (lambda: models.Regression(x=[0, 0]), "all zero"),
        (lambda: models.Regression(x=[[1, 2], [2, 4]]).mle(np.ones((1, 1))), "rank 1"),
    ],
)
def test_what_does_not_exist_is_refused_with_the_reason(act, words):
    with pytest.raises(InputError, match=words):
        act()


def test_least_squares_with_columns_in_very_different_units():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(9, 3)), rng.normal(size=(4, 9))
    units = np.array([1e-8, 1, 1e8])
    model = models.Regression(x=x * units)
    assert model.mle(model.statistic(y))["theta"] * units == pytest.approx(np.linalg.lstsq(x, y.T)[0].T)
