"""The James-Stein family."""

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.estimators.base import Estimator, Pole, Problem, Rule
from riskstudy.estimators.plug_in import for_any_target
from riskstudy.estimators.shrinkage.common import Center, fixed_point
from riskstudy.estimators.spherical import require_sphere, stein_rule


class JamesStein(Estimator):
    """Shrinks normal means toward a centre c: c + (1 − a·sd²/‖y − c‖²)(y − c) (James and Stein, 1961).

    Under squared error it dominates the MLE just when 0 < a < 2(p − 2), with p − 3 in place of p − 2 when the
    centre is the mean of the data.
    """

    a: float | None = None
    """How hard to shrink. The default is the best: p − 2, or p − 3 toward the mean."""
    positive_part: bool = False
    """Stop at the centre where the plain form would overshoot it."""
    center: Center = 0.0
    """A number, a list with one for each mean, or "mean" for the mean of the data."""

    @for_any_target
    def rule(self, problem: Problem) -> Rule:
        sphere = require_sphere(problem, "james_stein")
        p = sphere.p
        if self.center != "mean":
            pole = Pole(fixed_point(self.center, p))
        elif p > 1:
            pole = Pole(np.zeros(p), np.full((p, 1), p**-0.5))
        else:
            raise InputError('center = "mean" needs two means or more. Add when = "$p >= 2", or give a number.')
        return stein_rule(sphere, pole, pole.codimension - 2 if self.a is None else self.a, self.positive_part)
