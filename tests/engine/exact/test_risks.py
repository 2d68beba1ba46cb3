import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import riskstudy as rs

NORMAL = {"use": "normal", "n": 1, "sd": 1}
TWO = NORMAL | {"n": 2}
norm = stats.norm


def run(estimator, model, truth=None, **keys):
    keys |= {} if truth is None else {"truth": truth if isinstance(truth, dict) else {"theta": truth}}
    return rs.Study(method="exact", model=model, estimators={"E": estimator}, regret=False, **keys).run(progress=False)


def risk(*arguments, **keys):
    results = run(*arguments, **keys)
    return (results.bayes_risk if "bayes_risk" in keys else results.risk).iloc[0]


def assert_bounds(row, value, width=1e-8):
    assert row.status == "ok"
    assert row.lower <= value <= row.upper
    assert row.upper - row.lower <= width * value


def batch(function, **options):
    return {"use": function, "vectorized": True, **options}


def means(p):
    return {"use": "normal_means", "p": p}


def shrink(y, a, floor=-np.inf):
    return np.maximum(1 - a / (y * y).sum(axis=1, keepdims=True), floor) * y


def pretest(y, cut):
    return y * ((y * y).sum(axis=1, keepdims=True) > cut)


def pretest_risk(p, length, cut):
    below = stats.ncx2.cdf(cut, [p + 2, p + 4], length**2)
    return p - p * below[0] + length**2 * (2 * below[0] - below[1])


def hard_risk(theta, cut):
    inside = norm.cdf(cut - theta) - norm.cdf(-cut - theta)
    return 1 + (theta**2 - 1) * inside + (cut - theta) * norm.pdf(cut - theta) + (cut + theta) * norm.pdf(cut + theta)


COMPUTED = [
    (3, 0, 2.000000, 1.602504, 2.000000),
    (3, 2, 2.680006, 2.584629, 2.516340),
    (3, 5, 2.958151, 2.958134, 2.955577),
    (10, 0, 2.000000, 1.257674, 2.000000),
    (10, 2, 4.375977, 3.979923, 3.941538),
    (10, 5, 7.963960, 7.962620, 7.919130),
    (50, 2, 5.565034, 4.820454, 5.138481),
    (50, 5, 18.142154, 18.084532, 17.771195),
]
"""p, ‖θ‖, and the risks of James-Stein, its positive part and the harmonic prior, from SciPy and mpmath."""


@pytest.mark.parametrize(("p", "length", "plain", "positive", "harmonic"), COMPUTED)
def test_risks_for_normal_means_are_right_to_six_decimals(p, length, plain, positive, harmonic):
    rules = [
        ("james_stein", plain),
        (batch(shrink, a=p - 2, equivariant=True), plain),
        ({"use": "james_stein", "positive_part": True}, positive),
        (batch(shrink, a=p - 2, floor=0, equivariant=True), positive),
        ({"use": "posterior_mean", "prior": "harmonic"}, harmonic),
    ]
    for rule, value in rules:
        assert risk(rule, means(p), {"norm": length}).estimate == pytest.approx(value, abs=5e-7)


@pytest.mark.parametrize(("p", "length"), [(10**5, 1000), (10**5, 0), (3, 1000), (57, 0.3)])
def test_james_stein_stays_right_far_out(p, length):
    # E[1/‖y‖²] as an integral of its Laplace transform.
    cuts = [0, *np.geomspace(1e-8, 1, 17)]
    with mpmath.workdps(30):
        inverse = mpmath.quad(lambda t: (1 - t) ** (p / 2 - 2) * mpmath.exp(-t * length**2 / 2), cuts) / 2
        value = float(p - (p - 2) ** 2 * inverse)
    for rule in ("james_stein", batch(shrink, a=p - 2, equivariant=True)):
        assert_bounds(risk(rule, means(p), {"norm": length}), value)


