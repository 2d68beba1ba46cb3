"""The back ends that have no random error: formulas and sums, and quadrature for up to two unknown numbers."""

import math
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.models.count_means import CountMeans
from riskstudy.models.protocols import HasLikelihood, conjugacy_of
from riskstudy.posteriors.backend import Backend
from riskstudy.posteriors.base import NUMBERS_A_BATCH, Posterior
from riskstudy.posteriors.collapsed import CollapsedPosterior, can_collapse
from riskstudy.posteriors.conjugate import ConjugatePosterior, is_conjugate
from riskstudy.posteriors.mixtures import DiscretePosterior, MixturePosterior, PointPosterior
from riskstudy.posteriors.normal_sample import NormalSamplePosterior, sd_power
from riskstudy.posteriors.quadrature import QuadraturePosterior
from riskstudy.posteriors.sample_grid import SampleGrid
from riskstudy.posteriors.shift_grid import ShiftGrid, shifts_in
from riskstudy.posteriors.trapezoid import TrapezoidPosterior
from riskstudy.posteriors.unnormalised import FromDensity, UnnormalisedPosterior
from riskstudy.posteriors.vectors import Repacked
from riskstudy.priors.joint import Independent
from riskstudy.priors.scalar import ScalarPrior

_EVALUATIONS_BY_FORMULA, _EVALUATIONS_BY_QUADRATURE = 4, 300


def solve(density: UnnormalisedPosterior, formulas: bool = True) -> FromDensity:
    """The posterior, using closed forms where there are any if `formulas`.

    Each case hands simpler ones back to this function: a mixture its components, and a pair of parameters the one
    at each value of the other.
    """
    by_cases = partial(_solve_by_cases, formulas=formulas)
    if density.simulated and shifts_in(density.joint):
        return TrapezoidPosterior(density, lambda whole: by_cases(replace(whole, simulated=False)), ShiftGrid, by_cases)
    return by_cases(density)


def _solve_by_cases(density: UnnormalisedPosterior, formulas: bool) -> FromDensity:
    joint, simpler = density.joint, partial(solve, formulas=formulas)
    for name, prior in joint.scalar_priors.items():
        if prior.parts:
            return MixturePosterior(density, name, simpler)
        if prior.discrete:
            return DiscretePosterior(density, name, simpler)
    if not joint.scalar_priors:
        return PointPosterior(density)
    if formulas and is_conjugate(joint):
        return ConjugatePosterior(density)
    if formulas and sd_power(joint) is not None:
        return NormalSamplePosterior(density)
    adaptive = partial(QuadraturePosterior, solve=simpler)
    smooth = (density.simulated or not joint.opaque) and density.model.kinks(density.statistic) is None
    if formulas and can_collapse(joint):
        general = partial(CollapsedPosterior, solve=adaptive)
        shared = smooth and SampleGrid.suits(density)
        return TrapezoidPosterior(density, general, SampleGrid) if shared else general(density)
    if smooth and SampleGrid.suits(density):
        return TrapezoidPosterior(density, adaptive, SampleGrid, partial(TrapezoidPosterior, adaptive=adaptive))
    return TrapezoidPosterior(density, adaptive) if smooth else adaptive(density)


def in_closed_form(joint: Independent) -> bool:
    """Whether `solve` needs no quadrature."""
    return sd_power(joint) is not None or all(
        part.discrete or (name == "theta" and conjugacy_of(joint.model) in part.kernels)
        for name, prior in joint.scalar_priors.items()
        for _, part in prior.components
    )


class Quadrature(Backend):
    """Numerical integration. Unless it was asked for by name, it takes closed forms for any parts that have them."""

    name: ClassVar[str] = "quadrature"
    automatic: ClassVar[bool] = True

    @property
    def _formulas(self) -> bool:
        return not self.requested

    def check(self) -> None:
        if self.dimension > 2:
            raise InputError(
                f'quadrature takes one or two unknown numbers, and here are {self.dimension}. Use "importance".'
            )
        if self.dimension == 2 and HasLikelihood.of(self.joint.model).why_no_mle and not self._holds_a_ridge:
            raise InputError(
                "under this prior, separated data leave a ridge that quadrature cannot follow. "
                'Use "importance", or a normal prior.'
            )

    @property
    def _holds_a_ridge(self) -> bool:
        """Whether the prior falls soon enough where the likelihood does not. A heavy tail takes seconds a data set."""
        priors = self.joint.scalar_priors.values()
        quick = all("normal" in prior.kernels or prior.has_atoms for prior in priors)
        return self.joint.proper and (quick or self.requested)

    def evaluations(self) -> float | None:
        parameters = self.joint.model.parameters
        return math.prod(
            self._evaluations_of(name, prior) ** (1 if self.by_coordinate else parameters[name].size or 1)
            for name, prior in self.joint.scalar_priors.items()
        )

    def _evaluations_of(self, name: str, prior: ScalarPrior) -> int:
        if prior.law is not None and prior.discrete:
            return len(prior.law.atoms()[0])
        conjugate = self._formulas and name == "theta" and conjugacy_of(self.joint.model) in prior.kernels
        return len(prior.components) * (_EVALUATIONS_BY_FORMULA if conjugate else _EVALUATIONS_BY_QUADRATURE)

    @property
    def most_rows(self) -> int | None:
        """Rules can share a grid only if they take the same batches, whatever their questions."""
        return NUMBERS_A_BATCH if self.simulated and shifts_in(self.joint) else None

    @property
    def saving_on_summaries(self) -> int:
        """Two numbers have them from one grid, and all else from a quadrature within a quadrature. A sample of
        shifts calls a user's prior for a few rows in each batch. Many counts need them once for each distinct one."""
        if isinstance(self.joint.model, CountMeans):
            return 32
        if self.joint.opaque and not self.simulated:
            return 1
        return 32 if self.dimension == 2 or (self.joint.opaque and shifts_in(self.joint)) else 1

    def posterior(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> Posterior:
        solver = partial(solve, formulas=self._formulas)
        return Repacked(density, solver) if self.has_vector and not self.by_coordinate else solver(density)


class ClosedForm(Quadrature):
    """Formulas and finite sums: the cases of `solve` that need no quadrature."""

    name: ClassVar[str] = "closed_form"

    @property
    def _formulas(self) -> bool:
        return True

    @property
    def by_coordinate(self) -> bool:
        return super().by_coordinate and not is_conjugate(self.joint)

    @property
    def saving_on_summaries(self) -> int:
        return 1

    def check(self) -> None:
        numbers = self.by_coordinate or not self.has_vector
        if not (is_conjugate(self.joint) or (numbers and in_closed_form(self.joint))):
            raise InputError(
                'this model and prior have no posterior in closed form. Leave method out, or use "quadrature".'
            )

    def evaluations(self) -> float | None:
        return None if is_conjugate(self.joint) else super().evaluations()

    def posterior(self, density: UnnormalisedPosterior, rng: np.random.Generator) -> Posterior:
        return solve(density)
