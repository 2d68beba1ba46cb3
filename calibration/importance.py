"""Importance sampling on generalized linear models: simulation-based calibration, and accuracy against long chains."""

import sys

import numpy as np
from scipy import stats

from calibration._seeds import SEEDS, chosen
from riskstudy.models import Glm
from riskstudy.models.noise import RandomNoise
from riskstudy.posteriors.choose import updater
from riskstudy.priors.base import bind

NORMAL, CAUCHY = {"use": "normal", "sd": 2.5}, {"use": "scipy", "name": "cauchy", "scale": 2.5}
UNIT = {"use": "normal", "sd": 1}
CALIBRATED = {
    "logistic, n = 100, p = 5, N(0, 1)": ("logistic", 100, 5, UNIT),
    "logistic, n = 20, p = 5, N(0, 2.5²)": ("logistic", 20, 5, NORMAL),
    "logistic, n = 20, p = 3, Cauchy(0, 2.5)": ("logistic", 20, 3, CAUCHY),
    "logistic, n = 100, p = 20, N(0, 0.5²)": ("logistic", 100, 20, {"use": "normal", "sd": 0.5}),
    "Poisson, n = 20, p = 4, Laplace": ("poisson", 20, 4, {"use": "scipy", "name": "laplace", "scale": 0.5}),
    "normal, n = 10, p = 3, unknown sd": ("normal", 10, 3, {"theta": UNIT, "sd": {"use": "gamma", "shape": 2}}),
}
COMPARED = {
    "n = 100, p = 5, θ = 0.4, N(0, 2.5²)": (100, 5, 0.4, NORMAL),
    "n = 100, p = 5, θ = 0.4, Cauchy(0, 2.5)": (100, 5, 0.4, CAUCHY),
    "n = 20, p = 5, θ = 1.5, N(0, 2.5²)": (20, 5, 1.5, NORMAL),
    "n = 30, p = 5, θ = 1, Cauchy(0, 2.5)": (30, 5, 1.0, CAUCHY),
    "n = 100, p = 20, θ = 0.2, N(0, 2.5²)": (100, 20, 0.2, NORMAL),
}
LEAST_P = 1e-3
"""For one table entry, after multiplying by the number of coordinates that it covers."""
LARGEST_ERROR = 0.02


def ranks(family, n, p, prior, count):
    """The posterior probability below the truth, (data sets, coordinates), and whether each went to the chains."""
    model = Glm(family=family, random_x={"n": n, "p": p})
    update, rng, below, fell_back = updater(model, prior, "importance"), np.random.default_rng(1), [], []
    for start in range(0, count, update.batch):
        noise = RandomNoise(min(update.batch, count - start), rng)
        truth = bind(prior, model).draw(noise)
        post = update(model.draw_statistic(noise, truth), rng)
        below.append(np.column_stack([post.marginal(name).cdf(value) for name, value in truth.items()]))
        fell_back.append(post.diagnostics()["fell_back"])
    return np.concatenate(below), np.concatenate(fell_back)


def uniformity(below):
    """Kolmogorov's p for the worst coordinate, times their number. Data sets that failed are left out."""
    sound = below[np.isfinite(below).all(axis=1)]
    return min(stats.kstest(sound, "uniform").pvalue.min() * sound.shape[1], 1)


def long_run(x, y, prior, rng, steps, chains=400):
    """The posterior mean and sd by random-walk Metropolis, and the mean's own error in sds. It uses no riskstudy."""
    against = (x.T * (1 - 2 * y)).astype(np.float32)

    def log_density(theta):
        eta, squares = theta.astype(np.float32) @ against, np.square(theta / 2.5)
        log_prior = -np.log1p(squares) if prior == CAUCHY else -squares / 2
        return log_prior.sum(axis=1) - (np.maximum(eta, 0) + np.log(1 + np.exp(-abs(eta)))).sum(axis=1, dtype=float)

    theta = rng.normal(0, 0.5, (chains, x.shape[1]))
    here, warm_up, sums = log_density(theta), 100 * x.shape[1], np.zeros((2, *theta.shape))
    for step in range(-warm_up, steps):
        if step <= 0 and step % 20 == 0:
            stride = np.linalg.cholesky(np.cov(theta.T)).T * 2 / x.shape[1] ** 0.5
        proposal = theta + rng.standard_normal(theta.shape) @ stride
        there = log_density(proposal)
        accepted = there - here > -rng.standard_exponential(chains)
        theta[accepted], here[accepted] = proposal[accepted], there[accepted]
        if step >= 0:
            sums += theta, theta**2
    mean, square = sums.mean(axis=1) / steps
    sd = np.sqrt(square - mean**2)
    return mean, sd, (sums[0] / steps).std(axis=0) / chains**0.5 / sd


def errors(n, p, theta, prior, compared, steps, count):
    """The root mean square error of the posterior means and that of the reference, in sds; and the share of `count`
    data sets that went to the chains.

    Under a Cauchy prior only data sets that are not separated are compared, since the rest may have no sd.
    """
    model, rng = Glm(family="logistic", random_x={"n": n, "p": p}), np.random.default_rng(2)
    data, update = model.sample({"theta": np.full(p, theta)}, count, rng), updater(model, prior)
    statistic = model.statistic(data)
    posts = [update(statistic[at : at + update.batch], rng) for at in range(0, count, update.batch)]
    means = np.concatenate([post.mean() for post in posts])
    rows = np.flatnonzero(np.isfinite(model.mle(statistic)["theta"][:, 0]) | (prior != CAUCHY))[:compared]
    mean, sd, own = np.stack([long_run(*data[row], prior, rng, steps) for row in rows], axis=1)
    fell_back = np.concatenate([post.diagnostics()["fell_back"] for post in posts]).mean()
    return np.sqrt(np.mean(np.square((means[rows] - mean) / sd))), np.sqrt(np.mean(own**2)), fell_back


def main():
    missed = False
    print("| case | data sets | Kolmogorov p | 95% intervals cover | to the chains | failed |\n|---|" + "--:|" * 5)
    for name, (family, n, p, prior) in chosen(CALIBRATED).items():
        below, fell_back = ranks(family, n, p, prior, 2 * SEEDS // p)
        sound = below[np.isfinite(below).all(axis=1)]
        missed |= uniformity(below) < LEAST_P
        shares = f"{np.mean(abs(sound - 0.5) < 0.475):.1%} | {fell_back.mean():.1%} | {1 - len(sound) / len(below):.1%}"
        print(f"| {name} | {len(below):,} | {uniformity(below):.2f} | {shares} |", flush=True)
    print("\n| logistic case | error in sds | of which the reference's | to the chains |\n|---|--:|--:|--:|")
    for name, case in chosen(COMPARED).items():
        error, own, fell_back = errors(*case, compared=max(40 // case[1], 3), steps=600 * case[1], count=256)
        missed |= not error < LARGEST_ERROR
        print(f"| {name} | {error:.3f} | {own:.3f} | {fell_back:.1%} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(int(main()))
