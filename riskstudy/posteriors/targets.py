"""The posterior of what is estimated.

A function of one number has an exact posterior. One of several is known by a cloud of points, except that a linear
function of a normal vector is normal, and that the mean of a sum is the sum of the means.
"""

import ast
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from riskstudy.core.arithmetic import evaluate, names_in, parse
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.base import Distribution
from riskstudy.distributions.multinormal import MultiNormal
from riskstudy.distributions.wishart import Wishart
from riskstudy.models.protocols import noise_sds_of
from riskstudy.models.target import Precision, Target, Through
from riskstudy.posteriors.base import Posterior
from riskstudy.posteriors.existence import has_moment, has_moment_at_poles
from riskstudy.posteriors.unnormalised import FromDensity, UnnormalisedPosterior
from riskstudy.priors.joint import Independent
from riskstudy.priors.noninformative import Flat

_MOST_COEFFICIENTS = 2048


def posterior_of(target: Target, posterior: Posterior) -> Distribution:
    """The posterior of the target, with everything else integrated out."""
    if target.is_random:
        return posterior.predictive()
    if target.through:
        return _through(target.through, posterior)
    if isinstance(target, Precision) and isinstance(law := posterior.marginal(), Wishart):
        return law.inverse()
    normal = _linear_in_normal(target, posterior)
    return posterior.of(target.of) if normal is None else normal


def mean_of(target: Target, posterior: Posterior) -> Array:
    """E[g(θ) | x]. Where that does not exist, it is NaN or infinite."""
    terms = _as_sum(target) if isinstance(posterior, FromDensity) else None
    mean = posterior_of(target, posterior).mean() if terms is None else terms.mean(posterior)
    exists = _has_moment(target, posterior, 1)
    return mean if exists.all() else np.where(exists | np.isinf(mean), mean, np.nan)


def variance_of(target: Target, posterior: Posterior) -> Array:
    """The posterior variance of the target, which is infinite where it does not exist."""
    return np.where(_has_moment(target, posterior, 2), posterior_of(target, posterior).variance(), np.inf)


def _has_moment(target: Target, posterior: Posterior, order: int) -> Array:
    exists = _has_moment_at_ends(target, posterior, order)
    if isinstance(posterior, FromDensity) and posterior.joint.scalar_priors:
        return np.asarray(exists & has_moment_at_poles(posterior.density, target, order))
    return exists


def _has_moment_at_ends(target: Target, posterior: Posterior, order: int) -> Array:
    """`has_moment`, for the targets whose own posterior could not tell."""
    model, through = posterior.joint.model, target.through
    if target.selects or target.is_random or (through and _quadrature_can_tell(through, posterior)):
        return np.array(True)
    if isinstance(posterior, FromDensity) and posterior.joint.scalar_priors:
        return has_moment(posterior.density, target.of, order)
    if not isinstance(posterior, FromDensity) and noise_sds_of(model) is not None:
        # Under a hierarchical prior too, the posterior of normal means is positive at 0 and has normal tails.
        flat = Independent.of(model, {"theta": Flat()})
        return has_moment(UnnormalisedPosterior(flat, posterior.mean()), target.of, order)
    return np.array(True)


def _quadrature_can_tell(through: Through, posterior: Posterior) -> bool:
    """It follows a density to both ends, but would not see a pole at 0 that is far out in a tail."""
    parameter = posterior.joint.model.parameters[through.name]
    if through.function and parameter.low < 0 < parameter.high:
        try:
            if not np.isfinite(through.function(np.zeros(1))).all():
                return False
        except InputError:
            return False
    return posterior.marginal(through.name).has_true_tails


def _through(through: Through, posterior: Posterior) -> Distribution:
    marginal = posterior.marginal(through.name, through.coordinate)
    return marginal if through.function is None else marginal.map(through.function)


def _linear_in_normal(target: Target, posterior: Posterior) -> Distribution | None:
    """The posterior of a number that is linear in a vector whose posterior is normal."""
    if target.size or len(target.reads) > 1 or (form := _linear_form(target)) is None:
        return None
    law, (intercept, slopes) = posterior.marginal(target.reads[0]), form
    if not isinstance(law, families.Normal | MultiNormal):
        return None
    loadings = slopes @ law.root if isinstance(law, MultiNormal) else slopes * law.sd()
    center = intercept + (law.mean() * slopes).sum(axis=-1)
    return families.Normal(center, np.linalg.norm(loadings, axis=-1) + 0 * center)


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def _linear_form(target: Target) -> tuple[float, Array] | None:
    """The intercept and slopes of a target of one vector, if they give its values at random points of every size."""
    (name,) = target.reads
    shape = target.model.parameters[name].shape
    if len(shape) != 1 or shape[0] > _MOST_COEFFICIENTS:
        return None
    trials = np.random.default_rng(0).standard_normal((64, *shape)) * np.geomspace(1e-6, 1e15, 64)[:, None]
    try:
        found = target.of({name: np.vstack([np.zeros(shape), np.eye(*shape), trials])})
    except InputError:  # A user's function need not work at such points.
        return None
    intercept, slopes, values = found[0], found[1 : -len(trials)] - found[0], found[-len(trials) :]
    close = abs(intercept + trials @ slopes - values) <= 1e-10 * (abs(intercept) + abs(trials) @ abs(slopes))
    return (float(intercept), slopes) if close.all() and slopes.any() else None


class _Sum(NamedTuple):
    """A formula that is linear in some named terms, each of which is a function of one number at a time."""

    formula: str
    terms: dict[str, Through]

    def mean(self, posterior: Posterior) -> Array:
        means = {name: _through(term, posterior).mean().T for name, term in self.terms.items()}
        return np.asarray(evaluate(self.formula, means)).T


@lru_cache(maxsize=64)
def _as_sum(target: Target) -> _Sum | None:
    """A formula in the coordinates of a vector as a sum of terms, if it is one."""
    parameters = target.model.parameters
    if target.is_random or target.through or not isinstance(target.spec, str):
        return None
    terms: dict[str, Through] = {}
    formula = _linear_in_terms(parse(target.spec), partial(Target.parse, model=target.model), terms)
    return _Sum(formula, terms) if formula and any(parameters[name].shape for name in target.reads) else None


def _linear_in_terms(node: ast.expr, as_target: Callable[[str], Target], terms: dict[str, Through]) -> str | None:
    """The formula with a new name, which is added to `terms`, for each function of one number; None if not linear."""
    text, inside = ast.unparse(node), partial(_linear_in_terms, as_target=as_target, terms=terms)
    if not names_in(node):
        return f"({text})"
    if through := as_target(text).through:
        terms[name := f"term{len(terms)}"] = through
        return name
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            parts, pattern = [left, right], "({} + {})" if isinstance(sign, ast.Add) else "({} - {})"
        case ast.BinOp(left, ast.Mult(), right) if not (names_in(left) and names_in(right)):
            parts, pattern = [left, right], "({} * {})"
        case ast.BinOp(left, ast.Div(), right) if not names_in(right):
            parts, pattern = [left, right], "({} / {})"
        case ast.UnaryOp(ast.USub(), operand):
            parts, pattern = [operand], "(-{})"
        case ast.Call(ast.Name("sum" | "mean" as total), [argument]):
            parts, pattern = [argument], total + "({})"
        case _:
            return None
    found = [inside(part) for part in parts]
    return None if None in found else pattern.format(*found)