def test_the_positive_part_formula_is_within_its_bounds_at_a_large_p():
    formula = risk({"use": "james_stein", "positive_part": True}, means(10**5), {"norm": 3})
    quadrature = risk(batch(shrink, a=10**5 - 2, floor=0, equivariant=True), means(10**5), {"norm": 3})
    assert_bounds(formula, quadrature.estimate)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 200), st.floats(0.01, 20), st.floats(0.05, 3))
def test_a_radial_rule_with_a_jump(p, length, share):
    row = risk(batch(pretest, cut=share * p, equivariant=True), means(p), {"norm": length})
    assert row.estimate == pytest.approx(pretest_risk(p, length, share * p), rel=1e-9, abs=1e-12)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(-6, 6), st.floats(0.05, 4))
def test_hard_thresholding_of_one_mean(theta, cut):
    assert_bounds(risk(lambda x: x[0] * (abs(x[0]) > cut), NORMAL, theta), hard_risk(theta, cut))


@pytest.mark.parametrize(("cut", "length"), [(4, 0.5), (0.2, 2)])
def test_a_disc_in_two_dimensions_is_not_lost_where_lines_graze_it(cut, length):
    assert_bounds(risk(batch(pretest, cut=cut), means(2), {"norm": length}), pretest_risk(2, length, cut), 1e-6)


def test_two_means_with_unequal_sds():
    row = risk(batch(lambda y: np.maximum(y, 0)), means(2) | {"sd": [1, 3]}, [0, 0])
    assert_bounds(row, (1 + 9) / 2, 1e-6)


def test_a_looped_rule_on_two_observations():
    assert_bounds(risk(lambda x: max(x), TWO, 2.0), 1, 1e-6)


def test_an_unknown_sd():
    results = run("mle", {"use": "normal", "n": 5}, {"theta": 1, "sd": 2}, target="sd**2")
    assert_bounds(results.risk.iloc[0], 16 * 9 / 25, 1e-6)
    assert results.measures.set_index("measure").estimate["bias"] == pytest.approx(-4 / 5)


@pytest.mark.parametrize(
    ("loss", "value"),
    [
        ("absolute", np.sqrt(2 / np.pi)),
        ({"use": "window", "half_width": 1e-3}, 2 * norm.sf(1e-3)),
        ({"use": "linex", "c": 8}, np.expm1(32)),
        (lambda theta, action: float(abs(action - theta) > 1e-4), 2 * norm.sf(1e-4)),
    ],
)
def test_losses_with_corners_narrow_windows_and_far_tails(loss, value):
    assert_bounds(risk(lambda x: x[0], NORMAL, 0.3, loss=loss), value)


def test_a_rare_error():
    row = risk(lambda x: {"reject": abs(x[0]) > 5}, NORMAL, 0, loss={"use": "hypothesis", "null": 0})
    assert_bounds(row, 2 * norm.sf(5), 1e-5)


@pytest.mark.parametrize("n", [3, 4, 30])
def test_the_exponential_rate(n):
    assert_bounds(risk("mle", {"use": "exponential", "n": n}, 2), 4 * (n + 2) / ((n - 1) * (n - 2)), 1e-6)


def test_a_tail_that_only_just_has_a_variance():
    assert_bounds(risk(lambda x: x[0], {"use": "location", "family": "t", "df": 2.5, "n": 1}, 0), 5, 1e-4)


def test_a_pole_that_can_be_integrated():
    value = sum(integrate.quad(lambda r, s=s: 2 * norm.pdf(0.5 + s * r * r), 0, 5)[0] for s in (-1, 1))
    assert_bounds(risk(batch(lambda x: abs(x[:, 0] - 0.5) ** -0.25), NORMAL, 0), value, 1e-4)


