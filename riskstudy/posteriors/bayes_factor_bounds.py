"""The least Bayes factor for a point null over a class of alternatives.

After Edwards, Lindman and Savage (1963) and Berger and Sellke (1987). The least factor is the likelihood at the
null over the greatest mean likelihood that a prior in the class can reach.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.distributions.adaptive import integrator
from riskstudy.models.base import Model
from riskstudy.models.protocols import HasLikelihood, has_normal_mle, mle_variance_of
from riskstudy.numerics.peaks import highest
from riskstudy.numerics.roots import find_root
from riskstudy.posteriors.bayes_factors import LogFactor, reported
from riskstudy.posteriors.choose import updater
from riskstudy.posteriors.null import parse_null
from riskstudy.priors.joint import Independent
from riskstudy.priors.scalar import ScalarPrior

PriorClass: TypeAlias = Literal["all", "symmetric", "unimodal_symmetric", "normal"]


def bayes_factor_bound(model: Any, data: Any, null: Any, over: PriorClass = "all", *, log: bool = False) -> float:
    """The least Bayes factor, null over alternative, that any prior in a class gives for one data set.

    Parameters
    ----------
    model : Model or its config value
        Its only parameter must be θ.
    data : array_like
        One data set of the model.
    null : float
        The value of θ under the null hypothesis.
    over : {"all", "symmetric", "unimodal_symmetric", "normal"}
        The class of priors under the alternative. The last three are centred on the null.
    log : bool
        Whether to return the bound's natural logarithm.

    Returns
    -------
    float

    Examples
    --------
    >>> import riskstudy as rs
    >>> round(rs.bayes_factor_bound(rs.models.Normal(n=1, sd=1), 1.96, null=0, over="normal"), 4)
    0.4734
    """
    with located("model"):
        parsed = Model.parse(model)
    return reported(log_bound(parsed, null, over).of(parsed.statistic(parsed.observed(data))), log)


def null_probability_bound(
    model: Any, data: Any, null: Any, over: PriorClass = "all", *, prior_probability: float = 0.5
) -> float:
    """The least posterior probability of a point null that any prior in a class gives for one data set.

    Parameters
    ----------
    model, data, null, over
        As for `bayes_factor_bound`.
    prior_probability : float
        The null's probability before the data are seen.

    Returns
    -------
    float

    Examples
    --------
    >>> import riskstudy as rs
    >>> round(rs.null_probability_bound(rs.models.Normal(n=1, sd=1), 1.96, null=0, over="normal"), 4)
    0.3213
    """
    if not isinstance(prior_probability, float) or not 0 < prior_probability < 1:
        raise InputError(f"prior_probability = {prior_probability!r} should be a number between 0 and 1.")
    log_odds = bayes_factor_bound(model, data, null, over, log=True) + special.logit(prior_probability)
    return float(special.expit(log_odds))


def log_bound(model: Model, null: Any, over: PriorClass) -> LogFactor:
    """What `bayes_factor_bound` computes, made ready for batches."""
    if over not in get_args(PriorClass):
        raise unknown("class of priors", over, get_args(PriorClass))
    if list(model.parameters) != ["theta"] or not isinstance(model, HasLikelihood):
        raise InputError("these bounds need a likelihood whose only parameter is θ. Give the others known values.")
    parameter = model.parameters["theta"]
    if parameter.size and over != "all":
        raise InputError(f'the class "{over}" is for one number, but θ is a vector. Use over = "all".')
    with located("null"):
        if not parameter.size and isinstance(null := parse_null(null), tuple):
            raise InputError("these bounds are for a point null. Give one number.")
        point = parameter.check(np.asarray(null).tolist())
    if over == "normal" and (parameter.low, parameter.high) != (-np.inf, np.inf):
        raise InputError(f'a normal prior does not fit θ in {parameter.interval}. Use over = "unimodal_symmetric".')

    if has_normal_mle(model) and not parameter.size:
        se = np.sqrt(np.asarray(mle_variance_of(model, np.zeros(1))))
        return LogFactor(lambda statistic: _of_z(abs(model.mle(statistic)["theta"] - point) / se, over), None)
    greatest = _greatest_likelihood(model, point, over)

    @np.errstate(all="ignore")
    def of(statistic: Any) -> Array:
        return np.asarray(np.minimum(model.log_likelihood(statistic, {"theta": point}) - greatest(statistic), 0))

    return LogFactor(of, None if over == "all" else 256)


@np.errstate(all="ignore")
def _of_z(z: Array, over: PriorClass) -> Array:
    """The log bound for a normal likelihood. Within one standard error, no symmetric prior beats the null."""
    if over == "all":
        return np.asarray(-z * z / 2)
    bounds, far = 0 * z, z > 1
    z = z[far]
    if over == "normal":
        gain = -np.log(z) - 0.5
    elif over == "symmetric":
        # The best prior has half its mass at each of ±r.
        r = find_root(lambda r: z * np.tanh(r * z) / r - 1, 1e-9, z, 1e-8)
        gain = np.log1p(np.exp(-2 * r * z)) - np.square(r - z) / 2 - np.log(2)
    else:
        # The best prior is uniform on ±r, where the likelihood's mean over the two ends is its mean in between.
        def mean_within(beyond: Array) -> Array:
            inside = special.ndtr(beyond) - special.ndtr(-beyond - 2 * z)
            return np.asarray(np.sqrt(2 * np.pi) * inside / (2 * (z + beyond)))

        def excess(beyond: Array) -> Array:
            at_ends = (np.exp(-beyond * beyond / 2) + np.exp(-np.square(beyond + 2 * z) / 2)) / 2
            return np.asarray((at_ends / mean_within(beyond) - 1) / np.minimum(np.square(z + beyond), 1))

        start = np.where(z < 2, 0.5 * np.sqrt(z - 1) + 1e-4 - z, 0)
        gain = np.log(mean_within(find_root(excess, start, 1 + np.sqrt(2 * np.log(2 * z)), 1e-8)))
    bounds[far] = np.minimum(-z * z / 2 - gain, 0)
    return np.asarray(bounds)


def _normal_density(mean: float, sd: Array, x: Array) -> Array:
    return np.asarray(np.exp(families.Normal(mean, sd).log_pdf(x)))


def _greatest_likelihood(model: HasLikelihood, null: Any, over: PriorClass) -> Callable[[Any], Array]:
    """Maps statistics to the log of the greatest mean likelihood over the class."""
    if over == "all":
        return lambda statistic: model.log_likelihood(statistic, model.mle(statistic))
    parameter = model.parameters["theta"]
    room = min(null - parameter.low, parameter.high - null)
    if room == 0:
        raise InputError('no prior is symmetric about an end of θ\'s range. Use over = "all".')
    steps = np.concatenate([np.geomspace(1e-3, 0.05, 6), np.linspace(0.1, 1, 19)])[:, None]

    def best(height: Callable[[Array], Array], radii: Array) -> Array:
        grid = np.sort(np.minimum(radii, room), axis=0)
        return np.asarray(np.fmax(height(highest(height, grid)[None])[0], np.fmax.reduce(height(grid))))

    def two_points(statistic: Any) -> Array:
        def height(r: Array) -> Array:
            sides = (model.log_likelihood(statistic, {"theta": null + sign * r}) for sign in (-1, 1))
            return np.asarray(np.logaddexp(*(np.fmax(side, -np.inf) for side in sides)) - np.log(2))

        peaks = abs(np.concatenate([model.guesses(statistic)["theta"], model.mle(statistic)["theta"][None]]) - null)
        return best(height, np.concatenate([peaks, peaks * (1 + 1e-12), peaks.max(axis=0) * steps]))

    if over == "symmetric":
        return two_points
    flat = ScalarPrior(null - room, null + room, lambda theta: np.zeros(np.shape(theta)))
    update = updater(model, Independent(model, {"theta": flat}, {}))

    def spread_out(statistic: Any) -> Array:
        # Under a flat prior, the mean likelihood over any prior is the normaliser times a posterior expectation.
        posterior = update(statistic)
        law = posterior.marginal("theta")
        marks = abs(law.at_score(np.linspace(-4, 4, 17)[:, None]) - null)
        radii = np.concatenate([marks, marks.max(axis=0) * steps, 4 * marks.max(axis=0)[None]])
        radii = np.maximum(radii, 1e-3 * (law.quantile(0.6) - law.quantile(0.4)))

        def uniform(r: Array) -> Array:
            return np.asarray(np.log(law.probability(null - r, null + r) / (2 * r)))

        def normal(sds: Array) -> Array:
            return np.asarray(np.log([integrate(partial(_normal_density, null, sd), null, 1e-7) for sd in sds]))

        integrate = integrator(law)
        return np.asarray(posterior.log_normaliser() + best(normal if over == "normal" else uniform, radii))

    return spread_out
