"""The Gibbs sampler where θ is conjugate: θ is integrated out of the chains, and drawn afterwards (Liu, 1994)."""

from dataclasses import dataclass, replace

import numpy as np

from riskstudy.core.types import Array, Params
from riskstudy.distributions.base import Distribution, Nodes
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.families import LOG_ROOT_2PI
from riskstudy.distributions.views import Deferred
from riskstudy.posteriors.base import Points
from riskstudy.posteriors.conjugate import Conjugate
from riskstudy.posteriors.product import Product, Solved
from riskstudy.posteriors.sampled import DRAWS, EQUAL_WEIGHTS, Sampled
from riskstudy.posteriors.tails import tails
from riskstudy.priors.belief import Belief


def collapsed(product: Product, rng: np.random.Generator) -> Solved:
    return _Drawn(product, rng) if len(product.joint.beliefs) == 1 else _NormalSample(product, rng)


class _Drawn(Conjugate):
    """θ is all that is unknown, so its draws are independent."""

    def __init__(self, product: Product, rng: np.random.Generator) -> None:
        super().__init__(product)
        draws = Conjugate(product.take(np.tile(np.arange(self.size), DRAWS))).marginal().sample(rng)
        line, moments = product.line("theta"), product.coordinates.split(tails(product)[1])["theta"]
        self._cloud = Cloud(
            Nodes(draws.reshape(DRAWS, *self._shape("theta")), EQUAL_WEIGHTS), line.low, line.high, moments
        )

    def _free(self, name: str) -> Distribution:
        return self._cloud

    def diagnostics(self) -> dict[str, Array]:
        draws = np.where(self._improper, np.nan, DRAWS)
        return {"r_hat": draws / DRAWS, "effective_size": draws, "draws": draws}


@dataclass(frozen=True, eq=False)
class _WithoutTheta(Product):
    """For a normal sample, with θ integrated out under its prior `theta`."""

    theta: Belief

    def log(self, params: Params, rows: Array) -> Array:
        (mean, rms), sd, n = self._columns.take(rows, axis=-1), params["sd"], self.model.width
        (pull, precision), variance = self.theta.kernels["normal"], np.square(sd)
        center = pull / precision if precision else mean
        if precision:
            total = variance + n / precision
            squares = n * np.square(mean - center) / total + np.log(total * (precision / n))
        else:
            squares = -np.square(pull) / n * variance
        squares += n * np.square(rms) / variance + (n - 1) * np.log(variance)
        constant = self.theta.log_density(center) - (n - 1) * LOG_ROOT_2PI - np.log(n) / 2
        return np.asarray(self.joint.log_density(params) - 0.5 * squares + constant)


class _NormalSample(Solved):
    def __init__(self, product: Product, rng: np.random.Generator) -> None:
        super().__init__(product)
        joint = replace(product.joint, beliefs={"sd": product.joint.beliefs["sd"]})
        self._rest = _WithoutTheta(joint, product.statistic, product.joint.beliefs["theta"])
        self._chains, self._seed = Sampled(self._rest, "gibbs", rng), int(rng.integers(2**63))

    def _free(self, name: str) -> Distribution:
        sd = self._chains.marginal("sd")
        assert isinstance(sd, Cloud)
        return sd if name == "sd" else _Theta(self._rest, sd, self._seed)

    def _free_points(self) -> Points:
        return Points({name: self.marginal(name).points().values for name in self.joint.beliefs}, EQUAL_WEIGHTS)

    def log_normaliser(self) -> Array:
        return self._chains.log_normaliser()

    def failures(self) -> Array:
        return self._chains.failures()

    def diagnostics(self) -> dict[str, Array]:
        return self._chains.diagnostics()


class _Theta(Deferred):
    """θ given each draw of sd. Its mean is that of the conditional means, which vary less than draws would."""

    def __init__(self, product: _WithoutTheta, sd: Cloud, seed: int) -> None:
        (pull, precision), n = product.theta.kernels["normal"], product.model.width
        # Far out, θ's spread is in proportion to sd if its prior is improper.
        mean, moments = product.statistic[:, 0], np.inf if precision else sd.moments

        def given(sd: Array) -> tuple[Array, Array]:
            sharpness = n / np.square(sd)
            total = sharpness + precision
            return (sharpness * mean + pull) / total, total

        def cloud() -> Cloud:
            center, total = given(sd.rule.values)
            draws = center + np.random.default_rng(seed).standard_normal(total.shape) / np.sqrt(total)
            return Cloud(Nodes(draws, EQUAL_WEIGHTS), moments=moments)

        super().__init__(sd.shape, cloud)
        sums = (given(part)[0].sum(axis=0) for part in np.split(sd.rule.values, 40))
        self._mean = np.where(np.greater(moments, 1), sum(sums) / DRAWS, np.nan)

    def mean(self) -> Array:
        return self._mean
