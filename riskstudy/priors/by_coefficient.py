"""A vector whose coordinates are independent, each with a prior of its own."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from riskstudy.core.component import describe
from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array, Params
from riskstudy.models.base import Model
from riskstudy.models.noise import Noise
from riskstudy.models.parameter import Parameter, in_words
from riskstudy.priors.joint import ForOneNumber, Independent
from riskstudy.priors.scalar import ScalarPrior


@dataclass(frozen=True, eq=False, kw_only=True)
class ByCoefficient(Independent):
    """`scalar_priors` gives only the range of θ. Its density is in `coefficients`."""

    coefficients: tuple[Independent, ...]
    """For each coordinate of θ, the joint prior in which every coordinate has that one's prior."""

    normalised: ClassVar[bool] = False

    @classmethod
    def of(cls, model: Model, priors: Mapping[str, Any]) -> "ByCoefficient":
        """As `Independent.of`, with a list of priors for θ."""
        listed: tuple[ForOneNumber, ...] = priors["theta"]
        if (shape := model.parameters.get("theta", Parameter()).shape) != (len(listed),):
            raise InputError(
                f"there are {len(listed)} priors in the list, but θ is {in_words(shape)}. "
                "Give one for each coefficient of a vector, or a single prior for them all."
            )
        coefficients = []
        for index, prior in enumerate(listed):
            with located(f"theta[{index}]"):
                joint = Independent.of(model, {**priors, "theta": prior})
                if joint.scalar_priors["theta"].has_atoms:
                    raise InputError("a prior in a list needs a density, and this one has point masses.")
            coefficients.append(replace(joint, key=f"{index} {joint.key}"))
        own, first = [each.scalar_priors["theta"] for each in coefficients], coefficients[0]
        low, high = min(each.low for each in own), max(each.high for each in own)
        opaque = any(each.opaque or each.parts for each in own)
        span = {"theta": ScalarPrior(low, high, np.zeros_like, opaque=opaque)}
        key = json.dumps(describe(priors), sort_keys=True)
        return cls(model, {**first.scalar_priors, **span}, first.fixed, key, coefficients=tuple(coefficients))

    @property
    def proper(self) -> bool:
        return all(each.proper for each in self.coefficients)

    @property
    def has_evidence(self) -> bool:
        return True

    def draw(self, noise: Noise) -> Params:
        drawn = [each.draw(noise) for each in self.coefficients]
        return {**drawn[0], "theta": np.column_stack([each["theta"][:, index] for index, each in enumerate(drawn)])}

    @np.errstate(all="ignore")
    def log_density(self, params: Params) -> Array:
        logs = super().log_density(params)
        for values, joint in zip(np.moveaxis(params["theta"], -1, 0), self.coefficients, strict=True):
            prior = joint.scalar_priors["theta"]
            logs = logs + np.where((values < prior.low) | (values > prior.high), -np.inf, prior.log_density(values))
        return logs
