"""Ordinary slips in a user's estimator either do no harm or are named. None gives a wrong number."""

import random
import sys

import numpy as np
import pytest
from scipy import stats

import riskstudy as rs

NORMAL = {"use": "normal", "n": 7, "sd": 1}
MEANS = {"use": "normal_means", "p": 3}
BINOMIAL = {"use": "binomial", "n": 20}


def study(estimators, model=NORMAL, theta=0.5, replications=600, **keys):
    return rs.Study(model=model, truth={"theta": theta}, estimators=estimators, replications=replications, **keys)


def run(*arguments, **keys):
    return study(*arguments, **keys).run(workers=1, progress=False)


def batched(function, **options):
    return {"use": function, "vectorized": True, **options}


def overwrites(x):
    mean = x.mean(axis=-1)
    x *= 100
    return mean


@pytest.mark.parametrize("slip", [overwrites, batched(overwrites)])
def test_changing_the_data_in_place_harms_no_one(slip):
    risk = run({"before": "sample_median", "slip": slip, "mean": "sample_mean", "after": np.median}).risk
    before, own, mean, after = risk.estimate
    assert (own, after) == pytest.approx((mean, before))


def changes_its_option(x, weights):
    weights[0] += 1
    return x @ np.asarray(weights)


def test_changing_an_option_in_place_is_caught():
    assert list(run({"it": {"use": changes_its_option, "weights": np.zeros(7)}}).risk.status) == ["failed"]
    with pytest.raises(rs.InputError, match="two answers"):
        study({"it": {"use": changes_its_option, "weights": [0.0] * 7}})


def test_an_option_that_one_estimator_sorts_stays_as_it_was_for_another():
    shared = [3.0, 0.5]
    estimators = {"sorts": lambda x, values: values.sort() or 0, "reads": lambda x, values: values[0]}
    risk = run({label: {"use": use, "values": shared} for label, use in estimators.items()}).risk
    assert (risk.estimate[1], shared) == (2.5**2, [3.0, 0.5])


def changes_the_truth(x, truth):
    truth["theta"] += 1
    return x


def test_changing_the_truth_in_place_harms_no_one():
    risk = run({"slip": changes_the_truth, "MLE": "mle"}, MEANS, [0, 1, 2]).risk
    assert risk.estimate[0] == pytest.approx(risk.estimate[1])
    assert abs(risk.estimate[1] - 3) < 4 * risk.mcse[1]


BUFFER, RESULT, HISTORY, OWN_RNG = np.empty(3), {}, [], np.random.default_rng(0)


def keeps_state(x):
    HISTORY.append(x.mean())
    return np.mean(HISTORY)


