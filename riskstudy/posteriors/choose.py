"""Choosing how to compute a posterior."""

import pkgutil
from typing import Any, get_args

from riskstudy.core.errors import InputError, unknown
from riskstudy.models.base import Model
from riskstudy.posteriors.base import Method, Updater
from riskstudy.posteriors.conjugate import conjugate_updater, prior_kernel
from riskstudy.priors.joint import Independent, Joint, bind


def updater(model: Model, prior: Any, method: Method = "auto") -> Updater:
    """What turns batches of the model's statistics into posteriors, or an `InputError` that says why nothing can.

    `prior` is a `Prior`, its config value, or a `Joint`.
    """
    if method not in get_args(Method):
        raise unknown("method", method, get_args(Method))
    if not model.has_likelihood:
        raise InputError(
            'this model has no likelihood, so it has no posterior. Give it log_likelihood = "file.py:name".'
        )
    joint = prior if isinstance(prior, Joint) else bind(prior, model)
    found: Updater = pkgutil.resolve_name(joint.updater)(joint, method)
    return found


def for_independent(joint: Independent, method: Method) -> Updater:
    if method in ("auto", "closed_form") and list(joint.beliefs) == ["theta"] and prior_kernel(joint):
        return conjugate_updater(joint)
    raise InputError("this prior is not conjugate for this model.")
