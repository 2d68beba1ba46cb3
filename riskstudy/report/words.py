"""Numbers, lists and ranges as they are written in a sentence."""

import inspect
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from riskstudy.losses.base import Loss
from riskstudy.report.rows import Row, are_numbers, distinct, grouped, key_of, rows_of
from riskstudy.study.layout import Layout
from riskstudy.study.results import Results

_MOST_NAMED = 5
_MEASURES = {
    "empirical_se": "empirical SE",
    "mse": "mean squared error",
    "rmse": "root mean squared error",
    "relative_precision": "gain in precision (%)",
    "model_se": "model SE",
    "model_se_error": "error in model SE (%)",
    "bias_eliminated_coverage": "bias-eliminated coverage",
}


def level(value: Any, digits: int = 4) -> str:
    """A level of a factor, or any number that needs no error."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 1e9):
        return f"{value:.{digits}g}" if not 1e3 <= abs(value) < 1e9 or digits > 4 else f"{value:.0f}"
    return str(int(value) if isinstance(value, float) else value)


def level_names(values: Iterable[Any]) -> dict[Any, str]:
    """A name for each level, with as many digits as it takes to tell them apart."""
    values = list(dict.fromkeys(values))
    for digits in range(4, 18):
        names = {value: level(value, digits) for value in values}
        if len(set(names.values())) == len(names):
            break
    return names


def supported(value: float, error: float) -> tuple[str, str]:
    """A number and its Monte Carlo error, both rounded to the error's first digit (its second, after a 1)."""
    if math.isnan(value):
        return "", ""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞", ""
    if not (math.isfinite(error) and error > 1e-7 * abs(value)):
        return f"{value + 0.0:.{3 if math.isinf(error) else 6}g}", "∞" if math.isinf(error) else ""
    mantissa, _, power = f"{error:.1e}".partition("e")
    places = mantissa.startswith("1") - int(power)
    size = math.floor(math.log10(max(abs(value), error)))
    if -6 < size < 7:
        first, second = (f"{round(x, places) + 0.0:.{max(places, 0)}f}" for x in (value, error))
    else:
        first, second = (f"{x / 10.0**size:.{max(places + size, 0)}f}e{size}" for x in (value, error))
    return first if value else "0", second


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str], most: int | None = None) -> str:
    """ "a, b and c". Items that hold commas are parted by semicolons."""
    items = list(items)
    if most and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    if len(items) < 2:
        return "".join(items)
    if len(items) > 2 and any(", " in re.sub(r'".*?"|\(.*?\)', "", item) for item in items):
        return f"{'; '.join(items[:-1])}; and {items[-1]}"
    return f"{', '.join(items[:-1])} and {items[-1]}"


def named(label: str) -> str:
    """A label in a sentence, in quotes if it could be read as a list."""
    return f'"{label}"' if re.search(r"[,;] | and | or ", re.sub(r"\(.*?\)", "", label)) else label


def needs_oracle_mark(layout: Layout, label: str) -> bool:
    return label in layout.oracles and "oracle" not in label.casefold()


def estimators(layout: Layout, labels: Iterable[str]) -> str:
    """Their names in the study's order, with a run of tuning values as "JS (c=0.5) to JS (c=2)"."""
    chosen, names = set(labels), []
    for (_, wanted), members in groupby(layout.families, lambda label: (layout.families[label], label in chosen)):
        run = list(map(named, members)) if wanted else []
        names += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return listed(names, _MOST_NAMED)


def point(layout: Layout, row: Row, factors: Sequence[str]) -> str:
    """ "p = 3, signal = 0.5"."""
    return ", ".join(f"{name} = {_name(layout, name, row[name])}" for name in factors if row.get(name) is not None)


@lru_cache(maxsize=32)
def _names(levels: tuple[Any, ...]) -> dict[Any, str]:
    return level_names(map(float, levels))


def _name(layout: Layout, factor: str, value: Any) -> str:
    names = _names(tuple(layout.factors.get(factor, ()))) if isinstance(value, float) else {}
    return names.get(value) or level(value)


def span(layout: Layout, factor: str, values: Sequence[Any]) -> str:
    """ "p = 3, 5 and 10", or "signal 0 to 4" for a run of many levels with none left out."""
    if are_numbers(values) and len(values) > 4:
        low, high = min(values), max(values)
        between = sum(low <= value <= high for value in layout.factors.get(factor, values))
        ends = f"{_name(layout, factor, low)} to {_name(layout, factor, high)}"
        if between == len(values):
            return f"{factor} {ends}"
        if len(values) > _MOST_NAMED + 1:
            return f"{len(values)} values of {factor} from {ends}"
    return f"{factor} = {listed((named(_name(layout, factor, value)) for value in values), _MOST_NAMED)}"


def region(layout: Layout, rows: Sequence[Row], factors: Sequence[str]) -> str:
    """The combinations of these factors that the rows cover, and no others."""
    factors = [name for name in factors if any(row.get(name) is not None for row in rows)]
    points = {key_of(row, factors): row for row in rows}
    levels = {name: distinct(points.values(), name) for name in factors}
    if math.prod(map(len, levels.values())) == len(points):
        return ", ".join(span(layout, name, values) for name, values in levels.items())
    # Factors that are crossed with all the rest can be named by themselves.
    crossed = [
        name
        for name in factors
        if len(grouped(points.values(), [other for other in factors if other != name])) * len(levels[name])
        == len(points)
    ]
    first, *rest = tangled = [name for name in factors if name not in crossed] or factors
    shared = "".join(f", {span(layout, name, levels[name])}" for name in factors if name not in tangled)
    parts: dict[str, list[Any]] = {}
    for value in levels[first] if len(levels[first]) <= 12 else ():
        parts.setdefault(region(layout, [row for row in points.values() if row[first] == value], rest), []).append(
            value
        )
    text = listed(f"({span(layout, first, values)}, {at})" for at, values in parts.items())
    if not 0 < len(text) < 130:
        count = len(grouped(points.values(), tangled))
        text = f"{count:,} combinations of {listed(tangled)} (such as {point(layout, rows[0], tangled)})"
    return text + shared


def whole_space(results: Results) -> str:
    """The range of the parameter space."""
    return region(results.layout, rows_of(results, "risk"), results.layout.space)


def opening(documented: Any) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def printable(text: str) -> str:
    """`text` on one line, with no character that would move a terminal's cursor."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def measure_name(measure: str, capital: bool = True) -> str:
    name = _MEASURES.get(measure, measure if measure.startswith("mean ") else measure.replace("_", " "))
    return name[0].upper() + name[1:] if capital else name


def loss_name(loss: str) -> str:
    """ "squared loss", from a loss's label."""
    loss = loss.replace("_", " ") if re.fullmatch("[a-z_]+", loss) and Loss.named_by(loss) else loss
    return loss if re.search("loss|score|error", loss.casefold()) else f"{loss} loss"
