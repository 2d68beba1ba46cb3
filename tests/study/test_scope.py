"""How far each dominance holds, in the tables and in the sentences."""

import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.report.summary import Findings, summary

NORMAL = {"use": "normal", "n": 1, "sd": 1}
MEANS = {"model": {"use": "normal_means", "p": 10}, "truth": {"norm": "$norm"}, "grid": {"norm": [0, 1, 2, 4]}}


def quick(function, **options):
    return {"use": function, "vectorized": True, **options}


def study(rule, rival="mle", thetas=(0.0, 1.0), **keys):
    keys = {"model": NORMAL, "truth": {"theta": "$theta"}, "grid": {"theta": list(thetas)}, "replications": 2000} | keys
    return rs.Study(estimators={"Rival": rival, "Rule": rule}, **keys)


def outcome(rule, rival="mle", **keys):
    """The rule's row of `dominance`, and the first sentence."""
    results = study(rule, rival, **keys).run(workers=1, progress=False)
    other, own = (row for _, row in results.dominance.iterrows())
    assert own[["scope", "fails_at"]].equals(other[["scope", "fails_at"]])
    assert results.maximum_risk.unbeaten.tolist() == [own.verdict != "dominates", True]
    return own, Findings(results).leading[0]


def place(row):
    return float(row.fails_at.partition(" = ")[2])


def positive_part(a):
    return lambda y: y * np.maximum(1 - a / (y * y).sum(axis=-1, keepdims=True), 0)


def test_the_stein_study_says_who_dominates_for_every_theta_and_why(experiment):
    first, second = Findings(experiment("stein")).leading[:2]
    assert first.startswith("James-Stein dominates MLE for every θ under squared error for p = 3, 5, 10 and 50: Stein")
    assert "checked numerically for ‖y‖ from 10⁻⁶ to 10⁶" in first
    assert second.startswith("Positive part dominates MLE and James-Stein for every θ") and "Baranchik" in second


@pytest.mark.parametrize(
    "rule",
    [
        {"use": "james_stein", "a": 17, "positive_part": True},
        quick(positive_part(17), equivariant=True),
    ],
)
def test_too_much_shrinkage_wins_in_the_range_and_does_not_dominate(rule):
    row, sentence = outcome(rule, replications=20_000, **MEANS)
    assert (row.verdict, row.scope) == ("dominates", "range")
    assert sentence.startswith(
        "Rule has lower risk than Rival under squared error for norm 0 to 4, but does not dominate"
    )
    # Stein's estimate, averaged over the noncentral χ² by SciPy.
    law = stats.ncx2(10, place(row) ** 2)
    risk = law.expect(lambda s: s - 10, ub=17) + law.expect(lambda s: 10 + 17 / s, lb=17)
    assert risk > 10 and row.fails_by == pytest.approx(risk / 10, rel=1e-5)


@pytest.mark.parametrize(("n", "centre", "loss"), [(1e6, 0, "squared"), (1e10, 2, "squared"), (1e6, -1, "absolute")])
def test_hodges_rule_crosses_the_mle_just_beside_a_grid_point(n, centre, loss):
    hodges = quick(lambda x: np.where(abs(x[:, 0] - centre) < n**-0.25, centre, x[:, 0]))
    row, sentence = outcome(hodges, model=NORMAL | {"sd": n**-0.5}, thetas=np.linspace(-2, 2, 9), loss=loss)
    assert row.verdict == "cross" and pd.isna(row.scope) and row.largest_loss > 0
    assert 0.7 < (distance := abs(place(row) - centre)) * n**0.25 < 1
    assert row.fails_by == pytest.approx(
        distance**2 * n if loss == "squared" else distance * (np.pi * n / 2) ** 0.5, 0.1
    )
    assert "but does not dominate: between them, at θ = " in sentence


def test_hodges_rule_for_several_means_crosses_too():
    hodges = quick(lambda y: y * ((y * y).sum(axis=1, keepdims=True) > 1e-3), equivariant=True)
    row, _ = outcome(hodges, **MEANS | {"model": {"use": "normal_means", "p": 3, "sd": 1e-3}})
    assert row.verdict == "cross" and 0.02 < place(row) < 1e-3**0.5


