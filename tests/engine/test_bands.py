import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import riskstudy as rs
from riskstudy.engine.sums.tails import pareto_fit, unseen

NORMAL = rs.models.Normal(n=1, sd=1)


def risk_of(estimator, model=NORMAL, truth=None, **keys):
    study = rs.Study(model=model, truth=truth or {"theta": 0}, estimators={"rule": estimator}, **keys)
    return study.run().risk.iloc[0]


def vectorized(function):
    return {"use": function, "vectorized": True}


@given(st.integers(2, 3000))
def test_the_estimate_and_its_error_are_those_of_the_losses(count):
    seen = []

    def watch(x):
        seen.append(x[:, 0])
        return x

    row = risk_of(vectorized(watch), replications=count)
    losses = seen[-2] ** 2  # The last call is the probe beyond the draws.
    assert len(losses) == count
    assert (row.estimate, row.mcse) == pytest.approx((losses.mean(), stats.sem(losses)))
    assert row.upper >= losses.mean() + stats.t.ppf(0.975, count - 1) * stats.sem(losses) * (1 - 1e-9)


def test_one_replication_has_no_error_and_no_verdict():
    estimators = {"MLE": "mle", "Zero": lambda x: 0}
    results = rs.Study(model=NORMAL, truth={"theta": 0}, estimators=estimators, replications=1).run()
    assert results.risk[["mcse", "lower", "upper"]].isna().all(axis=None)
    assert results.dominance.empty


def test_a_constant_loss_has_no_error():
    row = risk_of(lambda x: 0.1, truth={"theta": 1e6}, replications=1000)
    assert row.estimate == pytest.approx((1e6 - 0.1) ** 2)
    assert row.mcse < 1e-14 * row.estimate


def test_a_band_with_no_events_is_clopper_pearsons():
    row = risk_of("mle", loss={"use": "window", "half_width": 9}, replications=1000)
    assert (row.estimate, row.lower) == (0, 0)
    assert row.upper == pytest.approx(1 - 0.025 ** (1 / 1000))


def test_a_count_too_rare_to_draw_still_widens_the_band():
    row = risk_of(lambda x: x / 20, rs.models.Binomial(n=20), {"theta": 1e-7}, replications=1000)
    assert row.exact == pytest.approx(1e-7 * (1 - 1e-7) / 20)
    assert row.estimate < row.exact < row.upper


@pytest.mark.parametrize("n", [20, 2000])
def test_the_log_odds_mle_is_infinite_where_no_extreme_count_is_drawn(n):
    row = risk_of("mle", rs.models.Binomial(n=n), {"theta": 0.5}, target="logit(theta)", replications=100)
    assert (row.status, row.estimate) == ("infinite", np.inf)


@pytest.mark.parametrize("seed", range(5))
def test_an_infinite_risk_that_only_the_draws_show_is_open_above(seed):
    row = risk_of(vectorized(lambda x: 1 / (x - 0.3)), seed=seed)
    assert (row.status, row.upper) == ("heavy_tail", np.inf)
    assert 1 < row.lower < row.estimate


@pytest.mark.parametrize(("p", "squared", "absolute"), [(1, "infinite", "infinite"), (2, "infinite", "ok")])
def test_a_users_pole_is_found_and_judged_for_each_loss(p, squared, absolute):
    rule = lambda y: y - y / (y @ y)  # noqa: E731
    keys = {"truth": {"norm": 6}, "loss": ["squared", "absolute"], "replications": 300}
    table = rs.Study(model=rs.models.NormalMeans(p=p), estimators={"mine": rule}, **keys).run().risk
    assert list(table.status) == [squared, absolute]


def test_a_capped_pole_is_not_called_infinite():
    row = risk_of(vectorized(lambda y: y / ((y**2).sum(1, keepdims=True) + 1e-10)), rs.models.NormalMeans(p=2))
    assert row.status != "infinite"


def test_james_stein_in_three_dimensions_has_a_steady_error():
    rows = [risk_of("james_stein", rs.models.NormalMeans(p=3), {"norm": 0}, seed=seed) for seed in range(60)]
    errors = np.array([row.mcse for row in rows])
    assert errors.max() < 1.2 * errors.min()
    assert stats.kstest([(row.estimate - 2) / row.mcse for row in rows], "norm").pvalue > 1e-3


@pytest.mark.parametrize("shape", [-0.3, 0.2, 1.0])
def test_the_pareto_fit_agrees_with_maximum_likelihood(shape):
    excesses = np.sort(stats.genpareto.rvs(shape, scale=3, size=2000, random_state=0))
    fitted, _, scale = stats.genpareto.fit(excesses, floc=0)
    assert pareto_fit(excesses) == pytest.approx((fitted, scale), abs=0.03)


