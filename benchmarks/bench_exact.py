"""Exact risks and least favourable priors, against SciPy's integrators and optimisers at the same accuracy.

Neither side is told where a rule jumps.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import integrate, optimize, stats

import riskstudy as rs
from benchmarks.harness import Case
from riskstudy.core.types import Array
from riskstudy.engine.exact import exact_risks
from riskstudy.study.jobs import jobs_for

NORMAL = {"use": "normal", "n": 1, "sd": 1}


def ours(rule: Any, model: Any, key: str, values: Array, **keys: Any) -> Callable[[], object]:
    """The engine's call, with nothing remembered from the last."""
    study = rs.Study(
        method="exact", grid={"t": values}, model=model, truth={key: "$t"}, estimators={"Rule": rule}, **keys
    )

    def call() -> object:
        study.plan.entries[0].contender.tables.clear()
        return [exact_risks(job) for job in jobs_for(study.plan.entries)]

    return call


def positive_part(y: Array, a: float) -> Array:
    return np.asarray(y * np.maximum(1 - a / np.einsum("ij,ij->i", y, y), 0)[:, None])


def radial_baseline(p: int, norms: Array) -> object:
    """E‖h(S)·y − θ‖² = E[h²S] − 2λ·E′[h] + λ, where S is χ²(p, λ) under E and χ²(p + 2, λ) under E′."""
    noncentrality = norms**2

    def terms(s: float) -> Array:
        h = max(1 - (p - 2) / s, 0)
        own, above = stats.ncx2.pdf(s, [[p], [p + 2]], noncentrality)
        return np.asarray(h * h * s * own - 2 * noncentrality * h * above)

    top = (np.sqrt(p + noncentrality.max()) + 9) ** 2
    return integrate.quad_vec(terms, 0, top, epsrel=1e-10, norm="max")[0] + noncentrality


def hard(x: Any) -> Any:
    return x * (abs(x) > 1.7)


def jump_baseline(thetas: Array) -> object:
    def terms(x: float) -> Array:
        return np.asarray((hard(x) - thetas) ** 2 * np.exp(-((x - thetas) ** 2) / 2) / np.sqrt(2 * np.pi))

    return integrate.quad_vec(terms, thetas.min() - 9, thetas.max() + 9, epsrel=1e-10, norm="max")[0]


def plane_baseline(norms: Array) -> object:
    def terms(y: Array) -> Array:
        estimate = positive_part(y, 1)[..., None]
        loss = (estimate[:, 0] - norms) ** 2 + estimate[:, 1] ** 2
        return np.asarray(loss * np.exp(-((y[:, :1] - norms) ** 2 + y[:, 1:] ** 2) / 2) / (2 * np.pi))

    return integrate.cubature(terms, [-8.1, -8.1], [norms.max() + 8, 8], rtol=1e-7).estimate


def add_two(x: Any, n: int) -> Any:
    return (x + 2) / (n + 4)


def binomial_baseline(n: int, thetas: Array) -> object:
    x, theta = np.arange(n + 1), thetas[:, None]
    return np.einsum("ij,ij->i", stats.binom.pmf(x, n, theta), (add_two(x, n) - theta) ** 2)


def prior_baseline(m: float) -> object:
    """SLSQP on a fixed grid, with the exact gradient. It bounds the minimax risk to only about five digits."""
    theta, x = np.linspace(-m, m, int(40 * m) + 1), np.arange(-m - 8, m + 8, 0.2)
    chances = 0.2 * stats.norm.pdf(x, theta[:, None])

    def minus_bayes_risk(weights: Array) -> tuple[float, Array]:
        rule = (weights * theta) @ chances / (weights @ chances)
        risks = np.einsum("ij,ij->i", chances, (rule - theta[:, None]) ** 2)
        return -weights @ risks, -risks

    count = len(theta)
    return optimize.minimize(
        minus_bayes_risk,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(np.ones(count), 1, 1),
        options={"ftol": 1e-10, "maxiter": 500},
    )


def cases() -> Iterator[Case]:
    batch = {"use": positive_part, "vectorized": True}
    for count in (25, 250):
        norms, thetas = np.linspace(0.01, 12, count), np.linspace(0, 6, count)
        rule, model = batch | {"a": 8, "equivariant": True}, {"use": "normal_means", "p": 10}
        size = f"{count} points"
        yield Case(
            "Exact risk, radial rule", size, ours(rule, model, "norm", norms), partial(radial_baseline, 10, norms)
        )
        call = ours({"use": hard, "vectorized": True}, NORMAL, "theta", thetas)
        yield Case("Exact risk, rule with jumps", size, call, partial(jump_baseline, thetas))
    norms = np.linspace(0, 3, 4)
    call = ours(batch | {"a": 1}, {"use": "normal_means", "p": 2}, "norm", norms)
    yield Case("Exact risk, two dimensions", "4 points", call, partial(plane_baseline, norms))
    thetas = np.linspace(0, 1, 101)
    for n in (200, 2000):
        call = ours({"use": add_two, "n": n, "vectorized": True}, {"use": "binomial", "n": n}, "theta", thetas)
        yield Case("Exact risk, binomial", f"n = {n}", call, partial(binomial_baseline, n, thetas))
    for m in (2, 6):
        yield Case(
            "Least favourable prior",
            f"m = {m}",
            partial(rs.least_favourable, NORMAL, -m, m),
            partial(prior_baseline, m),
        )
