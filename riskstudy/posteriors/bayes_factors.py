"""Bayes factors, worked out in logs so that overwhelming evidence stays finite."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.core.functions import names_function
from riskstudy.core.types import Array
from riskstudy.distributions.base import Distribution
from riskstudy.models.base import Model
from riskstudy.models.protocols import HasLikelihood
from riskstudy.posteriors.base import Updater
from riskstudy.posteriors.choose import updater
from riskstudy.posteriors.null import parse_null, widened
from riskstudy.priors.base import Prior, bind
from riskstudy.priors.joint import Independent, Joint
from riskstudy.priors.scalar import ScalarPrior

OfStatistic: TypeAlias = Callable[[Any], Array]


class LogFactor(NamedTuple):
    of: OfStatistic
    """Maps a batch of statistics to the logs of their Bayes factors, null over alternative."""
    batch: int | None
    """The most statistics to pass at once."""


def bayes_factor(
    model: Any, data: Any, null: Any, alternative: Any, *, parameter: str = "theta", log: bool = False
) -> float:
    """The Bayes factor p(data | null) / p(data | alternative) for one data set. Small values count against the null.

    Parameters
    ----------
    model : Model or its config value
    data : array_like
        One data set of the model.
    null : float, [low, high] or prior
        A value of `parameter`, an interval, or a prior of its own.
    alternative : prior
        The prior under the alternative. For an interval null it covers the whole range and is cut in two, so the
        factor is the interval's posterior odds over its prior odds. It must be proper for `parameter`. Other
        parameters have the same prior under both hypotheses, which may be improper.
    parameter : str
        The parameter that is tested.
    log : bool
        Whether to return the factor's natural logarithm.

    Returns
    -------
    float

    Examples
    --------
    >>> import riskstudy as rs
    >>> round(rs.bayes_factor(rs.models.Binomial(n=20), 15, null=0.5, alternative="uniform"), 4)
    0.3105
    """
    with located("model"):
        parsed = Model.parse(model)
    value = log_factor(parsed, null, alternative, parameter).of(parsed.statistic(parsed.observed(data)))
    return reported(value, log)


@np.errstate(over="ignore")
def reported(log_values: Array, log: bool) -> float:
    if np.isnan(log_values[0]):
        raise InputError("these data have no Bayes factor: both hypotheses rule them out, or a posterior is improper.")
    return float(log_values[0] if log else np.exp(log_values[0]))


def log_factor(model: Model, null: Any, alternative: Any, parameter: str = "theta") -> LogFactor:
    """What `bayes_factor` computes, made ready for batches."""
    if parameter not in model.parameters:
        raise unknown("parameter", parameter, model.parameters)
    with located("alternative"):
        joint = bind(alternative, model)
        whole = updater(model, joint)
        if not (joint.proper or (isinstance(joint, Independent) and _law(joint, parameter) is not None)):
            raise _improper(parameter)
    with located("null"):
        if isinstance(null, Prior | Mapping | str) or names_function(null):
            under_null = _own_prior(joint, null)
        elif model.parameters[parameter].size and np.ndim(null):
            under_null = _at_point(joint, parameter, np.asarray(null).tolist())
        elif isinstance(null := parse_null(null), tuple):
            return _interval(whole, parameter, *widened(null))
        else:
            under_null = _at_point(joint, parameter, null)

    @np.errstate(all="ignore")
    def of(statistic: Any) -> Array:
        return np.asarray(under_null.of(statistic) - whole(statistic).log_normaliser())

    _require_evidence(whole)
    return LogFactor(of, min(filter(None, (whole.batch, under_null.batch)), default=None))


def _improper(parameter: str) -> InputError:
    return InputError(
        f"this prior on {parameter} is improper. Its arbitrary constant would not cancel, so the Bayes factor could "
        "be any number. Use a proper prior, or see bayes_factor_bound for what holds over a class of them."
    )


def _require_evidence(update: Updater) -> None:
    if update.needs_rng:
        raise InputError(
            "a Bayes factor needs the evidence, which no sampler gives. Use fewer parameters, or a conjugate prior."
        )


def _law(joint: Independent, name: str) -> Any:
    """The prior distribution of a parameter, its value if it is fixed, or None if it is improper."""
    return joint.fixed[name] if name in joint.fixed else joint.scalar_priors[name].law


def _evidence(joint: Joint) -> LogFactor:
    if isinstance(joint, Independent) and not joint.scalar_priors:
        return LogFactor(lambda statistic: HasLikelihood.of(joint.model).log_likelihood(statistic, joint.fixed), None)
    update = updater(joint.model, joint)
    _require_evidence(update)
    return LogFactor(lambda statistic: update(statistic).log_normaliser(), update.batch)


def _own_prior(alternative: Joint, prior: Any) -> LogFactor:
    joint = bind(prior, alternative.model)
    if not (joint.proper and alternative.proper):
        raise InputError("comparing two priors needs both to be proper, since their constants need not cancel.")
    return _evidence(joint)


def _at_point(joint: Joint, name: str, value: Any) -> LogFactor:
    fixed = {name: joint.model.parameters[name].check(value)}
    if not isinstance(joint, Independent):
        if len(joint.model.parameters) > 1:
            raise InputError("a point null needs a prior for each other parameter. Give the alternative as a table.")
        return _evidence(Independent(joint.model, {}, fixed))
    others = {key: scalar_prior for key, scalar_prior in joint.scalar_priors.items() if key != name}
    return _evidence(replace(joint, scalar_priors=others, fixed={**joint.fixed, **fixed}))


def _inside_and_outside(law: Distribution, low: float, high: float) -> Array:
    return np.stack([law.probability(low, high), law.cdf(np.nextafter(low, -np.inf)) + law.sf(high)])


def _interval(whole: Updater, name: str, low: float, high: float) -> LogFactor:
    joint = whole.joint
    if not isinstance(joint, Independent) or name in joint.fixed or joint.model.parameters[name].size:
        raise InputError(f"an interval null needs {name} to be one number with a prior of its own.")
    _require_evidence(whole)
    scalar_prior, before = joint.scalar_priors[name], _inside_and_outside(joint.law(name), low, high)
    if not (before > 0).all():
        side = "outside" if before[0] > 0 else "inside"
        raise InputError(f"the prior has no probability {side} this interval. Give it some on both sides.")
    # A probability that the posterior cannot resolve is integrated afresh, over its own side alone.
    resolved = 1e-280 if whole.method == "closed_form" and not scalar_prior.parts else 1e-3
    sides = [(low, high)], [(-np.inf, np.nextafter(low, -np.inf)), (np.nextafter(high, np.inf), np.inf)]

    @np.errstate(all="ignore")
    def of(statistic: Any) -> Array:
        posterior = whole(statistic)
        after = _inside_and_outside(posterior.marginal(name), low, high)
        logs = np.log(after)
        for side, ranges in enumerate(sides):
            if len(rows := np.flatnonzero(after[side] < resolved)):
                terms = [term for ends in ranges for term in _pieces(joint, name, scalar_prior, *ends, statistic[rows])]
                logs[side, rows] = np.logaddexp.reduce(terms) - posterior.log_normaliser()[rows]
        return np.asarray(logs[0] - logs[1] - np.log(before[0]) + np.log(before[1]))

    return LogFactor(of, whole.numeric_batch)


def _pieces(
    joint: Independent, name: str, scalar_prior: ScalarPrior, low: float, high: float, statistic: Any
) -> Iterator[Array]:
    """Logs of terms that add up to ∫ prior × likelihood over low ≤ `name` ≤ high."""
    if scalar_prior.parts:
        for weight, part in scalar_prior.parts:
            yield from (np.log(weight) + term for term in _pieces(joint, name, part, low, high, statistic))
    elif scalar_prior.law is not None and scalar_prior.discrete:
        for value, mass in zip(*scalar_prior.law.atoms(), strict=True):
            if low <= value <= high:
                yield np.log(mass) + _at_point(joint, name, float(value)).of(statistic)
    elif (start := max(low, scalar_prior.low)) < (stop := min(high, scalar_prior.high)):
        cut = ScalarPrior(start, stop, scalar_prior.log_density, opaque=scalar_prior.opaque)
        # The whole posterior is proper, so a piece can be NaN only where the data rule all of it out.
        found = _evidence(replace(joint, scalar_priors={**joint.scalar_priors, name: cut})).of(statistic)
        allowed = HasLikelihood.of(joint.model).bounds(statistic, name)
        yield np.where((allowed[0] >= stop) | (allowed[1] <= start), -np.inf, found)
