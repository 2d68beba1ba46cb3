"""The contract of a prior."""

from typing import Any

import numpy as np
from scipy import integrate, stats

from riskstudy.checks.common import checking, require
from riskstudy.engine.samplers.streams import Streams
from riskstudy.engine.trials.model import agree
from riskstudy.models.base import Model
from riskstudy.priors.base import Prior
from riskstudy.priors.joint import Independent
from riskstudy.priors.scalar import ScalarPrior

_DRAWS = 2000


def check_prior(prior: Any, model: Any) -> None:
    """Test that a prior keeps its contract on the parameters of a model.

    Its density must act on each number by itself. If it is proper, its draws must be repeatable, have the parameters'
    shapes and ranges, and follow that density.

    Parameters
    ----------
    prior : Prior
        An instance, a function, or a config value.
    model : Model
        A model whose parameters it fits.

    Raises
    ------
    InputError
        For the first broken promise, with what to mend.

    Examples
    --------
    >>> import riskstudy as rs
    >>> rs.check_prior(rs.priors.Beta(a=2, b=3), rs.models.Binomial(n=10))
    """
    prior, model = Prior.parse(prior), Model.parse(model)
    with checking(prior):
        joint = prior.joint(model)
        separate = joint.scalar_priors if isinstance(joint, Independent) and joint.normalised else {}
        for scalar_prior in separate.values():
            _check_density(scalar_prior)
        if not joint.proper:
            return
        draws, again = (joint.draw(Streams("check").window(0, _DRAWS)) for _ in range(2))
        for name, parameter in model.parameters.items():
            values, shape = np.asarray(draws[name]), (_DRAWS, *parameter.shape)
            require(values.shape == shape, f"its draws of {name} have the shape {values.shape}, and not {shape}.")
            require(
                agree(values, again[name]), "its draws cannot be repeated. Use only the generator that it is given."
            )
            inside = (parameter.low <= values) & (values <= parameter.high)
            require(inside, f"it draws values of {name} outside {parameter.interval}.")
            if name in separate and (law := separate[name].law) is not None and not separate[name].has_atoms:
                p_value = stats.kstest(law.cdf(values.reshape(_DRAWS, -1)[:, 0]), "uniform").pvalue
                require(p_value > 1e-8, f"its draws of {name} do not follow its density. Correct the sampler.")


def _check_density(prior: ScalarPrior) -> None:
    if prior.has_atoms:
        return
    require(not np.isnan(prior.log_density(prior.landmarks)).any(), "its log density is NaN inside its support.")
    if prior.law is not None:
        low, high = prior.law.quantile(np.array([0.3, 0.7]))
        mass, error, *_ = integrate.quad(
            lambda x: np.exp(prior.log_density(np.array([x])))[0], low, high, full_output=1
        )
        require(abs(mass - 0.4) < 1e-3 + error, "its log density is not that of its distribution.")
