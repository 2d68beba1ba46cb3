"""How often the 95% band covers the true risk, beside the textbook band on plain NumPy draws."""

import sys
from dataclasses import dataclass
from functools import partial

import mpmath
import numpy as np
from scipy import stats

import riskstudy as rs
from calibration._seeds import chosen, over_seeds, share

NORMS = [0, 1, 2]


@dataclass
class Case:
    keys: dict
    risks: list
    """The true risk of each row."""
    losses: object
    """Maps a generator and a count to plain draws of the loss, a row for each risk."""
    may_be_open: bool = False
    widest: float = np.inf


def stein_risk(d, norm):
    return float(d - (d - 2) * mpmath.hyp1f1(1, d / 2, -(norm**2) / 2))


def stein(p, rule="james_stein", to_mean=False, norms=NORMS, **keys):
    def losses(rng, count):
        theta = np.outer(norms, np.eye(p)[0])[:, None]
        y = theta + rng.standard_normal((count, p))
        r = y - y.mean(axis=2, keepdims=True) if to_mean else y
        return ((y - (p - 2 - to_mean) * r / (r**2).sum(axis=2, keepdims=True) - theta) ** 2).sum(axis=2)

    rule = {"use": rule, "center": "mean"} if to_mean else rule
    keys |= {"grid": {"norm": norms}, "model": rs.models.NormalMeans(p=p), "truth": {"norm": "$norm", "nonzero": 1}}
    risks = [1 + stein_risk(p - 1, n * (1 - 1 / p) ** 0.5) if to_mean else stein_risk(p, n) for n in norms]
    widest = np.inf if "method" in keys or "precision" in keys else 1.2
    return Case(keys | {"estimators": {"rule": rule}}, risks, losses, widest=widest)


def users_copy(y):
    return (1 - 1 / (y**2).sum(axis=1, keepdims=True)) * y


def one(model, theta, rule="mle", **keys):
    return {"model": model, "truth": {"theta": theta}, "estimators": {"rule": rule}, **keys}


def exponential(n):
    risk = (n + 2) / ((n - 1) * (n - 2)) if n > 2 else np.inf
    keys = one(rs.models.Exponential(n=n), 1)
    return Case(keys, [risk], lambda rng, count: (n / rng.standard_gamma(n, (1, count)) - 1) ** 2, may_be_open=n < 5)


def normal(replications, widest):
    keys = one(rs.models.Normal(n=1, sd=1), 0, replications=replications)
    return Case(keys, [1], lambda rng, count: rng.standard_normal((1, count)) ** 2, widest=widest)


def rare_test():
    cut = stats.norm.isf(1 / 5000)
    rule = {"use": lambda x: {"reject": x[:, 0] > cut}, "vectorized": True}
    keys = one(rs.models.Normal(n=1, sd=1), 0, rule, loss={"use": "hypothesis", "null": 0})
    return Case(keys, [1 / 5000], lambda rng, count: 1.0 * (rng.standard_normal((1, count)) > cut))


def estimated_sd(norm, **keys):
    """With an estimated sd the rule keeps the share df/(df + 2) of its gain."""

    def losses(rng, count):
        theta = np.array([norm, 0, 0])
        y, variance = theta + rng.standard_normal((count, 3)), rng.chisquare(10, (count, 1)) / 12
        return np.square(y - variance * y / np.square(y).sum(axis=1, keepdims=True) - theta).sum(axis=1)[None]

    keys |= {"model": rs.models.NormalMeansEstimatedSd(p=3, df=10), "truth": {"norm": norm, "sd": 1}}
    risk = 3 - (3 - stein_risk(3, norm)) * 10 / 12
    return Case(keys | {"estimators": {"rule": "james_stein_estimated_sd"}}, [risk], losses)


def of_one_number(rule, risk, own_loss=None):
    """A rule of one standard normal observation whose risk lies in events that are seldom drawn."""
    keys = one(rs.models.Normal(n=1, sd=1), 0, {"use": rule, "vectorized": True})
    keys["loss"] = {"use": own_loss, "vectorized": True} if own_loss else "squared"
    loss = own_loss or (lambda theta, a: (a - theta) ** 2)
    return Case(keys, [risk], lambda rng, count: loss(0, rule(rng.standard_normal((count, 1))))[None], True)


def threshold(x):
    return x[:, 0] * (abs(x[:, 0]) > 4)


def leap(x):
    return np.where(x[:, 0] > 4.3, 1e4, x[:, 0])


def first(x):
    return x[:, 0]


