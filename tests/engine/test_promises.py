"""The promises about repeatability, pairing, failures and memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskstudy as rs
from riskstudy.engine.simulate import simulate
from riskstudy.engine.sums.tree_reducer import Span, TreeReducer
from riskstudy.study.running.jobs import jobs_for


def james_stein(y):
    return (1 - (y.shape[-1] - 2) / (y**2).sum(axis=-1, keepdims=True)) * y


RULES = {
    "MLE": "mle",
    "JS": "james_stein",
    "Vectorized": {"use": james_stein, "vectorized": True},
    "Noisy": {"use": lambda y, rng: y + rng.normal(size=y.shape), "vectorized": True},
}


def stein(**changes):
    keys = {
        "grid": {"norm": [0, 1.5, 4]},
        "model": rs.models.NormalMeans(p=4),
        "truth": {"norm": "$norm"},
        "bayes_risk": {"N": rs.priors.Normal(mean=0, sd=2)},
        "estimators": RULES,
        "replications": 70_000,
    }
    return rs.Study(**keys | {"challenge": False} | changes)


@pytest.mark.xdist_group("long_runs")  # Those tests have workers ready.
def test_the_same_seed_gives_the_same_bytes_whatever_the_workers(tmp_path):
    for workers in (1, 2):
        stein(challenge=None).run(workers=workers, out=tmp_path / str(workers))
    for table in (tmp_path / "1").glob("*.csv"):
        assert table.read_bytes() == (tmp_path / "2" / table.name).read_bytes()
    assert not stein(seed=1).run().risk.estimate.equals(rs.read_results(tmp_path / "1").risk.estimate)


@settings(max_examples=8)
@given(total=st.integers(1, 2500), order=st.randoms(use_true_random=False), looped=st.booleans())
def test_any_split_in_any_order_gives_the_same_sums(total, order, looped):
    rule = (lambda y, rng: y * rng.random()) if looped else "james_stein"
    total *= 1 if looped else 60
    job = next(iter(jobs_for(stein(estimators={"rule": rule}, grid={}, truth={"norm": 1}).plan.entries)))
    root = max(job.block, 1 << (total - 1).bit_length())

    def cut(start, size):
        if start < total and size > max(job.min_chunk, 64) and order.random() < 0.7:
            return cut(start, size // 2) + cut(start + size // 2, size // 2)
        return [Span(start, size)] if start < total else []

    reducer, spans = TreeReducer(job.block, total), cut(0, root)
    for span in order.sample(spans, len(spans)):
        reducer.add(span, simulate(job, *span, total))
    (pieced,), (whole,) = reducer.finished(), simulate(job, 0, root, total)
    assert pieced.count == total
    assert pieced.sums[0].groups.tobytes() == whole.sums[0].groups.tobytes()
    assert pieced.sums[0].squares == whole.sums[0].squares


def test_adding_and_reordering_changes_no_risk():
    before = stein().run()
    more = {"Median": {"use": "posterior_median", "prior": "flat"}} | dict(reversed(RULES.items()))
    after = stein(grid={"norm": [4, 2, 1.5, 0]}, estimators=more, loss=["absolute", "squared"]).run()
    for name, keys in (("risk", ["norm", "estimator", "loss"]), ("bayes_risk", ["estimator", "loss"])):
        old, new = (getattr(results, name).set_index(keys) for results in (before, after))
        pd.testing.assert_frame_equal(new.loc[old.index], old, check_exact=True)


@pytest.mark.parametrize("p", [1, 2, 3, 8, 300])
def test_the_reduced_and_the_full_data_are_the_same_data_sets(p):
    def shrink(y):
        return y * np.tanh((y**2).sum(axis=1, keepdims=True))

    estimators = {
        "full": {"use": shrink, "vectorized": True},
        "reduced": {"use": shrink, "vectorized": True, "equivariant": True},
    }
    keys = {"grid": {"t": [-1, 0, 2]}, "truth": {"theta": "$t", "nonzero": 1}, "replications": 500}
    results = stein(model=rs.models.NormalMeans(p=p, sd=0.7), estimators=estimators, **keys).run()
    for table in (results.risk, results.bayes_risk):
        np.testing.assert_allclose(table.estimate[::2], table.estimate[1::2], rtol=1e-10)


@pytest.mark.parametrize("model", [rs.models.Normal(n=7, sd=2), rs.models.Poisson(n=7)])
def test_a_statistic_and_its_observations_are_the_same_data_sets(model):
    prior = rs.priors.Gamma(shape=2, rate=1)
    estimators = {"MLE": "mle", "Mean": lambda x: sum(x) / len(x)}
    keys = {"truth": {"theta": 2}, "bayes_risk": {"G": prior}, "replications": 1500}
    results = rs.Study(model=model, estimators=estimators, **keys).run()
    for table in (results.risk, results.bayes_risk):
        assert table.estimate[0] == pytest.approx(table.estimate[1], rel=1e-12)


def test_looped_and_vectorized_rules_see_the_same_observations():
    estimators = {"Looped": lambda x: x[0], "Batched": {"use": lambda x: x[:, 0], "vectorized": True}}
    keys = {"model": rs.models.Poisson(n=3), "truth": {"theta": 2}, "replications": 2500}
    looped, batched = rs.Study(estimators=estimators, **keys).run().risk.estimate
    assert looped == pytest.approx(batched, rel=1e-12)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("raises", [False, True])
def test_a_failure_is_counted_and_touches_no_other_estimator(vectorized, raises):
    def fragile(x):
        if raises and (x > 2).any():
            raise ValueError("too large")
        return np.where(x > 2, np.nan, x)

    def run(**estimators):
        keys = {"model": rs.models.Normal(n=1, sd=1), "truth": {"theta": 0}, "replications": 2000}
        return rs.Study(estimators=estimators, **keys).run()

    share = {"use": lambda x: 1.0 * (x > 2), "vectorized": True}
    results = run(MLE="mle", Share=share, Fragile={"use": fragile, "vectorized": vectorized})
    mle, share, failed = (row for _, row in results.risk.iterrows())
    assert (failed.status, failed.failures) == ("failed", round(2000 * share.estimate))
    assert np.isnan(failed.estimate) and results.failed
    assert results.failures.occurrences.sum() == failed.failures
    assert mle.estimate == run(MLE="mle").risk.estimate[0]
    assert "Fragile" not in {*results.dominance.estimator, *results.dominance.rival}


@pytest.mark.usefixtures("usual_collector")
def test_memory_is_flat_in_the_number_of_replications():
    def peak(replications):
        study = stein(estimators={"JS": "james_stein", "Mine": RULES["Vectorized"]}, replications=replications)
        tracemalloc.start()
        study.run(workers=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2**19) < 1.2 * peak(2**16)


def test_a_generator_that_raises_fails_those_data_sets_and_the_other_cells_finish():
    def run(fragile, estimators):
        def model(theta, rng):
            x = rng.normal(theta, size=2)
            if fragile and x[0] > 3:
                raise RuntimeError("out of range")
            return x

        grid = {"theta": [-3, -2, 0.5]}
        return rs.Study(
            model=model, grid=grid, truth={"theta": "$theta"}, estimators=estimators, replications=1500
        ).run()

    results = run(True, {"Looped": lambda x: x[0], "Batched": "sample_mean"})
    beyond = run(False, {"Beyond": lambda x: {"estimate": 0, "beyond": x[0] > 3}}).measures
    expected = round(1500 * beyond.query("measure == 'mean beyond'").estimate.iloc[-1])
    assert list(results.risk.status) == ["ok"] * 4 + ["failed"] * 2
    assert list(results.risk.failures[4:]) == list(results.failures.occurrences) == [expected] * 2
    assert all("RuntimeError: out of range" in message for message in results.failures.message)


@pytest.mark.parametrize("model", [rs.models.Normal(n=4, sd=1), rs.models.Poisson(n=4)])
def test_rules_that_are_summed_in_long_blocks_see_the_same_data_and_ignore_other_losses(model):
    def risks(*losses):
        estimators = {"Built in": "mle", "Mine": {"use": lambda x: x.mean(axis=1), "vectorized": True}}
        keys = {"truth": {"theta": 2}, "loss": ["squared", *losses], "replications": 150_000, "challenge": False}
        risk = rs.Study(model=model, estimators=estimators, **keys).run(workers=1).risk
        return risk.estimate[risk.loss == "squared"].tolist()

    built_in, mine = risks()
    assert built_in == pytest.approx(mine, rel=1e-12)
    assert risks({"use": lambda theta, a: abs(a - theta), "vectorized": True})[0] == built_in