def test_a_vague_prior_fails_however_far_out_that_is():
    rule = {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": 1000}}
    row, _ = outcome(rule, tolerance=0)
    assert row.scope == "range" and place(row) ** 2 > 2 * 1000**2 + 1


@pytest.mark.parametrize(
    ("rule", "rival", "keys", "grounds"),
    [
        ("mle", {"use": "posterior_mean", "prior": {"use": "exponential_tilt", "rate": 1}}, {}, "linear"),
        (lambda x: min(x / 8 + 0.1, 1), lambda x: x / 8 + 0.1, {"model": {"use": "binomial", "n": 8}}, "polynomial"),
        (quick(positive_part(8), equivariant=True), "james_stein", MEANS | {"isolate": True}, "baranchik"),
        ("strawderman", "mle", MEANS | {"model": {"use": "normal_means", "p": 6, "sd": 3}}, "stein"),
    ],
)
def test_each_argument_serves_even_with_the_search_off(rule, rival, keys, grounds):
    row, sentence = outcome(rule, rival, challenge=False, **keys)
    assert (row.scope, row.grounds) == ("everywhere", grounds)
    assert sentence.startswith("Rule dominates Rival for every θ") and "checked numerically" in sentence


@pytest.mark.parametrize(
    ("rule", "keys"),
    [
        ("james_stein", {"loss": "absolute"}),
        ({"use": "james_stein", "center": 1}, {}),
        (quick(lambda y: positive_part(8)(y) * ((y * y).sum(axis=1, keepdims=True) > 8.1), equivariant=True), {}),
    ],
)
def test_no_argument_is_used_outside_its_conditions(rule, keys):
    row, sentence = outcome(rule, challenge=False, **MEANS | keys)
    assert (row.verdict, row.scope) == ("dominates", "grid")
    assert "has lower risk than Rival" in sentence and "at all 4 points" in sentence and "dominate" not in sentence


def test_a_looped_rule_is_searched_only_on_request():
    keys = {"model": NORMAL | {"n": 4}, "replications": 500}
    assert outcome("mle", lambda x: x[0], **keys)[0].scope == "grid"
    row, sentence = outcome("mle", lambda x: x[0], challenge=True, thetas=[0.0, 0.1], **keys)
    assert (row.scope, row.grounds) == ("searched", "between; beyond")
    assert sentence.startswith("Rule dominates Rival wherever we looked") and "for θ from -128 to 128.1" in sentence


def test_an_error_beyond_the_grid_ends_only_its_own_path():
    def draw(rng, size, theta):
        return rng.binomial(10, theta, size)

    row, _ = outcome(quick(lambda x: (x + 1) / 12), quick(lambda x: x / 10), model=quick(draw), thetas=[0.4, 0.5, 0.6])
    theta = place(row)
    assert row.scope == "range" and (10 * theta * (1 - theta) + (1 - 2 * theta) ** 2) / 144 > theta * (1 - theta) / 10


def test_a_whole_number_stays_whole():
    def draw(rng, size, theta):
        return rng.normal(range(theta, theta + 1)[0], 1, size)

    row, _ = outcome(quick(lambda x: x / 2), quick(lambda x: x), model=quick(draw), thetas=[0, 1])
    assert row.fails_at in ("theta = -2", "theta = 2")


def test_the_search_moves_a_parameter_that_theta_is_drawn_with():
    def draw(rng, size, tau):
        theta = rng.normal(0, tau, size)
        return rs.Simulated(theta + rng.normal(size=size), theta=theta)

    keys = {"model": quick(draw), "truth": {"tau": "$tau"}, "grid": {"tau": [0.5, 1]}}
    row, _ = outcome(quick(lambda x: x / 2), quick(lambda x: x), **keys)
    assert row.scope == "range" and (1 + place(row) ** 2) / 4 > 1


def test_a_time_out_beyond_the_grid_ends_the_search_and_not_the_run():
    def hangs(x):
        time.sleep(60 * (abs(x).max() > 200))
        return x.mean(axis=1)

    results = study(quick(hangs, timeout=0.2), quick(lambda x: x[:, 0]), model=NORMAL | {"n": 4}).run(1, progress=False)
    row = results.dominance.iloc[1]
    assert (row.verdict, row.scope) == ("dominates", "searched") and results.failures.empty
    assert 1 < float(row.checked.split()[-1]) < 200


def test_the_search_is_cached_and_changes_no_risk(tmp_path, monkeypatch):
    rule = quick(lambda x: x[:, 0] / 2)
    first = study(rule).run(workers=1, out=tmp_path, progress=False)
    assert first.risk.equals(study(rule, challenge=False).run(workers=1, progress=False).risk)
    sizes, real = [], rs.study.workers.tasks.simulate
    monkeypatch.setattr(rs.study.workers.tasks, "simulate", lambda *a: sizes.append(a[3] - a[1]) or real(*a))
    again = study(rule).run(workers=1, out=tmp_path, progress=False)
    assert again.dominance.equals(first.dominance) and rs.read_results(tmp_path).dominance.equals(first.dominance)
    assert first.dominance.scope[0] == "range" and 0 < max(sizes) <= 3


def test_a_factor_may_be_called_scope():
    results = study(quick(lambda x: x[:, 0] / 2), model=NORMAL | {"sd": "$scope"}, grid={"scope": [1], "theta": [0, 1]})
    results = results.run(workers=1, progress=False)
    assert results.dominance.scope_.tolist() == ["range"] * 2 and "but does not dominate" in summary(results)


def test_results_that_were_stored_with_no_scope_claim_nothing_beyond_their_grid():
    results = study("james_stein", **MEANS).run(workers=1, progress=False)
    results.tables["dominance"] = results.dominance.loc[:, :"replications_needed"]
    assert summary(results).startswith("Rule has lower risk than Rival under squared error at all 4 points for norm")


def test_an_argument_is_cached_until_a_file_that_the_rule_reads_changes(tmp_path):
    (limit := tmp_path / "limit").write_text("inf")
    calls = tmp_path / "calls"

    def rule(y):
        if (far := np.linalg.norm(y, axis=1, keepdims=True) > 1e5).any():  # Only the argument goes this far out.
            with calls.open("a") as record:
                record.write(".")
            y = y * np.where(far & (float(limit.read_text()) < 1e5), 2, 1)
        return positive_part(8)(y)

    def scope():
        own = study(quick(rule, equivariant=True), challenge=False, **MEANS)
        return own.run(workers=1, out=tmp_path / "out", progress=False).dominance.scope[0]

    assert scope() == "everywhere"
    before = calls.read_text()
    assert scope() == "everywhere" and calls.read_text() == before
    limit.write_text("0")
    assert scope() == "grid"


def test_rules_that_are_too_slow_for_a_full_search_get_a_brief_one():
    keys = {"model": {"use": "normal_means", "p": 1000}, "truth": {"theta": "$theta", "nonzero": 5}}
    row, _ = outcome("spike_and_slab", thetas=[3.0, 7.0], replications=50, **keys)
    assert row.scope == "range" and row.fails_by > 1


def test_an_exception_in_another_setting_of_the_study_is_not_missed():
    def rule(y):  # Shrinks, but for a narrow set of data that no path of the search comes near.
        odd = (abs(y[:, :3] - 50).max(axis=1) < 10) & (abs(y[:, 3:]).max(axis=1) < 10)
        return positive_part(8)(y) + 5 * odd[:, None]

    keys = {"model": MEANS["model"], "truth": {"theta": "$size", "nonzero": "$k"}, "space": ["size"]}
    results = study(quick(rule), grid={"k": [1, 3], "size": [0.0, 50.0]}, **keys).run(workers=1, progress=False)
    row = results.dominance.query("k == 1 and estimator == 'Rule'").iloc[0]
    assert (row.scope, row.fails_at) == ("range", "theta = [50, 50, 50, 0 × 7]")
    assert "at θ = (50, 50, 50, 0 repeated 7 times), its risk is" in summary(results)


def test_a_brief_search_of_slow_rules_that_finds_nothing_claims_nothing():
    # The NPMLE loses to the MLE where the means are spread over ±28, which so few data sets seldom show.
    keys = {"model": {"use": "normal_means", "p": 1000}, "truth": {"theta": "$theta", "nonzero": 5}}
    row, sentence = outcome("npmle", thetas=[3.0, 7.0], replications=40, **keys)
    assert row.scope in ("grid", "range") and "wherever we looked" not in sentence
