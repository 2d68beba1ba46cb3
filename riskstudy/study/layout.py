"""What a reader of the tables needs to know about the study's shape. It is stored in the manifest."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Layout:
    title: str
    factors: dict[str, list[Any]]
    """The levels of each factor of `[grid]`, as the tables show them."""
    space: list[str]
    """The factors that span the parameter space."""
    tuning: list[str]
    """Estimators' own factors, whose columns are empty for other estimators."""
    families: dict[str, str]
    """For each estimator's label, in order, the line of `[estimators]` that it came from."""
    losses: list[str]
    priors: list[str]
    oracles: list[str]
    reference: str
    """The estimator that the table of differences is against."""
    direction: str
    """Which way a vector θ points, in words; empty for a number."""
    directional: dict[str, list[str]]
    """For each loss, the estimators whose risk depends on that direction."""
    target: str
    method: str
    level: float
    tolerance: float
    report: dict[str, Any]
    """The `[report]` table."""
    target_column: str | None = None
    """With `[targets]`, the column that holds their labels. It is the last of `factors`."""

    @property
    def estimators(self) -> list[str]:
        return list(self.families)

    @property
    def targets(self) -> list[str]:
        """The labels of `[targets]`, if the study has that table."""
        return self.factors[self.target_column] if self.target_column else []
