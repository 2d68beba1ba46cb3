"""Choosing how to compute a posterior."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np

from riskstudy.core.errors import InputError, unknown
from riskstudy.models.base import Model
from riskstudy.models.noise import RandomNoise
from riskstudy.models.protocols import (
    HasCountStatistic,
    HasIndependentCoordinates,
    HasInformation,
    HasLikelihood,
    conjugacy_of,
)
from riskstudy.numerics.unconstrain import UnconstrainingTransform
from riskstudy.posteriors.base import IMPROPER, Method, Posterior, Updater
from riskstudy.posteriors.collapsed import Collapsed
from riskstudy.posteriors.conjugate import linear_form, prior_kernel
from riskstudy.posteriors.exact import in_closed_form, solve
from riskstudy.posteriors.gaussian import laplace, large_sample
from riskstudy.posteriors.sampled import Sampled
from riskstudy.posteriors.tails import tails
from riskstudy.posteriors.unnormalised import UnnormalisedPosterior
from riskstudy.posteriors.vectors import ByCoordinate, Repacked
from riskstudy.priors.base import bind
from riskstudy.priors.joint import Independent, Joint

MOST_DIMENSIONS = 60
"""For the samplers and Laplace's method, unless each coordinate has data of its own."""


def updater(model: Model, prior: Any, method: Method = "auto") -> Updater:
    """What turns batches of the model's statistics into posteriors, or an `InputError` that says why nothing can.

    `prior` is a `Prior`, its config value, or a `Joint`.
    """
    if method not in get_args(Method):
        raise unknown("method", method, get_args(Method))
    HasLikelihood.of(model)
    joint = prior if isinstance(prior, Joint) else bind(prior, model)
    found: Updater = pkgutil.resolve_name(joint.updater)(joint, method)
    return found


def for_independent(joint: Independent, method: Method) -> Updater:
    model = joint.model
    for name in joint.scalar_priors:
        if len(model.parameters[name].shape) > 1:
            raise InputError(
                f"{name} is a matrix, and a prior on each coordinate gives a posterior only for a number or a vector. "
                "Make it a vector in the model, or choose another estimator."
            )
    sizes = [model.parameters[name].size for name in joint.scalar_priors]
    separable = joint.normalised and any(sizes) and isinstance(model, HasIndependentCoordinates)
    conjugate = list(joint.scalar_priors) == ["theta"] and prior_kernel(joint) is not None
    dimension = 1 if separable else sum(size or 1 for size in sizes)
    closed = conjugate or ((separable or not any(sizes)) and in_closed_form(joint))
    chosen = method
    if method == "auto" or not sizes:
        chosen = "closed_form" if closed else "quadrature" if dimension <= 2 else "metropolis"
    _check(joint, chosen, closed, dimension)
    formulas = method != "quadrature"

    def update(statistic: Any, rng: Any) -> Posterior:
        product = UnnormalisedPosterior(joint, statistic)
        if chosen == "large_sample":
            return large_sample(product)
        if chosen == "closed_form" and conjugate:
            return solve(product)
        run: Callable[[UnnormalisedPosterior], Posterior] = partial(solve, formulas=formulas)
        if chosen == "gibbs" and prior_kernel(joint) and "sd" in joint.scalar_priors:
            run = partial(Collapsed, rng=rng)
        elif chosen in ("gibbs", "metropolis", "laplace"):
            run = laplace if chosen == "laplace" else partial(Sampled, method=chosen, rng=rng)
        elif any(sizes) and not separable:
            return Repacked(product, run)
        return ByCoordinate(product, run) if separable else run(product)

    _refuse_if_always_improper(joint, separable)
    batch = None if chosen == "closed_form" and conjugate else _batch(joint, chosen, dimension, formulas, separable)
    linear = linear_form(joint) if chosen == "closed_form" else None
    # Two numbers have their summaries from one grid, and everything else from a quadrature within a quadrature.
    if batch and batch <= 256 and chosen == "quadrature" and dimension == 2 and not joint.opaque:
        return Updater(joint, chosen, update, 32 * batch, slower=32)
    return Updater(joint, chosen, update, batch, linear)


