"""A uniform sample with an unknown upper end."""

from typing import ClassVar

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Values
from riskstudy.models.noise import Noise
from riskstudy.models.protocols import Conjugacy, NaturalParameters
from riskstudy.models.summarised import Summarised


class Uniform(Summarised):
    """n observations uniform from 0 to θ. The statistic is the largest, which is also the MLE."""

    conjugacy: ClassVar[Conjugacy] = "pareto"

    def draw_statistic(self, noise: Noise, params: Params) -> Array:
        return np.asarray(params["theta"] * noise.shared(self, lambda: np.exp(-noise.gamma(1) / self.n)))

    def complete(self, statistic: Array, noise: Noise, params: Params) -> Array:
        def shares() -> Array:
            uniforms = noise.uniform(self.n, "shares")
            return np.asarray(uniforms / uniforms.max(axis=1, keepdims=True))

        return statistic[:, None] if self.n == 1 else statistic[:, None] * noise.shared((self, "shares"), shares)

    def statistic(self, data: Array) -> Array:
        return np.asarray(data.max(axis=1))

    def mle(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic}

    def log_likelihood(self, statistic: Array, params: Params) -> Array:
        return np.where(params["theta"] >= statistic, -self.n * np.log(params["theta"]), -np.inf)

    def _lacks(self, protocol: str, what: str) -> InputError:
        if protocol != "HasInformation":
            return super()._lacks(protocol, what)
        return InputError(
            "the uniform model has no Fisher information, as the range of its data moves with θ. "
            'Its non-informative prior is "scale_invariant".'
        )

    def kernel(self, statistic: Array, given: Params) -> NaturalParameters:
        return NaturalParameters(-self.n, 0)

    def bounds(self, statistic: Array, name: str) -> tuple[Values, Values]:
        return statistic, np.inf

    def guesses(self, statistic: Array) -> dict[str, Array]:
        return {"theta": statistic[None] * (1 + 1 / self.n)}

    def observation(self, params: Params) -> families.Uniform:
        return families.Uniform(0.0, params["theta"])

    def explaining(self, observation: Array) -> list[Array]:
        return [observation]

    def possible(self, data: Array) -> tuple[Array, str]:
        return data > 0, "positive numbers"
