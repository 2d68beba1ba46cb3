"""How often a verdict is false, and how often a true dominance is found.

The rules are given as users' functions, so that no formula for their risk can help.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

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
    "a fading gain: positive part and James-Stein, p = 3": (stein_pair(3, [1, True], [1]), {"cross", "dominated"}),
}


def verdict(keys, seed):
    return rs.Study(seed=seed, **keys).run(workers=1, progress=False).dominance.verdict[0]


def shipped(seed):
    study = rs.load(Path(__file__).parent.parent / "experiments" / "stein.toml", seed=seed, bayes_risk={})
    table = study.run(workers=1, progress=False).dominance.set_index(["estimator", "rival"]).sort_index()
    return all((table.verdict[pair] == "dominates").all() for pair in PAIRS)


PAIRS = ("James-Stein", "MLE"), ("Positive part", "James-Stein")


def main():
    met = True
    print("| case | false verdicts |\n|---|--:|")
    for name, (keys, false) in chosen(CASES).items():
        rate = np.isin(over_seeds(partial(verdict, keys)), list(false)).mean()
        met &= rate <= 0.065
        print(f"| {name} | {share(rate)} |", flush=True)
    for _ in chosen({"shipped": None}):
        found = over_seeds(shipped).mean()
        met &= found >= 0.95
        print(f"\nThe `stein` study finds both of its dominances at every p in {share(found)} of seeds.")
    sys.exit(not met)


if __name__ == "__main__":
    main()
