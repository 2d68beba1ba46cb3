"""Whether every scipy.stats family is right and quick, or refused with a reason.

Each continuous family is tried at the shape options of SciPy's own examples, or if its tails are heavy, where a
moment is infinite. The references are QUADPACK and brute force on SciPy's density. Each discrete family is a prior.

python -m calibration.scipy_families [FAMILY ...]
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import integrate, stats
from scipy.stats._distr_params import distcont, distdiscrete

import riskstudy as rs
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions.named import Named

Checks = Iterator[tuple[str, bool]]

LEVELS = np.array([1e-6, 0.001, 0.05, 0.3, 0.5, 0.7, 0.95, 0.999, 1 - 1e-6])
MOST_SECONDS = 2.0
"""For any one check of a family. All are small jobs."""
# fmt: off
HEAVY = [
    ("alpha", (3.57,), 1), ("betaprime", (5, 0.8), 0.8), ("betaprime", (5, 1.5), 1.5), ("burr", (1.5, 4), 1.5),
    ("burr12", (0.4, 2), 0.8), ("cauchy", (), 1), ("crystalball", (2, 2.5), 1.5), ("crystalball", (2, 3), 2),
    ("dpareto_lognorm", (3, 1.2, 1.5, 2), 1.5), ("f", (29, 3), 1.5), ("fisk", (0.8,), 0.8), ("foldcauchy", (4.7,), 1),
    ("genextreme", (-1.25,), 0.8), ("genextreme", (-0.5,), 2), ("gengamma", (1, -1.5), 1.5), ("genpareto", (1,), 1),
    ("halfcauchy", (), 1), ("invgamma", (1.5,), 1.5), ("invweibull", (0.8,), 0.8), ("invweibull", (1.5,), 1.5),
    ("jf_skew_t", (8, 0.75), 1.5), ("kappa3", (1,), 1), ("kappa4", (0, -0.5), 2), ("landau", (), 1), ("levy", (), 0.5),
    ("levy_l", (), 0.5), ("loglaplace", (1.5,), 1.5), ("lomax", (1.9,), 1.9), ("mielke", (10.4, 1.5), 1.5),
    ("ncf", (27, 3, 0.4), 1.5), ("nct", (1.5, 0.24), 1.5), ("pareto", (2,), 2), ("skewcauchy", (0.5,), 1),
    ("t", (2,), 2), ("tukeylambda", (-0.5,), 2),
]
"""Shape options, and the order from which moments are then infinite."""
# fmt: on


def _quad(function: Callable[[float], float], edges: Array) -> Array:
    """The integral between each pair of neighbouring edges."""

    def finite(x: float) -> float:
        """A node may round onto a pole at an end of the range."""
        return value if np.isfinite(value := function(x)) else 0.0

    return np.array([integrate.quad(finite, a, b, epsabs=1e-13, epsrel=1e-10)[0] for a, b in pairwise(edges)])


def _distribution(ours: Named, theirs: Any, order: float) -> Checks:
    quantiles, (low, high) = ours.quantile(LEVELS), ours.support()
    masses = _quad(theirs.pdf, quantiles[1:-1])
    yield "quantiles", np.allclose(masses, np.diff(LEVELS[1:-1]), rtol=0, atol=1e-7)
    yield "probabilities", np.allclose(ours.cdf(quantiles), LEVELS, rtol=1e-4, atol=1e-8)
    edges = np.hstack([low, quantiles, high])
    if order <= 1:
        yield "mean", not np.isfinite(ours.mean())
    elif order > 2:
        mean = _quad(lambda x: x * theirs.pdf(x), edges).sum()
        variance = _quad(lambda x: (x - mean) ** 2 * theirs.pdf(x), edges).sum()
        yield "mean", abs(ours.mean() - mean) < 1e-4 * np.sqrt(variance)
        yield "variance", abs(ours.variance() / variance - 1) < 1e-3
    if order <= 2:
        yield "variance", ours.variance() == np.inf and (order <= 1 or np.isfinite(ours.mean()))
    draws = ours.draw(np.random.default_rng(0), (100_000,))
    errors = (draws[:, None] <= quantiles[1:-1]).mean(axis=0) - LEVELS[1:-1]
    yield "draws", (abs(errors) < 5 * np.sqrt(LEVELS * (1 - LEVELS) / len(draws))[1:-1]).all()


def _as_prior(ours: Named, theirs: Any, name: str, options: dict[str, float]) -> Checks:
    """The posterior mean from one normal observation."""
    quantiles = ours.quantile(LEVELS)
    x, sd = float(quantiles[5]), float(quantiles[5] - quantiles[3])
    edges = np.unique(np.clip([*quantiles, *ours.support(), x - 10 * sd, x + 10 * sd], x - 10 * sd, x + 10 * sd))
    moments = [_quad(lambda t, k=k: t**k * theirs.pdf(t) * np.exp(-(((t - x) / sd) ** 2) / 2), edges) for k in (0, 1)]
    found = rs.posterior({"use": "normal", "n": 1, "sd": sd}, {"use": "scipy", "name": name, **options}, [x]).mean()
    yield "prior", abs(found - moments[1].sum() / moments[0].sum()) < 1e-6 * sd


def _has_pole(ours: Named, theirs: Any) -> bool:
    """Whether the density keeps rising towards an end of its range, or towards 0."""
    near, far = (theirs.logpdf(np.add.outer([*ours.support(), 0], [-gap, gap])) for gap in (1e-12, 1e-9))
    return bool((near > far + 1e-3).any())


def _as_model(ours: Named, theirs: Any, name: str, options: dict[str, float]) -> Checks:
    """The MLE is as likely as any point of a fine grid, and a small study of the posterior median has no failures."""
    x = ours.quantile(np.array([0.08, 0.21, 0.45, 0.52, 0.77, 0.93]))
    steps = np.linspace(-3, 3, 2001)[:, None]
    kinds = {
        "location": (np.ptp(x) * steps, lambda theta: theirs.logpdf(x - theta)),
        "scale": (np.exp(steps), lambda theta: theirs.logpdf(x / theta) - np.log(theta)),
    }
    for use, (grid, logs) in kinds.items():
        model = {"use": use, "family": name, "n": len(x), **options}
        rules = {"Median": {"use": "posterior_median", "prior": {"use": "gamma", "shape": 4, "rate": 4}}}
        try:
            (mle,) = getattr(rs.models, use.title())(family=name, n=len(x), **options).mle(x[None])["theta"]
        except InputError as error:
            yield f"{use} MLE", "unbounded" in str(error) and _has_pole(ours, theirs)
        else:
            best = logs(mle * (1 + np.array([[0], [1e-12], [-1e-12]]))).sum(axis=1).max()
            yield f"{use} MLE", best >= np.nanmax(logs(grid).sum(axis=1)) - 1e-6
        study = rs.Study(model=model, truth={"theta": 1}, estimators=rules, replications=20)
        yield f"{use} study", study.run(workers=1, progress=False).risk.status[0] != "failed"


def _continuous(name: str, options: dict[str, float], order: float) -> Checks:
    ours, theirs = Named.of(name, options), getattr(stats, "vonmises_line" if name == "vonmises" else name)(**options)
    yield from _distribution(ours, theirs, order)
    yield from _as_prior(ours, theirs, name, options)
    yield from _as_model(ours, theirs, name, options)


def _discrete(name: str, options: dict[str, float], order: float) -> Checks:
    found = rs.posterior({"use": "normal", "n": 1, "sd": 2}, {"use": "scipy", "name": name, **options}, [8]).mean()
    values = np.arange(-100, 200)
    weights = getattr(stats, name).pmf(values, **options) * stats.norm.pdf(values, 8, 2)
    yield "prior", abs(found - np.average(values, weights=weights)) < 1e-8


def faults(name: str, shapes: tuple[float, ...], order: float) -> list[str]:
    """The checks that a family fails, or is slow in."""
    family = getattr(stats, name)
    options = dict(zip(family.shapes.split(", ") if family.shapes else [], shapes, strict=True))
    found, start = [], time.process_time()
    for what, right in (_continuous if hasattr(family, "pdf") else _discrete)(name, options, order):
        seconds, start = time.process_time() - start, time.process_time()
        found += [f"wrong {what}"] * (not right) + [f"{what} took {seconds:.1f} s"] * (seconds > MOST_SECONDS)
    return found


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    heavy = {name for name, _, _ in HEAVY}
    cases = [(name, shapes, np.inf) for name, shapes in dict([*distcont, *distdiscrete]).items() if name not in heavy]
    cases = [case for case in sorted(cases + HEAVY) if case[0] in names or not names]
    refused = wrong = 0
    for name, shapes, order in cases:
        try:
            found = faults(name, shapes, order)
        except InputError as error:
            print(f"{name}: refused: {error}", flush=True)
            refused += 1
            continue
        if found:
            print(f"{name}{shapes}: {', '.join(found)}", flush=True)
            wrong += 1
    print(f"{len(cases)} cases: {len(cases) - refused - wrong} right and quick, {refused} refused, {wrong} at fault")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main(sys.argv[1:])
