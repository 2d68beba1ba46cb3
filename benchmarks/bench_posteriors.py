"""Drawing data, MLEs and posteriors, against what one would write with NumPy and SciPy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import integrate

from benchmarks.harness import Case
from riskstudy import models
from riskstudy.models.noise import RandomNoise
from riskstudy.posteriors.choose import updater
from riskstudy.posteriors.convergence import convergence

LOOPED = 100
"""A Python loop over data sets is timed on this many, and scaled up."""


def posterior_means(model, prior, statistic, method="auto"):
    update, rng = updater(model, prior, method), np.random.default_rng(0)
    step = update.batch or len(statistic)
    return np.concatenate([update(statistic[at : at + step], rng).mean() for at in range(0, len(statistic), step)])


def cauchy_by_quad(data):
    means = []
    for x in data:

        def density(theta, x=x, peak=np.log1p((x - np.median(x)) ** 2).sum()):  # noqa: B008
            return np.exp(peak - np.log1p((x - theta) ** 2).sum())

        first = integrate.quad(lambda theta: theta * density(theta), -np.inf, np.inf, full_output=1)[0]
        means.append(first / integrate.quad(density, -np.inf, np.inf, full_output=1)[0])
    return np.array(means)


def cauchy_on_a_grid(data, nodes=1024):
    """The trapezoid rule on a sinh grid. It has no error control, and misses 1e-6 on a few data sets at n = 5."""
    t, means = np.linspace(-9, 9, nodes), []
    for x in np.array_split(data, len(data) // 16):
        theta = np.median(x, axis=1, keepdims=True) + np.sinh(t)
        logs = -np.log1p((x[:, :, None] - theta[:, None]) ** 2).sum(axis=1)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * np.cosh(t)
        means.append((weights * theta).sum(axis=1) / weights.sum(axis=1))
    return np.concatenate(means)


def one_chain(x, steps=20_000):
    """Random-walk Metropolis with the best step for this posterior, no warm-up and no checks."""
    rng, theta, draws = np.random.default_rng(0), np.median(x), np.empty(steps)
    height, stride = -np.log1p((x - theta) ** 2).sum(), 2.4 * np.sqrt(2 / len(x))
    for step in range(steps):
        trial = theta + stride * rng.standard_normal()
        trial_height = -np.log1p((x - trial) ** 2).sum()
        if np.log(rng.random()) < trial_height - height:
            theta, height = trial, trial_height
        draws[step] = theta
    return draws


def lockstep(model, data):
    update, rng = updater(model, "flat", "metropolis"), np.random.default_rng(0)
    found = [update(data[at : at + update.batch], rng) for at in range(0, len(data), update.batch)]
    return sum(post.diagnostics()["effective_size"][np.isfinite(post.mean())].sum() for post in found)


def cauchy_mle_by_newton(data):
    """The best of the peaks that 30 steps of EM and 3 of Newton reach from each observation."""
    estimates = []
    for x in np.array_split(data[:, None, :], len(data) // 64):
        theta = x.transpose(0, 2, 1)
        for _ in range(30):
            weights = 1 / (1 + (x - theta) ** 2)
            theta = (weights * x).sum(axis=2, keepdims=True) / weights.sum(axis=2, keepdims=True)
        for _ in range(3):
            weights = 1 / (1 + (x - theta) ** 2)
            theta = theta + (weights * (x - theta)).sum(2, keepdims=True) / (weights * (2 * weights - 1)).sum(
                2, keepdims=True
            )
        best = np.log1p((x - theta) ** 2).sum(axis=2).argmin(axis=1)
        estimates.append(theta[np.arange(len(x)), best, 0])
    return np.concatenate(estimates)


def nuisance_on_a_grid(statistic, n):
    """E[θ] under θ ~ N(0, 2²) and a half-Cauchy sd, on a 128 × 128 grid in (θ, log sd)."""
    t, means = np.linspace(-1, 1, 128), []
    for mean, spread in (part.T[:, :, None, None] for part in np.array_split(statistic, len(statistic) // 8)):
        theta, sd = mean + spread / np.sqrt(n) * np.sinh(5 * t)[:, None], spread * np.exp(1 + 3 * t)
        logs = (
            -n * ((mean - theta) ** 2 + spread**2) / (2 * sd**2) - (n - 1) * np.log(sd) - np.log1p(sd**2) - theta**2 / 8
        )
        weights = np.exp(logs - logs.max(axis=(1, 2), keepdims=True)).sum(axis=2) * np.cosh(5 * t)
        means.append((weights * theta[..., 0]).sum(axis=1) / weights.sum(axis=1))
    return np.concatenate(means)


def counts_over_a_grid(model, size):
    noise = RandomNoise(size, np.random.default_rng(0))
    return [model.draw_statistic(noise, {"theta": theta}) for theta in np.linspace(0.02, 0.98, 49)]


def counts_by_numpy(n, size):
    rng = np.random.default_rng(0)
    return [rng.binomial(n, theta, size) for theta in np.linspace(0.02, 0.98, 49)]


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(2027)
    for n in (5, 20):
        model = models.Location(family="cauchy", n=n)
        for size in (1000, 10_000):
            data, label = model.sample({"theta": 0.0}, size, rng), f"n = {n}, {size:,} data sets"
            ours = partial(posterior_means, model, "flat", data)
            yield Case(
                "Cauchy posterior mean, against quad",
                label,
                ours,
                partial(cauchy_by_quad, data[:LOOPED]),
                50,
                size / LOOPED,
            )
            yield Case("Cauchy posterior mean, against a grid", label, ours, partial(cauchy_on_a_grid, data))
            yield Case("Cauchy MLE", label, partial(model.mle, data), partial(cauchy_mle_by_newton, data))
        # The loop is given as long as it needs for the effective draws that the lockstep chains deliver.
        data = model.sample({"theta": 0.0}, 1024, rng)
        chains = np.array([one_chain(x, 4000) for x in data[:8]]).T
        per_step = convergence(chains[:, None])[1].mean() / len(chains)
        share = lockstep(model, data) / (per_step * 20_000)
        label = f"n = {n}, 1,024 data sets"
        yield Case(
            "Metropolis, equal effective draws",
            label,
            partial(lockstep, model, data),
            partial(one_chain, data[0]),
            30,
            share,
        )
    model, prior = (
        models.Normal(n=10),
        {"theta": {"use": "normal", "sd": 2}, "sd": {"use": "scipy", "name": "halfcauchy"}},
    )
    for size in (1000, 10_000):
        statistic = model.statistic(model.sample({"theta": 1.0, "sd": 1.0}, size, rng))
        ours = partial(posterior_means, model, prior, statistic)
        yield Case(
            "Normal mean, sd integrated out", f"{size:,} data sets", ours, partial(nuisance_on_a_grid, statistic, 10)
        )
    for size in (10_000, 100_000):
        ours = partial(counts_over_a_grid, models.Binomial(n=50), size)
        yield Case("Binomial counts at 49 values of θ", f"{size:,} data sets", ours, partial(counts_by_numpy, 50, size))
