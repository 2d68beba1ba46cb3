"""Every kind of distribution against scipy.stats."""

import numpy as np
import pytest
from scipy import optimize, stats

from riskstudy.distributions import counts, families
from riskstudy.distributions.atoms import Atoms, point_mass
from riskstudy.distributions.base import Nodes
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.mixture import Blend, Mixture
from riskstudy.distributions.multinormal import MultiNormal
from riskstudy.distributions.named import Named
from riskstudy.distributions.tabulated import tabulate
from riskstudy.distributions.views import Stacked, reshape, take_coordinate, take_rows

TWO = np.array([2.0, 7.0])
STANDARD = families.Normal(np.zeros(2), TWO / 8)


def tabulated(law):
    return tabulate(lambda x, rows: law[rows].log_pdf(x), *law.support(), np.full((1, 2), 0.5))


CONTINUOUS = {
    "normal": (families.Normal(TWO, 3.0), stats.norm(TWO, 3)),
    "t": (families.StudentT(TWO, 2.0, 5), stats.t(5, TWO, 2)),
    "beta": (families.Beta(TWO, 3.5), stats.beta(TWO, 3.5)),
    "gamma": (families.Gamma(TWO, 4.0), stats.gamma(TWO, scale=0.25)),
    "pareto": (families.Pareto(TWO + 3, 2.0, 2.0), stats.pareto(TWO + 3, scale=2)),
    "named": (Named(stats.gumbel_r(), TWO, 2.0), stats.gumbel_r(TWO, 2)),
    "tabulated": (tabulated(families.Gamma(TWO, 4.0)), stats.gamma(TWO, scale=0.25)),
    "tabulated rows": (tabulated(families.Beta(TWO, 3.5))[np.array([1, 1])], stats.beta([7, 7], 3.5)),
    "mapped": (STANDARD.map(np.exp), stats.lognorm(TWO / 8)),
    "mapped down": (families.Gamma(TWO + 4, 1.0).map(np.reciprocal), stats.invgamma(TWO + 4)),
    "mixture": (Mixture(families.Normal(np.stack([TWO, TWO]), 3.0), np.array([[0.3], [0.7]])), stats.norm(TWO, 3)),
}
DISCRETE = {
    "binomial": (counts.Binomial(30, TWO / 10), stats.binom(30, TWO / 10)),
    "poisson": (counts.Poisson(TWO + 0.5), stats.poisson(TWO + 0.5)),
    "negative binomial": (counts.GammaPoisson(TWO, 0.3), stats.nbinom(TWO, 0.3 / 1.3)),
    "beta-binomial": (counts.BetaBinomial(30, TWO, 3.5), stats.betabinom(30, TWO, 3.5)),
    "atoms": (
        Atoms(np.arange(9.0)[::-1, None], stats.binom(8, TWO / 10).pmf(np.arange(9)[::-1, None])),
        stats.binom(8, TWO / 10),
    ),
}
LEVELS = np.array([[0.001], [0.3], [0.51], [0.975]])


@pytest.mark.parametrize(("ours", "theirs"), [*CONTINUOUS.values(), *DISCRETE.values()], ids=[*CONTINUOUS, *DISCRETE])
def test_moments_probabilities_and_quantiles(ours, theirs):
    x = theirs.ppf(LEVELS)
    assert ours.shape == (2,)
    assert ours.mean() == pytest.approx(theirs.mean(), rel=1e-8)
    assert ours.sd() == pytest.approx(theirs.std(), rel=1e-8)
    assert ours.expect(np.square) == pytest.approx(theirs.var() + theirs.mean() ** 2, rel=1e-7)
    assert ours.quantile(LEVELS) == pytest.approx(x, rel=1e-8)
    assert ours.cdf(x) == pytest.approx(theirs.cdf(x), abs=1e-9)
    assert ours.sf(x) == pytest.approx(theirs.sf(x), abs=1e-9)
    assert ours.log_pdf(x) == pytest.approx(theirs.logpmf(x) if ours.discrete else theirs.logpdf(x), abs=1e-7)
    assert ours[1:].mean() == pytest.approx(theirs.mean()[1:], rel=1e-8)


