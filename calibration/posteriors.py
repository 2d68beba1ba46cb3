"""Simulation-based calibration of each posterior method, and the Cauchy posterior mean against mpmath."""

import sys

import mpmath
import numpy as np
from scipy import stats

from calibration._seeds import SEEDS, chosen
from riskstudy import models
from riskstudy.models.noise import RandomNoise
from riskstudy.posteriors.choose import updater
from riskstudy.priors.base import bind

CAUCHY = {"use": "scipy", "name": "cauchy"}
TWO_HUMPS = {"use": "mixture", "components": [{"use": "normal", "mean": mean, "sd": 0.5} for mean in (-3, 3)]}
CASES = {
    "binomial, n = 10, Jeffreys": (models.Binomial(n=10), "jeffreys"),
    "Cauchy location, n = 3, Cauchy prior": (models.Location(family="cauchy", n=3), CAUCHY),
    "normal mean, two-humped prior": (models.Normal(n=1, sd=3), TWO_HUMPS),
    "gamma location, n = 4": (models.Location(family="gamma", a=2, n=4), "normal"),
    "normal, n = 4, unknown sd": (models.Normal(n=4), {"theta": CAUCHY, "sd": {"use": "gamma", "shape": 2}}),
    "regression, 5 coefficients, Laplace prior": (
        models.Regression(x=np.random.default_rng(0).normal(size=(12, 5)) + 0.5),
        {"use": "scipy", "name": "laplace"},
    ),
}
LEAST_P = 1e-3
"""For one table entry, after multiplying by the number of coordinates that it covers."""


def ranks(model, prior, method):
    """The posterior probability below the truth, (data sets, coordinates). It is uniform if the posterior is right."""
    update, rng = updater(model, prior, method), np.random.default_rng(1)
    count = SEEDS // (model.parameters["theta"].size or 1)
    step, parts = update.batch or count, []
    for start in range(0, count, step):
        noise = RandomNoise(min(step, count - start), rng)
        truth = bind(prior, model).draw(noise)
        post = update(model.draw_statistic(noise, truth), rng)
        parts.append(np.column_stack([post.marginal(name).cdf(value) for name, value in truth.items()]))
    return np.concatenate(parts)


@mpmath.workdps(100)
def pitman(x):
    """By the residues at x_j + i."""
    poles = [mpmath.mpc(value, 1) for value in x]
    residues = [1 / mpmath.fprod(1 + (pole - value) ** 2 for value in np.delete(x, j)) for j, pole in enumerate(poles)]
    return float((mpmath.fdot(residues, poles) / mpmath.fsum(residues)).real)


def main():
    missed = False
    print("| case | method | Kolmogorov p | 95% intervals cover | failed |\n|---|---|--:|--:|--:|")
    for name, (model, prior) in CASES.items():
        methods = ("gibbs", "metropolis") if "regression" in name else ("quadrature", "gibbs", "metropolis")
        for method in chosen({f"{name}, {method}": method for method in methods}).values():
            found = ranks(model, prior, method)
            sound = found[np.isfinite(found).all(axis=1)]
            p = min(stats.kstest(sound, "uniform").pvalue.min() * sound.shape[1], 1)
            missed |= p < LEAST_P
            cover = np.mean(abs(sound - 0.5) < 0.475)
            print(f"| {name} | {method} | {p:.2f} | {cover:.1%} | {len(found) - len(sound)} |", flush=True)
    for label, n in chosen({"Cauchy mean, n = 5": 5, "Cauchy mean, n = 20": 20}).items():
        model = models.Location(family="cauchy", n=n)
        data = model.sample({"theta": 0.0}, 1000, np.random.default_rng(2027))
        worst = abs(updater(model, "flat")(data).mean() - [pitman(x) for x in data]).max()
        missed |= not worst < 1e-6
        print(f"\n{label}: the largest error in 1,000 data sets is {worst:.0e}.")
    return missed


if __name__ == "__main__":
    sys.exit(int(main()))