def fine(theta, a):
    return 1000.0 * (a - theta > 4)


def beyond(cut):
    """E[z²; z > cut] for a standard normal z."""
    return cut * stats.norm.pdf(cut) + stats.norm.sf(cut)


SIGNALS = np.array([0, 0.5, 1, 2, 4])
FINITE = {
    **{f"James-Stein, p = {p}": stein(p) for p in (3, 4)},
    **{f"toward the mean, p = {p}": stein(p, to_mean=True) for p in (4, 5)},
    "a user's copy of James-Stein, p = 3": stein(3, {"use": users_copy, "vectorized": True}),
    **{f"exponential rate's MLE, n = {n}": exponential(n) for n in (3, 4, 5)},
    "a test that errs 1 time in 5,000": rare_test(),
    "estimated sd, p = 3, ‖θ‖ = 1": estimated_sd(1),
    "estimated sd, p = 3, ‖θ‖ = 2, Sobol": estimated_sd(2, method="sobol"),
    "rare: a threshold at 4": of_one_number(threshold, 2 * beyond(4)),
    "rare: 10⁴ above 4.3": of_one_number(leap, 1 - beyond(4.3) + 1e8 * stats.norm.sf(4.3)),
    "rare: a user's loss of 1,000 above 4": of_one_number(first, 1000 * stats.norm.sf(4), fine),
    "normal mean, 30 replications": normal(30, np.inf),
    "normal mean": normal(10_000, 1.2),
    **{f"Sobol, James-Stein, p = {p}": stein(p, norms=SIGNALS * p**0.5, method="sobol") for p in (3, 10)},
    **{f"precision = 0.01, James-Stein, p = {p}": stein(p, norms=SIGNALS * p**0.5, precision=0.01) for p in (3, 10)},
}
INFINITE = {
    "mean of 5 Cauchy draws": (one({"use": "location", "family": "cauchy", "n": 5}, 0, "sample_mean"), True),
    "mean of 10 t₂ draws": (one({"use": "location", "family": "t", "df": 2, "n": 10}, 0, "sample_mean"), True),
    "exponential rate's MLE, n = 2": (exponential(2).keys, True),
    "James-Stein, a = 1, p = 2": (one(rs.models.NormalMeans(p=2), 1, {"use": "james_stein", "a": 1}), True),
    "log-odds MLE, n = 20, θ = 0.5": (one(rs.models.Binomial(n=20), 0.5, target="logit(theta)"), True),
}


def both_bands(case, seed):
    risk = rs.Study(seed=seed, **case.keys).run(workers=1, progress=False).risk
    losses = case.losses(np.random.default_rng(seed), case.keys.get("replications", 10_000))
    reach = 1.96 * stats.sem(losses, axis=1)
    covers = (risk.lower <= case.risks) & (case.risks <= risk.upper)
    textbook = abs(losses.mean(axis=1) - case.risks) <= reach
    return [
        covers,
        textbook,
        risk.status == "heavy_tail",
        risk.status == "infinite",
        risk.upper - risk.lower,
        2 * reach,
    ]


def status(keys, seed):
    return rs.Study(seed=seed, **keys).run(workers=1, progress=False).risk.status[0]


def main():
    met = True
    print("| case | covers | textbook covers | open above | median width over textbook's |\n|---|--:|--:|--:|--:|")
    for name, case in chosen(FINITE).items():
        results = over_seeds(partial(both_bands, case))
        covers, textbook, opened, infinite = results[:, :4].mean(axis=0)
        width = np.max(np.median(results[:, 4], axis=0) / np.maximum(np.median(results[:, 5], axis=0), 1e-300))
        good = covers.min() >= 0.92 and infinite.max() < 0.01 and (width <= case.widest)
        good &= case.may_be_open or opened.max() < 0.05
        met &= good
        cells = name, share(covers), share(textbook), share(opened), f"{width:.3g}{'' if good else ' **missed**'}"
        print("|", " | ".join(cells), "|", flush=True)
    print("\n| infinite risk | `ok` | `heavy_tail` | `infinite` |\n|---|--:|--:|--:|")
    for name, (keys, always) in chosen(INFINITE).items():
        found = over_seeds(partial(status, keys))
        ok, heavy, infinite = (np.mean(found == each) for each in ("ok", "heavy_tail", "infinite"))
        met &= ok < 0.05 and (infinite == 1 or not always)
        print(f"| {name} | {share(ok)} | {share(heavy)} | {share(infinite)} |", flush=True)
    sys.exit(not met)


if __name__ == "__main__":
    main()
