"""Users' functions of one data set against a bare loop that makes the same calls, and what the measures cost.

Run by itself, it prints the microseconds that a study adds to each call.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import riskstudy as rs
from benchmarks.harness import Case, seconds

NORMAL = {"use": "normal", "n": 10, "sd": 1}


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


def slope(data):
    return data["x"].cov(data["y"]) / data["x"].var()


def trimmed(x):
    return np.sort(x)[2:-2].mean()


def capped(theta, action):
    return min(abs(action - theta), 1.0)


def study(model, estimator, replications, **keys):
    keys = {"truth": {"theta": 0.0}, "estimators": {"it": estimator}} | keys
    return rs.Study(model=model, replications=replications, challenge=False, **keys).run(workers=1, progress=False)


def risk(losses):
    return np.mean(losses), np.std(losses) / np.sqrt(len(losses))


def squared(estimates):
    return risk(np.square(estimates))


class Pair(NamedTuple):
    """A study and a bare loop, each a function of the number of replications."""

    ours: Callable
    bare: Callable
    calls: int = 1
    """To users' functions, in each replication."""
    usual: int = 20_000


def pairs() -> dict[str, Pair]:
    rng = np.random.default_rng(0)

    def batch(count):
        return rng.standard_normal((count, 10))

    def both(generator, estimator, usual=20_000):
        ours = partial(study, {"use": generator, "n": 10}, estimator)
        return Pair(ours, lambda count: squared([estimator(generator(0.0, 10, rng)) for _ in range(count)]), 2, usual)

    def alone(estimator):
        return Pair(partial(study, NORMAL, estimator), lambda count: squared([estimator(x) for x in batch(count)]))

    return {
        "estimator": alone(first),
        "estimator, a trimmed mean": alone(trimmed),
        "estimator with an option": Pair(
            partial(study, NORMAL, {"use": with_option, "shift": 1.0}),
            lambda count: squared([with_option(x, shift=1.0) for x in batch(count)]),
        ),
        "estimator with rng": Pair(
            partial(study, NORMAL, with_rng), lambda count: squared([with_rng(x, rng) for x in batch(count)])
        ),
        "estimator with three parts": Pair(
            partial(study, NORMAL, with_parts), lambda count: squared([with_parts(x)["estimate"] for x in batch(count)])
        ),
        "estimator that draws from a global generator": alone(with_global),
        "loss": Pair(
            partial(study, NORMAL, "mle", loss=capped),
            lambda count: risk([capped(0.0, mean) for mean in rng.normal(0, 10**-0.5, count)]),
        ),
        "generator": Pair(
            partial(study, {"use": generate, "n": 10}, "sample_mean"),
            lambda count: squared(np.array([generate(0.0, 10, rng) for _ in range(count)]).mean(axis=1)),
        ),
        "generator of an array, and estimator": both(generate, zero),
        "generator of a tuple, and estimator": both(generate_pair, zero),
        "generator of a DataFrame, and estimator": both(generate_frame, zero, 2000),
        "generator of a DataFrame, and its slope": both(generate_frame, slope, 1000),
    }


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
    for name, (ours, bare, _, usual) in pairs().items():
        # Both sides spend their time in the same calls, so there is no target.
        yield Case(f"A user's {name}", f"{10 * usual:,}", partial(ours, 10 * usual), partial(bare, 10 * usual), 0)
    thetas = np.linspace(0, 1, 10)
    for count in (100_000, 1_000_000):
        estimator, keys = {"use": mean_and_se, "vectorized": True}, {"grid": {"mu": thetas}, "truth": {"theta": "$mu"}}
        sides = partial(study, NORMAL, estimator, count, **keys), partial(_measures_by_hand, thetas, count)
        yield Case("Every measure of a user's vectorized mean and its se", f"{count:,}", *sides)


if __name__ == "__main__":
    print("| function of one data set | µs a call in a bare loop | µs more in a study |\n|---|--:|--:|")
    for name, (ours, bare, calls, usual) in pairs().items():
        ours, bare = (1e6 * seconds(partial(side, 2 * usual)) / (2 * usual * calls) for side in (ours, bare))
        print(f"| {name} | {bare:.1f} | {ours - bare:.1f} |", flush=True)
