"""Infinite risks are called so on every seed, finite neighbours are not, and bands allow for what was not drawn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import riskstudy as rs
from riskstudy.numerics.finiteness import growth

ONE = rs.models.Normal(n=1, sd=1)
TEN = rs.models.Normal(n=10, sd=1)
LINEX = {"use": "linex", "c": 0.5}
RELATIVE = {"use": "weighted_squared", "weight": "1 / theta**2"}
SHRUNK = {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": 10}}


def table(rule, model, truth=0, prior=None, **keys):
    where = {"bayes_risk": {"p": prior}} if prior else {"truth": truth if isinstance(truth, dict) else {"theta": truth}}
    keys = keys if keys.get("method") == "exact" else {"replications": 500} | keys
    results = rs.Study(model=model, estimators={"rule": rule}, regret=False, **where, **keys).run(workers=1)
    return results.bayes_risk if prior else results.risk


def row(*arguments, **keys):
    return table(*arguments, **keys).iloc[0]


def batch(function):
    return {"use": function, "vectorized": True}


def student(df):
    return {"use": "scipy", "name": "t", "df": df}


def beta(a, b):
    return {"use": "beta", "a": a, "b": b}


def gamma(shape):
    return {"use": "gamma", "shape": shape}


def location(n, family="t", **options):
    return {"use": "location", "family": family, "n": n, **options}


def means(p, df=None):
    return rs.models.NormalMeansEstimatedSd(p=p, df=df) if df else rs.models.NormalMeans(p=p)


@given(st.floats(0.1, 6), st.floats(0.1, 6))
def test_a_power_diverges_from_the_order_of_the_tail(power, order):
    logs = np.log([1e2, 1e4, 1e6])
    found = growth(power * logs, -order * logs)
    assert found.tail_index == pytest.approx(power / order)
    assert 0.98 < power / order < 1 or found.infinite == (power >= order)


def test_an_exponential_in_a_normal_tail_is_finite_though_it_overflows():
    z = np.array([2, 3, 5, 7, 10, 20.0])
    found = growth(np.where(60 * z < 709, 60 * z, np.inf), stats.norm.logsf(z))
    assert found.doubtful
    assert not found.infinite


STEIN = {"use": "james_stein_estimated_sd", "a": 1}
INFINITE = {
    "shrinkage under t2": (SHRUNK, TEN, {"prior": student(2)}),
    "the same, exactly": (SHRUNK, TEN, {"prior": student(2), "method": "exact"}),
    "a user's, under Cauchy": (lambda x: 0.9 * x.mean(), TEN, {"prior": student(1), "loss": "absolute"}),
    "linex under t30": (SHRUNK, TEN, {"prior": student(30), "loss": LINEX}),
    "vector under t2": (SHRUNK, means(6), {"prior": student(2)}),
    **{f"James-Stein, linex, p = {p}": ("james_stein", means(p), {"loss": LINEX}) for p in (9, 500)},
    "one coordinate, linex": ("james_stein", means(9), {"loss": LINEX, "target": "theta[0]"}),
    "a user's James-Stein, linex": (lambda y: y - 18 * y / (y @ y), means(20), {"loss": LINEX}),
    **{
        f"rate, linex, n = {n}, {method}": (
            "mle",
            rs.models.Exponential(n=n),
            {"truth": 1, "loss": LINEX, "method": method},
        )
        for n in (20, 1000)
        for method in ("exact", "monte_carlo")
    },
    "rate, n = 2": ("mle", rs.models.Exponential(n=2), {"truth": 1}),
    "a user's precision": (lambda x: 1 / x.var(), rs.models.Normal(n=5), {"truth": {"theta": 0, "sd": 1}}),
    "a negative estimate under entropy": ("mle", TEN, {"truth": 3, "loss": "entropy"}),
    "Poisson plug-in": (
        "plug_in",
        rs.models.Poisson(n=40),
        {"truth": 0.5, "target": "new_observation", "loss": "log_score"},
    ),
    "estimated sd, p = 2": (STEIN, means(2, 10), {"truth": {"norm": 5, "sd": 1}}),
    "mean of ten t30, linex": ("sample_mean", location(10, df=30), {"loss": LINEX}),
    **{
        f"{name}, {method}": (rule, model, keys | {"method": method})
        for method in ("exact", "sobol")
        for name, rule, model, keys in [
            ("a cube, linex", SHRUNK, rs.models.Normal(n=400, sd=1), {"target": "theta**3", "loss": LINEX}),
            ("a squared count", "mle", rs.models.Poisson(n=40), {"truth": 0.1, "target": "theta**2", "loss": LINEX}),
            ("a squared time", "mle", rs.models.Exponential(n=50), {"truth": 9, "target": "theta**-2", "loss": LINEX}),
            ("a rare count", "mle", rs.models.Binomial(n=3), {"prior": beta(1, 1), "loss": RELATIVE}),
            ("a rare Poisson count", "mle", rs.models.Poisson(), {"prior": gamma(1), "loss": RELATIVE}),
        ]
    },
    "a Bayes rate, linex": (
        {"use": "posterior_median", "prior": "jeffreys"},
        rs.models.Exponential(n=20),
        {"truth": 1, "loss": LINEX, "target": "sqrt(theta)", "method": "exact"},
    ),
    "rate, n = 2, under a prior": ("mle", rs.models.Exponential(n=2), {"prior": gamma(2), "method": "exact"}),
    "median of nine t30, linex": ("sample_median", location(9, df=30), {"loss": LINEX}),
    "a reciprocal, linex": (
        {"use": "posterior_median", "prior": "flat"},
        rs.models.Binomial(n=1),
        {"prior": beta(20, 0.2), "target": "1 / theta", "loss": LINEX | {"c": -2}, "method": "exact"},
    ),
    "a pole off zero": ("mle", TEN, {"truth": 4, "target": "1 / (theta - 1)"}),
    "a ratio of means": ("mle", means(2), {"truth": [1, 9], "target": "theta[0] / theta[1]"}),
    "a coefficient of variation": (
        "mle",
        rs.models.Normal(n=10),
        {"truth": {"theta": 3, "sd": 1}, "target": "sd/theta"},
    ),
    "mean of ten t2": ("sample_mean", location(10, df=2), {}),
    "median of three Cauchy": (batch(lambda x: np.median(x, axis=1)), location(3, "cauchy"), {}),
}
FINITE = {
    "shrinkage under t3": (SHRUNK, TEN, {"prior": student(3)}),
    "linex under a Laplace prior": (SHRUNK, TEN, {"prior": {"use": "scipy", "name": "laplace"}, "loss": LINEX}),
    "the Bayes rule under Cauchy": ({"use": "posterior_mean", "prior": student(1)}, TEN, {"prior": student(1)}),
    "a user's overflow": (lambda x: np.log(np.exp(x).mean()), location(5, df=4), {}),
    "the Cauchy MLE": ("mle", location(7, "cauchy"), {}),
    "the MLE under Cauchy": ("mle", TEN, {"prior": student(1)}),
    "a user's mean under t0.5": (lambda x: x.mean(), TEN, {"prior": student(0.5)}),
    "positive part, linex": ({"use": "james_stein", "positive_part": True}, means(9), {"loss": LINEX}),
    "rate, the other linex": ("mle", rs.models.Exponential(n=20), {"truth": 1, "loss": LINEX | {"c": -1}}),
    "linex on a normal mean": ("mle", ONE, {"loss": LINEX | {"c": 2}}),
    "a square, linex": ("mle", rs.models.Normal(n=400, sd=1), {"truth": -5, "target": "theta**2", "loss": LINEX}),
    "a count, linex": ("mle", rs.models.Poisson(), {"truth": 3, "loss": LINEX | {"c": 2}}),
    "a rarer count": ("mle", rs.models.Binomial(n=3), {"prior": beta(1.2, 1), "loss": RELATIVE}),
    "a rarer Poisson count": ("mle", rs.models.Poisson(), {"prior": gamma(1.2), "loss": RELATIVE}),
    "a mild pole off zero": ("mle", TEN, {"truth": 4, "target": "abs(theta - 1) ** -0.4"}),
    "a peak that is no pole": ("mle", TEN, {"truth": 4, "target": "1 / (1e-6 + (theta - 1) ** 2)"}),
    "a Bayes rate under a vague prior": (
        {"use": "posterior_mean", "prior": gamma(2)},
        rs.models.Exponential(n=2),
        {"prior": gamma(0.01), "method": "exact"},
    ),
    "rate, n = 3": ("mle", rs.models.Exponential(n=3), {"truth": 1}),
    "estimated sd, p = 3": (STEIN, means(3, 10), {"truth": {"norm": 5, "sd": 1}}),
    "mean of ten t2, absolute": ("sample_mean", location(10, df=2), {"loss": "absolute"}),
    "median of five Cauchy": (batch(lambda x: np.median(x, axis=1)), location(5, "cauchy"), {}),
}


@pytest.mark.parametrize("case", INFINITE)
def test_an_infinite_risk_is_called_so_whatever_the_seed(case):
    rule, model, keys = INFINITE[case]
    seeds = [0] if keys.get("method") == "exact" else [0, 1]
    assert {row(rule, model, seed=seed, **keys).status for seed in seeds} == {"infinite"}


@pytest.mark.parametrize("case", FINITE)
def test_its_finite_neighbour_is_not(case):
    rule, model, keys = FINITE[case]
    assert row(rule, model, **keys).status in ("ok", "heavy_tail")


@pytest.mark.parametrize("sd", [1, 30])
def test_the_pole_of_james_stein_is_reweighted_when_the_sd_is_estimated(sd):
    """It keeps the share df/(df + 2) of the gain, which at the origin is p − 2."""
    keys = {"truth": {"norm": 0, "sd": sd}, "replications": 4000}
    rows = [row("james_stein_estimated_sd", means(3, 10), seed=seed, **keys) for seed in range(12)]
    errors = np.array([each.mcse for each in rows])
    assert errors.max() < 1.5 * errors.min()
    assert stats.kstest([(each.estimate - sd**2 * (3 - 10 / 12)) / each.mcse for each in rows], "norm").pvalue > 1e-3


@pytest.mark.parametrize("p", [1, 5])
def test_a_band_with_no_events_holds_the_exact_risk(p):
    found = row({"use": "hard_threshold", "threshold": 4}, means(p), replications=100)
    true = 2 * p * (4 * stats.norm.pdf(4) + stats.norm.sf(4))
    assert (found.estimate, found.status) == (0, "ok")
    assert true * (1 - 1e-9) <= found.upper < 3 * true


@pytest.mark.parametrize(
    ("rule", "model", "keys"),
    [
        ("mle", ONE, {"loss": lambda theta, a: 1000.0 * (a - theta > 4)}),
        (lambda x: x[0], lambda theta, rng: rng.normal(theta, size=1), {"loss": lambda t, a: 1000.0 * (a - t > 4)}),
        (lambda y: y * (abs(y) > 4.5), means(5), {}),
    ],
)
def test_a_loss_of_unknown_size_that_was_never_drawn_leaves_the_band_open(rule, model, keys):
    found = row(rule, model, replications=100, **keys)
    assert (found.estimate, found.lower, found.upper, found.status) == (0, 0, np.inf, "heavy_tail")


def test_scrambles_that_happen_to_agree_do_not_give_a_band_of_no_width():
    """A value above 0 has a chance of just over 2 in 64, so each scramble of 64 points is likely to hold two."""
    chance = 2.001 / 64
    found = row(
        batch(lambda x: (x[:, 0] > 0) * 1.0), location(1, "uniform"), chance - 1, method="sobol", replications=2048
    )
    true = chance * (2 - chance) ** 2 + (1 - chance) ** 3
    assert found.lower <= true <= found.upper


@pytest.mark.parametrize("seed", range(3))
def test_a_band_allows_for_rare_events_that_lower_the_loss(seed):
    found = row(batch(lambda x: 0.5 * (x[:, 0] > 4.5)), ONE, 0.5, seed=seed)
    assert found.lower <= 0.25 * stats.norm.cdf(4) <= found.upper


def test_a_constant_rule_keeps_its_band_of_no_width():
    for model, rule in ((ONE, lambda x: 0), (means(5), lambda y: 0 * y)):
        assert row(rule, model)[["lower", "upper", "status"]].tolist() == [0, 0, "ok"]


@pytest.mark.parametrize(
    ("rule", "model", "true"),
    [
        (lambda x: 1e4 if x[0] > 4.3 else x[0], ONE, 1e8 * stats.norm.sf(4.3)),
        (lambda x: 1e4 if x.mean() < -4.3 / 10**0.5 else x.mean(), TEN, 1e8 * stats.norm.sf(4.3)),
        (lambda y: y + 1e4 * (y.sum() > 6.5), means(2), 2e8 * stats.norm.sf(6.5 / 2**0.5)),
        (lambda x: 1e4 if x[0] > 12 else 1, rs.models.Exponential(n=1), 1e8 * np.exp(-12)),
    ],
)
def test_a_rule_of_one_or_two_numbers_is_probed_beyond_the_draws(rule, model, true):
    found = row(rule, model, truth=int(isinstance(model, rs.models.Exponential)))
    assert found.estimate < 3 < true < found.upper < 6 * true
    assert true < found.estimate + 5 * found.mcse


@pytest.mark.parametrize(("n", "cut"), [(5, 1.96 / 5**0.5), (100, 100**-0.25)])
def test_the_pretest_and_hodges_rules_raise_no_false_alarm(n, cut):
    rule = batch(lambda x: x.mean(axis=1) * (abs(x.mean(axis=1)) > cut))
    grid = {"t": np.linspace(-2, 2, 81) * (5 / n) ** 0.5 * (1 + (n > 5))}
    risks = table(rule, rs.models.Normal(n=n, sd=1), "$t", grid=grid, replications=2000)
    assert set(risks.status) == {"ok"}
    assert n > 5 or (risks.upper < 1.5 * risks.estimate).all()


def test_the_frobenius_loss_of_a_sample_covariance_raises_no_false_alarm():
    def draw(theta, p, rng):
        return rng.normal(size=(10, p))

    def scatter(x):
        return np.square(x.T @ x / len(x) - np.eye(x.shape[1])).sum() ** 0.5

    truth, grid = {"theta": 0, "p": "$p"}, {"p": [1, 2, 3, 5]}
    for seed in range(4):
        assert set(table(scatter, draw, truth, grid=grid, replications=300, seed=seed).status) == {"ok"}


def test_integrated_risk_under_an_improper_prior():
    haldane = {"use": lambda theta: -np.log(theta * (1 - theta))}
    binomial = rs.models.Binomial(n=10)
    found = row("mle", binomial, prior=haldane, method="exact")
    assert found.lower <= 0.1 <= found.upper < 0.1 + 1e-6
    assert row("mle", TEN, prior="flat", method="exact").status == "infinite"
    test = batch(lambda x: {"reject": x[:, 0] > 101})
    loss = {"use": "hypothesis", "null": [-np.inf, 100]}
    true = integrate.quad(stats.norm.sf, 1, np.inf)[0] + integrate.quad(stats.norm.cdf, -np.inf, 1)[0]
    assert row(test, ONE, prior="flat", loss=loss, method="exact").estimate == pytest.approx(true, rel=1e-6)
    with pytest.raises(rs.InputError, match="integrated risk"):
        row("mle", binomial, prior=haldane)
