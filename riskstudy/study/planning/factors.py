"""The factors of a grid, and their levels."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from pydantic import Field, PositiveFloat

from riskstudy.core.component import describe
from riskstudy.core.errors import InputError, located
from riskstudy.core.validated import Validated, plain
from riskstudy.study.limits import MOST_CELLS, at_most
from riskstudy.study.planning.template import factors_in


class Level(NamedTuple):
    shown: bool | int | float | str
    """What stands in the factor's column."""
    value: Any


Grid: TypeAlias = dict[str, list[Level]]


class _Range(Validated):
    noun: ClassVar[str] = "key"

    start: float = Field(alias="from")
    to: float
    points: Annotated[int, Field(ge=2, le=MOST_CELLS)] | None = None
    step: PositiveFloat | None = None
    spacing: Literal["linear", "log"] = "linear"

    def values(self) -> list[float]:
        if (self.points is None) == (self.step is None) or (self.step and self.spacing == "log"):
            raise InputError('a range takes "points", or "step" if it is linear: { from = 0, to = 1, points = 11 }.')
        # In decimal, so that 0 to 1 in 11 points holds 0.3.
        start, to = Decimal(repr(self.start)), Decimal(repr(self.to))
        if self.step:
            step = Decimal(repr(self.step)).copy_sign(to - start)
            points = int((to - start) / step) + 1
            at_most(points, MOST_CELLS, "points", "Take a longer step.")
            return [float(start + k * step) for k in range(points)]
        last = (self.points or 2) - 1
        if self.spacing == "linear":
            return [float(start + (to - start) * k / last) for k in range(last + 1)]
        if min(start, to) <= 0:
            raise InputError('spacing = "log" needs "from" and "to" above zero.')
        inner = np.geomspace(self.start, self.to, last + 1)[1:-1]
        return [self.start, *(float(f"{value:.13g}") for value in inner), self.to]


def parse_grid(table: Any, reserved: Mapping[str, str]) -> Grid:
    """The levels of each factor. `reserved` gives the names that are taken, and by what."""
    if not isinstance(table, Mapping):
        raise InputError("this should be a table of factors, as in { c = [0.5, 1, 2] }.")
    grid = {}
    for name, spec in table.items():
        with located(str(name)):
            if not str(name).isidentifier():
                raise InputError("a factor's name is one word of letters, digits and underscores. Rename it.")
            if name in reserved:
                raise InputError(f"this is already the name of {reserved[name]}. Rename the factor.")
            if used := factors_in(spec):
                raise InputError(f'levels cannot depend on "${min(used)}". Do the arithmetic where they are used.')
            grid[name] = _levels(spec)
    return grid


def _levels(spec: Any) -> list[Level]:
    if isinstance(spec, Mapping) and not spec.keys() & {"from", "to", "points", "step"}:
        levels = [Level(str(name), value) for name, value in spec.items()]
    else:
        values = plain(_Range(**spec).values() if isinstance(spec, Mapping) else spec)
        levels = [Level(_shown(value), value) for value in (values if isinstance(values, tuple) else [values])]
    if not levels:
        raise InputError("it has no levels. List some, as in [3, 5, 10].")
    kinds = {type(level.shown) for level in levels}
    if len(kinds) > 1 and not kinds <= {int, float}:
        levels = [level._replace(shown=str(level.shown)) for level in levels]
    seen = set()
    for level in levels:
        if level.shown in seen or level.shown != level.shown:
            raise InputError(f"the level {level.shown} is repeated or not a number. List each level once.")
        seen.add(level.shown)
    return levels


def _shown(value: Any) -> bool | int | float | str:
    return value if isinstance(value, bool | int | float | str) else str(describe(value))
