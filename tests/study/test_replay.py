"""A replayed data set and decision are the very ones of the run."""

import random

import numpy as np
import pytest

import riskstudy as rs


def looped_generator(theta, rng):
    return theta + rng.exponential(size=5)


ESTIMATORS = {
    "built in": "sample_median",
    "looped": lambda x, rng: np.mean(x) + rng.normal(),
    "spawns": lambda x, rng: rng.spawn(1)[0].normal(),
    "global": lambda x: np.mean(x) + random.random(),
    "batch": {"use": lambda x, rng: x.reshape(len(x), -1)[:, 0] + rng.normal(size=len(x)), "vectorized": True},
    "patched": {"use": lambda x, rng: np.nan if np.sum(x) < 1 else rng.normal(), "on_failure": "sample_mean"},
}


@pytest.mark.parametrize(
    ("model", "method", "prior"),
    [
        ({"use": "normal", "n": 70, "sd": 1}, "monte_carlo", None),
        ({"use": "normal", "n": 3, "sd": 1}, "sobol", None),
        ({"use": "poisson", "n": 4}, "monte_carlo", "gamma"),
        (looped_generator, "monte_carlo", None),
        (looped_generator, "monte_carlo", "gamma"),
        (
            {"use": lambda theta, size, rng: rng.gamma(2, rng.random((size, 2)) + theta), "vectorized": True},
            "monte_carlo",
            None,
        ),
    ],
)
def test_replay_gives_what_the_run_kept(model, method, prior):
    study = rs.Study(
        grid={"mu": [0.3, 2]},
        model=model,
        method=method,
        truth={"theta": "$mu"},
        bayes_risk={"gamma": {"use": "gamma", "shape": 2, "rate": 1}} if prior else {},
        estimators=ESTIMATORS,
        replications=1100,
        keep="estimates",
        challenge=False,
    )
    kept = study.run(workers=1, progress=False).estimates
    kept = kept[kept.prior == prior] if prior else kept[kept.mu == 0.3]
    for row in kept[kept.replicate.isin([0, 1, 255, 256, 1024, 1099])].itertuples():
        one = study.replay(row.estimator, row.replicate, {} if prior else {"mu": 0.3}, prior)
        assert one.target == one.truth["theta"] == row.true_value
        attempt = one.run()
        assert row.estimate == pytest.approx(np.mean(one.data) if attempt.failed else attempt.decision["estimate"])
        if row.estimator == "built in":
            assert np.median(one.data) == pytest.approx(row.estimate)


def test_a_rule_that_ran_on_a_reduction_replays_on_the_whole_data_set():
    study = rs.Study(
        model={"use": "normal_means", "p": 6},
        truth={"norm": 2},
        estimators={"JS": {"use": "james_stein", "positive_part": True}},
        replications=20,
    )
    losses = [study.replay(replicate=replicate).run().losses["squared"] for replicate in range(20)]
    assert np.mean(losses) == pytest.approx(study.run(progress=False).risk.estimate[0])


def fails_high(x):
    if (x > 3).any():
        raise ValueError("too high")
    return x.mean(axis=-1)


@pytest.mark.parametrize("vectorized", [False, True])
def test_the_first_failure_replays_with_its_traceback(vectorized):
    estimators = {"it": {"use": fails_high, "vectorized": vectorized}}
    study = rs.Study(model={"use": "normal", "n": 3, "sd": 1}, truth={"theta": 0}, estimators=estimators)
    first = study.run(workers=1, progress=False).failures.first_replicate[0]
    one = study.replay(replicate=first)
    attempt = one.run()
    assert one.data.max() > 3
    assert (attempt.failed, str(attempt.error)) == (True, "too high")
    assert not study.replay(replicate=first - 1).run().failed


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((None, 0, {"n": 3}), "say which estimator: MLE, Scaled"),
        (("MLE", 0, {}), "say which level of n"),
        (("Scaled", 0, {"n": 3}), "say which level of c"),
        (("mle", 0, {"n": 3}), 'Did you mean "MLE"'),
        (("MLE", 0, {"n": 4}), "Choose from: 3, 5"),
        (("MLE", 0, {"size": 4}), 'no factor of this cell named "size"'),
        (("MLE", 10_000, {"n": 3}), "numbered 0 to 9999"),
        (("MLE", 0, {"n": 3}, "flat"), "no prior"),
    ],
)
def test_a_cell_must_be_named_fully(arguments, said):
    study = rs.Study(
        grid={"n": [3, 5]},
        model={"use": "binomial", "n": "$n"},
        truth={"theta": 0.5},
        estimators={"MLE": "mle", "Scaled": {"use": lambda x, c: c * x, "c": "$c", "grid": {"c": [0.1, 0.2]}}},
    )
    with pytest.raises(rs.InputError, match=said):
        study.replay(*arguments)
    one = study.replay("Scaled", 5, {"n": "5", "c": "0.2"})
    assert one.run().decision == {"estimate": 0.2 * one.data}


def test_a_level_may_be_typed_to_four_digits():
    keys = {"model": rs.models.Binomial(n=600), "truth": {"theta": "$theta"}, "estimators": {"MLE": "mle"}}
    study = rs.Study(grid={"theta": {"from": 0, "to": 1, "points": 7}}, **keys)
    assert study.replay(at={"theta": "0.1667"}).data == study.replay(at={"theta": 1 / 6}).data
    with pytest.raises(rs.InputError, match="has no level"):
        study.replay(at={"theta": 0.17})
