"""The interface of a batch of posteriors, and of the function that makes them from statistics."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from riskstudy.core.errors import InputError, unknown
from riskstudy.core.types import Array, Params
from riskstudy.distributions.atoms import Atoms
from riskstudy.distributions.base import Distribution, Nodes, Values
from riskstudy.distributions.cloud import Cloud
from riskstudy.distributions.views import Proxy, take_coordinate
from riskstudy.models.protocols import HasNewObservation, observation_size_of
from riskstudy.numerics.chunks import power_of_two
from riskstudy.posteriors.predictive import predictive_of_number, predictive_of_points
from riskstudy.priors.joint import Joint

IMPROPER = "the posterior is improper: the prior times the likelihood has no finite integral"
IMPOSSIBLE = "the data are impossible under every value that the prior allows"
UNRESOLVED = "quadrature could not integrate the posterior: it is NaN, too rough, nearly improper or out of range"

NUMBERS_A_BATCH, _COORDINATES_A_BATCH = 4096, 1024


def reasons(troubles: Mapping[str, Array]) -> Array:
    """For each row, the first trouble that marks it, or ""."""
    return np.select(list(troubles.values()), list(troubles), "").astype(object)


def reasons_from_normaliser(log_normaliser: Array, unsound: Array) -> Array:
    """Why each row failed, for a method that integrates: `unsound` marks those that missed their tolerance."""
    improper, impossible = log_normaliser == np.inf, log_normaliser == -np.inf
    return reasons({IMPROPER: improper, IMPOSSIBLE: impossible, UNRESOLVED: unsound | np.isnan(log_normaliser)})


class Points(NamedTuple):
    """A quadrature rule or a sample for all the parameters together: each is (nodes, batch) or (nodes, batch, k)."""

    params: Params
    weights: Array
    """(nodes, batch), or (nodes, 1)."""
    remote: Array | bool = False
    """Marks points so far out that an expectation which feels them cannot be trusted."""


class Posterior(Proxy):
    """The posteriors of a batch of data sets. As a `Distribution` it is that of θ, the rest integrated out."""

    def __init__(self, joint: Joint, size: int) -> None:
        self.joint, self.size = joint, size
        self._marginals: dict[str, Distribution] = {}

    @abstractmethod
    def _marginal(self, name: str) -> Distribution:
        """The posterior of one parameter, which `marginal` checks and keeps."""

    @abstractmethod
    def log_normaliser(self) -> Array:
        """log ∫ prior × likelihood, with an improper prior's density as it is written."""

    def failures(self) -> Array:
        """For each row, why it is NaN, or "" if it is sound."""
        return np.full(self.size, "", dtype=object)

    def diagnostics(self) -> dict[str, Array]:
        """For each row: `error` for quadrature; `r_hat`, `effective_size` and `draws` for a sampler."""
        return {}

    @cached_property
    def inner(self) -> Distribution:
        return self.marginal(next(iter(self.joint.model.parameters)))

    def marginal(self, name: str = "theta", index: int | None = None) -> Distribution:
        """The posterior of one parameter, or of one coordinate of it, with the rest integrated out."""
        if name not in self.joint.model.parameters:
            raise unknown("parameter", name, self.joint.model.parameters)
        if name not in self._marginals:
            self._marginals[name] = self._marginal(name)
        if index is None:
            return self._marginals[name]
        size = self.joint.model.parameters[name].size
        if len(self.joint.model.parameters[name].shape) > 1:
            raise InputError(f'{name} is a matrix. Ask for one entry as a target, as in of("{name}[0][1]").')
        if size is None or not -size <= index < size:
            raise InputError(f"{name} has no coordinate {index}: it is {f'{size} numbers' if size else 'one number'}.")
        return take_coordinate(self._marginals[name], index)

    def log_evidence(self) -> Array:
        """The log prior predictive density of the statistic, on the scale of the model's `log_likelihood`."""
        if not self.joint.proper:
            raise InputError("an improper prior has an arbitrary constant, so it has no evidence. Use a proper one.")
        if not self.joint.has_evidence:
            raise InputError("this prior's density is known only up to a constant, so it has no evidence.")
        return self.log_normaliser()

    @property
    def only_number(self) -> tuple[str, Params] | None:
        """If just one number is unknown: its name, and the values of any other parameters."""
        (name, parameter), *others = self.joint.model.parameters.items()
        return None if others or parameter.size else (name, {})

    def parameter_points(self) -> Points:
        """Weighted points for all the parameters together. A posterior of several parameters overrides this."""
        return self._points_of(*self.joint.model.parameters)

    def _points_of(self, name: str) -> Points:
        law = self.marginal(name)
        nodes = law.points() if len(law.shape) > 1 else law.nodes()
        return Points({name: nodes.values}, nodes.weights, nodes.remote)

    def of(self, function: Callable[[Params], Array]) -> Distribution:
        """The posterior of a target, where `function` maps a batch of parameter values to a batch of targets.

        For a function of several numbers, quantiles come from a cloud of points and are good to about 1% of
        an sd. For a function of one, `marginal(name, index).map(function)` is exact and faster.
        """
        if self.only_number:
            name, fixed = self.only_number

            def through(x: Array) -> Array:
                held = {key: np.broadcast_to(value, (x.size, *np.shape(value))) for key, value in fixed.items()}
                values = np.asarray(function({**held, name: x.ravel()}))
                return values.reshape(x.shape + values.shape[1:])

            if through(self.marginal(name).median()).ndim == 1:
                return self.marginal(name).map(through)
        params, weights, remote = self.parameter_points()
        with np.errstate(all="ignore"):
            values = np.asarray(function({key: value.reshape(-1, *value.shape[2:]) for key, value in params.items()}))
        cloud = Cloud(Nodes(values.reshape(-1, self.size, *values.shape[1:]).astype(float), weights, remote))
        return Atoms(*cloud.nodes()[:2]) if len(params) == 1 and self.discrete else cloud

    def predictive(self) -> Distribution:
        """The distribution of a new observation given the data."""
        model = HasNewObservation.of(self.joint.model)
        if self.only_number and not observation_size_of(model):
            name, fixed = self.only_number
            return predictive_of_number(model, name, self.marginal(name), fixed)
        if len(model.parameters) == 1 and (closed := model.predictive(self.inner, {})) is not None:
            return closed
        return predictive_of_points(model, *self.parameter_points()[:2])


