"""Studies that other tools have been reported to get wrong."""

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs
from riskstudy.report.write import write_report

BINOMIAL = {"use": "binomial", "n": 20}
COUNTS = np.arange(21)


def run(estimators, model=BINOMIAL, theta=0.02, **keys):
    study = rs.Study(model=model, truth={"theta": theta}, estimators=estimators, **keys)
    return study.run(workers=1, progress=False)


def raises_at_zero(x):
    if np.any(x == 0):
        raise ValueError("no successes")
    return x / 20


@pytest.mark.parametrize(
    "fails",
    [raises_at_zero, {"use": raises_at_zero, "vectorized": True}, lambda x, rng: x / 20 if x else np.nan],
)
@pytest.mark.parametrize("policy", [None, "drop", "mle"])
def test_no_data_set_is_redrawn_when_an_estimator_fails(fails, policy):
    spec = fails if isinstance(fails, dict) else {"use": fails}
    beside = run({"fails": spec | {"on_failure": policy}, "x/n": lambda x: x / 20})
    own, plain = beside.risk.itertuples()
    assert plain.estimate == run({"x/n": lambda x: x / 20}).risk.estimate[0]
    assert plain.exact == pytest.approx(0.00098)
    assert abs(plain.estimate - 0.00098) < 4 * plain.mcse
    assert own.status == {None: "failed", "drop": "conditional", "mle": "ok"}[policy]
    assert abs(own.failures - 10_000 * 0.98**20) < 4 * 47
    assert beside.failures.occurrences.tolist() == [own.failures]
    if policy == "mle":
        assert own.estimate == pytest.approx(plain.estimate)
    else:
        assert not {"better", "worse", "equivalent"} & set(beside.dominance.verdict)


@pytest.mark.parametrize("mle", ["mle", lambda x: np.log(x / (20 - x))])
def test_the_log_odds_mle_has_infinite_risk(mle):
    def corrected(x):
        return np.log((x + 0.5) / (20.5 - x))

    plain, mended = run({"MLE": mle, "corrected": corrected}, target="logit(theta)").risk.itertuples()
    assert (plain.estimate, plain.status) == (np.inf, "infinite")
    assert stats.binom.pmf(COUNTS, 20, 0.02) @ (corrected(COUNTS) - np.log(1 / 49)) ** 2 == pytest.approx(mended.exact)
    assert mended.exact == pytest.approx(0.7275, abs=5e-5)
    assert abs(mended.estimate - mended.exact) < 4 * mended.mcse


@pytest.mark.parametrize("replications", [300, 10_000])
def test_the_mean_of_cauchy_data_is_never_ok(replications):
    def cauchy(theta, rng):
        return theta + rng.standard_cauchy(5)

    for seed in range(10):
        results = run({"mean": "sample_mean"}, cauchy, replications=replications, seed=seed)
        assert results.risk.status[0] in ("heavy_tail", "infinite")
        assert "ok" not in set(results.measures.status[results.measures.measure != "bias"])


@pytest.mark.parametrize("name", ["estimate", "estimator", "mcse", "status", "measure"])
def test_a_factor_named_like_a_column_is_refused(name):
    with pytest.raises(rs.InputError, match="Rename the factor"):
        run({"MLE": "mle"}, theta=f"${name}", grid={name: [0.1, 0.2]})
    with pytest.raises(rs.InputError, match="Rename the factor"):
        run({"it": {"use": lambda x, c: c, "c": f"${name}", "grid": {name: [1, 2]}}})


@pytest.mark.parametrize("model", [BINOMIAL, {"use": "normal", "n": 3, "sd": 1}])
def test_one_replication_gives_no_error_and_no_verdict(model):
    results = run({"MLE": "mle", "far": lambda x: 100}, model, replications=1)
    assert results.risk.mcse.isna().all()
    assert results.measures.mcse.isna().all()
    assert set(results.dominance.verdict) <= {"undecided"}


@pytest.mark.parametrize("size", [2, 3, 7])
@pytest.mark.parametrize("vectorized", [False, True])
def test_as_many_replications_as_coordinates_confuses_no_axis(size, vectorized):
    theta, weights = 100.0 * np.arange(size), np.arange(1, size + 1)
    results = run(
        {
            "x": {"use": lambda x: x, "vectorized": vectorized},
            "zero": {"use": lambda x: 0 * x, "vectorized": vectorized},
        },
        {"use": "normal_means", "p": size, "sd": 1e-6},
        theta,
        replications=size,
        loss=["squared", lambda target, action: weights @ abs(target - action)],
        keep="estimates",
    )
    assert list(results.risk.estimate) == pytest.approx([0, 0, theta @ theta, weights @ theta], abs=1e-3)
    kept = results.estimates[results.estimates.estimator == "x"]
    assert list(kept.estimate) == pytest.approx(list(100.0 * kept.coordinate), abs=1e-3)


def test_the_report_is_made_and_shows_an_estimator_that_fails_in_every_cell(tmp_path):
    def broken(x):
        raise RuntimeError("did not converge")

    keys = {"theta": "$p", "grid": {"p": [0.2, 0.5]}, "replications": 100, "report": {"figures": ["risk"]}}
    results = run({"Broken": broken, "MLE": "mle"}, **keys)
    assert list(results.risk.status) == ["failed", "ok"] * 2
    write_report(results, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Broken" in page
    assert "RuntimeError: did not converge" in page
