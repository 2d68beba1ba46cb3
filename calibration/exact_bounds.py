"""How often the bounds of method = "exact" hold the true risk, for random rules with jumps and corners.

Points share their nodes unless the rule may see the truth, so most rules are tried both ways.

python -m calibration.exact_bounds [CASES [RULE ...]]
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import riskstudy as rs
from riskstudy.core.types import Array

Case = tuple[dict[str, Any], Any, dict[str, Any], float]
"""The model, θ, the rule's table, and the risk in closed form."""
norm = stats.norm


def _means(p: int) -> dict[str, Any]:
    return {"use": "normal_means", "p": p}


def hard_threshold(rng: np.random.Generator) -> Case:
    theta, cut = rng.uniform(-6, 6), rng.uniform(0.05, 4)
    ends = np.array([cut - theta, cut + theta])
    risk = 1 + (theta**2 - 1) * (norm.cdf(ends).sum() - 1) + ends @ norm.pdf(ends)
    return _means(1), theta, {"use": lambda y: y * (abs(y) > cut)}, risk


def soft_threshold(rng: np.random.Generator) -> Case:
    theta, cut = rng.uniform(-6, 6), rng.uniform(0.05, 4)
    ends = np.array([cut - theta, cut + theta])
    # In terms of the tails, or a small risk would lose more digits here than the bounds allow.
    risk = theta**2 + (1 + cut**2 - theta**2) * norm.sf(ends).sum() - ends[::-1] @ norm.pdf(ends)
    return _means(1), theta, {"use": lambda y: y - y.clip(-cut, cut)}, risk


def pretest(rng: np.random.Generator) -> Case:
    p = int(10 ** rng.uniform(0, 3))
    theta = rng.uniform(0.01, 2)
    size = p * theta**2
    cut = (p + size) * rng.uniform(0.3, 1.5)
    below = stats.ncx2.cdf(cut, [p + 2, p + 4], size)
    rule = {"use": lambda y: y * ((y * y).sum(axis=1, keepdims=True) > cut), "equivariant": True}
    return _means(p), theta, rule, p - p * below[0] + size * (2 * below[0] - below[1])


def _wrong_inside(rng: np.random.Generator, inside: Callable[[Array], Array], probability: float) -> Case:
    """A rule whose loss is 2 where its noise is inside a region of the plane, and 1 outside."""
    theta = rng.uniform(-6, 6, 2)
    rule = {"use": lambda y: theta + np.stack([np.ones(len(y)), inside(y - theta)], axis=1)}
    return _means(2), theta, rule, 1 + probability


def disc(rng: np.random.Generator) -> Case:
    centre, radius = rng.standard_normal(2), rng.uniform(0.2, 3)
    probability = stats.ncx2.cdf(radius**2, 2, centre @ centre)
    return _wrong_inside(rng, lambda y: np.square(y - centre).sum(axis=1) < radius**2, probability)


def tilted_box(rng: np.random.Generator) -> Case:
    centre, half, angle = rng.standard_normal(2), rng.uniform(0.2, 2, 2), rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    probability = np.prod(norm.cdf(centre + half) - norm.cdf(centre - half))
    return _wrong_inside(rng, lambda y: (abs(y @ turn - centre) < half).all(axis=1), probability)


def _outcome(case: Case, shared: bool) -> tuple[bool, float, float]:
    model, theta, rule, risk = case
    decide = rule["use"] if shared or "equivariant" in rule else lambda y, truth: rule["use"](y)
    rules = {"Rule": rule | {"use": decide, "vectorized": True}}
    study = rs.Study(method="exact", model=model, truth={"theta": theta}, estimators=rules)
    row = study.run(progress=False).risk.iloc[0]
    return row.lower <= risk <= row.upper, abs(row.estimate / risk - 1), row.upper / row.estimate - 1


def main(cases: int, names: list[str]) -> None:
    print("| rule | nodes | cases | bounds hold | worst error | widest half-width |\n|---|---|--:|--:|--:|--:|")
    missed = False
    for kind in (hard_threshold, soft_threshold, pretest, disc, tilted_box):
        for shared in (True, False)[kind is pretest :] if kind.__name__ in names or not names else ():
            rng = np.random.default_rng(0)
            held, errors, widths = np.array([_outcome(kind(rng), shared) for _ in range(cases)]).T
            label = f"{kind.__name__.replace('_', ' ')} | {'shared' if shared else 'own'}"
            print(f"| {label} | {cases} | {held.sum():.0f} | {errors.max():.0e} | {widths.max():.0e} |", flush=True)
            missed |= not held.all()
    sys.exit(missed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:])
