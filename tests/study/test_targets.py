"""Several targets, scored from one call of each estimator."""

import numpy as np
import pandas as pd
import pytest

import riskstudy as rs
from riskstudy.report.summary import Findings
from riskstudy.report.tables import paper_tables

K, SD = 6, 0.5
TARGETS = {"Effect": "theta", "Heterogeneity": "tau**2"}
CALLS = []


def studies(theta, tau, rng):
    return rng.normal(theta, np.hypot(tau, SD), K)


def moments(y):
    CALLS.append(1)
    return {
        "Effect": {"estimate": y.mean(), "se": y.std(ddof=1) / K**0.5},
        "Heterogeneity": y.var(ddof=1) - SD**2,
    }


def moments_at_once(y):
    CALLS.append(len(y))
    return {"Effect": y.mean(axis=1), "Heterogeneity": y.var(axis=1, ddof=1) - SD**2}


def median(y):
    return {"Effect": np.median(y)}


def study(**changes):
    keys = {
        "model": studies,
        "grid": {"tau": [0.0, 1.0]},
        "truth": {"theta": 1.0, "tau": "$tau"},
        "targets": TARGETS,
        "estimators": {"Moments": moments, "Median": median},
        "replications": 300,
    }
    return rs.Study(**{key: value for key, value in (keys | changes).items() if value is not None})


def run(out=None, **changes):
    return study(**changes).run(workers=1, progress=False, out=out)


@pytest.fixture(scope="module")
def results():
    return run(replications=1000, keep="estimates", bayes_risk={"Fixed": {"theta": 1, "tau": 1}})


def test_a_meta_analysis_is_scored_for_its_mean_and_its_heterogeneity(results):
    for row in results.risk.query("estimator == 'Moments'").itertuples():
        variance = row.tau**2 + SD**2
        exact = variance / K if row.target == "Effect" else 2 * variance**2 / (K - 1)
        assert abs(row.estimate - exact) < 4 * row.mcse
    measures = results.measures.query("estimator == 'Moments'").groupby("target").measure.agg(set)
    assert "coverage" in measures["Effect"] and "coverage" not in measures["Heterogeneity"]
    assert all("target" in table for table in results.tables.values() if len(table))


def test_a_target_that_is_left_out_is_skipped_and_gets_no_verdict(results):
    assert results.risk.query("estimator == 'Median'").status.tolist() == ["ok", "skipped"] * 2
    assert set(results.dominance.target) == {"Effect"}
    assert results.failures.empty and not results.failed


class Moments(rs.Estimator):
    def rule(self, problem):
        return rs.Rule(moments_at_once, reads="observations")


@pytest.mark.parametrize("estimator", [moments, {"use": moments_at_once, "vectorized": True}, Moments()])
def test_a_second_target_takes_no_more_calls(estimator):
    def calls(targets):
        planned = study(targets=targets, estimators={"A": estimator})
        CALLS.clear()
        assert planned.run(workers=1, progress=False).risk.estimate.notna().all()
        return sum(CALLS)

    assert calls(TARGETS) == calls({"Effect": "theta"}) >= 2 * 300


def test_each_target_has_the_tables_of_a_study_of_it_alone():
    keys = {
        "model": {"use": "meta_analysis", "sd": [0.2, 0.3, 0.5, 1]},
        "estimators": {"REML": "random_effects", "DL": {"use": "random_effects", "method": "dersimonian_laird"}},
        "bayes_risk": {"Wide": {"theta": "normal", "tau": {"use": "gamma", "shape": 2}}},
        "regret": False,
    }
    together = run(**keys)
    for label, target in TARGETS.items():
        alone, own = run(**keys, targets=None, target=target), together.of_target(label)
        for name in ("risk", "bayes_risk", "measures", "differences", "best", "maximum_risk"):
            pd.testing.assert_frame_equal(own.tables[name], alone.tables[name], check_exact=True)


def test_exact_risks_for_each_target():
    def both(x):
        return {"Chance": x / 4, "Square": x * (x - 1) / 12}

    keys = {"model": {"use": "binomial", "n": 4}, "truth": {"theta": 0.5}, "grid": None, "method": "exact"}
    estimators = {"A": both, "B": {"use": "mle", "targets": "Chance"}}
    risk = run(**keys, targets={"Chance": "theta", "Square": "theta**2"}, estimators=estimators).risk
    square = np.array([1, 4, 6, 4, 1]) / 16 @ (np.array([0, 0, 2, 6, 12]) / 12 - 0.25) ** 2
    np.testing.assert_allclose(risk.estimate, [1 / 16, 1 / 16, square, np.nan])


def test_losses_and_estimators_may_name_their_targets():
    estimators = {"Moments": moments, "Mean": {"use": np.mean, "targets": "Effect"}}
    risk = run(loss=["squared", {"use": "absolute", "targets": ["Effect"]}], estimators=estimators).risk
    scored = risk[risk.status != "skipped"].query("tau == 1").set_index(["target", "estimator", "loss"]).estimate
    assert len(scored) == 5 and scored["Heterogeneity"].index.tolist() == [("Moments", "squared")]
    assert scored["Effect", "Mean", "absolute"] == scored["Effect", "Moments", "absolute"]


