"""Finding a least favourable prior.

For any prior π with Bayes rule δ, the Bayes risk r(π) is at most the minimax risk, and δ's greatest risk is at least
that (Wald, 1950). r is concave in π, with gradient R(θ, δ). It is maximised over the weights on a set of points by an
interior-point method, and the peaks of δ's risk are added to the set until the two bounds meet.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.estimators.minimax.game import Game
from riskstudy.losses.base import Loss
from riskstudy.models.base import Model
from riskstudy.models.target import Target
from riskstudy.numerics.peaks import around, refine
from riskstudy.priors.base import Prior

_AIM = 1e-8
"""The gap between the bounds, as a share of the risk, at which the search stops."""
_TIDY = 2e-7
"""The gap that is good enough for a prior with one point to each peak of the risk."""
_WIDEST_GAP = 1e-4
_INSIDE = 1e-9
"""The share of the interval by which the search keeps off an end at which the loss is not defined."""
_MOST_ROUNDS = 12
_MOST_STEPS = 200


@dataclass(frozen=True)
class LeastFavourable:
    """A least favourable prior, and the bounds that it proves on the minimax risk."""

    values: Array
    """The points that the prior puts mass on."""
    probabilities: Array
    """Their probabilities."""
    lower: float
    """The prior's Bayes risk, which no rule's maximum risk is below."""
    upper: float
    """The maximum risk of the prior's Bayes rule."""

    @property
    def prior(self) -> Prior:
        """The same prior as a component, for `bayes_risk` or a Bayes rule."""
        options = {"values": self.values.tolist(), "probabilities": self.probabilities.tolist()}
        return Prior.parse({"use": "discrete", **options})


def least_favourable(
    model: Any, low: float | None = None, high: float | None = None, loss: Any = "squared", target: Any = "theta"
) -> LeastFavourable:
    """The prior on a scalar θ whose Bayes risk is greatest. Its Bayes rule is minimax.

    Parameters
    ----------
    model : Model or its config value
        It must have Fisher information, and a sufficient statistic of one number.
    low, high : float, optional
        The ends of the range of θ. By default, those of the model.
    loss, target : optional
        As in a study. The loss must be smooth and strictly convex.

    Returns
    -------
    LeastFavourable
        The prior, and `lower` and `upper` bounds on the minimax risk.

    Examples
    --------
    >>> import riskstudy as rs
    >>> found = rs.least_favourable(rs.models.Normal(n=1, sd=1), low=-1, high=1)
    >>> found.values.round(3).tolist(), round(found.lower, 4)
    ([-1.0, 1.0], 0.4496)
    """
    with located("model"):
        model = Model.parse(model)
    with located("loss"):
        loss = Loss.parse(loss)
    with threadpool_limits(1), np.errstate(all="ignore"):
        return solve(Target.parse(target, model), loss, low, high)


def solve(target: Target, loss: Loss, low: float | None, high: float | None) -> LeastFavourable:
    game = Game(target, loss, *_checked(target, loss, low, high))
    best = latest = _best_on(game, grid := game.grid(0.4, 17))
    for _ in range(_MOST_ROUNDS):
        # Weight that is split between neighbours stands for one point between them.
        merged = _best_on(game, _merged(game, latest)) if latest.gap < np.inf else latest
        best = merged if merged.gap < max(best.gap, _TIDY) else best
        if best.gap < (_TIDY if best is merged else _AIM) or not latest.gap < np.inf:
            break
        heavy = latest.points[latest.weights > 1e-5 * latest.weights.max()]
        latest = _best_on(game, _apart(game, np.concatenate([merged.points, latest.peaks, heavy, grid])))
        best = min(best, latest, key=lambda each: each.gap)
    if not best.gap < _WIDEST_GAP:
        raise InputError(
            f"under the {loss.name} loss, the minimax risk is only known to lie between {best.lower:.4g} and "
            f"{best.upper:.4g}. The search needs a smooth, strictly convex loss, such as squared error."
        )
    slack = best.upper * (1e-12 + 10 * game.error)
    return LeastFavourable(best.points, best.weights, float(best.lower - slack), float(best.upper + slack))


def _checked(target: Target, loss: Loss, low: float | None, high: float | None) -> tuple[float, float]:
    parameter, *others = target.model.parameters.values()
    if others or parameter.size or target.size or target.is_random:
        raise InputError(
            "the minimax rule is for a model with one unknown number, and a function of it as the target. "
            'For a bounded normal mean, use the model "normal" and give its sd.'
        )
    if loss.reads != ("estimate",) or loss.penalty:
        raise InputError(f"the minimax rule needs a smooth, strictly convex loss of an estimate, not {loss.name}.")
    loss.check(target)
    ends = []
    for name, given, default in (("low", low, parameter.low), ("high", high, parameter.high)):
        if given is None and not (np.isfinite(default) and parameter.closed):
            raise InputError(f"θ must lie in a closed, bounded interval. Give {name} = ….")
        with located(name):
            ends.append(parameter.check(default if given is None else np.asarray(given).item()))
            value = target.of({"theta": ends[-1]})
            if not np.isfinite(value):
                raise InputError(f"the target is not finite at θ = {ends[-1]:g}. Use a shorter interval.")
    if not ends[0] < ends[1]:
        raise InputError(f"low = {ends[0]:g} should be below high = {ends[1]:g}.")
    step = _INSIDE * (ends[1] - ends[0])
    for side, (name, inward) in enumerate((("low", step), ("high", -step))):
        try:
            loss.check_truth(target.of({"theta": ends[side]}))
        except InputError:
            # The loss may be infinite at the very end of the model's range, as under the weight 1/θ.
            ends[side] += inward * (ends[side] in (parameter.low, parameter.high))
            with located(name):
                loss.check_truth(target.of({"theta": ends[side]}))
    return ends[0], ends[1]


