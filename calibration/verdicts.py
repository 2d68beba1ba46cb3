"""How often a verdict is false, how often a true dominance is found, and whether `everywhere` is ever wrong.

The rules are given as users' functions, so that no formula for their risk can help. The search is on, as by default.
RULES in the environment shortens the trial of random rules.
"""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import riskstudy as rs
from calibration._seeds import chosen, over_seeds, share


def stein_pair(p, first, second):
    def rule(share, positive=False):
        def shrink(y):
            factor = 1 - share * (p - 2) / (y**2).sum(axis=1, keepdims=True)
            return (factor.clip(0) if positive else factor) * y

        return {"use": shrink, "vectorized": True, "equivariant": True}

    return {
        "grid": {"norm": np.linspace(0, 4 * p**0.5, 13)},
        "model": rs.models.NormalMeans(p=p),
        "truth": {"norm": "$norm"},
        "estimators": {"first": rule(*first), "second": rule(*second)},
    }


def normal_pair(first, second, **keys):
    estimators = {"first": {"use": first, "vectorized": True}, "second": {"use": second, "vectorized": True}}
    keys |= {"grid": {"theta": np.linspace(0, 2, 13)}, "truth": {"theta": "$theta"}}
    return {"model": rs.models.Normal(n=2, sd=1), "estimators": estimators, **keys}


EQUAL = {"dominates", "dominated", "cross"}
CASES = {
    **{f"equal risks: a = 2(p − 2) and the MLE, p = {p}": (stein_pair(p, [2], [0]), EQUAL) for p in (3, 5, 10)},
    "equal risks: two observations": (normal_pair(lambda x: x[:, 0], lambda x: x[:, 1]), EQUAL),
    "equal risks: the same at 100 replications": (
        normal_pair(lambda x: x[:, 0], lambda x: x[:, 1], replications=100),
        EQUAL,
    ),
    "a narrow crossing: 0.9x and x, just past it": (
        normal_pair(lambda x: 0.9 * x.mean(1), lambda x: x.mean(1)) | {"grid": {"theta": np.linspace(0, 3.1, 13)}},
        {"dominates", "dominated"},
    ),
    "searched, a plain gain: the mean and one observation": (
        normal_pair(lambda x: x.mean(1), lambda x: x[:, 0]),
        {"cross", "dominated"},
    ),
    "searched, a gain that fades to rare events: x cut off at 0, and x": (
        normal_pair(lambda x: x.mean(1).clip(0), lambda x: x.mean(1)),
        {"cross", "dominated"},
    ),
    "searched, equal risks but for a gain at 0: two observations, one with its negative values halved": (
        normal_pair(lambda x: np.maximum(x[:, 0], x[:, 0] / 2), lambda x: x[:, 1], tolerance=0.2),
        {"cross", "dominated"},
    ),
    "searched, an exception between points: Hodges at n = 10⁶": (
        normal_pair(lambda x: x.mean(1) * (abs(x.mean(1)) > 10**-1.5), lambda x: x.mean(1))
        | {"model": rs.models.Normal(n=2, sd=2**0.5 / 1000)},
        {"dominates", "dominated"},
    ),
    "a fading gain: positive part and James-Stein, p = 3": (stein_pair(3, [1, True], [1]), {"cross", "dominated"}),
}


def verdict(keys, seed):
    return rs.Study(seed=seed, **keys).run(workers=1, progress=False).dominance.verdict[0]


def shipped(seed):
    study = rs.load(Path(__file__).parent.parent / "experiments" / "stein.toml", seed=seed, bayes_risk={})
    table = study.run(workers=1, progress=False).dominance.set_index(["estimator", "rival"]).sort_index()
    return all((table.verdict[pair] == "dominates").all() for pair in PAIRS)


PAIRS = ("James-Stein", "MLE"), ("Positive part", "James-Stein")


