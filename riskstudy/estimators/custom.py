"""A user's function as an estimator."""

from functools import partial
from typing import Any, ClassVar, Literal

from riskstudy.core.errors import InputError
from riskstudy.core.functions import Function, as_argument
from riskstudy.estimators.base import Estimator, Problem, Rule
from riskstudy.models.protocols import sphere_of

_ON_REQUEST: tuple[Literal["rng", "truth"], ...] = ("rng", "truth")


class CustomEstimator(Estimator):
    """Your own function of one data set, or of a batch. Other options reach it as keywords."""

    wraps_function: ClassVar[bool] = True

    function: Function
    options: dict[str, Any]
    vectorized: bool = False
    """It takes a batch of data sets along axis 0, and returns one result for each."""
    equivariant: bool = False
    """It commutes with rotations of normal means, which is checked, and then makes it much faster."""

    def rule(self, problem: Problem) -> Rule:
        function = self.function
        function.check_call(1, self.options, offered=("model", *_ON_REQUEST))
        options = {name: as_argument(value) for name, value in self.options.items()}
        if function.names("model"):
            options = {"model": problem.model} | options
        if self.equivariant and (sphere_of(problem.model) is None or not problem.target.is_theta):
            raise InputError('equivariant = true is for θ in the model "normal_means" with one sd. Leave it out.')
        return Rule(
            partial(function.call, **options) if options else function.call,
            reads="observations",
            function=function,
            looped=not self.vectorized,
            equivariant=self.equivariant,
            needs=frozenset(name for name in _ON_REQUEST if function.names(name) and name not in options),
        )
