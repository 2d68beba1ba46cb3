"""Stein's unbiased risk estimate for normal means (Stein, 1981).

If y ~ N(θ, diag(sd²)) and δ is almost differentiable, E‖δ(y) − θ‖² is the mean of
‖δ(y) − y‖² + 2·Σ sd_i²·∂δ_i/∂y_i − Σ sd_i², which holds no θ. The derivatives are central differences, so any rule
will do. The identity fails for a rule that jumps, so jumps are looked for first.
"""

from typing import Any

import numpy as np
from scipy import special

from riskstudy.core.errors import InputError, located
from riskstudy.core.types import Array
from riskstudy.engine.arithmetic import steady_arithmetic
from riskstudy.engine.decisions.apply import apply
from riskstudy.engine.job import BoundRule
from riskstudy.engine.prepare import prepare
from riskstudy.engine.risk import Risk
from riskstudy.engine.samplers.streams import any_noise, piece_rows
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.sums.bands import ALPHA
from riskstudy.engine.sums.tails import unseen
from riskstudy.estimators.base import Estimator
from riskstudy.losses.distance import Squared
from riskstudy.models.normal_means import NormalMeans
from riskstudy.models.sphere import squared_length
from riskstudy.models.target import Target

_STEP = 1e-4
"""In sds, as is the least jump."""
_LEAST_JUMP = 1e-3
_ZOOMS = 8
_MOST_COORDINATES = 2048
_PROBES_ON_ONE = 64


class Stein:
    """The estimate for one rule."""

    def __init__(self, bound_rule: BoundRule, model: NormalMeans) -> None:
        self._bound_rule, self._p, self._sd = bound_rule, model.p, model.noise_sds

    def _decide(self, y: Array) -> Array:
        """The estimates, with NaN where the rule fails."""
        rule, estimates = self._bound_rule.rule, np.full(y.shape, np.nan)
        step = min(piece_rows(self._p), rule.batch or len(y))
        for start in range(0, len(y), step):
            part = np.asfortranarray(y[start : start + step])
            decisions = apply(rule, part, any_noise(len(part)), (self._p,))
            estimates[start : start + step] = decisions.parts.get("estimate", np.nan)
        return estimates

    def obstacle(self, y: Array, rng: np.random.Generator) -> str:
        """Why the identity does not hold for this rule, judging by data near the rows of `y`; or nothing."""
        rule, singularity = self._bound_rule.rule, self._bound_rule.singularity
        if not rule.deterministic:
            return "it is random, or sees the truth"
        if singularity and singularity.pole.codimension <= 2:
            return "it blows up where the data can come too close"
        for row in y:
            shift = self._sd * rng.standard_normal(self._p)
            one = 6 * np.where(np.arange(self._p) == rng.integers(self._p), self._sd + abs(row) / 3, 0)
            for start, end in ((0.05 * shift, 2 * row + 3 * shift), (row - shift, row + shift), (row - one, row + one)):
                if self._jumps_between(start, end):
                    return "it jumps"
        return ""

    def _jumps_between(self, start: Array, end: Array) -> bool:
        """Zoom in on the roughest part of a segment. A corner fades as the steps shrink, and a jump does not."""
        count, sizes = 65, []
        for _ in range(_ZOOMS):
            y = start + np.linspace(0, 1, count)[:, None] * (end - start)
            bends = np.nan_to_num(abs(np.diff(self._decide(y) / self._sd, 2, axis=0)).max(axis=1))
            worst = int(bends.argmax())
            sizes.append(bends[worst])
            if sizes[-1] < _LEAST_JUMP:
                return False
            start, end, count = y[worst], y[worst + 2], 18
        # What keeps growing is a pole, as where James-Stein's centre lies on the segment.
        return bool(sizes[-1] < 3 * sizes[-2])

    def estimates(self, y: Array, probes: int, rng: np.random.Generator) -> Array:
        """The estimate for each row of `y`.

        With fewer `probes` than coordinates, the sum of derivatives is itself estimated without bias, along random
        signs (Hutchinson, 1989).
        """
        exact, sd = probes >= self._p, self._sd
        probes = min(probes, self._p)
        slopes, step = np.zeros(len(y) * probes), piece_rows(self._p)
        for start in range(0, len(slopes), step):
            row, probe = np.divmod(np.arange(start, min(start + step, len(slopes))), probes)
            signs = probe[:, None] == np.arange(self._p) if exact else rng.choice([-1.0, 1.0], (len(row), self._p))
            way = sd * signs
            change = self._decide(y[row] + _STEP * way) - self._decide(y[row] - _STEP * way)
            slopes[start : start + step] = np.einsum("ij,ij->i", way, change) / (2 * _STEP)
        divergence = slopes.reshape(len(y), probes).sum(axis=1) / (1 if exact else probes)
        return np.asarray(squared_length(self._decide(y) - y) + 2 * divergence - sd @ sd)


def agreement(values: Array, error: float, risk: Risk, reach: float) -> tuple[str | None, str | None]:
    """Whether a risk and the mean of Stein's estimates agree within `reach` errors, or else why none can tell."""
    if not np.isfinite(error):
        return None, "it fails on some data"
    spread = abs(values - np.median(values))
    if (hidden := unseen(spread, len(values))) == np.inf:
        return None, "Stein's estimate has a heavy tail"
    # Five events too rare to have been drawn, each worth the whole risk, could have moved the mean this far.
    rare = 5 * abs(risk.estimate) / len(values)
    own = max(risk.upper - risk.estimate, risk.estimate - risk.lower) / -special.ndtri(ALPHA / 2)
    allowed = reach * np.hypot(error, own) + hidden + rare
    return "agrees" if abs(values.mean() - risk.estimate) <= allowed else "differs", None


def sure(estimator: Any, data: Any, sd: Any = 1.0) -> float:
    """Stein's unbiased estimate of an estimator's total squared error, from one vector of normal observations.

    Parameters
    ----------
    estimator
        Anything that `[estimators]` takes. A rule that jumps, or draws random numbers, is refused.
    data : array_like
        One observation of each mean.
    sd : float or array_like
        Their known sd, or one for each.

    Returns
    -------
    float

    Examples
    --------
    >>> import riskstudy as rs
    >>> round(rs.sure("james_stein", [1, 2, 2, 0, 0]), 6)  # p − (p − 2)²/‖y‖²
    4.0
    """
    model = NormalMeans(p=max(np.size(np.asarray(data, dtype=object)), 1), sd=sd)
    y = model.observed(data)
    scenario, rng = Scenario(model, Target.parse("theta", model), (Squared(),)), np.random.default_rng(0)
    with located("estimator"), steady_arithmetic():
        stein = Stein(prepare(Estimator.parse(estimator), scenario, [{"theta": y[0]}]), model)
        if reason := stein.obstacle(y, rng):
            raise InputError(f"{reason}, so Stein's estimate does not hold for it. Simulate its risk instead.")
        value = float(stein.estimates(y, model.p if model.p <= _MOST_COORDINATES else _PROBES_ON_ONE, rng)[0])
        if not np.isfinite(value):
            raise InputError("it gives no finite estimate on these data, or on some very near them.")
    return value
