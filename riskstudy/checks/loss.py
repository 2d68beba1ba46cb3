"""The contract of a loss."""

from typing import Any

import numpy as np

from riskstudy.checks.common import checking, require
from riskstudy.core.types import Array
from riskstudy.distributions import families
from riskstudy.engine.trials.model import agree
from riskstudy.losses.base import Loss
from riskstudy.models.parameter import Parameter


def check_loss(loss: Any, shape: tuple[int, ...] = ()) -> None:
    """Test that a loss keeps its contract, on made-up positive targets and actions.

    It must give one loss for each data set, the same in a batch as alone, and leave its arguments unchanged. What it
    declares must be true, and for a target that is one number no nearby action may beat its Bayes action.

    Parameters
    ----------
    loss : Loss
        An instance, a function, or a config value.
    shape : tuple of int
        The shape of the target: () for a number.

    Raises
    ------
    InputError
        For the first broken promise, with what to mend.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.check_loss(rs.losses.Squared(), shape=(2, 2))
    """
    loss = Loss.parse(loss)
    with checking(loss):
        thetas = Parameter(low=0, shape=shape).examples()
        estimates = thetas[::-1] * 1.2
        losses = _scored(loss, thetas, estimates)
        alone = [_scored(loss, theta, estimate[None])[0] for theta, estimate in zip(thetas, estimates, strict=True)]
        require(agree(losses, alone), "its loss for one data set depends on the rest. Work along the last axes.")
        require(not loss.nonnegative or (losses >= 0).all(), "it says that it is nonnegative, but is not.")
        require(loss.penalty is None or (losses <= loss.penalty).all(), "it gives a loss above its penalty.")
        if (weight := loss.squared_error_weight(thetas[0].size)) is not None:
            squares = np.square(estimates - thetas).reshape(len(thetas), -1).sum(axis=1)
            require(agree(losses, weight * squares), "it is not squared_error_weight times the squared error.")
        if not shape and loss.reads == ("estimate",):
            _check_bayes_action(loss)


def _scored(loss: Loss, theta: Any, estimates: Array) -> Array:
    """The losses of a decision that has every part."""
    parts = {"estimate": estimates, "lower": estimates / 2, "upper": estimates * 1.1, "reject": estimates > 0.6}
    decision: dict[str, Any] = {name: np.array(parts.get(name, estimates), float) for name in (*parts, *loss.reads)}
    given = np.array(theta)
    losses = loss.score(given, decision | {"predictive": families.Normal(estimates, 1.0)})
    unchanged = agree(given, theta) and all(agree(decision[name], part) for name, part in parts.items())
    require(unchanged, "it changes its arguments. Work on a copy.")
    require(
        np.shape(losses) == (len(estimates),),
        f"it gave the shape {np.shape(losses)} for {len(estimates)} data sets. Give one loss for each.",
    )
    return losses


def _check_bayes_action(loss: Loss) -> None:
    """Against a plain sum over evenly spread quantiles of the posterior."""
    posterior = families.Beta(np.array([9.0]), np.array([14.0]))
    thetas = posterior.quantile((np.arange(4096)[:, None] + 0.5) / 4096)[:, 0]
    action = float(loss.bayes_action(posterior)[0])
    own, *rivals = (loss(thetas, np.full(len(thetas), action + step)).mean() for step in (0, -0.1, -0.01, 0.01, 0.1))
    require(
        np.isfinite(own) and not np.any(np.array(rivals) < own - 1e-3 * abs(own)),
        "bayes_action does not have the least expected loss. Correct it, or leave it out to have it searched for.",
    )
