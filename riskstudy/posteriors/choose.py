"""Choosing the back end for a model and a prior, and the size of its batches."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from riskstudy.core.errors import InputError, unknown
from riskstudy.models.base import Model
from riskstudy.models.noise import RandomNoise
from riskstudy.models.protocols import HasLikelihood, largest_count_of
from riskstudy.numerics.chunks import power_of_two
from riskstudy.numerics.unconstrain import UnconstrainingTransform
from riskstudy.posteriors.backend import Backend
from riskstudy.posteriors.base import IMPROPER, Posterior, Updater
from riskstudy.posteriors.chains import Gibbs, Metropolis
from riskstudy.posteriors.conjugate import linear_form
from riskstudy.posteriors.covariance import covariance_updater
from riskstudy.posteriors.exact import ClosedForm, Quadrature, in_closed_form, solve
from riskstudy.posteriors.hierarchical.posterior import hierarchical_updater
from riskstudy.posteriors.horseshoe.posterior import horseshoe_updater
from riskstudy.posteriors.importance.posterior import Importance
from riskstudy.posteriors.normal_approximation import Laplace, LargeSample
from riskstudy.posteriors.sharing import shared_density
from riskstudy.posteriors.tails import is_flat_in_theta, tails
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.posteriors.vectors import ByCoordinate, coordinates_as_rows
from riskstudy.priors.base import bind
from riskstudy.priors.hierarchical import TwoLevel
from riskstudy.priors.horseshoe import GlobalLocal
from riskstudy.priors.inverse_wishart import CovariancePrior
from riskstudy.priors.joint import Independent, Joint

BACKENDS: tuple[type[Backend], ...] = (ClosedForm, Quadrature, Importance, Gibbs, Metropolis, Laplace, LargeSample)
"""The method "auto" takes the first that is `automatic` and applies."""
METHODS = ("auto", *(backend.name for backend in BACKENDS))

if TYPE_CHECKING:
    Method: TypeAlias = str
else:
    Method = Literal[METHODS]

_EVALUATIONS_A_BATCH = 3_400_000
"""This many evaluations of a quick density take under a second, and tens of megabytes."""
_VALUES_IN_A_QUICK_DENSITY = 30
_COST_OF_A_USERS_DENSITY = 100
_LARGEST_BATCH = 8192


def updater(model: Model, prior: Any, method: Method = "auto", simulated: bool = False) -> Updater:
    """What turns batches of the model's statistics into posteriors, or an `InputError` that says why nothing can.

    `prior` is a `Prior`, its config value, or a `Joint`. Statistics that are `simulated` are the random draws of a
    study, for which quadrature keeps fewer digits.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    HasLikelihood.of(model)
    match prior if isinstance(prior, Joint) else bind(prior, model):
        case Independent() as joint:
            return _independent_updater(joint, method, simulated)
        case TwoLevel() as joint:
            return hierarchical_updater(joint, method)
        case GlobalLocal() as joint:
            return horseshoe_updater(joint, method)
        case CovariancePrior() as joint:
            return covariance_updater(joint, method)
    raise InputError("this prior can be drawn from, but has no density to give a posterior. Use it in [bayes_risk].")


def _independent_updater(joint: Independent, method: Method, simulated: bool) -> Updater:
    for name in joint.scalar_priors:
        if len(joint.model.parameters[name].shape) > 1:
            raise InputError(
                f"{name} is a matrix, and a prior on each coordinate gives a posterior only for a number or a vector. "
                "Make it a vector in the model, or choose another estimator."
            )
    backend = _backend(joint, method if joint.scalar_priors else "auto", simulated)
    _refuse_if_always_improper(joint)
    by_coordinate, shares = backend.by_coordinate, simulated and backend.name == Quadrature.name

    def update(statistic: Any, rng: Any) -> Posterior:
        density = shared_density(joint, statistic) if shares else UnnormalisedPosterior(joint, statistic)
        solver = partial(backend.posterior, rng=rng)
        return ByCoordinate(density, solver, backend.random) if by_coordinate else solver(density)

    batch, saving = _batch(backend), backend.saving_on_summaries
    saving = min(saving, max(_LARGEST_BATCH // batch, 1)) if batch else 1
    linear = linear_form(joint) if isinstance(backend, ClosedForm) else None
    return Updater(joint, backend.name, update, batch and batch * saving, backend.random, linear, saving)


def _backend(joint: Independent, method: Method, simulated: bool) -> Backend:
    """The first back end that `method` allows and that applies. If none does, the last one says why."""
    requested = method != "auto"
    allowed = [kind for kind in BACKENDS if (kind.name == method if requested else kind.automatic)]
    *first, last = (kind(joint, requested, simulated) for kind in allowed)
    for backend in first:
        with suppress(InputError):
            backend.check()
            return backend
    last.check()
    return last


def _batch(backend: Backend) -> int | None:
    """How many data sets to solve at once, or None for any number."""
    model, evaluations = backend.joint.model, backend.evaluations()
    if evaluations is None:
        return None
    rows, values = (model.n_values, 1) if backend.by_coordinate else (1, model.n_statistic_values)
    users = model.one_at_a_time or any(prior.opaque for prior in backend.joint.scalar_priors.values())
    cost = _COST_OF_A_USERS_DENSITY if users else max(values / _VALUES_IN_A_QUICK_DENSITY, 1)
    return min(power_of_two(_EVALUATIONS_A_BATCH // (rows * evaluations * cost)), backend.most_rows or _LARGEST_BATCH)


def _refuse_if_always_improper(joint: Independent) -> None:
    """For built-in models, whether a posterior is proper depends on the data only through extreme counts."""
    model = joint.model
    if joint.proper or model.opaque or any(prior.parts or prior.discrete for prior in joint.scalar_priors.values()):
        return
    if is_flat_in_theta(joint):
        HasLikelihood.of(model).require_mle()
    if HasLikelihood.of(model).why_no_mle:  # Then it depends on the data in other ways too.
        return
    density = UnnormalisedPosterior(joint, _varied_statistics(model))
    if Quadrature(joint).by_coordinate:
        density = coordinates_as_rows(density).take(np.arange(density.size) * model.n_values)
    with np.errstate(all="ignore"):
        improper = solve(density).failures() != "" if in_closed_form(joint) else tails(density).improper
    if improper.all():
        raise InputError(f"{IMPROPER}, whatever the data. Use a proper prior, or a larger sample.")


def _varied_statistics(model: Model) -> Any:
    """Three statistics: from the middle of the parameters' ranges, and from near each end."""
    if (largest := largest_count_of(model)) is not None:
        return np.array([0, 1, 2]) * int(min(largest, 2**20)) // 2
    params = {}
    for name, parameter in model.parameters.items():
        values = UnconstrainingTransform(parameter.low, parameter.high).from_line(np.array([-12.0, 0, 12]))
        params[name] = np.repeat(values[:, None], parameter.size, axis=1) if parameter.size else values
    return model.draw_statistic(RandomNoise(3, np.random.default_rng(0)), params)
