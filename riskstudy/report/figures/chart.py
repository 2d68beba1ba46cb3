"""What a figure of values against a factor shows, apart from how it is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.markers import CARETUPBASE

from riskstudy.report.figures.sheet import Panel, Sheet
from riskstudy.report.rows import NAN, Row

FLAGS: dict[str, Any] = {"Infinite": "^", "Minus infinity": "v", "Failed": "x", "Off the scale": CARETUPBASE}


@dataclass
class Chart:
    """Rows with an `estimate`, and perhaps `lower`, `upper`, `exact` and `status`, and how to show them."""

    rows: list[Row]
    factors: Sequence[str]
    x: str | None
    """With none, each estimator is a lollipop."""
    title: str
    label: str
    """What the values are."""
    name: str = ""
    """The figure's name in `[report]`."""
    rule: float | None = None
    """A value to draw a line at."""
    rule_name: str = ""
    signed: bool = False
    """Whether the values are gaps from zero."""
    log: bool | None = None
    """Whether the scale is logarithmic, unless the options say. By default, where one curve dwarfs another."""
    log_x: bool = False
    bands: str = "95% bands"
    notes: list[str] = field(default_factory=list)
    extra: Callable[[Sheet, Panel, list[Row]], None] | None = None
    """Draws more on each panel."""
    ceiling: Callable[[list[Row]], float] | None = None
    """The most that a panel with these rows shows."""
    floor: float = 0
    """The share of each panel to keep free at the bottom, for that."""


class Series:
    """One line of one panel."""

    def __init__(self, look: str, rows: Sequence[Row], x: Sequence[float], place: int, total: int) -> None:
        self.look, self.place, self.total = look, place, total
        order = np.argsort(x)
        rows = [rows[min(at, len(rows) - 1)] for at in order]  # One row makes a level line.
        self.x = np.array(x, dtype=float)[order]
        numbers = [[row.get(name, NAN) for name in ("estimate", "lower", "upper", "exact")] for row in rows]
        self.estimate, self.lower, self.upper, exact = np.array(numbers, dtype=float).T
        finite = np.isfinite(self.estimate)
        self.exact = np.where(finite & np.isfinite(exact), exact, np.nan)
        self.open = finite & (self.upper == np.inf)
        failed = np.array([row.get("status") == "failed" for row in rows])
        flags = zip(FLAGS, (self.estimate == np.inf, self.estimate == -np.inf, failed), strict=False)
        self.flags = {name: where for name, where in flags if where.any()}
        self.estimate = np.where(finite, self.estimate, np.nan)
        self.line = self.estimate
        """What the line passes through."""
        self.top = np.inf
        """The most of it that need be in view."""
