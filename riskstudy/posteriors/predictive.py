"""The distribution of a new observation, with the parameters integrated out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.mixture import Blend, Mixture
from riskstudy.distributions.views import Relay
from riskstudy.models.noise import RandomNoise
from riskstudy.models.protocols import HasNewObservation
from riskstudy.priors.joint import Independent, Joint

_PRIOR_DRAWS = 2**14


def prior_predictive(joint: Joint) -> Distribution:
    """The distribution of one observation before any data, as a batch of one."""
    model = HasNewObservation.of(joint.model)
    if not joint.proper:
        raise InputError("an improper prior has no predictive distribution. Use a proper one.")
    if isinstance(joint, Independent) and joint.normalised and len(joint.scalar_priors) == 1:
        ((name, scalar_prior),) = joint.scalar_priors.items()
        size = model.parameters[name].size
        if size is None and not model.observation_size:
            parts = [
                predictive_of_number(model, name, part.law.as_batch(), joint.fixed)
                for _, part in scalar_prior.components
                if part.law is not None
            ]
            return (
                Blend(parts, np.array([[share] for share, _ in scalar_prior.parts])) if scalar_prior.parts else parts[0]
            )
        if isinstance(scalar_prior.law, families.Normal):
            center, sd = np.full((1, size) if size else 1, scalar_prior.law.center), scalar_prior.law.scale
            if (closed := model.predictive(families.Normal(center, sd), joint.fixed)) is not None:
                return closed
    params = joint.draw(RandomNoise(_PRIOR_DRAWS, np.random.default_rng(0)))
    weights = np.full((_PRIOR_DRAWS, 1), 1 / _PRIOR_DRAWS)
    return predictive_of_points(model, {name: values[:, None] for name, values in params.items()}, weights)


def predictive_of_number(model: HasNewObservation, name: str, law: Distribution, fixed: Params) -> Distribution:
    """The predictive when the one unknown number, `name`, has the distribution `law`."""
    if name == "theta" and (closed := model.predictive(law, fixed)) is not None:
        return closed
    near = partial(around, sd=fixed["sd"]) if name == "theta" and "sd" in fixed else model.explaining
    return compound(law, lambda values: model.observation({**fixed, name: values}), near)


def predictive_of_points(model: HasNewObservation, params: Params, weights: Array) -> Distribution:
    """The predictive when the parameters are known by weighted points, (points, batch)."""
    law = model.observation(params)
    return Mixture(law, weights.reshape(weights.shape + (1,) * (len(law.shape) - 2)))


def around(observation: Array, sd: Values) -> list[Array]:
    """Means that span those which could have given a normal observation."""
    return [observation + sd * score for score in (-8, -4, -2, 0, 2, 4, 8)]


def compound(
    law: Distribution, observation: Callable[[Array], Distribution], near: Callable[[Array], list[Array]]
) -> Distribution:
    """`observation(θ)` mixed over θ from `law`. `near` maps an observation to values of θ that could have given it."""
    rule = law.nodes()
    return _Compound(observation(rule.values), rule.weights, law=law, observation=observation, near=near, rule=rule)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Compound(Mixture):
    """A mixture over one continuous parameter.

    An observation may be far more precise than what is known of the parameter, or have an edge that moves with
    it. So each probability uses a rule of its own, cut at the values that could have given that observation.
    """

    law: Distribution
    observation: Callable[[Array], Distribution]
    near: Callable[[Array], list[Array]]
    rule: Nodes

    @np.errstate(all="ignore")
    def _ask(self, question: str, x: Values) -> Array:
        whole = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        answers = []
        for layer in whole.reshape(-1, *self.shape):
            values, weights, _ = self.law.nodes(self.near(layer))
            answers.append(getattr(Mixture(self.observation(values), weights), question)(layer))
        return np.reshape(answers, whole.shape)

    cdf, sf, mass, log_pdf = Relay.cdf, Relay.sf, Relay.mass, Relay.log_pdf

    def _moment(self, terms: Array) -> Array:
        return np.asarray(self.rule.average(terms) + 0 * self.law.median())