@pytest.mark.parametrize(
    ("slip", "model", "said"),
    [
        (batched(lambda x: x.mean(axis=1) - x.mean()), NORMAL, "mixes data sets"),
        (batched(lambda x: x.sum(axis=1) / len(x)), NORMAL, "mixes data sets"),
        (batched(lambda x: np.sort(x, axis=0)[:, 3]), NORMAL, "mixes data sets"),
        (batched(lambda x: x * (1 - 1 / (x**2).sum())), MEANS, "mixes data sets"),
        (batched(lambda x: x / max(x.max(), 1)), BINOMIAL, "mixes data sets"),
        (batched(lambda x, truth: x.sum(axis=1) / len(x)), NORMAL, "mixes data sets"),
        (batched(lambda x: x.mean()), NORMAL, "a row for each data set"),
        (batched(lambda x: x.mean(axis=0)), NORMAL, "a row for each data set"),
        (batched(lambda x: x.T), MEANS, "a row for each data set"),
        (batched(lambda x: x.mean(axis=1, keepdims=True)), MEANS, "Return 3 numbers"),
        (lambda x: x.mean(), MEANS, "Return 3 numbers"),
        (lambda x: x[:, None], MEANS, "Return 3 numbers"),
        (lambda x: x, NORMAL, "Return one number"),
        (lambda x: (x.mean(), x.std()), NORMAL, "Name several results"),
        (lambda x: stats.ttest_1samp(x, 0), NORMAL, "Name several results"),
        (lambda x: "0.5", NORMAL, "Return one number"),
        (lambda x: 1j, NORMAL, "Return one number"),
        (lambda x: {"estimate": x.mean(), "SE": 1}, NORMAL, 'Call it "se"'),
        (lambda x: {"pvalue": 0.5}, NORMAL, 'Call it "p_value"'),
        (lambda x, y: x, NORMAL, "cannot be called"),
        (lambda x: np.multiply(x, 0.5, out=BUFFER), MEANS, "changes a result after returning it"),
        (lambda x: RESULT.update(estimate=x.mean()) or RESULT, NORMAL, "changes a result after returning it"),
        (keeps_state, NORMAL, "two answers"),
        (lambda x: np.random.default_rng().choice(x) + OWN_RNG.normal(), NORMAL, "two answers"),
        (batched(lambda x, rng: x.mean(axis=1) + rng.normal()), NORMAL, "same random numbers"),
        (batched(lambda x, rng: x[:, rng.integers(7)]), NORMAL, "same random numbers"),
        (batched(lambda x: x.mean(axis=1) + random.random()), NORMAL, "same random numbers"),
        (batched(lambda x: x * [1, 1, 0.5], equivariant=True), MEANS, "rotations"),
    ],
)
def test_a_slip_is_refused_before_the_run(slip, model, said):
    with pytest.raises(rs.InputError, match=said):
        study({"slip": slip}, model, theta=1e-4)


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        (lambda x: None, "it returned None"),
        (lambda x: None if x[0] > 2 else x[0], "it returned None"),
        (lambda x: x if x[0] > 3 else x[0], "shape"),
        (lambda x: {"lower": x.max(), "upper": x.min()}, "lower is above its upper"),
        (lambda x: {"estimate": 0, "se": x[0]}, "se is negative"),
        (lambda x: {"p_value": x[0]}, "p_value is not between 0 and 1"),
        (lambda x: np.ma.masked_less(x, 1).mean(), "NaN"),
        (batched(lambda x: np.ma.masked_less(x, 1).mean(axis=1)), "NaN"),
        (lambda x: sys.exit(3) if x[0] > 2 else 0, "SystemExit"),
    ],
)
def test_a_slip_on_some_data_sets_is_a_counted_failure(slip, said):
    results = run({"slip": slip, "mean": "sample_mean"})
    assert list(results.risk.status) in (["failed", "ok"], ["skipped", "ok"])
    assert results.failed
    assert results.failures.message.str.contains(said).any()


