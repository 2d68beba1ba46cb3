"""What the models of a sample with a one-number sufficient statistic share."""

from pydantic import PositiveInt

from riskstudy.models.parameter import Parameter
from riskstudy.models.protocols import HasConjugatePrior, HasNewObservation, HasSufficientStatistic


class Summarised(HasSufficientStatistic, HasConjugatePrior, HasNewObservation):
    """n independent observations, whose law has one positive parameter and whose statistic is one number."""

    n: PositiveInt
    """The sample size."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"theta": Parameter(low=0)}

    @property
    def n_values(self) -> int:
        return self.n

    @property
    def n_statistic_values(self) -> int:
        return 1
