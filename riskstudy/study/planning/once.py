"""Making each component of a study once, however many points of the grid share it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from riskstudy.core.errors import InputError
from riskstudy.study.planning.design import Point, shown

T = TypeVar("T")


class Once:
    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}

    def __call__(self, kind: Hashable, point: Point, uses: Sequence[str], make: Callable[[], T]) -> T:
        """`make()`, shared by all the points that agree on the factors in `uses`. An error names their levels."""
        key = (kind, *[point[name].shown for name in uses])
        if key not in self._made:
            try:
                self._made[key] = make()
            except InputError as error:
                at = ", ".join(f"{name} = {shown(point[name])}" for name in dict.fromkeys(uses))
                error.args = (f"{error} (At {at}.)" if at and "(At " not in str(error) else str(error),)
                raise
        made: T = self._made[key]
        return made