SOURCES = {
    "rng": lambda x, rng: x.mean() + rng.normal(),
    "numpy": lambda x: x.mean() + np.random.normal(),  # noqa: NPY002
    "python": lambda x: x.mean() + random.gauss(0, 1),
    "scipy": lambda x: x.mean() + stats.norm.rvs(),
    "batch": batched(lambda x: x.mean(axis=1) + np.random.normal(size=len(x))),  # noqa: NPY002
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_source_of_randomness_repeats_and_is_fresh_for_each_data_set(source):
    results = []
    for outside in (1, 2):
        np.random.seed(outside)  # noqa: NPY002
        random.seed(outside)
        results.append(run({"it": SOURCES[source], "mean": "sample_mean"}, keep="estimates"))
        assert (np.random.random(), random.random()) == (  # noqa: NPY002
            np.random.RandomState(outside).random(),
            random.Random(outside).random(),
        )
    assert results[0].risk.equals(results[1].risk)
    own, mean = results[0].estimates.estimate.to_numpy().reshape(2, -1)
    assert len(set((own - mean).round(10))) == 600
    assert stats.kstest(own - mean, "norm").pvalue > 1e-4


def test_a_global_draw_on_rare_data_sets_only_still_repeats():
    def rarely(x):
        return x.mean() + (random.random() if x[0] > 3 else 0)

    first, second = (run({"it": rarely}, replications=3000, keep="estimates").estimates for _ in range(2))
    assert first.equals(second)


def test_an_estimator_that_seeds_the_global_generator_disturbs_nothing():
    def seeds(x):
        np.random.seed(1)  # noqa: NPY002
        random.seed(1)
        return x[0]

    others = {name: SOURCES[name] for name in ("numpy", "python", "rng")}
    before = np.random.get_state()[1].copy(), random.getstate()  # noqa: NPY002
    beside, alone = run({"seeds": seeds} | others, keep="estimates"), run(others)
    assert beside.risk[1:].reset_index(drop=True).equals(alone.risk)
    assert beside.estimates.estimate.is_unique
    assert (np.random.get_state()[1] == before[0]).all()  # noqa: NPY002
    assert random.getstate() == before[1]


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_randomised_test_on_counts_has_its_exact_size(vectorized):
    def test(x, rng):
        return {"reject": (x > 13) | ((x == 13) & (rng.random(np.shape(x)) < 0.5))}

    size = run({"it": {"use": test, "vectorized": vectorized}}, BINOMIAL, replications=20_000).measures.iloc[0]
    assert abs(size.estimate - stats.binom.sf(13, 20, 0.5) - stats.binom.pmf(13, 20, 0.5) / 2) < 4 * size.mcse


def test_warnings_are_counted_by_message_and_are_no_failure():
    results = run({"it": lambda x: np.fmax(np.log(x[0]), 0), "first": lambda x: x[0]}, keep="estimates")
    negative = np.flatnonzero(results.estimates.estimate[600:] < 0)
    (row,) = results.failures.itertuples()
    assert (row.failure_kind, row.occurrences, row.first_replicate) == ("warning", len(negative), negative[0])
    assert not results.failed


def predicts(x):
    if np.any(x[..., 0] > 3):
        raise ValueError("too high")
    return {"predictive": stats.norm(x.mean(axis=-1), scale=1)}


@pytest.mark.parametrize("estimator", [{"use": predicts}, batched(predicts)])
def test_a_failure_costs_only_its_own_predictive(estimator):
    estimators = {"drop": estimator | {"on_failure": "drop"}, "patch": estimator | {"on_failure": "plug_in"}}
    results = run(
        estimators | {"plug in": "plug_in"}, theta=1, replications=200, target="new_observation", loss="log_score"
    )
    drop, patch, plug_in = results.risk.itertuples()
    assert (drop.status, patch.status) == ("conditional", "ok")
    assert 0 < drop.failures == patch.failures == results.failures.occurrences[0] < 20
    assert patch.estimate == pytest.approx(plug_in.estimate)
    with pytest.raises(rs.InputError, match="not a distribution"):
        study({"it": lambda x: {"predictive": x.mean()}}, target="new_observation", loss="log_score")


def cut_off(x):
    shares = np.zeros_like(x)
    shares[:] = x / len(x)
    return shares.sum()


@pytest.mark.parametrize(
    ("slip", "model"),
    [
        (lambda x: x**20 / 20.0**20, BINOMIAL),
        (batched(lambda x: x**20 / 20.0**20), BINOMIAL),
        (lambda x: range(21)[x] * (x**20 / 20.0**20), BINOMIAL),
        (lambda x: x**5 / 1e20, {"use": "binomial", "n": 10_000}),
        (lambda x: 2.0**-70 * x.sum() ** 20, {"use": "poisson", "n": 3}),
        (cut_off, {"use": "poisson", "n": 3}),
    ],
)
def test_arithmetic_that_goes_wrong_in_whole_numbers_is_refused(slip, model):
    with pytest.raises(rs.InputError, match="another answer if its counts"):
        study({"slip": slip}, model)


def test_counts_stay_whole_numbers_and_the_mend_for_overflow_works():
    powers = [count**20 / 20**20 for count in range(21)]
    risk = run({"looked up": lambda x: powers[x], "mended": lambda x: (1.0 * x) ** 20 / 20.0**20}, BINOMIAL).risk
    exact = stats.binom.pmf(range(21), 20, 0.5) @ (np.array(powers) - 0.5) ** 2
    assert list(risk.exact) == pytest.approx([exact, exact])


def test_a_function_that_only_a_float_would_trip_is_not_taken_to_overflow():
    def looked_up(x):
        try:
            return np.linspace(0, 1, 21)[x]
        except IndexError:
            return 0.5

    study = rs.Study(model=rs.models.Binomial(n=20), truth={"theta": 0.6}, estimators={"Own": looked_up, "MLE": "mle"})
    own, mle = study.run(workers=1).risk.estimate
    assert own == pytest.approx(mle)