@pytest.mark.parametrize(("ours", "theirs"), CONTINUOUS.values(), ids=CONTINUOUS)
def test_the_region_of_a_single_peak_is_the_shortest_interval(ours, theirs):
    ((low, high),) = ours.hpd(0.9)[0]
    shortest = optimize.minimize_scalar(
        lambda u: theirs.ppf(u + 0.9)[0] - theirs.ppf(u)[0], bounds=(0, 0.1), options={"xatol": 1e-12}
    )
    assert high - low == pytest.approx(shortest.fun, rel=1e-8)
    assert theirs.cdf(high)[0] - theirs.cdf(low)[0] == pytest.approx(0.9, abs=1e-9)
    peak = optimize.minimize_scalar(lambda x: -theirs.logpdf(x)[0], bounds=(low, high), options={"xatol": 1e-10})
    assert ours.mode()[0] == pytest.approx(peak.x, abs=1e-5)


@pytest.mark.parametrize(("ours", "theirs"), DISCRETE.values(), ids=DISCRETE)
def test_the_region_of_a_count_holds_its_likeliest_values(ours, theirs):
    masses = theirs.pmf(np.arange(200)[:, None])[:, 0]
    ranked = np.argsort(-masses)
    chosen = ranked[: np.searchsorted(masses[ranked].cumsum(), 0.9) + 1]
    assert ours.hpd(0.9)[0].tolist() == [[chosen.min(), chosen.max()]]
    assert ours.mode()[0] == ranked[0]


@pytest.mark.parametrize("name", ["cauchy", "expon", "gamma", "halfcauchy", "halfnorm", "laplace", "logistic", "norm"])
def test_our_own_log_densities_are_scipys(name):
    options, x = {"loc": 1, "scale": 2} | ({"a": 2.5} if name == "gamma" else {}), np.array([-9, 1, 1.5, 80])
    assert Named.of(name, options).log_pdf(x) == pytest.approx(getattr(stats, name)(**options).logpdf(x))


def test_inverse_chi():
    law, square = families.InverseChi(6, TWO), stats.invgamma(3, scale=TWO**2 / 2)
    assert law.quantile(LEVELS) == pytest.approx(np.sqrt(square.ppf(LEVELS)))
    assert law.mean()[0] == pytest.approx(stats.invgamma(3, scale=2).expect(np.sqrt))
    assert law.variance() == pytest.approx(square.mean() - law.mean() ** 2)
    assert np.exp(law.log_pdf(1.3)) == pytest.approx(2.6 * square.pdf(1.69))


def test_regions_at_a_boundary_in_two_pieces_and_on_a_plateau():
    regions = families.Beta(np.array([1, 0.5, 1]), np.array([11, 0.5, 1])).hpd(0.95)
    edge = np.sin(0.475 * np.pi / 2) ** 2
    assert regions[0, 0] == pytest.approx([0, 0.238404], abs=1e-6)
    assert regions[1] == pytest.approx(np.array([[0, edge], [1 - edge, 1]]))
    assert regions[2, 0] == pytest.approx([0.025, 0.975])
    assert np.isnan(regions[[0, 2], 1]).all()


def test_a_point_mass_beside_two_separated_peaks():
    parts = [families.Normal(np.zeros(1), 1.0), families.Normal(np.full(1, 20.0), 1.0), point_mass(-9, (1,))]
    law, half = Blend(parts, np.array([[0.4], [0.4], [0.2]])), stats.norm.isf(0.05 / 0.8 / 2)
    assert law.hpd(0.95)[0] == pytest.approx(np.array([[-9, -9], [-half, half], [20 - half, 20 + half]]))
    assert (law.mode(), law.quantile(0.1), law.mass(-9.0)) == ([-9], [-9], [0.2])
    assert law.quantile(0.8) == pytest.approx([20])
    assert law.probability(-9.0, 10.0) == pytest.approx([0.6])
    assert law.variance() == pytest.approx(0.4 + 0.4 * 401 + 0.2 * 81 - 6.2**2)


def test_expectations_under_a_mixture_cross_the_gap_between_its_components():
    law = Mixture(families.Normal(np.array([[0.0], [8]]), 1.0), np.full((2, 1), 0.5))
    assert law.expect(np.square) == pytest.approx([33], rel=1e-8)


