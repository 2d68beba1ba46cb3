"""Finding a scipy.stats family by name, checking its options, and refusing the few that cannot serve."""

import difflib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from riskstudy.core.errors import InputError, unknown

_COMMON = ["beta", "cauchy", "chi2", "expon", "gamma", "laplace", "logistic", "norm", "t"]
_ALSO_KNOWN_AS = {
    "normal": "norm",
    "exponential": "expon",
    "student_t": "t",
    "lognormal": "lognorm",
    # SciPy's `vonmises` repeats itself along the whole line. This is its one turn, from −π to π.
    "vonmises": "vonmises_line",
}
TOO_SLOW = {
    "irwinhall": 'Use "triang" for a sum of two, or "norm" for more',
    "ksone": 'Use "rayleigh", its limit',
    "kstwo": 'Use "kstwobign", its limit',
    "levy_stable": 'Use "cauchy", "levy" or "norm", its special cases, or "t"',
    "studentized_range": 'Use "f" or "gamma"',
}
"""Families whose density takes SciPy from a hundred to many thousand times as long as others', and what to do."""


@lru_cache(maxsize=256, typed=True)
def _freeze(family: Any, **options: float) -> Any:
    return family(**options)


def frozen(name: str, options: Mapping[str, Any], discrete: bool = False) -> Any:
    """The scipy.stats distribution with this name and these options, or an `InputError`."""
    stats = scipy.stats  # It is imported on first use, which takes half a second.
    kinds = (stats.rv_continuous, stats.rv_discrete) if discrete else stats.rv_continuous
    family = getattr(stats, _ALSO_KNOWN_AS.get(name, name), None)
    if not isinstance(family, kinds):
        names = [key for key, value in vars(stats).items() if isinstance(value, kinds)]
        what = "scipy.stats family" if discrete else "continuous scipy.stats family"
        raise unknown(what, name, difflib.get_close_matches(name, names) or _COMMON)
    if name in TOO_SLOW:
        raise InputError(
            f"the {name} family is too slow for a study: SciPy works its density out one value at a time. "
            f"{TOO_SLOW[name]}, or draw from it in a function of your own."
        )
    if name == "poisson_binom":
        raise InputError('the poisson_binom family takes a list, and options here are numbers. Use "discrete".')
    shapes = family.shapes.split(", ") if family.shapes else []
    allowed = [*shapes, "loc"] + ["scale"] * isinstance(family, stats.rv_continuous)
    for key, value in options.items():
        if key not in allowed:
            raise unknown(f"option of the {name} family named", key, allowed)
        if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
            raise InputError(f"{key} = {value!r} should be a number.")
    for key in shapes:
        if key not in options:
            raise InputError(f'the {name} family needs the option "{key}". Add {key} = ….')
    law = _freeze(family, **options)
    if np.isnan(law.support()).any():
        given = ", ".join(f"{key} = {value:g}" for key, value in options.items())
        raise InputError(f"the {name} family does not allow {given}. See scipy.stats.{family.name} for the ranges.")
    return law
