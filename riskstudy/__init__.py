"""Simulation studies of decision-theoretic risk.

Public names load on first use, so that the command line starts at once and workers skip pandas.
"""

from importlib import import_module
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

__version__ = "0.3.0"

_MODULES = {
    "estimators": "estimators",
    "losses": "losses",
    "models": "models",
    "plot": "report.plot",
    "priors": "priors",
}
_NAMES = {
    "Estimator": "estimators.base",
    "HasConjugatePrior": "models.protocols",
    "HasCountStatistic": "models.protocols",
    "HasDerivatives": "models.protocols",
    "HasIndependentCoordinates": "models.protocols",
    "HasInformation": "models.protocols",
    "HasLikelihood": "models.protocols",
    "HasNewObservation": "models.protocols",
    "HasNormalNoise": "models.protocols",
    "HasSufficientStatistic": "models.protocols",
    "HasUnbiasedMle": "models.protocols",
    "InputError": "core.errors",
    "Loss": "losses.base",
    "Model": "models.base",
    "NaturalParameters": "models.protocols",
    "Noise": "models.noise",
    "Parameter": "models.parameter",
    "Prior": "priors.base",
    "Problem": "estimators.base",
    "Results": "study.results",
    "Rule": "estimators.base",
    "Study": "study.study",
    "Simulated": "models.simulated",
    "Target": "models.target",
    "bayes_factor": "posteriors.bayes_factors",
    "bayes_factor_bound": "posteriors.bayes_factor_bounds",
    "check_estimator": "checks.estimator",
    "check_loss": "checks.loss",
    "check_model": "checks.model",
    "check_prior": "checks.prior",
    "estimate": "engine.observed",
    "fit": "data.fit",
    "least_favourable": "estimators.minimax.solve",
    "load": "study.study",
    "null_probability_bound": "posteriors.bayes_factor_bounds",
    "posterior": "posteriors.single",
    "read_results": "study.storage",
    "sure": "analysis.sure",
}
__all__ = [*_MODULES, *_NAMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _NAMES:
        return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