def test_a_built_in_rule_skips_a_target_that_it_has_no_rule_for():
    keys = {"model": {"use": "normal_means", "p": 3}, "truth": {"norm": "$tau"}, "estimators": {"A": "sample_mean"}}
    risk = run(**keys, targets={"All": "theta", "Two": "theta[:2]"}).risk
    assert risk.status.tolist() == ["ok", "skipped"] * 2
    with pytest.raises(rs.InputError, match=r'"A", for the target "Two"'):
        study(**keys, targets={"Two": "theta[:2]"})


def test_a_failure_in_one_target_leaves_the_other_alone():
    def sometimes(y):
        return moments(y) | ({"Heterogeneity": np.nan} if y[0] > 2 else {})

    def seldom(y):
        return moments(y) if y[0] <= 2 else median(y)

    found = run(estimators={"NaN": sometimes, "Left out": seldom}, on_failure="drop").risk.query("tau == 1")
    assert found.status.tolist() == ["ok", "ok", "conditional", "conditional"]
    assert found.estimate.iloc[2] == found.estimate.iloc[3] and 0 < found.failures.iloc[2] == found.failures.iloc[3]


def test_a_fallback_stands_in_for_every_target():
    def fragile(y):
        return moments(y) if y[0] < 1.5 else 1 / 0

    found = run(estimators={"A": {"use": fragile, "on_failure": moments}, "B": moments})
    risk = found.risk
    assert f"failed on {risk.failures.sum() // 2} of 600 data sets" in Findings(found).troubles[0].sentence
    assert risk.estimate[::2].tolist() == risk.estimate[1::2].tolist() and (risk.failures[::2] > 0).all()


def test_the_cache_serves_what_is_unchanged_and_nothing_else(tmp_path):
    keys = {"model": {"use": "meta_analysis", "sd": [SD] * K}, "estimators": {"A": moments_of_either}}
    first = run(tmp_path, **keys)
    assert run(tmp_path, **keys).manifest["work"]["computed"] == 0
    changed = keys | {"targets": TARGETS | {"Heterogeneity": "tau"}, "loss": ["squared", "absolute"]}
    cached, fresh = run(tmp_path, **changed), run(**changed)
    pd.testing.assert_frame_equal(cached.risk, fresh.risk, check_exact=True)
    assert cached.risk.estimate.iloc[0] == first.risk.estimate.iloc[0]
    assert rs.read_results(tmp_path).layout.targets == list(TARGETS)


def moments_of_either(y):
    return {"Effect": y.mean(), "Heterogeneity": y.var()}


def test_a_factor_named_target_keeps_its_column():
    risk = run(grid={"target": [0.0, 1.0]}, truth={"theta": 1.0, "tau": "$target"}, replications=10).risk
    assert set(risk.target) == {0, 1} and set(risk.target_) == set(TARGETS)


def test_a_replay_is_for_one_target(results):
    replay = study().replay("Moments", 7, {"tau": 1, "target": "Heterogeneity"})
    kept = results.estimates.query("estimator == 'Moments' and tau == 1 and replicate == 7 and prior.isna()")
    assert replay.run().decision["estimate"] == kept.estimate.iloc[1] == replay.data.var(ddof=1) - SD**2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": "theta"}, r'\[targets\] takes the place of "target"'),
        ({"targets": {}}, r"\[targets\] is empty"),
        ({"targets": {"se": "theta"}}, r'\[targets\]: the label "se"'),
        ({"targets": {"Effect": "thetta"}}, r'\[targets\] "Effect": .*Did you mean "theta"'),
        ({"loss": {"use": "squared", "targets": ["Efect"]}}, r'loss: targets: .*Did you mean "Effect"'),
        ({"loss": {"use": "squared", "targets": "Effect"}}, r'\[targets\] "Heterogeneity": no loss scores it'),
        ({"estimators": {"A": {"use": median, "targets": 3}}}, r'"A": targets: 3 names no target'),
        ({"estimators": {"A": np.mean}}, r'"A".*names no target.*targets = "Effect"'),
        ({"estimators": {"A": lambda y: {"estimate": y[0]}}}, r'"A".*names no target'),
        ({"estimators": {"A": lambda y: {"Effect": 0, "Heterogenity": 0}}}, r'Did you mean "Heterogeneity"'),
        ({"estimators": {"A": lambda y: {"Effect": y}}}, r'"A", for the target "Effect".*Return one number'),
    ],
)
def test_mistakes_are_refused_before_the_run(changes, message):
    with pytest.raises(rs.InputError, match=message):
        study(**changes)


def test_findings_tables_and_panels_are_for_one_target_each(results):
    assert {sentence.partition(":")[0] for sentence in Findings(results).leading} == {f'Target "{x}"' for x in TARGETS}
    captions = [table.caption for table in paper_tables(results) if table.source == "risk"]
    assert captions == [f"{label}: Risk under squared error." for label in TARGETS]
    effect, heterogeneity = rs.plot.risk_curves(results).axes
    assert (effect.get_title(loc="left") or effect.get_title()) == "Effect"
    assert effect.get_ylim() != heterogeneity.get_ylim()