@pytest.mark.parametrize(
    ("estimator", "model", "truth", "keys"),
    [
        ("mle", {"use": "exponential", "n": 2}, 1, {}),
        ("sample_mean", {"use": "location", "family": "cauchy", "n": 1}, 0, {"loss": "absolute"}),
        ("sample_mean", {"use": "location", "family": "cauchy", "n": 2}, 0, {}),
        ({"use": "james_stein", "a": 1}, means(2), {"norm": 30}, {}),
        (batch(shrink, a=1), means(2), {"norm": 1}, {}),
        (batch(lambda y: 1 + shrink(y - 1, 1), equivariant=False), means(1), 0.4, {}),
        ("mle", {"use": "binomial", "n": 2000}, 0.5, {"target": "logit(theta)"}),
        ("mle", NORMAL, 2, {"target": "1 / (theta - 1)", "loss": "absolute"}),
        ("mle", NORMAL | {"n": 100}, 2, {"target": "1 / theta"}),
        (lambda x: np.exp(x[0] ** 2 / 3), NORMAL, 0, {}),
    ],
)
def test_infinite_risk(estimator, model, truth, keys):
    row = risk(estimator, model, truth, **keys)
    assert (row.status, row.estimate) == ("infinite", np.inf)


@pytest.mark.parametrize("theta", [0, 0.3, 1])
@pytest.mark.parametrize("n", [16, 10**6])
def test_the_binomial_minimax_rule_has_constant_risk(n, theta):
    row = risk(batch(lambda x: (x + n**0.5 / 2) / (n + n**0.5)), {"use": "binomial", "n": n}, theta)
    assert_bounds(row, 1 / (4 * (1 + n**0.5) ** 2), 1e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0, 7), st.floats(-12, -0.001), st.booleans())
def test_the_variance_of_a_count_at_any_size(log_n, log_theta, binomial):
    n, theta = int(10**log_n), 10**log_theta
    model, variance = ("binomial", theta * (1 - theta)) if binomial else ("poisson", theta)
    assert_bounds(risk("mle", {"use": model, "n": n}, theta, target="2 * theta"), 4 * variance / n)


def test_a_loss_that_lives_in_the_poisson_tail():
    assert_bounds(risk("mle", "poisson", 50, loss={"use": "linex", "c": 1}), np.expm1(50 * (np.e - 2)))


@pytest.mark.parametrize(("model", "value"), [({"use": "poisson", "n": 2}, 1.5), (NORMAL, 2)])
def test_prediction(model, value):
    assert_bounds(risk(batch(lambda x: x.mean(axis=1)), model, 1, target="new_observation"), value, 1e-6)


def test_an_oracle():
    assert_bounds(risk(lambda x, truth: x[0] * truth["theta"] ** 2 / (1 + truth["theta"] ** 2), NORMAL, 2), 0.8)


