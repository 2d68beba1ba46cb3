import numpy as np
import pytest

import riskstudy as rs

N = 16
MINIMAX = {"use": "posterior_mean", "prior": {"use": "beta", "a": 2, "b": 2}}
UNIT = {"use": "normal", "mean": 0, "sd": 1}


def binomial(estimators, **keys):
    keys = {"grid": {"theta": {"from": 0, "to": 1, "points": 11}}, "truth": {"theta": "$theta"}} | keys
    return rs.Study(model={"use": "binomial", "n": N}, estimators=estimators, **keys).run(progress=False)


def by_estimator(frame):
    return frame.set_index("estimator")


def test_the_constant_risk_bayes_rule_is_the_minimax_choice():
    table = by_estimator(binomial({"MLE": "mle", "Minimax": MINIMAX}).maximum_risk)
    assert table.minimax.to_dict() == {"MLE": "beaten", "Minimax": "best"}
    assert table.exact.tolist() == pytest.approx([1 / (4 * N), 1 / (4 * (1 + 4) ** 2)])
    assert ((table.lower < table.exact) & (table.exact < table.upper)).all()
    assert table.attained_at["MLE"] in ("theta = 0.4", "theta = 0.5", "theta = 0.6")
    assert table.unbeaten.all()


def test_the_band_of_a_maximum_allows_for_its_estimate_being_the_greatest_of_many():
    """`calibration/maximum_band.py` counts how often it covers."""
    results = binomial({"M": MINIMAX}, grid={"theta": {"from": 0.02, "to": 0.98, "points": 25}}, replications=500)
    maximum, top = results.maximum_risk.iloc[0], results.risk.loc[results.risk.estimate.idxmax()]
    assert maximum.estimate == top.estimate
    assert maximum.lower < top.lower


def test_equal_maxima_at_different_points_are_tied():
    rules = {"Low": lambda x: x / (N + 4), "High": lambda x: (x + 4) / (N + 4)}
    assert binomial(rules, replications=500).maximum_risk.minimax.tolist() == ["best", "tied"]


def test_pairing_separates_maxima_whose_bands_overlap():
    table = by_estimator(
        rs.Study(
            grid={"theta": [0, 1]},
            model={"use": "normal", "n": 1, "sd": 1},
            truth={"theta": "$theta"},
            estimators={"MLE": "mle", "Wider": lambda x: 1.005 * x[0]},
            replications=2000,
        )
        .run()
        .maximum_risk
    )
    assert table.lower["Wider"] < table.upper["MLE"]
    assert table.minimax["Wider"] == "beaten"
    assert not table.unbeaten["Wider"]


def test_oracles_failures_and_partial_curves_get_no_verdict():
    results = binomial(
        {
            "MLE": "mle",
            "Oracle": lambda x, truth: truth["theta"],
            "Fails": lambda x: np.nan if x == 8 else x / N,
            "Drops": {"use": lambda x: np.nan if x == 8 else x / N, "on_failure": "drop"},
            "Part": {"use": lambda x: 0.5, "when": "$theta == 0.5"},
        },
        replications=300,
    )
    table = by_estimator(results.maximum_risk)
    assert table.minimax.dropna().to_dict() == {"MLE": "best"}
    assert table.unbeaten.isna().tolist() == [False, True, True, True, False]
    assert table.status.tolist() == ["ok", "ok", "failed", "conditional", "ok"]
    assert np.isnan(table.estimate["Fails"])
    assert results.best.query("theta == 0.5").estimator.tolist() == ["Part"]
    assert "Oracle" not in set(results.best.estimator)


def test_an_infinite_maximum_is_beaten():
    table = rs.Study(
        model={"use": "normal_means", "p": 2},
        truth={"norm": 1},
        estimators={"JS": {"use": "james_stein", "a": 1}, "MLE": "mle"},
    ).run()
    assert table.maximum_risk.estimate[0] == np.inf
    assert table.maximum_risk.minimax.tolist() == ["beaten", "best"]
    assert table.best.estimator.tolist() == ["MLE"]


