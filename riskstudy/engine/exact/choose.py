"""Choosing the frame for a bound rule."""

from collections.abc import Sequence

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import Params
from riskstudy.engine.exact.domains import SIMULATE, IntegrationDomain, NormalPrior, is_blind, rules_of
from riskstudy.engine.exact.noise_domain import NoiseDomain
from riskstudy.engine.exact.radial_domain import RadialDomain
from riskstudy.engine.job import BoundRule, Scenario, radial_losses


def domain_for(scenario: Scenario, bound_rule: BoundRule, truths: Sequence[Params], squared: bool) -> IntegrationDomain:
    """The frame with the fewest axes, for squared error in θ or for anything, or an `InputError` that says why not."""
    if any("rng" in rule.needs or (rule.function and rule.function.draws_globally) for rule in rules_of(bound_rule)):
        raise InputError(f"its decisions are random, so its risk is no integral over the data. {SIMULATE}")
    normal = _normal_prior(scenario, bound_rule) if squared else None
    symmetric = squared and radial_losses(bound_rule.rule, scenario) and not bound_rule.fallback
    kind = RadialDomain if symmetric and (normal or not scenario.prior) else NoiseDomain
    return kind(scenario, bound_rule, truths, normal)


def _normal_prior(scenario: Scenario, bound_rule: BoundRule) -> NormalPrior | None:
    """A normal prior on normal means, where θ can be integrated out of squared error by hand."""
    sphere, normal = scenario.sphere, scenario.prior and scenario.prior.theta_normal()
    if not (sphere and normal and is_blind(bound_rule)) or np.ptp(normal[1]):
        return None
    sd = float(np.hypot(sphere.sd, np.max(normal[1])))
    share = (float(np.max(normal[1])) / sd) ** 2
    return NormalPrior(np.broadcast_to(normal[0], sphere.p), sd, share, sphere.p * share * sphere.sd**2)