def test_sobol_rounds_up_and_is_far_more_precise():
    plain, sobol = (
        risk_of("james_stein", rs.models.NormalMeans(p=10), {"norm": 2}, method=method, replications=40_000)
        for method in ("monte_carlo", "sobol")
    )
    assert sobol.replications == 2**16
    assert abs(sobol.estimate - 4.375977) < 4 * sobol.mcse < 0.4 * plain.mcse


def test_precision_runs_each_cell_as_long_as_it_needs():
    keys = {"model": rs.models.NormalMeans(p=20), "truth": {"norm": 0}}
    results = rs.Study(estimators={"MLE": "mle", "JS": "james_stein"}, precision=0.005, **keys).run()
    mle, shrunk = (row for _, row in results.risk.iterrows())
    assert mle.replications < shrunk.replications
    assert (results.risk.mcse <= 0.005 * results.risk.estimate).all()
    assert shrunk.estimate == risk_of("james_stein", replications=int(shrunk.replications), **keys).estimate
    short = rs.Study(estimators={"MLE": "mle", "JS": "james_stein"}, replications=int(mle.replications), **keys).run()
    assert results.differences.mcse[0] == short.differences.mcse[0]


def test_precision_stops_at_the_cap():
    assert risk_of("mle", precision=1e-6, max_replications=5000).replications == 5000


@pytest.mark.parametrize("seed", range(4))
def test_a_short_last_block_does_not_make_a_light_tail_look_heavy(seed):
    keys = {"loss": "interval_score", "replications": 100_000, "seed": seed}
    assert risk_of("t_interval", rs.models.Normal(n=5), {"theta": 0, "sd": 1}, **keys).status == "ok"


def test_a_pole_is_mended_under_unequal_sds():
    """Berger's rule has risk Σ sd² − E(1/‖u‖²) at p = 3, and at θ = 0 that is a mean over directions alone."""
    sds = np.array([1.0, 2.0, 3.0])
    directions = stats.uniform_direction(3).rvs(10**6, random_state=0)
    true = sds @ sds - np.mean(1 / ((directions / sds) ** 2).sum(axis=1))
    rows = [risk_of("berger", rs.models.NormalMeans(p=3, sd=sds), {"norm": 0}, seed=seed) for seed in range(60)]
    assert stats.kstest([(row.estimate - true) / row.mcse for row in rows], "norm").pvalue > 1e-3


@pytest.mark.parametrize(
    ("rule", "model", "keys"),
    [
        (lambda x: 1 / x.mean(), rs.models.Poisson(n=5), {}),
        (lambda x: 1 / x.mean(), rs.models.Normal(n=10, sd=1), {"loss": "absolute"}),
        ("mle", rs.models.Normal(n=10, sd=1), {"target": "1 / theta"}),
    ],
)
def test_a_reciprocal_has_infinite_risk_though_no_draw_comes_near_zero(rule, model, keys):
    assert risk_of(rule, model, {"theta": 3}, replications=200, **keys).status == "infinite"


def test_a_mild_pole_or_a_jump_at_zero_has_finite_risk():
    for rule in (lambda x: np.log(abs(x[0])), lambda x: np.sign(x[0]), lambda x: abs(x[0]) ** -0.25):
        assert risk_of(rule, truth={"theta": 3}, replications=200).status != "infinite"


def test_exact_is_left_empty_where_the_listed_counts_do_not_hold_the_sum():
    assert np.isnan(risk_of(lambda x: (-4.0) ** x[0], rs.models.Poisson(), {"theta": 3}).exact)


class Reciprocal(rs.Estimator):
    def rule(self, problem):
        return rs.Rule(lambda mean: 1 / mean)


@pytest.mark.parametrize("method", ["monte_carlo", "exact"])
@pytest.mark.parametrize(
    "rule", [Reciprocal(), {"use": lambda x: x[0] if abs(x[0]) > 0.5 else np.nan, "on_failure": lambda x: 1 / x[0]}]
)
def test_the_pole_of_a_class_or_a_fallback_is_found_far_out_in_a_tail(rule, method):
    keys = {"replications": 200} if method == "monte_carlo" else {}
    assert risk_of(rule, truth={"theta": 12}, method=method, **keys).status == "infinite"


def test_the_squared_error_of_a_variance_is_seldom_taken_for_a_heavy_tail():
    model, truth = rs.models.Covariance(n=10, p=1), {"theta": [[1.0]]}
    rows = [risk_of("mle", model, truth, replications=300, seed=seed) for seed in range(40)]
    assert sum(row.status == "heavy_tail" for row in rows) <= 2  # The draws alone would say so in six.


def test_a_mean_that_is_only_just_infinite_is_caught_more_often_where_nothing_was_probed():
    # The largest 256 of 10,000 draws from a Pareto law of index 1, by Rényi's representation.
    tops = 10_000 / np.random.default_rng(0).standard_exponential((1000, 256)).cumsum(axis=1)
    usual, wary = (np.mean([unseen(top, 10_000, wary=each) < np.inf for top in tops]) for each in (False, True))
    assert wary < min(usual, 0.02)
