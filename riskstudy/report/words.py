"""Numbers, lists and ranges as they are written in a sentence."""

import inspect
import math
import re
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import groupby, starmap
from typing import Any

import numpy as np
import pandas as pd

from riskstudy.losses.base import Loss
from riskstudy.study.layout import Layout
from riskstudy.study.results import Results

_MOST_NAMED = 5
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LOSSES = {
    "squared": "squared error",
    "absolute": "absolute error",
    "weighted_squared": "weighted squared error",
    "hypothesis": "0-1 loss",
}
_MEASURES = {
    "empirical_se": "empirical SE",
    "mse": "mean squared error",
    "rmse": "root mean squared error",
    "relative_precision": "gain in precision (%)",
    "model_se": "model SE",
    "model_se_error": "error in model SE (%)",
    "mean log_bayes_factor": "mean log Bayes factor",
    "mean null_probability": "mean probability of the null",
    "mean hpd_pieces": "mean number of HPD pieces",
    "bias_eliminated_coverage": "bias-eliminated coverage",
}


def level(value: Any, digits: int = 4) -> str:
    """A level of a factor, or any number that needs no error."""
    if isinstance(value, bool | np.bool_):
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


def as_number(level: Any) -> float:
    """The number that a level is or spells, such as "1/3". It is NaN for other words."""
    if isinstance(level, str):
        return float(Fraction(level)) if re.fullmatch(r"-?\d{1,15}(\.\d+|/[1-9]\d*)?", level, re.ASCII) else math.nan
    return math.nan if isinstance(level, bool) else float(level)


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


def rounded(value: float, error: float = 0) -> str:
    """A number for a sentence: three significant digits, or fewer if its Monte Carlo error does not support them."""
    if not math.isfinite(value):
        return supported(value, error)[0]
    coarse = math.isfinite(error) and error > 0.002 * abs(value)
    return level(float(supported(value, error)[0]) if coarse else float(value) + 0.0, 3)


def rate(share: float, error: float = 0) -> str:
    """An estimated probability as a percentage, such as "94.3%"."""
    return f"{rounded(100 * share, 100 * error)}%"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def bound(value: float) -> str:
    """The end of a wide range, with a power of ten if it is far from 1: "128.1", "10⁻⁶" or "6.9×10⁴"."""
    return level(value) if value == 0 or 1e-3 <= abs(value) < 1e4 else scientific(value, 2)


def scientific(value: float, digits: int) -> str:
    mantissa, _, power = np.format_float_scientific(value, digits - 1, trim="-").partition("e")
    return re.sub(r"^(-?)1\.?×", r"\1", f"{mantissa.rstrip('.')}×10{str(int(power)).translate(_RAISED)}")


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


def estimators(layout: Layout, labels: Iterable[str], fell_back: Collection[str] = ()) -> str:
    """Their names in the study's order, with a run of tuning values as "JS (c=0.5) to JS (c=2)"."""
    chosen, names = set(labels), []
    for (_, wanted), members in groupby(layout.families, lambda label: (layout.families[label], label in chosen)):
        run = [named(label) + " (with its fallback)" * (label in fell_back) for label in members if wanted]
        names += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return listed(names, _MOST_NAMED)


def factor_name(layout: Layout, factor: str) -> str:
    """What `labels` in `[report]` calls the factor, or else its own name."""
    return str(layout.report.get("labels", {}).get(factor, factor))


def point(layout: Layout, row: Any, factors: Sequence[str]) -> str:
    """ "p = 3, signal = 0.5", from a row of a table."""
    present = (name for name in factors if pd.notna(row.get(name)))
    return ", ".join(f"{factor_name(layout, name)} = {named(_level_name(layout, name, row[name]))}" for name in present)


@lru_cache(maxsize=32)
def _numeric_level_names(levels: tuple[Any, ...]) -> dict[Any, str]:
    return level_names(map(float, levels))


def _level_name(layout: Layout, factor: str, value: Any) -> str:
    names = _numeric_level_names(tuple(layout.factors.get(factor, ()))) if isinstance(value, float) else {}
    return names.get(value) or level(value)


def each_level(layout: Layout, factor: str, values: Iterable[Any], most: int | None = None) -> str:
    """ "p = 3, 5 and 10", in the order given."""
    names = (named(_level_name(layout, factor, value)) for value in values)
    return f"{factor_name(layout, factor)} = {listed(names, most)}"


