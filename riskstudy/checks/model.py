"""The contract of a model, and of each protocol that it follows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special, stats

from riskstudy.checks.common import MOST_ERRORS, checking, mean_is, model_at, require
from riskstudy.core.errors import InputError
from riskstudy.core.types import Array, Params
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.trials.model import agree, features_of, numbers_of, try_model
from riskstudy.models.base import Model
from riskstudy.models.protocols import (
    HasConjugatePrior,
    HasDerivatives,
    HasIndependentCoordinates,
    HasInformation,
    HasLikelihood,
    HasNewObservation,
    HasUnbiasedMle,
)

_DATA_SETS = 2000


def check_model(model: Any, truth: Params | None = None) -> None:
    """Test that a model keeps its contract, and that of each protocol that it subclasses.

    Its draws must be repeatable and independent, of the size that it states, and right when each data set has its own
    parameters. Its likelihood must be the density of those draws, and its MLE, information and other formulas must
    agree with that likelihood. The tests are seeded, and use a few thousand data sets, so use a small model.

    Parameters
    ----------
    model : Model
        An instance, or its config value.
    truth : mapping, optional
        The values of the parameters to test at, inside their ranges. By default, each `Parameter`'s example.

    Raises
    ------
    InputError
        For the first broken promise, with what to mend.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.check_model(rs.models.Poisson(n=3), {"theta": 2.5})
    """
    model, truth = model_at(model, truth)
    with checking(model):
        other = {name: parameter.examples()[-1] for name, parameter in model.parameters.items()}
        try_model(model, [truth], Streams("trial"))
        _check_sizes(model, truth)
        _check_parameters_by_row(model, truth, other)
        if isinstance(model, HasNewObservation):
            new = model.draw_observation(Streams("check").window(0, 7), truth)
            size = model.observation_size
            require(new.shape == ((7, size) if size else (7,)), "observation_size is not that of its observation.")
        if not isinstance(model, HasLikelihood):
            return
        statistic = _statistics(model, truth, "first")
        _check_likelihood(model, statistic, truth, other)
        _check_mle(model, statistic[:20], truth)
        if isinstance(model, HasInformation):
            _check_information(model, statistic, truth)
        if isinstance(model, HasDerivatives):
            _check_derivatives(model, statistic[:7], truth)
        if isinstance(model, HasUnbiasedMle):
            _check_mle_variance(model, statistic, truth)
        if isinstance(model, HasConjugatePrior):
            _check_kernel(model, statistic[:7], truth, other)
        if isinstance(model, HasIndependentCoordinates):
            _check_coordinates(model, statistic[:7], truth, other)


def _statistics(model: Model, params: Params, stream: str) -> Any:
    return model.draw_statistic(Streams(f"check {stream}").window(0, _DATA_SETS), params)


def _check_sizes(model: Model, truth: Params) -> None:
    noise = Streams("check").window(0, 7)
    statistic = model.draw_statistic(noise, truth)
    data = model.complete(statistic, noise, truth)
    require(len(statistic) == len(data) == 7, "it does not draw noise.size data sets. Put them along axis 0.")
    if (shape := model.data_shape) is not None:
        require(data.shape[1:] == shape, f"data_shape is {shape}, but a data set has the shape {data.shape[1:]}.")
        require(data[0].size == model.n_values, f"n_values is {model.n_values}, but a data set has {data[0].size}.")
    require(
        agree(numbers_of(model.statistic(data)), numbers_of(statistic)),
        "the data from complete do not have the statistic that was drawn. Make the two agree.",
    )


def _check_parameters_by_row(model: Model, truth: Params, other: Params) -> None:
    """Under a prior each data set has its own parameters, and must have the law that it would have at those alone."""
    by_row = {name: np.array([truth[name], other[name]] * (_DATA_SETS // 2)) for name in truth}
    mend = "Under a prior each parameter has a leading axis, with one value for each data set: broadcast along it."
    try:
        mixed = _statistics(model, by_row, "by row")
    except (InputError, ValueError, TypeError) as error:
        raise InputError(f"{str(error).rstrip('.')}. {mend}") from error
    for rows, params in ((mixed[::2], truth), (mixed[1::2], other)):
        alone = features_of(_statistics(model, params, "alone"))
        p_values = stats.ks_2samp(features_of(rows), alone, method="asymp").pvalue
        require(~(p_values < 1e-8), f"its data sets do not each follow their own parameters. {mend}")


def _nearby(truth: Params, other: Params, shares: tuple[float, ...]) -> Iterator[dict[str, Any]]:
    """`truth` with one parameter at a time moved part of the way to `other`, which keeps any convex constraint."""
    for name in truth:
        for share in shares:
            yield {**truth, name: truth[name] + share * (other[name] - truth[name])}


def _check_likelihood(model: HasLikelihood, statistic: Any, truth: Params, other: Params) -> None:
    """Pool data sets from two values of θ. Bayes's theorem must give the true chance that each came from the second.

    Unlike a test that the score has mean zero, this holds where the range of the data moves with θ.
    """
    require(
        np.isfinite(model.log_likelihood(statistic, truth)),
        "log_likelihood is not finite on data that the model drew. Make it the log density of the draws.",
    )
    from_second = np.repeat([0, 1], _DATA_SETS)
    for second in _nearby(truth, other, (1, 0.2, 0.04)):
        pooled = np.concatenate([statistic, _statistics(model, second, "second")])
        chance = special.expit(model.log_likelihood(pooled, second) - model.log_likelihood(pooled, truth))
        for weight in (1, chance - 0.5):
            gap, variance = np.sum(weight * (from_second - chance)), np.sum(weight**2 * chance * (1 - chance))
            require(
                abs(gap) <= MOST_ERRORS * np.sqrt(variance) + 3 * np.max(np.abs(weight)) + 1e-9,
                "log_likelihood is not the log density of the data that it draws. Check both against the formula.",
            )


def _check_mle(model: HasLikelihood, statistic: Any, truth: Params) -> None:
    fitted = model.mle(statistic)
    for name, parameter in model.parameters.items():
        shape = (len(statistic), *parameter.shape)
        require(
            name in fitted and fitted[name].shape == shape,
            f'mle should give "{name}" for each data set, with shape {shape}.',
        )
    highest = model.log_likelihood(statistic, fitted)
    for rival in _nearby(fitted, truth, (1, 0.01, -0.01)):
        inside = [
            ((own.low < rival[name]) & (rival[name] < own.high)).reshape(len(statistic), -1).all(axis=1)
            for name, own in model.parameters.items()
        ]
        higher = model.log_likelihood(statistic, rival) > highest + 1e-6 * (1 + abs(highest))
        require(
            ~(higher & np.all(inside, axis=0)), "mle does not maximise log_likelihood. Correct it, or leave it out."
        )


def _check_information(model: HasInformation, statistic: Any, truth: Params) -> None:
    scores = []
    for name, parameter in model.parameters.items():
        for unit in np.eye(parameter.size or 1):
            step = 1e-6 * unit.reshape(parameter.shape)
            above, below = (model.log_likelihood(statistic, {**truth, name: truth[name] + by}) for by in (step, -step))
            scores.append((above - below) / 2e-6)
    if model.wraps_function:  # Its information is itself simulated, and only roughly.
        return
    require(
        mean_is(np.einsum("ir,jr->rij", scores, scores), model.information(truth)),
        "information is not the variance of the score. Give that of one whole data set.",
    )


def _check_derivatives(model: HasDerivatives, statistic: Any, truth: Params) -> None:
    theta, (gradient, hessian) = model.parameters["theta"], model.derivatives(statistic, truth)
    p = theta.size or 1
    shapes = (len(statistic), p), (len(statistic), p, p)
    require((gradient.shape, hessian.shape) == shapes, f"derivatives should give the shapes {shapes[0]}, {shapes[1]}.")
    for j, unit in enumerate(np.eye(p)):
        above, below = ({**truth, "theta": truth["theta"] + by * unit.reshape(theta.shape)} for by in (1e-5, -1e-5))
        slope = (model.log_likelihood(statistic, above) - model.log_likelihood(statistic, below)) / 2e-5
        bend = (model.derivatives(statistic, above)[0] - model.derivatives(statistic, below)[0]) / 2e-5
        for given, found in ((gradient[:, j], slope), (hessian[:, j], bend)):
            require(
                abs(given - found) <= 1e-4 * (1 + abs(found).max()),
                "derivatives are not the gradient and Hessian of log_likelihood in theta. Correct them.",
            )


def _check_mle_variance(model: HasUnbiasedMle, statistic: Any, truth: Params) -> None:
    if (variance := model.mle_variance(np.asarray(truth["theta"])[None])) is not None:
        errors = model.mle(statistic)["theta"] - truth["theta"]
        require(mean_is(errors, 0), "its MLE is biased, so it should not subclass HasUnbiasedMle.")
        require(mean_is(errors**2, variance[0]), "mle_variance is not the variance of its MLE.")


def _check_kernel(model: HasConjugatePrior, statistic: Any, truth: Params, other: Params) -> None:
    first, second = model.kernel(statistic, truth)

    def log_kernel(theta: Any) -> Array:
        if model.conjugacy == "normal":
            terms = first * theta - theta * (np.dot(second, theta) if np.ndim(second) == 2 else second * theta) / 2
        elif model.conjugacy == "beta":
            terms = first * np.log(theta) + second * np.log1p(-theta)
        else:
            terms = first * np.log(theta) - second * theta
        return np.asarray(np.sum(terms, axis=-1) if np.ndim(theta) else terms)

    moved = {**truth, "theta": np.maximum(truth["theta"], other["theta"]) * 1.01}
    change = model.log_likelihood(statistic, moved) - model.log_likelihood(statistic, truth)
    require(
        np.isclose(log_kernel(moved["theta"]) - log_kernel(truth["theta"]), change) | ~np.isfinite(change),
        f'kernel is not log_likelihood as a member of the "{model.conjugacy}" family.',
    )


def _check_coordinates(model: HasIndependentCoordinates, statistic: Any, truth: Params, other: Params) -> None:
    one, rows = model.by_coordinate(statistic)

    def unexplained(params: Params) -> Array:
        terms = one.log_likelihood(rows, {**params, "theta": np.resize(params["theta"], len(rows))})
        return np.asarray(model.log_likelihood(statistic, params) - terms.reshape(len(statistic), -1).sum(axis=1))

    require(
        np.isclose(unexplained(truth), unexplained({**truth, "theta": other["theta"]})),
        "the likelihoods of by_coordinate do not add up to log_likelihood.",
    )
