"""An estimation problem on an interval, with its sample space made finite."""

from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError
from riskstudy.core.types import Array
from riskstudy.distributions.atoms import Atoms
from riskstudy.losses.base import Loss
from riskstudy.models.noise import RandomNoise, Variate
from riskstudy.models.protocols import HasCountStatistic, HasInformation, HasLikelihood, largest_count_of
from riskstudy.models.target import Target

LONGEST = 100
"""The longest interval, in standard errors."""
_SPACINGS = (1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64)
"""Of the normal scores of a continuous statistic: each is tried until one is close enough."""
_MOST_OUTCOMES = 4096
_BETWEEN_RULES = 3.0
"""Standard errors between the values of θ whose quadrature rules are pooled."""


class _Scores(RandomNoise):
    """The noise of a statistic that is made from one random number, at given normal scores."""

    def __init__(self, scores: Array) -> None:
        super().__init__(len(scores), np.random.default_rng(0))
        self._scores, self.used = scores, 0

    def _values(self, variate: Variate) -> Array:
        if variate.quantile is None or variate.width not in (None, 1) or self.used:
            raise _not_one_number()
        self.used += 1
        values = variate.quantile(special.ndtr(self._scores))
        return values if variate.width is None else values[:, None]


def _not_one_number() -> InputError:
    return InputError("the minimax rule needs a model whose sufficient statistic is one number, such as binomial.")


class Game:
    """Nature picks θ in [low, high]; the statistician picks an action for each outcome."""

    def __init__(self, target: Target, loss: Loss, low: float, high: float) -> None:
        self.model, self.target, self.loss, self.low, self.high = target.model, target, loss, low, high
        if self.model.n_statistic_values != 1:
            raise _not_one_number()
        # Points that crowd toward the ends, where the information may be infinite.
        self._thetas = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, 2001)) ** 2
        information = HasInformation.of(self.model).information({"theta": (self._thetas[1:] + self._thetas[:-1]) / 2})
        self._distances = np.append(0, np.cumsum(np.sqrt(information) * np.diff(self._thetas)))
        if not self._distances[-1] <= LONGEST:
            raise InputError(
                f"the interval is {self._distances[-1]:,.0f} standard errors long, and the limit is {LONGEST}. "
                "Use a shorter one, or a smaller sample."
            )
        for spacing in _SPACINGS:
            self._outcomes, self._log_weights = self._sample_space(np.arange(spacing / 2 - 7.5, 7.5, spacing))
            self.error = float(abs(self.chances(self.grid(0.3, 33)).sum(axis=1) - 1).max())
            """How far the probabilities are from adding to 1, which shows the error of the quadrature."""
            if self.error < 1e-9 or 2 * len(self._outcomes) > _MOST_OUTCOMES:
                break
        if not self.error < 1e-4:
            raise InputError("this model's likelihood is too rough for the minimax rule to be found.")

    def grid(self, step: float, least: int = 2) -> Array:
        """At least `least` values of θ from end to end, at most `step` standard errors apart."""
        count = max(int(np.ceil(self._distances[-1] / step)) + 1, least)
        inner = np.interp(np.linspace(0, self._distances[-1], count)[1:-1], self._distances, self._thetas)
        return np.concatenate([[self.low], inner, [self.high]])

    def distance(self, theta: Array) -> Array:
        """From the lower end, in standard errors."""
        return np.asarray(np.interp(theta, self._thetas, self._distances))

    def _sample_space(self, scores: Array) -> tuple[Any, Array | float]:
        """Outcomes, and the logs of the weights that turn likelihoods into probabilities."""
        model = self.model
        if largest_count_of(model) is not None:
            first, last = (HasCountStatistic.of(model).outcomes({"theta": end})[0] for end in (self.low, self.high))
            return np.arange(first[0], last[-1] + 1), 0.0
        # Each rule integrates its own θ's share of the pooled density, so the likelihood's constant cancels.
        centres = self.grid(_BETWEEN_RULES)
        noise = _Scores(np.tile(scores, len(centres)))
        outcomes = model.draw_statistic(noise, {"theta": np.repeat(centres, len(scores))})
        if not noise.used:
            raise _not_one_number()
        pooled = special.logsumexp(
            HasLikelihood.of(model).log_likelihood(outcomes, {"theta": centres[:, None]}), axis=0
        )
        return outcomes, np.tile(special.log_softmax(-(scores**2) / 2), len(centres)) - pooled

    def chances(self, theta: Array) -> Array:
        """The probability of each outcome: (θ, outcome)."""
        logs = HasLikelihood.of(self.model).log_likelihood(self._outcomes, {"theta": theta[:, None]})
        return np.asarray(np.exp(logs + self._log_weights))

    def values(self, theta: Array) -> Array:
        return np.asarray(self.target.of({"theta": theta}), dtype=float)

    def best_reply(self, values: Array, joint: Array) -> Array:
        """The Bayes action for each outcome, given the joint probabilities of the target's `values` and outcomes."""
        joint = joint + 1e-300
        return np.asarray(self.loss.bayes_action(Atoms(values[:, None], joint / joint.sum(axis=0))))

    def losses(self, values: Array, actions: Array) -> Array:
        """(θ, outcome)."""
        return self.loss(np.repeat(values, len(actions)), np.tile(actions, len(values))).reshape(len(values), -1)

    def risk(self, theta: Array, actions: Array) -> Array:
        flat = theta.ravel()
        risks = np.einsum("ij,ij->i", self.chances(flat), self.losses(self.values(flat), actions))
        return np.asarray(risks.reshape(theta.shape))
