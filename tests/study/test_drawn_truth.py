"""Truth that is drawn with the data, targets and losses that read the data or the decision, and any shape."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import riskstudy as rs


def run(out=None, **keys):
    return rs.Study(**{"replications": 500} | keys).run(workers=1, progress=False, out=out)


def assert_near(risk, exact):
    assert (abs(risk.estimate - exact) < 4 * risk.mcse).all() and (risk.mcse < 0.15 * np.abs(exact)).all()


def dependent_sds(p, rng):
    """Example 3 of Xie, Kou and Brown (2012): each variance is uniform on 0.1 to 1, and is also the mean."""
    variance = rng.uniform(0.1, 1, p)
    return rs.Simulated((rng.normal(variance, variance**0.5), variance**0.5), theta=variance, sd=variance**0.5)


def dependent_sds_at_once(p, size, rng):
    variance = rng.uniform(0.1, 1, (size, p))
    return rs.Simulated((rng.normal(variance, variance**0.5), variance**0.5), theta=variance, sd=variance**0.5)


def observed(data):
    return data[0]


@pytest.mark.parametrize("model", [{"use": dependent_sds}, {"use": dependent_sds_at_once, "vectorized": True}])
def test_sds_that_depend_on_theta_need_no_truth(model):
    def standardised(theta, estimate, sd):
        return np.sum((estimate - theta) ** 2 / sd**2)

    estimators = {"Observed": observed, "Oracle": lambda data, truth: truth["theta"]}
    loss = ["squared", standardised]
    results = run(model=model | {"p": "$p"}, grid={"p": [2, 7]}, estimators=estimators, loss=loss)
    assert_near(results.risk.query("estimator == 'Observed'"), np.array([2 * 0.55, 2, 7 * 0.55, 7]))
    assert results.risk.query("estimator == 'Oracle'").estimate.tolist() == [0] * 4
    assert results.layout.oracles == ["Oracle"] and results.bayes_risk.empty


def effects(p, tau, rng):
    theta = tau * rng.normal(size=p)
    return rs.Simulated(theta + rng.normal(size=p), theta=theta)


def test_drawn_values_join_those_of_the_truth_and_may_change_their_length():
    def shrunk(y, truth):
        theta = y * truth["tau"] ** 2 / (1 + truth["tau"] ** 2)
        return {"Effects": theta, "Signal": y[0] / truth["tau"], "Spread": y[0]}

    targets = {"Effects": "theta", "Signal": "theta[0] / tau", "Spread": "tau"}
    truth = {"p": "$p", "tau": 2}
    risk = run(model=effects, grid={"p": [1, 4]}, truth=truth, targets=targets, estimators={"A": shrunk}).risk
    assert_near(risk, np.array([0.8, 0.25, 9, 3.2, 0.25, 9]))


def test_a_built_in_rule_may_assume_a_model_for_drawn_means():
    rule = {"use": "mle", "model": {"use": "normal_means", "p": 4}}
    assert_near(run(model={"use": effects, "p": 4, "tau": 1}, estimators={"MLE": rule}).risk, 4)


def test_a_model_class_may_draw_its_truth_too():
    class Effects(rs.Model):
        @property
        def parameters(self):
            return {"tau": rs.Parameter(low=0)}

        def draw(self, params, rng):
            return effects(3, params["tau"], rng)

    results = run(model=Effects(), truth={"tau": 1}, bayes_risk={"One": {"tau": 2}}, estimators={"A": lambda y: y / 2})
    assert_near(results.risk, 3 * 0.5)
    assert_near(results.bayes_risk, 3 * 1.25)


def test_drawn_truth_is_paired_kept_replayed_and_cached(tmp_path):
    keys = {
        "model": {"use": effects, "p": 2, "tau": 1},
        "estimators": {"A": np.copy, "B": np.array},
        "keep": "estimates",
    }
    run(tmp_path, **keys, replications=40)
    longer, fresh = run(tmp_path, **keys, replications=70), run(**keys, replications=70)
    pd.testing.assert_frame_equal(longer.estimates, fresh.estimates, check_exact=True)
    assert fresh.differences.estimate.tolist() == [0]
    replay, kept = rs.Study(**keys).replay("B", 33), fresh.estimates.query("estimator == 'B' and replicate == 33")
    assert replay.truth["theta"].tolist() == kept.true_value.tolist() and replay.data.tolist() == kept.estimate.tolist()


@pytest.mark.usefixtures("usual_collector")
def test_memory_is_flat_with_drawn_truth_two_targets_and_a_loss_that_reads_the_data():
    def generate(size, rng):
        theta = rng.normal(size=(size, 8))
        return rs.Simulated(theta + rng.normal(size=theta.shape), theta=theta)

    def peak(replications):
        study = rs.Study(
            model={"use": generate, "vectorized": True},
            targets={"First": "theta[0]", "Noise": "data[0] - theta[0]"},
            loss={"use": lambda theta, estimate, data: (estimate - theta) ** 2 * data[:, 1] ** 2, "vectorized": True},
            estimators={"Half": {"use": lambda y: {"First": y[:, 0] / 2, "Noise": y[:, 0] / 2}, "vectorized": True}},
            replications=replications,
        )
        tracemalloc.start()
        try:
            study.run(workers=1, progress=False)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2**18) < 1.25 * peak(2**15)


def random_design(theta, rng):
    x = rng.normal(size=(12, len(theta)))
    return x, x @ theta + rng.normal(size=12)


def in_sample(beta, estimate, data):
    return np.mean((data[0] @ (estimate - beta)) ** 2)


def lasso(data, penalty):
    """By coordinate descent."""
    x, y = data
    gram, inner, beta = x.T @ x, x.T @ y, np.linalg.lstsq(x, y)[0]
    for j in np.tile(np.arange(len(beta)), 4 * bool(penalty)):
        z = inner[j] - gram[j] @ beta + gram[j, j] * beta[j]
        beta[j] = np.sign(z) * max(abs(z) - penalty, 0) / gram[j, j]
    return beta


def test_the_lassos_in_sample_error_under_a_random_design_whose_theta_changes_length():
    keys = {
        "model": random_design,
        "grid": {"beta": {"two": [1, 0], "four": [1, 0, 0, 0]}},
        "truth": {"theta": "$beta"},
        "loss": in_sample,
        "estimators": {"OLS": {"use": lasso, "penalty": 0}, "Lasso": {"use": lasso, "penalty": 3}},
    }
    results = run(**keys, replications=200)
    assert_near(results.risk.query("estimator == 'OLS'"), np.array([2, 4]) / 12)
    assert results.differences.verdict.iloc[-1] == "better"
    replay = rs.Study(**keys).replay("Lasso", 3, {"beta": "four"})
    assert replay.run().losses == {"in_sample": in_sample(replay.target, lasso(replay.data, 3), replay.data)}


def winner(theta, data):
    return theta[np.argmax(data)]


def chosen(theta, decision):
    return theta[decision["index"]]


def chosen_at_once(theta, decision):
    return theta[np.arange(len(theta)), decision["index"]]


def largest(y):
    return {"estimate": y.max(axis=-1), "index": y.argmax(axis=-1)}


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("target", [winner, chosen, {"use": chosen_at_once, "vectorized": True}])
def test_the_winners_curse_is_the_mean_of_the_largest_error(target, vectorized):
    keys = {"model": {"use": "normal_means", "p": 2}, "truth": {"theta": [1, 0]}, "target": target}
    measures = run(**keys, estimators={"Naive": {"use": largest, "vectorized": vectorized}}).measures
    # Each mean's error, times the chance that it wins given that error.
    exact = sum(integrate.quad(lambda e, d=d: e * stats.norm.pdf(e) * stats.norm.cdf(e + d), -9, 9)[0] for d in (1, -1))
    assert_near(measures.query("measure == 'bias'"), exact)


def test_a_formula_may_read_the_data():
    keys = {"model": {"use": "normal", "n": 4, "sd": 1}, "truth": {"theta": 3}, "target": "mean(data) - theta"}
    assert_near(run(**keys, estimators={"Zero": lambda x: 0}).risk, 1 / 4)


def test_a_loss_that_reads_the_data_scores_built_in_rules_and_moves_no_other_risk():
    def moved(theta, estimate, data, decision):
        assert np.array_equal(decision["estimate"], estimate)
        return np.sum((estimate - data) ** 2, axis=1)

    keys = {"model": {"use": "normal_means", "p": 10}, "truth": {"norm": 0}, "estimators": {"JS": "james_stein"}}
    both = run(**keys, loss=["squared", {"use": moved, "vectorized": True}]).risk
    assert_near(both.iloc[1:], 8)  # (p − 2)² E 1/χ²
    assert both.estimate[0] == run(**keys).risk.estimate[0]


def test_a_loss_on_counts_gets_each_replicates_own_data_and_result():
    def mismatch(theta, estimate, data, decision):
        return abs(data.mean() - estimate) + abs(decision["first"][0] - data[0]) + 1

    def mean(x):
        return {"estimate": x.mean(), "first": [x[0], "any object"]}

    keys = {"model": {"use": "poisson", "n": 3}, "truth": {"theta": 2}, "replications": 50}
    assert run(**keys, loss=mismatch, estimators={"A": mean}).risk.estimate.item() == 1
    risk = run(**keys, loss=["squared", lambda t, a, data: abs(data.mean() - a)], estimators={"A": "mle"}).risk
    assert risk.exact[0] == pytest.approx(2 / 3) and risk.estimate[1] < 1e-15


def test_an_option_or_a_position_comes_before_the_name():
    def spoiling(data, decision, scale):
        return scale * (data - decision) ** 2

    def changing(theta, estimate, data):
        data[:] = 0
        return 0

    keys = {
        "model": {"use": "normal", "n": 2, "sd": 1},
        "truth": {"theta": 1},
        "estimators": {"A": np.mean, "B": np.mean},
    }
    loss = [changing, "squared", {"use": spoiling, "scale": 1}, {"use": lambda t, a, data: data, "data": 5}]
    risk = run(**keys, loss=loss, replications=20).risk.estimate.tolist()
    assert risk[:4] == risk[4:] and risk[2:4] == [pytest.approx(risk[1]), 5]


def test_what_reads_the_decision_is_not_called_where_there_is_none():
    def significant(y):
        return largest(y) if y.max() > 1 else None

    keys = {"model": {"use": "normal_means", "p": 2}, "truth": {"theta": 0}, "target": chosen, "on_failure": "drop"}
    risk = run(**keys, estimators={"A": significant}, loss=lambda t, a, decision: decision["estimate"] > 1).risk
    assert (risk.estimate.item(), risk.status.item()) == (1, "conditional")


def sample(theta, n, rng):
    return rng.multivariate_normal(np.zeros(len(theta)), theta, n)


def test_a_users_covariance_estimator_of_two_sizes():
    sigmas = {"two": [[2, 1], [1, 1]], "three": np.eye(3).tolist()}
    keys = {"model": {"use": sample, "n": 10}, "grid": {"sigma": sigmas}, "truth": {"theta": "$sigma"}}
    risk = run(**keys, estimators={"Scatter": lambda x: x.T @ x / len(x)}).risk
    assert_near(risk, np.array([(np.trace(s) ** 2 + np.sum(np.square(s))) / 10 for s in sigmas.values()]))


def test_a_target_may_change_its_length_where_the_parameters_do_not():
    keys = {"model": lambda theta, p, rng: rng.normal(theta, 1, p), "grid": {"p": [2, 3]}}
    risk = run(
        **keys, truth={"theta": 1, "p": "$p"}, target=lambda theta, p: np.full(p, theta), estimators={"A": np.copy}
    )
    assert_near(risk.risk, np.array([2, 3]))


def noisy(theta, size, rng):
    return theta + rng.normal(size=(size, theta.shape[1]))


@pytest.mark.parametrize("model", [{"use": noisy, "vectorized": True}, {"use": lambda theta, rng: rng.normal(theta)}])
def test_under_a_prior_the_model_gives_the_length(model):
    keys = {"grid": {"p": [2, 7]}, "bayes_risk": {"Normal": "normal"}, "estimators": {"Half": lambda y: y / 2}}
    assert_near(run(model=model | {"shapes": {"theta": "$p"}}, **keys).bayes_risk, np.array([1, 3.5]))


def at_once(generator):
    return {"model": {"use": generator, "vectorized": True}, "truth": None, "bayes_risk": {"Normal": "normal"}}


def drawn(generator, **model):
    return {"model": {"use": generator, **model}, "truth": None}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            at_once(lambda theta, size, rng: rng.normal(theta, 1, (size, 7))),
            r"\[model\].*theta has the shape \(size,\)",
        ),
        (at_once(lambda theta, size, rng: rng.normal(theta[0], 1, (size, 3))), r"first row .* theta\[:, None\]"),
        (at_once(lambda theta, size, rng: rng.normal(theta, 1, (size, len(theta)))), "depends on how many it draws"),
        (drawn(lambda rng: rng.normal(size=3)), r"no true values. Add \[truth\]"),
        (drawn(effects, p=2), r"no true values. Add \[truth\]"),
        (drawn(lambda rng: rs.Simulated(rng.normal(), mu=1)), 'target: .*"theta".*mu'),
        (
            drawn(lambda size, rng: rs.Simulated(rng.normal(size=size), theta=np.ones(2)), vectorized=True),
            "theta does not have a row for each",
        ),
        (drawn(effects, p=2, tau=1) | {"method": "exact", "estimators": {"A": np.copy}}, '"exact" cannot apply'),
        ({"model": {"use": sample, "n": 3, "shapes": {"thet": 2}}}, 'shapes: .*Did you mean "theta"'),
        ({"model": {"use": sample, "n": 3, "shapes": {"theta": 3}}}, "shapes say 3 numbers"),
        ({"loss": lambda theta, estimate, dta: 0}, "loss: .*dta"),
        ({"loss": lambda theta, estimate, data: data}, '"A".*Return one number'),
        ({"loss": lambda theta, estimate, decision: decision["se"]}, "\"A\".*KeyError: 'se'"),
        ({"target": lambda theta, data: data[5]}, "target: .*IndexError"),
        ({"target": lambda theta, decision: theta}, "shape = 5"),
        ({"target": chosen, "estimators": {"A": np.copy}}, "unless it has a shape"),
        ({"target": winner, "estimators": {"A": "mle"}}, '"A".*depends on data'),
        ({"loss": lambda t, a, data: 0, "estimators": {"A": {"use": "bayes", "prior": "normal"}}}, "reads data"),
    ],
)
def test_mistakes_are_refused_before_the_run(changes, message):
    keys = {"model": {"use": "normal_means", "p": 2}, "truth": {"theta": [0, 1]}, "target": "theta"}
    scalar = "target" in changes or "bayes_risk" in changes
    with pytest.raises(rs.InputError, match=message):
        rs.Study(**keys | {"estimators": {"A": np.max if scalar else np.copy}} | changes)
