"""Simulation studies of decision-theoretic risk.

Public names load on first use, so that the command line starts at once and workers skip pandas.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_MODULES = {
    "estimators": "estimators",
    "losses": "losses",
    "models": "models",
    "plot": "report.plot",
    "priors": "priors",
}
_NAMES = {
    "InputError": "core.errors",
    "Results": "study.results",
    "Study": "study.study",
    "bayes_factor": "posteriors.bayes_factors",
    "bayes_factor_bound": "posteriors.bayes_factor_bounds",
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