class _Attempt(NamedTuple):
    points: Array
    weights: Array
    lower: float
    upper: float
    peaks: Array
    """Where the Bayes rule's risk has its local maxima."""
    valleys: Array

    @property
    def gap(self) -> float:
        return float(np.nan_to_num((self.upper - self.lower) / self.upper, nan=np.inf)) if self.upper else 0.0


def _best_on(game: Game, points: Array) -> _Attempt:
    """The least favourable prior on `points`, with its bounds."""
    values, chances = game.values(points), game.chances(points)
    weights = _weights(game, values, chances)
    actions = game.best_reply(values, weights[:, None] * chances)
    grid = game.grid(0.1, 129)
    risks = game.risk(grid, actions)
    rises = np.diff(risks, prepend=-np.inf, append=-np.inf) > 0
    tops = np.flatnonzero(rises[:-1] & ~rises[1:])
    peaks, heights = refine(
        lambda theta: game.risk(theta, actions) / risks.max(), around(grid, tops), around(risks / risks.max(), tops)
    )
    own = game.risk(points, actions)
    upper = max(heights.max(initial=1) * risks.max(), own.max())
    return _Attempt(points, weights, float(weights @ own), float(upper), peaks, grid[~rises[:-1] & rises[1:]])


class _Reply(NamedTuple):
    """The Bayes rule against some weights."""

    weights: Array
    actions: Array
    losses: Array
    risks: Array

    def merit(self, barrier: float) -> float:
        return float(self.weights @ self.risks + barrier * np.log(self.weights).sum())


def _weights(game: Game, values: Array, chances: Array) -> Array:
    """Newton's method for the maximum of r(π) + μ·Σ log π, as μ falls. There R(θ) + μ/π is the same at every point."""

    def reply(weights: Array) -> _Reply:
        actions = game.best_reply(values, weights[:, None] * chances)
        losses = game.losses(values, actions)
        return _Reply(weights, actions, losses, np.einsum("ij,ij->i", chances, losses))

    count = len(values)
    now = reply(np.full(count, 1 / count))
    barrier = 0.1 * now.risks.max() / count
    slacks = barrier / now.weights
    for _ in range(_MOST_STEPS):
        weights, risks = now.weights, now.risks
        if not (gap := risks.max() - weights @ risks) > _AIM / 5 * risks.max():
            break
        if gap < 2 * count * barrier:
            barrier = 0.2 * min(barrier, gap / count)
        system = _curvature(game, values, chances, now) + np.diag(slacks / weights)
        slope = risks - weights @ risks + barrier / weights - count * barrier
        scale = system.diagonal() ** -0.5
        scaled = scale[:, None] * system * scale + 1e-14 * np.eye(count)
        toward, even = scale * np.linalg.solve(scaled, (scale * [slope, np.ones(count)]).T).T
        move = toward - even * toward.sum() / even.sum()
        length, least = 1 / max(1, (-move / weights).max() / 0.9), now.merit(barrier) - 1e-14 * risks.max()
        while not (trial := reply(weights + length * move)).merit(barrier) >= least + 0.1 * length * (slope @ move):
            if (length := length / 2) < 1e-6:
                return weights
        now = trial
        central = barrier / now.weights
        slacks = np.clip((barrier - slacks * move) / weights, central / 10, central * 100)
    return np.asarray(now.weights / now.weights.sum())


def _curvature(game: Game, values: Array, chances: Array, reply: _Reply) -> Array:
    """Minus the Hessian of r. Weight on θ moves each action by the loss's slope over its posterior curvature."""
    step = 1e-4 * np.ptp(values)
    step = np.minimum(step, 1e-3 * abs(reply.actions)) if values.min() > 0 else step
    below, above = (game.losses(values, reply.actions + side * step) for side in (-1, 1))
    bends = reply.weights @ (chances * (below - 2 * reply.losses + above))
    pulls = np.nan_to_num(chances * (above - below) / (2 * np.sqrt(bends)), posinf=0, neginf=0)
    return np.asarray(pulls @ pulls.T)


def _merged(game: Game, attempt: _Attempt) -> Array:
    """One point for each hill of the risk function that has any weight: its centre of mass."""
    hill = np.searchsorted(attempt.valleys, attempt.points)
    mass, moment = (np.bincount(hill, attempt.weights * power) for power in (1, attempt.points))
    centres = (moment / mass)[mass > 1e-6]
    for end in (game.low, game.high):
        centres[abs(centres - end) < 1e-6 * (game.high - game.low)] = end
    return centres if len(centres) > 1 else attempt.points


def _apart(game: Game, points: Array) -> Array:
    """`points` in order, with only the first of any that all but coincide."""
    return np.sort(points[np.unique(game.distance(points).round(6), return_index=True)[1]])
