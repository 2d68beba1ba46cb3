"""Choosing the frame for a contender."""

from collections.abc import Sequence

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.exact.frames import SIMULATE, Frame, NormalPrior, is_blind, rules_of
from riskstudy.engine.exact.noise_frame import NoiseFrame
from riskstudy.engine.exact.radial_frame import RadialFrame
from riskstudy.engine.job import Contender, Scenario, radial_losses


def frame_for(scenario: Scenario, contender: Contender, truths: Sequence[Params], squared: bool) -> Frame:
    """The frame with the fewest axes, for squared error in θ or for anything, or an `InputError` that says why not."""
    if any("rng" in rule.needs or (rule.function and rule.function.draws_globally) for rule in rules_of(contender)):
        raise InputError(f"its decisions are random, so its risk is no integral over the data. {SIMULATE}")
    normal = _normal_prior(scenario, contender) if squared else None
    symmetric = squared and radial_losses(contender.rule, scenario) and not contender.fallback
    kind = RadialFrame if symmetric and (normal or not scenario.prior) else NoiseFrame
    return kind(scenario, contender, truths, normal)


def _normal_prior(scenario: Scenario, contender: Contender) -> NormalPrior | None:
    """A normal prior on normal means, where θ can be integrated out of squared error by hand."""
    sphere, normal = scenario.sphere, scenario.prior and scenario.prior.theta_normal()
    if not (sphere and normal and is_blind(contender)) or np.ptp(normal[1]):
        return None
    sd = float(np.hypot(sphere.sd, np.max(normal[1])))
    share = (float(np.max(normal[1])) / sd) ** 2
    return NormalPrior(np.broadcast_to(normal[0], sphere.p), sd, share, sphere.p * share * sphere.sd**2)