class LinearMean(NamedTuple):
    """The posterior mean of θ is slope·MLE + intercept, coordinate by coordinate."""

    slope: Values
    intercept: Values
    symmetric: bool
    """Whether the median and the mode are the same."""


@dataclass(frozen=True)
class Updater:
    """A model, a prior and a method, checked once. Call it with a batch of statistics."""

    joint: Joint
    method: str
    """The method in use, which is never "auto"."""
    update: Callable[[Any, Any], Posterior]
    """Maps statistics and a generator, or None, to their posteriors."""
    batch: int | None = None
    """The most data sets to pass at once, or None for any number. Pass at most `numeric_batch` if you will use
    `expect`, `expected_loss`, `map`, `of`, `hpd` or `predictive`."""
    needs_rng: bool = False
    linear: LinearMean | None = None
    saving_on_summaries: int = 1
    """A power of two by which `numeric_batch` is less than `batch`, at the least."""
    radial: Callable[[Array], Array] | None = None
    """Maps ‖y‖ to the signed length of the posterior mean of θ along y, if that commutes with rotations."""

    @property
    def numeric_batch(self) -> int:
        """The most data sets to pass at once for questions that hold hundreds of nodes for each coordinate."""
        coordinates = sum(parameter.size or 1 for parameter in self.joint.model.parameters.values())
        fits = NUMBERS_A_BATCH if coordinates == 1 else power_of_two(_COORDINATES_A_BATCH // coordinates)
        return min(self.batch // self.saving_on_summaries if self.batch else fits, fits)

    def __call__(self, statistic: Any, rng: np.random.Generator | None = None) -> Posterior:
        if self.needs_rng and rng is None:
            raise InputError(f'the method "{self.method}" draws at random. Give it a generator as rng.')
        with np.errstate(all="ignore"):
            return self.update(statistic, rng)