def _check(joint: Independent, method: Method, closed: bool, dimension: int) -> None:
    atoms = any(scalar_prior.has_atoms for scalar_prior in joint.scalar_priors.values())
    if method == "closed_form" and not closed:
        raise InputError(
            'this model and prior have no posterior in closed form. Leave method out, or use "quadrature".'
        )
    if method == "quadrature" and dimension > 2:
        raise InputError(f'quadrature takes one or two unknown numbers, and here are {dimension}. Use "metropolis".')
    if method not in ("closed_form", "quadrature") and atoms:
        mend = "Leave method out." if dimension <= 2 else "With more than two unknown numbers, use a continuous prior."
        raise InputError(f'the method "{method}" needs a prior with a density, and this one has point masses. {mend}')
    if method in ("gibbs", "metropolis", "laplace") and dimension > MOST_DIMENSIONS:
        raise InputError(
            f'the method "{method}" takes up to {MOST_DIMENSIONS} unknown numbers, and here are {dimension}. '
            "Use a conjugate prior, or fewer."
        )
    if method == "large_sample":
        if joint.fixed:
            raise InputError('"large_sample" uses the MLE of every parameter, so none can be fixed. Use "laplace".')
        HasInformation.of(joint.model).information(_examples(joint, np.zeros(1)))


def _examples(joint: Independent, places: Any) -> dict[str, Any]:
    """A batch of values of the parameters, from points on the line."""
    values = {}
    for name, parameter in joint.model.parameters.items():
        inside = UnconstrainingTransform(parameter.low, parameter.high).from_line(places)
        values[name] = np.repeat(inside[:, None], parameter.size, axis=1) if parameter.size else inside
    return values


def _refuse_if_always_improper(joint: Independent, separable: bool) -> None:
    """For built-in models, whether a posterior is proper depends on the data only through extreme counts."""
    model = joint.model
    smooth = not any(scalar_prior.parts or scalar_prior.discrete for scalar_prior in joint.scalar_priors.values())
    if joint.proper or model.opaque or not smooth:
        return
    if isinstance(model, HasCountStatistic):
        largest = int(min(model.largest_count, 2**20))
        statistic = np.array([0, largest // 2, largest])
    else:
        examples = _examples(joint, np.array([-12.0, 0, 12]))
        statistic = model.draw_statistic(RandomNoise(3, np.random.default_rng(0)), examples)
    product = UnnormalisedPosterior(joint, statistic)
    if separable:
        parts = HasIndependentCoordinates.of(model).by_coordinate(statistic)
        product = UnnormalisedPosterior(replace(joint, model=parts[0]), parts[1][:: model.n_values])
    with np.errstate(all="ignore"):
        improper = solve(product).failures() != "" if in_closed_form(joint) else tails(product)[0]
    if improper.all():
        raise InputError(f"{IMPROPER}, whatever the data. Use a proper prior, or a larger sample.")


def _batch(joint: Independent, method: Method, dimension: int, formulas: bool, separable: bool) -> int:
    """A power of two of data sets that take about a second or less, and tens of megabytes."""
    model = joint.model
    evaluations = 1.0
    for name, scalar_prior in joint.scalar_priors.items():
        for _ in range(1 if separable else model.parameters[name].size or 1):
            known = formulas and name == "theta" and conjugacy_of(model) in scalar_prior.kernels
            steps = (
                len(scalar_prior.law.atoms()[0])
                if scalar_prior.law is not None and scalar_prior.discrete
                else 4
                if known
                else 300
            )
            evaluations = min(evaluations * steps * max(len(scalar_prior.parts), 1), 1e9)
    if method not in ("closed_form", "quadrature"):
        sampled = method in ("gibbs", "metropolis")
        evaluations = 3000 * dimension if sampled else 100 * dimension**2
    slow = model.one_at_a_time or any(scalar_prior.opaque for scalar_prior in joint.scalar_priors.values())
    cost = evaluations * (100 if slow else max(1 if separable else model.n_statistic_values / 30, 1))
    return 1 << int(np.clip(np.log2(2**21.7 / (cost * (model.n_values if separable else 1))), 0, 13))