def test_best_names_the_least_risk_at_each_point_and_its_ties():
    results = binomial(
        {"MLE": "mle", "Copy": lambda x: x / N, "Minimax": MINIMAX},
        bayes_risk={"Beta(2, 2)": MINIMAX["prior"]},
        loss=["squared", "absolute"],
    )
    best = results.best.query("loss == 'squared'")
    assert best.query("theta == 0.1")[["estimator", "standing"]].to_numpy().tolist() == [
        ["MLE", "best"],
        ["Copy", "tied"],
    ]
    assert best.query("theta == 0.5").estimator.tolist() == ["Minimax"]
    assert best[best.prior.notna()].estimator.tolist() == ["Minimax"]
    assert (results.best.standing == "best").sum() == 2 * (11 + 1)


def test_many_cells_are_judged_as_few_are(monkeypatch):
    rules = {"MLE": "mle", "Near": lambda x: (x + 0.02) / (N + 0.04), "Minimax": MINIMAX}
    rules["Random"] = lambda x, rng: (x + rng.normal(0, 0.1)) / N
    keys = {"replications": 300, "loss": ["squared", "absolute"], "bayes_risk": {"B": MINIMAX["prior"]}}
    few = binomial(rules, **keys)
    for module in ("comparison", "standings"):
        monkeypatch.setattr(f"riskstudy.analysis.{module}.CELLS_AT_ONCE", 4)
    many = binomial(rules, **keys)
    for name, table in few.tables.items():
        assert table.equals(many.tables[name]), name


def test_a_factor_may_be_called_prior():
    rule = {"use": "posterior_mean", "prior": {"use": "beta", "a": "$prior", "b": 1}}
    best = binomial({"Bayes": rule}, grid={"prior": [1, 2]}, truth={"theta": 0.5}).best
    assert best.prior.tolist() == [1, 2]


def stein(estimators, **keys):
    model = {"use": "normal_means", "p": 10}
    return rs.Study(model=model, bayes_risk={"Unit": UNIT}, estimators=estimators, **keys)


def test_regret_is_against_the_bayes_rule_though_the_study_does_not_list_it():
    results = stein({"MLE": "mle", "JS": "james_stein"}).run()
    regret = results.regret
    assert regret.exact.tolist() == pytest.approx([5, 1])
    assert (abs(regret.estimate - regret.exact) < 4 * regret.mcse).all()
    assert regret.mcse[1] < results.bayes_risk.mcse[1]
    assert results.bayes_risk.estimator.tolist() == ["MLE", "JS"]


def test_each_loss_has_its_own_bayes_rule():
    prior = {"use": "beta", "a": 1, "b": 3}
    rules = {name: {"use": f"posterior_{name}", "prior": prior} for name in ("mean", "median")}
    regret = binomial(rules, bayes_risk={"B": prior}, loss=["squared", "absolute"], replications=100_000).regret
    assert (regret.estimate == 0).tolist() == [True, False, False, True]
    assert (regret.lower[[1, 2]] > 0).all()


def test_a_listed_bayes_rule_is_not_run_twice():
    assert not stein({"Bayes": {"use": "posterior_mean", "prior": UNIT}}).plan.unlisted


@pytest.mark.parametrize("method", ["large_sample", "laplace", "metropolis"])
def test_regret_is_not_taken_against_an_approximation_to_the_bayes_rule(method):
    prior = {"use": "normal", "mean": 0, "sd": 0.5}
    rules = {"Approximate": {"use": "posterior_mean", "prior": prior, "method": method}, "MLE": "mle"}
    study = rs.Study(
        model={"use": "normal", "n": 5, "sd": 1}, bayes_risk={"P": prior}, estimators=rules, replications=8
    )
    assert study.run().regret.exact[1] == pytest.approx(1 / 5 - 1 / 9)


def test_regret_can_be_turned_off():
    regret = stein({"MLE": "mle"}, regret=False).run().regret
    assert regret.status.tolist() == ["skipped"]
    assert regret.estimate.isna().all()


def test_a_factor_named_prior_keeps_its_column_among_the_failures(tmp_path):
    study = rs.Study(
        grid={"prior": [1, 2]},
        model={"use": "normal", "n": "$prior", "sd": 1},
        truth={"theta": 0},
        estimators={"Second": lambda x: x[1]},
        replications=50,
    )
    study.run(out=tmp_path)
    failures = rs.read_results(tmp_path).failures
    assert failures[["prior", "estimator", "occurrences"]].values.tolist() == [[1, "Second", 50]]
