"""What a study adds to each call of a user's function, and what the measures cost."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import riskstudy as rs
from benchmarks.harness import Case, seconds

CALLS = 100_000


def first(x):
    return x[0]


def with_option(x, shift):
    return x[0] + shift


def with_rng(x, rng):
    return x[0]


def with_parts(x):
    return {"estimate": x[0], "se": 1.0, "p_value": 0.5}


def generate(theta, n, rng):
    return rng.normal(theta, 1.0, n)


def generate_pair(theta, n, rng):
    return rng.normal(theta, 1.0, n), rng.normal(0.0, 1.0, n)


def generate_frame(theta, n, rng):
    return pd.DataFrame({"x": rng.normal(theta, 1.0, n), "y": rng.normal(0.0, 1.0, n)})


def zero(data):
    return 0.0


def with_global(x):
    return np.random.random()  # noqa: NPY002


def _run(model, estimator, replications=CALLS, **keys):
    keys = {"truth": {"theta": 0.0}, "estimators": {"it": estimator}} | keys
    return partial(rs.Study(model=model, replications=replications, **keys).run, workers=1, progress=False)


def overheads() -> Iterator[tuple[str, float]]:
    """Microseconds a call over a bare loop that draws the same data and makes the same calls."""
    rng, normal = np.random.default_rng(0), {"use": "normal", "n": 10, "sd": 1}

    def batch():
        return rng.standard_normal((CALLS, 10))

    pairs = {
        "estimator": (_run(normal, first), lambda: [first(x) for x in batch()]),
        "estimator with an option": (
            _run(normal, {"use": with_option, "shift": 1.0}),
            lambda: [with_option(x, shift=1.0) for x in batch()],
        ),
        "estimator with rng": (_run(normal, with_rng), lambda: [with_rng(x, rng) for x in batch()]),
        "estimator with three parts": (_run(normal, with_parts), lambda: [with_parts(x) for x in batch()]),
        "generator": (
            _run({"use": generate, "n": 10}, "sample_mean"),
            lambda: np.array([generate(0.0, 10, rng) for _ in range(CALLS)]).mean(axis=1),
        ),
    }
    for name, (ours, bare) in pairs.items():
        yield name, 1e6 * (seconds(ours) - seconds(bare)) / CALLS
    for name, generator, count in (
        ("an array", generate, CALLS),
        ("a tuple of two arrays", generate_pair, CALLS),
        ("a DataFrame", generate_frame, CALLS // 25),
    ):
        ours = seconds(_run({"use": generator, "n": 10}, zero, count))
        bare = seconds(lambda: [zero(generator(0.0, 10, rng)) for _ in range(count)])  # noqa: B023
        yield f"generator of {name} and an estimator, each", 1e6 * (ours - bare) / (2 * count)
    ours, bare = seconds(_run(normal, with_global, 10_000)), seconds(lambda: [with_global(0) for _ in range(10_000)])
    yield "estimator that draws from a global generator", 1e6 * (ours - bare) / 10_000


def mean_and_se(x):
    return {"estimate": x.mean(axis=1), "se": x.std(axis=1, ddof=1) / np.sqrt(x.shape[1])}


def _measures_by_hand(thetas, replications):
    rng, rows = np.random.default_rng(0), []
    for theta in thetas:
        estimate, se = mean_and_se(rng.normal(theta, 1, (replications, 10))).values()
        error, reach = estimate - theta, 1.96 * se
        values = (error, error**2, se**2, abs(error) <= reach, abs(error - error.mean()) <= reach, 2 * reach)
        rows.append([(each.mean(), each.std() / np.sqrt(replications)) for each in values])
    return rows


def cases() -> Iterator[Case]:
    thetas = np.linspace(0, 1, 10)
    for replications in (10_000, 100_000):
        estimator = {"use": mean_and_se, "vectorized": True}
        keys = {"grid": {"mu": thetas}, "truth": {"theta": "$mu"}}
        ours = _run({"use": "normal", "n": 10, "sd": 1}, estimator, replications, **keys)
        size = f"10 points, {replications:,} replications"
        yield Case("every measure of a mean and its se", size, ours, partial(_measures_by_hand, thetas, replications))


if __name__ == "__main__":
    print("| function of one data set | µs a call over a bare loop |\n|---|--:|")
    for name, overhead in overheads():
        print(f"| {name} | {overhead:.2f} |", flush=True)