def test_a_rule_that_assumes_the_wrong_model():
    rule = {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": 1}, "model": TWO | {"sd": 2}}
    assert_bounds(risk(rule, TWO, 3), 4 + 1 / 18, 1e-6)


def under(prior):
    return {"bayes_risk": {"P": prior}}


def test_bayes_risk_on_counts():
    model, uniform = {"use": "binomial", "n": 20}, under({"use": "beta", "a": 1, "b": 1})
    assert_bounds(risk(lambda x: (x + 1) / 22, model, **uniform), 1 / (6 * 22))
    x = np.arange(21)
    posterior = stats.beta(x + 1, 21 - x)
    missed = (posterior.cdf(x / 20 - 0.07) + posterior.sf(x / 20 + 0.07)).mean()
    assert_bounds(risk("mle", model, loss={"use": "window", "half_width": 0.07}, **uniform), missed)


def test_bayes_risk_under_a_discrete_prior():
    prior = {"use": "discrete", "values": [0, 3], "probabilities": [0.999, 0.001]}
    row = risk(batch(pretest, cut=4), NORMAL, **under(prior))
    assert_bounds(row, 0.999 * hard_risk(0, 2) + 0.001 * hard_risk(3, 2))


def test_bayes_risk_under_a_prior_far_wider_than_the_rule_s_features():
    excess = integrate.quad(lambda theta: (hard_risk(theta, 2) - 1) * norm.pdf(theta, 5, 60), -15, 15)[0]
    assert_bounds(
        risk(batch(pretest, cut=4), NORMAL, **under({"use": "normal", "mean": 5, "sd": 60})), 1 + excess, 1e-6
    )


@pytest.mark.parametrize("mean", [0, 1.5])
def test_bayes_risk_of_normal_means_under_a_normal_prior(mean):
    prior, p = under({"use": "normal", "mean": mean, "sd": 2}), 40
    value = 0.3**2 * p + 0.7**2 * p * (4 + mean**2)
    assert_bounds(risk(batch(lambda y: 0.3 * y, equivariant=True), means(p), **prior), value)
    assert_bounds(risk(batch(lambda y: 0.3 * y), means(2), **prior), value / 20, 1e-6)


@pytest.mark.parametrize(("n", "theta", "coverage"), [(17, 0.5, 0.951), (40, 0.5, 0.919), (592, 0.005, 0.792)])
def test_the_coverage_of_wald_s_interval(n, theta, coverage):
    """Brown, Cai and DasGupta (2001)."""
    results = run(lambda x: {"estimate": x / n, "se": np.sqrt(x * (n - x) / n**3)}, {"use": "binomial", "n": n}, theta)
    assert results.measures.set_index("measure").estimate["coverage"] == pytest.approx(coverage, abs=5e-4)


def test_measures_by_quadrature():
    table = run(lambda x: {"estimate": x[0] + 1, "se": 0.001}, NORMAL, 0.2).measures.set_index("measure").estimate
    reach = 0.001 * norm.ppf(0.975)
    assert table[["bias", "variance", "interval_length"]].tolist() == pytest.approx([1, 1, 2 * reach])
    assert table["coverage"] == pytest.approx(norm.cdf(1 + reach) - norm.cdf(1 - reach))
    assert table["bias_eliminated_coverage"] == pytest.approx(2 * norm.cdf(reach) - 1)


def positive_only(x):
    if x[0] < 0:
        raise ValueError("negative")
    return x[0]


def test_failures_are_reported_with_their_probability():
    results = run(positive_only, NORMAL, 3)
    assert results.failed
    assert np.isnan(results.risk.estimate[0])
    assert results.failures.message.tolist() == ["ValueError: negative (it fails with probability 0.00135)"]
    assert set(results.measures.status) == {"failed"}


def test_failures_dropped_or_mended():
    dropped = run(positive_only, NORMAL, 0, on_failure="drop")
    assert (dropped.risk.status[0], dropped.risk.estimate[0]) == ("conditional", pytest.approx(1))
    assert dropped.measures.estimate[0] == pytest.approx(np.sqrt(2 / np.pi))
    assert_bounds(risk(positive_only, NORMAL, 0, on_failure={"use": lambda x: 0}), 0.5)


def test_a_loss_that_does_not_fit_is_skipped():
    assert run(lambda x: x[0], NORMAL, 0, loss=["squared", "interval_score"]).risk.status.tolist() == ["ok", "skipped"]


def test_no_digit_depends_on_the_other_cells_or_losses():
    rule = batch(pretest, cut=4)
    alone = risk(rule, NORMAL, 1.0)
    many = run(rule, NORMAL, "$t", grid={"t": [0.0, 1.0, 5.0]}, loss=["absolute", "squared"]).risk
    assert many.query("t == 1 and loss == 'squared'").iloc[0][["estimate", "upper"]].tolist() == [
        alone.estimate,
        alone.upper,
    ]


@pytest.mark.parametrize(
    ("estimator", "model", "keys", "reason"),
    [
        ("sample_median", NORMAL | {"n": 5}, {}, "reads all the observations"),
        (batch(pretest, cut=1), means(3), {}, "equivariant = true"),
        ("james_stein", means(5), {"loss": "absolute"}, "more than two random numbers"),
        (lambda x, rng: rng.random(), NORMAL, {}, "decisions are random"),
        (lambda x: x[0], lambda theta, rng: rng.normal(theta, size=1), {}, "can only be drawn from"),
        (lambda x: x / 10**12, {"use": "binomial", "n": 10**12}, {}, "past the limit"),
        ("mle", NORMAL, {"keep": "estimates"}, "does not simulate"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_runs(estimator, model, keys, reason):
    with pytest.raises(rs.InputError, match=reason):
        rs.Study(method="exact", model=model, truth={"theta": 0.5}, estimators={"E": estimator}, **keys)


def test_a_line_through_the_origin_is_its_one_observation_problem():
    def risk(model, target, estimator):
        keys = {"model": model, "target": target, "estimators": {"Rule": estimator}}
        return rs.Study(method="exact", truth={"theta": 9}, loss={"use": "linex", "c": 0.1}, **keys).run().risk

    line, one = rs.models.Regression(x=[3, 4], sd=5), rs.models.Normal(n=1, sd=1)
    mode = {"use": "posterior_mode", "prior": {"use": "discrete", "values": [8, 9, 11]}}
    assert risk(line, "2 * theta", mode).estimate[0] == pytest.approx(risk(one, "2 * theta", mode).estimate[0])
    assert risk(line, "1 / theta", "mle").status[0] == "infinite"


@pytest.mark.parametrize(
    ("rule", "model", "thetas"),
    [
        (batch(pretest, cut=4), NORMAL, [*np.linspace(-13, 13, 150), 1e4]),
        (batch(pretest, cut=4), means(2), [0.3, 3.9, 1.1, 5.0]),
        ("mle", {"use": "binomial", "n": 3000}, np.linspace(0, 1, 41)),
    ],
)
def test_points_that_share_nodes_or_arrays_keep_their_own_digits(rule, model, thetas):
    keys = {"loss": ["squared", "absolute"]} if model != means(2) else {}
    whole, some = (run(rule, model, "$t", grid={"t": grid}, **keys) for grid in (thetas, thetas[2::13]))
    for table in ("risk", "measures"):
        part = getattr(some, table)
        assert len(part.merge(getattr(whole, table))) == len(part)


def test_shared_nodes_give_each_point_its_risk_and_bias_at_any_scale():
    sd, scores = 0.02, np.append(np.linspace(-13, 13, 27), 4000.5)
    results = run(batch(pretest, cut=(3 * sd) ** 2), NORMAL | {"sd": sd}, "$t", grid={"t": sd * scores})
    for row, score in zip(results.risk.itertuples(), scores, strict=True):
        assert_bounds(row, sd**2 * hard_risk(score, 3))
    bias = norm.pdf(3 - scores) - norm.pdf(3 + scores) - scores * (norm.cdf(3 - scores) - norm.cdf(-3 - scores))
    assert results.measures.query("measure == 'bias'").estimate.tolist() == pytest.approx(sd * bias, abs=1e-12)


@pytest.mark.parametrize("x", [[-2.0], [[2.0]]])
def test_shared_nodes_on_a_line_through_the_origin(x):
    rule = batch(lambda y: pretest(y, 4) / np.ravel(x))
    assert_bounds(risk(rule, {"use": "regression", "x": x}, 5.3), hard_risk(10.6, 2) / 4)
    assert_bounds(risk(batch(lambda y: (y / np.ravel(x)).clip(1.5)), {"use": "regression", "x": x}, 1.5), 1 / 8)


def test_a_failure_that_only_some_points_can_reach_leaves_the_others_standing():
    table = run(positive_only, NORMAL, "$t", grid={"t": [5, 11, 40]}).risk
    assert table.status.tolist() == ["failed", "ok", "ok"]
    assert table.estimate[1:].tolist() == pytest.approx([1, 1], rel=1e-10)