def span(layout: Layout, factor: str, values: Sequence[Any]) -> str:
    """ "p = 3, 5 and 10", or "θ 0 to 0.2 and 0.8 to 1" for runs of many levels with none left out."""
    if len(values) > 4 and all(pd.api.types.is_number(value) for value in values):
        name, chosen = factor_name(layout, factor), set(values)
        levels = sorted(layout.factors.get(factor, values))
        runs = [list(run) for inside, run in groupby(levels, chosen.__contains__) if inside]
        ends = [dict.fromkeys(_level_name(layout, factor, end) for end in (run[0], run[-1])) for run in runs]
        if len(runs) <= 3:
            return f"{name} {'= ' * (len(ends[0]) == 1)}{listed(' to '.join(pair) for pair in ends)}"
        if len(values) > _MOST_NAMED + 1:
            low, high = (_level_name(layout, factor, end) for end in (min(values), max(values)))
            return f"{len(values)} values of {name} from {low} to {high}"
    return each_level(layout, factor, values, _MOST_NAMED)


def region(layout: Layout, rows: Any, factors: Sequence[str]) -> str:
    """The combinations of these factors that the rows of a table cover, and no others."""
    frame = pd.DataFrame(rows)
    names = [name for name in factors if name in frame and frame[name].notna().any()]
    return _region(layout, list(dict.fromkeys(zip(*(frame[name].tolist() for name in names), strict=True))), names)


def _region(layout: Layout, points: Sequence[tuple[Any, ...]], names: Sequence[str]) -> str:
    """`region`, on distinct tuples of levels. It recurses on many small sets, for which DataFrames are slow."""
    columns = dict(zip(names, zip(*points, strict=True), strict=True))

    def combinations(chosen: Iterable[str]) -> list[tuple[Any, ...]]:
        return list(dict.fromkeys(zip(*(columns[name] for name in chosen), strict=True)))

    levels = {name: [level for (level,) in combinations([name]) if pd.notna(level)] for name in names}
    if not names or math.prod(map(len, levels.values())) == len(points):
        return ", ".join(span(layout, name, values) for name, values in levels.items())
    # A factor that is crossed with all the rest can be named by itself.
    crossed = [x for x in names if len(combinations(levels.keys() - {x})) * len(levels[x]) == len(points)]
    first, *rest = tangled = [name for name in names if name not in crossed] or list(names)
    shared = "".join(f", {span(layout, name, levels[name])}" for name in names if name not in tangled)
    found = combinations(tangled)
    parts: dict[str, list[Any]] = {}
    for value in levels[first] if len(levels[first]) <= 12 else ():
        parts.setdefault(_region(layout, [each[1:] for each in found if each[0] == value], rest), []).append(value)
    text = listed(f"({span(layout, first, values)}, {at})" for at, values in parts.items())
    if not 0 < len(text) < 130:
        example = point(layout, dict(zip(tangled, found[0], strict=True)), tangled)
        text = f"{len(found):,} combinations of {listed(factor_name(layout, x) for x in tangled)} (such as {example})"
    return text + shared


def whole_space(results: Results) -> str:
    """The range of the parameter space."""
    return region(results.layout, results.risk, results.layout.space)


def direction(layout: Layout) -> str:
    """Which way a vector θ points, or nothing if that can be told only by listing its coordinates."""
    return "" if re.search("direction given|gives it", layout.direction) else layout.direction


def opening(documented: Any) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def one_line(text: str) -> str:
    """`text` on one line, with no character that would move a terminal's cursor."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def measure_name(measure: str, capital: bool = True) -> str:
    name = _MEASURES.get(measure, measure if measure.startswith("mean ") else measure.replace("_", " "))
    return name[0].upper() + name[1:] if capital else name


def loss_name(label: str) -> str:
    """A loss in a reader's words: "squared error per coordinate" for the label `squared(average=True)`."""
    parts = re.fullmatch(r"([a-z_]+)(?:\((\w+=.*)\))?", label)
    name, aside = label, ""
    if parts and parts[1] in Loss.catalogue():
        options = dict(re.findall(r"(\w+)=(.*?)(?:, (?=\w+=)|$)", parts[2] or ""))
        weighted = parts[1] == "hypothesis" and options.keys() - {"null"}
        name = "weighted 0-1 loss" if weighted else _LOSSES.get(parts[1], parts[1].replace("_", " "))
        aside = " per coordinate" * (options.pop("average", "") == "True")
        aside += f" ({', '.join(starmap(_option, options.items()))})" * bool(options)
    return (name if re.search("loss|score|error", name.casefold()) else f"{name} loss") + aside


def _option(key: str, value: str) -> str:
    """An option in a loss's label: "half width 1", "null value 0" or "null values 0 to ∞"."""
    if key != "null":
        return f"{key.replace('_', ' ')} {value.removesuffix('.0')}"
    ends = [end.removesuffix(".0").replace("inf", "∞") for end in value.strip("[]()").split(", ")]
    return f"null value{'s' * (len(ends) > 1)} {' to '.join(ends)}"


def risk_name(loss: str) -> str:
    """The expectation of a loss: "mean squared error", or "risk under linex loss"."""
    name = loss_name(loss)
    return (
        f"mean {name}"
        if re.search("(squared|absolute) error|(interval|log) score", name) and not re.search("(?i)mean|loss", name)
        else f"risk under {name}"
    )
