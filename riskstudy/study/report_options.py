"""The `[report]` table of a config."""

from typing import ClassVar

from riskstudy.core.validated import Validated


class ReportOptions(Validated):
    """What the figures show. The defaults come from the study's shape."""

    noun: ClassVar[str] = "key"

    x: str | None = None
    """The factor that curves run along. By default, the parameter space."""
    reference: str | None = None
    """The estimator that differences and ratios are taken against. By default, the first."""
