"""Simulation studies of decision-theoretic risk.

Public names load on first use, so that the command line starts at once and workers skip pandas. The imports
below are the one list of them: type checkers follow them, and `__getattr__` reads them.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskstudy import estimators as estimators
    from riskstudy import losses as losses
    from riskstudy import models as models
    from riskstudy import priors as priors
    from riskstudy.analysis.sure import sure as sure
    from riskstudy.checks.estimator import check_estimator as check_estimator
    from riskstudy.checks.loss import check_loss as check_loss
    from riskstudy.checks.model import check_model as check_model
    from riskstudy.checks.prior import check_prior as check_prior
    from riskstudy.core.errors import InputError as InputError
    from riskstudy.data.fit import fit as fit
    from riskstudy.engine.observed import estimate as estimate
    from riskstudy.estimators.base import Estimator as Estimator
    from riskstudy.estimators.base import Problem as Problem
    from riskstudy.estimators.base import Rule as Rule
    from riskstudy.estimators.minimax.solve import least_favourable as least_favourable
    from riskstudy.losses.base import Loss as Loss
    from riskstudy.models.base import Model as Model
    from riskstudy.models.noise import Noise as Noise
    from riskstudy.models.parameter import Parameter as Parameter
    from riskstudy.models.protocols import HasConjugatePrior as HasConjugatePrior
    from riskstudy.models.protocols import HasCountStatistic as HasCountStatistic
    from riskstudy.models.protocols import HasDerivatives as HasDerivatives
    from riskstudy.models.protocols import HasIndependentCoordinates as HasIndependentCoordinates
    from riskstudy.models.protocols import HasInformation as HasInformation
    from riskstudy.models.protocols import HasLikelihood as HasLikelihood
    from riskstudy.models.protocols import HasNewObservation as HasNewObservation
    from riskstudy.models.protocols import HasNormalNoise as HasNormalNoise
    from riskstudy.models.protocols import HasSufficientStatistic as HasSufficientStatistic
    from riskstudy.models.protocols import HasUnbiasedMle as HasUnbiasedMle
    from riskstudy.models.protocols import NaturalParameters as NaturalParameters
    from riskstudy.models.simulated import Simulated as Simulated
    from riskstudy.models.target import Target as Target
    from riskstudy.posteriors.bayes_factor_bounds import bayes_factor_bound as bayes_factor_bound
    from riskstudy.posteriors.bayes_factor_bounds import null_probability_bound as null_probability_bound
    from riskstudy.posteriors.bayes_factors import bayes_factor as bayes_factor
    from riskstudy.posteriors.single import posterior as posterior
    from riskstudy.priors.base import Prior as Prior
    from riskstudy.report import plot as plot
    from riskstudy.study.results import Results as Results
    from riskstudy.study.storage import read_results as read_results
    from riskstudy.study.study import Study as Study
    from riskstudy.study.study import load as load

__version__ = "0.4.0"

_HOMES = {
    alias.name: node.module
    for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
    if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(__name__)
    for alias in node.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = import_module(_HOMES[name])
    return import_module(f".{name}", home.__name__) if hasattr(home, "__path__") else getattr(home, name)


def __dir__() -> list[str]:
    return __all__