def test_functions_that_turn_or_stand_still():
    normal, folded = families.Normal(np.array([0.5]), 1.0), stats.foldnorm(0.5)
    assert normal.map(np.abs).mean() == pytest.approx([folded.mean()], rel=1e-9)
    assert normal.map(np.abs).quantile(0.3) == pytest.approx([folded.ppf(0.3)], rel=1e-8)
    assert normal.map(lambda x: x > 0.2).mean() == pytest.approx([stats.norm.sf(-0.3)], rel=1e-9)
    positive = normal.map(lambda x: np.maximum(x, 0))
    assert positive.mass(0.0) == pytest.approx([stats.norm.cdf(-0.5)])
    assert positive.quantile(0.2) == [0]


@pytest.mark.parametrize("make", [lambda law: law, tabulated])
def test_an_expectation_that_does_not_exist_is_not_a_number(make):
    law = make(families.Gamma(np.array([1.0, 1.5]), 1.0))
    assert np.isnan(law.expect(np.reciprocal)[0])
    assert law.expect(np.reciprocal)[1] == pytest.approx(2, rel=1e-7)
    assert law.log_mgf(0.5) == pytest.approx(np.log(2) * np.array([1, 1.5]))
    assert (law.log_mgf(1.5) == np.inf).all()


def test_a_cloud_of_quantiles_is_close_to_its_distribution():
    gamma = stats.gamma(3)
    cloud = Cloud(Nodes(gamma.ppf((np.arange(4000)[::-1, None] + 0.5) / 4000), np.full((4000, 1), 1 / 4000)), low=0.0)
    assert cloud.quantile(LEVELS) == pytest.approx(gamma.ppf(LEVELS), rel=1e-2)
    assert cloud.cdf(2.0) == pytest.approx([gamma.cdf(2)], abs=1e-6)
    assert cloud.hpd(0.9)[0] == pytest.approx(families.Gamma(np.array([3.0]), 1.0).hpd(0.9)[0], abs=0.02)
    assert cloud.mode() == pytest.approx([2], abs=0.15)


def test_correlated_vectors():
    root = np.array([[2.0, 0], [1.5, 0.5]])
    law = MultiNormal(TWO[None], root)
    assert law.joint_log_pdf(np.array([[1.0, 5]])) == pytest.approx(
        stats.multivariate_normal(TWO, root @ root.T).logpdf([1, 5])
    )
    assert law.expected_loss(lambda x, a: (x - a).prod(axis=1), TWO[None]) == pytest.approx([3])


def test_folding_and_stacking_keep_each_element_in_its_place():
    means = np.arange(6.0).reshape(3, 2)
    for law in (
        reshape(families.Normal(means.ravel(), 1.0), (-1, 2)),
        Stacked([families.Normal(part, 1.0) for part in means.T]),
    ):
        assert law.mean() == pytest.approx(means)
        assert law.cdf(TWO) == pytest.approx(stats.norm.cdf(TWO - means))
        assert law.hpd(0.5)[..., 0, 1] == pytest.approx(means + stats.norm.ppf(0.75))
        assert law.expect(lambda x: abs(x - TWO), [TWO]) == pytest.approx(stats.foldnorm(abs(means - TWO)).mean())


@pytest.mark.parametrize("rows", [[2, 0], [1, 1, 0, 1], [0, 1, 2]])
def test_rows_and_coordinates_of_correlated_vectors_may_be_reordered_and_repeated(rows):
    means, root = np.arange(6.0).reshape(3, 2), np.array([[2.0, 0], [1.5, 0.5]])
    law, x = take_rows(MultiNormal(means, root), np.array(rows)), np.sin(np.arange(2 * len(rows))).reshape(-1, 2)
    assert law.joint_log_pdf(x) == pytest.approx(stats.multivariate_normal(cov=root @ root.T).logpdf(x - means[rows]))
    first, sd = take_coordinate(law, 0), 2
    assert first.cdf(x[:, 0]) == pytest.approx(stats.norm.cdf(x[:, 0], means[rows, 0], sd))
    assert first[::-1].mean() == pytest.approx(means[rows[::-1], 0])
    distance = stats.foldnorm(abs(means[rows, 0] - x[:, 0]) / sd, scale=sd).mean()
    assert first.expect(lambda theta: abs(theta - x[:, 0]), [x[:, 0]]) == pytest.approx(distance)
