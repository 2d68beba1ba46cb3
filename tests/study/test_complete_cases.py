"""The comparison on the data sets where every estimator succeeded, against the same worked out from each replicate."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.engine.sums import successes
from riskstudy.report.summary import summary
from riskstudy.report.tables import paper_tables


def fails_low(x):
    return np.where(x[:, 0] < -1, np.nan, x.mean(axis=1))


def fails_high(x):
    if x[1] > 1.5:
        raise ValueError("too high")
    return x[:3].mean()


KEYS = {
    "replications": 1500,
    "grid": {"mu": [0, 20]},
    "model": {"use": "normal", "n": 5, "sd": 1},
    "truth": {"theta": "-$mu / 40"},
    "estimators": {"Median": "sample_median", "Low": {"use": fails_low, "vectorized": True}, "High": fails_high},
    "on_failure": "drop",
    "complete_cases": True,
}


def run(out=None, **keys):
    return rs.Study(**KEYS | keys).run(workers=1, progress=False, out=out)


@pytest.fixture(scope="module")
def results():
    return run(keep="estimates", bayes_risk={"N": {"use": "normal", "mean": 0, "sd": 1}})


def test_it_is_the_mean_over_the_replicates_that_all_have(results):
    kept = results.estimates.assign(error=results.estimates.estimate - results.estimates.true_value)
    for where in ("mu == 0", "mu == 20", "prior == 'N'"):
        errors = kept.query(where).pivot(index="replicate", columns="estimator", values="error").dropna()
        risks = results.complete_risk.query(where).set_index("estimator")
        assert set(risks.status) == {"conditional"}
        assert set(zip(risks.replications, risks.left_out, strict=True)) == {(len(errors), 1500 - len(errors))}
        assert risks.estimate.to_dict() == pytest.approx((errors**2).mean().to_dict())
        assert risks.mcse.to_dict() == pytest.approx((errors**2).sem().to_dict())
        assert risks.standing.dropna().to_dict() == {"Low": "best"}


def test_differences_are_paired_and_measures_follow(results):
    errors = (
        results.estimates.query("mu == 0").pivot(index="replicate", columns="estimator", values="estimate").dropna()
    )
    gap = results.complete_differences.query("mu == 0").set_index("estimator").loc["Low"]
    each = errors.Low**2 - errors.Median**2
    assert (gap.estimate, gap.verdict, gap.status) == (pytest.approx(each.mean()), "better", "conditional")
    assert gap.mcse == pytest.approx(each.sem(), rel=4 / np.sqrt(2 * 127))
    bias = results.complete_measures.query("mu == 0 and measure == 'bias'").set_index("estimator")
    assert bias.estimate.to_dict() == pytest.approx(errors.mean().to_dict())


def test_the_report_says_that_it_is_conditional(results):
    assert "On just the data sets where every estimator succeeded" in summary(results)
    assert "conditional on every" in next(x.caption for x in paper_tables(results) if x.source == "complete_risk")


def test_other_tables_stay_put_and_a_second_run_reuses_the_cache(tmp_path, monkeypatch):
    first = run(tmp_path)
    pd.testing.assert_frame_equal(first.risk, run(complete_cases=False).risk)
    monkeypatch.setattr("riskstudy.study.running.work.Work.next_task", lambda self: pytest.fail("ran again"))
    pd.testing.assert_frame_equal(run(tmp_path).complete_risk, first.complete_risk)


def test_the_cache_notices_that_another_rival_fails(tmp_path):
    fewer = {name: KEYS["estimators"][name] for name in ("Median", "Low")}
    run(tmp_path, estimators=fewer)
    pd.testing.assert_frame_equal(run(tmp_path).complete_risk, run().complete_risk)


def test_on_counts_it_is_the_conditional_risk_and_not_the_formula():
    rules = {"MLE": "mle", "Fragile": lambda x: x / 20 if x else np.nan}
    keys = {"model": {"use": "binomial", "n": 20}, "truth": {"theta": "$mu"}, "grid": {"mu": [0.02, 0.9]}}
    table = run(estimators=rules, replications=70_000, **keys).complete_risk.query("estimator == 'MLE'")
    risk = stats.binom(20, 0.02).expect(lambda x: (x / 20 - 0.02) ** 2, lb=1, conditional=True)
    assert abs(table.estimate.iloc[0] - risk) < 4 * table.mcse.iloc[0]
    assert table.status.tolist() == ["conditional", "ok"]


def test_the_record_stops_growing(monkeypatch):
    monkeypatch.setattr(successes, "MOST_RECORDED", 32)
    block = successes.packed(np.array([1.0, np.nan] * 8))
    record = successes.extended(successes.extended(None, 16, block), 32, block)
    assert successes.unpacked(record, 13, 6).tolist() == [False, False, False, True, False, True]
    assert len(record) == 4


@pytest.mark.parametrize(
    ("keys", "message"), [({"on_failure": None}, 'Add on_failure = "drop"'), ({"method": "exact"}, "Remove")]
)
def test_mistakes_are_refused(keys, message):
    with pytest.raises(rs.InputError, match=message):
        rs.Study(**KEYS | keys)
