"""The distribution of a new observation, with the parameters integrated out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.distributions import counts, families
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.mixture import Blend, Mixture
from riskstudy.distributions.multinormal import MultiNormal
from riskstudy.distributions.views import Relay, reshape
from riskstudy.models.base import Model
from riskstudy.models.binomial import Binomial
from riskstudy.models.exponential import Exponential
from riskstudy.models.noise import RandomNoise
from riskstudy.models.normal import Normal
from riskstudy.models.normal_means import NormalMeans
from riskstudy.models.poisson import Poisson
from riskstudy.models.protocols import HasNewObservation, observation_size_of
from riskstudy.models.regression import Regression
from riskstudy.posteriors.base import Points, Posterior
from riskstudy.posteriors.exact import Blended, Integrated, NormalSample
from riskstudy.posteriors.gaussian import Gaussian
from riskstudy.posteriors.gridded import Gridded
from riskstudy.posteriors.vectors import ByCoordinate
from riskstudy.priors.joint import Independent, Joint

_PRIOR_DRAWS = 2**14


def predictive(posterior: Posterior) -> Distribution:
    model = posterior.joint.model
    if isinstance(posterior, Gaussian) and posterior.product.coordinates.bounded:
        return _over_points(model, posterior.points_in_range())
    if isinstance(posterior, Gridded):
        return predictive(posterior.whole)
    if isinstance(posterior, NormalSample):
        return posterior.student(stretch=np.sqrt(posterior.n + 1))
    if isinstance(posterior, Blended) and not observation_size_of(model):
        return Blend([part.predictive() for part in posterior.parts], posterior.weights)
    if isinstance(posterior, Integrated) and posterior.conjugate:
        sds, weights, _ = posterior.outer_nodes
        theta = posterior.first_given(sds)
        return Mixture(families.Normal(theta.mean(), np.hypot(theta.sd(), sds)), weights, posterior.sd_moments)
    if isinstance(posterior, ByCoordinate) and isinstance(model, NormalMeans):
        # The coordinates stay independent, so each is a mixture of its own.
        sds = np.resize(model.sd, posterior.coordinates.size)
        return reshape(
            _over(posterior.coordinates.marginal(), lambda theta: families.Normal(theta, sds), _near(sds)),
            (-1, model.p),
        )
    if posterior.only_number and not observation_size_of(model):
        name, fixed = posterior.only_number
        return _through(model, name, posterior.marginal(name), fixed)
    closed = _closed_form(model, posterior.inner, {}) if len(model.parameters) == 1 else None
    return _over_points(model, posterior.parameter_points()) if closed is None else closed


def prior_predictive(joint: Joint) -> Distribution:
    """The distribution of one observation before any data, as a batch of one."""
    model = joint.model
    if not joint.proper:
        raise InputError("an improper prior has no predictive distribution. Use a proper one.")
    if isinstance(joint, Independent) and joint.normalised and len(joint.scalar_priors) == 1:
        ((name, scalar_prior),) = joint.scalar_priors.items()
        size = model.parameters[name].size
        if size is None and not observation_size_of(model):
            parts = [
                _through(model, name, part.law.as_batch(), joint.fixed)
                for _, part in scalar_prior.components
                if part.law is not None
            ]
            return (
                Blend(parts, np.array([[share] for share, _ in scalar_prior.parts])) if scalar_prior.parts else parts[0]
            )
        if isinstance(scalar_prior.law, families.Normal):
            center, sd = np.full((1, size) if size else 1, scalar_prior.law.center), scalar_prior.law.scale
            if (closed := _closed_form(model, families.Normal(center, sd), joint.fixed)) is not None:
                return closed
    params = joint.draw(RandomNoise(_PRIOR_DRAWS, np.random.default_rng(0)))
    weights = np.full((_PRIOR_DRAWS, 1), 1 / _PRIOR_DRAWS)
    return _over_points(model, Points({name: values[:, None] for name, values in params.items()}, weights))


def _through(model: Model, name: str, law: Distribution, fixed: Params) -> Distribution:
    """For one unknown number with the distribution `law`."""
    if name == "theta" and (closed := _closed_form(model, law, fixed)) is not None:
        return closed
    near = _near(fixed["sd"]) if name == "theta" and "sd" in fixed else HasNewObservation.of(model).explaining
    return _over(law, lambda values: HasNewObservation.of(model).observation({**fixed, name: values}), near)


def _closed_form(model: Model, theta: Distribution, fixed: Params) -> Distribution | None:
    match model, theta:
        case Binomial(), families.Beta():
            return counts.BetaBinomial(model.n, theta.a, theta.b)
        case Poisson(), families.Gamma():
            return counts.GammaPoisson(theta.a, theta.rate)
        case Exponential(), families.Gamma():
            return families.Pareto(theta.a, 0.0, theta.rate)
        case ((Normal() | NormalMeans()), families.Normal()):
            return families.Normal(theta.center, np.hypot(theta.scale, fixed.get("sd", model.sd)))
        case Regression(), (families.Normal() | MultiNormal()):
            center = HasNewObservation.of(model).observation({"theta": theta.mean()}).mean()
            sds = theta.sd().reshape(len(theta), -1)
            root = theta.root if isinstance(theta, MultiNormal) else np.eye(sds.shape[1]) * sds[:, None]
            spread = model.design @ (root[0] if root.ndim == 3 and (root == root[0]).all() else root)
            covariance = np.nan_to_num(spread @ np.swapaxes(spread, -1, -2)) + model.sd**2 * np.eye(model.n_values)
            return MultiNormal(center, np.linalg.cholesky(covariance))
    return None


def _near(sd: Values) -> Callable[[Array], list[Array]]:
    return lambda observation: [observation + sd * score for score in (-8, -4, -2, 0, 2, 4, 8)]


def _over_points(model: Model, points: Points) -> Distribution:
    law = HasNewObservation.of(model).observation(points.params)
    return Mixture(law, points.weights.reshape(points.weights.shape + (1,) * (len(law.shape) - 2)))


def _over(
    law: Distribution, observation: Callable[[Array], Distribution], near: Callable[[Array], list[Array]]
) -> Distribution:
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