def radial_rules(rng):
    """Two rules for normal means, with corners, ripples and steps, and often near the edge of dominance."""
    p = int(rng.choice([1, 2, 3, 4, 5, 10, 30]))

    def rule():
        a = max(p - 2, 1) * rng.choice([rng.uniform(0, 2.3), 2 + rng.normal(0, 0.01), 1], p=[0.6, 0.3, 0.1])
        soft, ripple, step = rng.exponential([2, 0.1, 0.2]) * (rng.random(3) < [0.5, 0.3, 0.3])
        step, place, width = step * rng.choice([-1, 1]), rng.uniform(0, 12), 10 ** rng.uniform(-12, 1)

        def factor(r):
            return 1 - a * (1 + ripple * np.sin(3 * np.log(r)) + step * np.tanh((r - place) / width)) / (r * r + soft)

        return factor

    first = rule()
    kind = rng.choice(["against the MLE", "against another", "against itself"], p=[0.6, 0.25, 0.15])
    second = {"against the MLE": np.ones_like, "against another": rule(), "against itself": first}[kind]
    floor = 0 if kind == "against itself" or rng.random() < 0.5 else -np.inf
    shrinkers = (lambda r: np.maximum(first(r), floor), second)
    rules = [lambda y, f=f: f(np.linalg.norm(y, axis=1, keepdims=True)) * y for f in shrinkers]
    keys = {"model": rs.models.NormalMeans(p=p), "truth": {"norm": "$x"}}
    wide = np.r_[np.linspace(0, 20, 81), np.geomspace(21, 2000, 25)]
    return keys, [{"use": x, "vectorized": True, "equivariant": True} for x in rules], [0, 0.5, 1], wide


def binomial_rules(rng):
    """Two rules for a count: each a shrunken proportion with noise, one of them with less."""
    n = int(rng.choice([1, 2, 5, 10, 30, 100]))
    shrink = rng.exponential(0.3) * (rng.random() < 0.25)
    smooth = (np.arange(n + 1) + shrink) / (n + 2 * shrink)
    noise = rng.normal(0, 10 ** rng.uniform(-1, 0.3) / n**0.5, (2, n + 1))
    # Noise at the ends nearly always loses at θ = 0 or 1, which is too easy to see.
    less = rng.uniform(0, 0.5) * noise[rng.integers(2)] * (np.arange(n + 1) % n > 0)
    tables = (smooth + less).clip(0, 1), smooth + noise[0]
    keys = {"model": rs.models.Binomial(n=n), "truth": {"theta": "$x"}}
    rules = [{"use": lambda x, table=table: table[x.astype(int)], "vectorized": True} for table in tables]
    return keys, rules, [0.4, 0.5, 0.6], np.sin(np.linspace(0, np.pi / 2, 501)) ** 2


def random_pair(seed):
    """The scope that a narrow grid gives, and whether exact risks on a dense, wide one show the winner to be worse."""
    make = (radial_rules, binomial_rules)[seed % 2]
    keys, (first, second), narrow, wide = make(np.random.default_rng(seed))

    def verdicts(grid, **more):
        estimators = {"first": first, "second": second}
        study = rs.Study(grid={"x": grid}, estimators=estimators, method="exact", tolerance=0, **keys, **more)
        return study.run(workers=1, progress=False).dominance

    table = verdicts(narrow)
    if (won := table[table.verdict == "dominates"]).empty:
        return make.__name__, "no dominance", False
    scope = won.scope.item()
    contradicted = (
        scope in ("everywhere", "searched") and verdicts(wide, challenge=False).worse_at[won.index].item() > 0
    )
    return make.__name__, scope, contradicted


def main():
    met = True
    print("| case | false verdicts |\n|---|--:|")
    for name, (keys, false) in chosen(CASES).items():
        rate = np.isin(over_seeds(partial(verdict, keys)), list(false)).mean()
        met &= rate < 0.01
        print(f"| {name} | {share(rate)} |", flush=True)
    for _ in chosen({"shipped": None}):
        found = over_seeds(shipped).mean()
        met &= found >= 0.95
        print(f"\nThe `stein` study finds both of its dominances at every p in {share(found)} of seeds.")
    for _ in chosen({"random rules": None}):
        found = Parallel(-1)(delayed(random_pair)(seed) for seed in range(int(os.environ.get("RULES", 500))))
        table = pd.DataFrame(found, columns=["rules", "scope", "contradicted"])
        met &= not table.contradicted[table.scope == "everywhere"].any()
        counts = table.groupby(["rules", "scope"]).contradicted.agg(pairs="size", contradicted="sum")
        print(f"\nRandom pairs of rules, against exact risks on a dense, wide grid:\n{counts}")
    sys.exit(not met)


if __name__ == "__main__":
    main()
