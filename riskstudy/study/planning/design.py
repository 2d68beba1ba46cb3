"""The shape of a study: its factors, its rivals, and which factors each table depends on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from riskstudy.core.errors import InputError, located, unknown
from riskstudy.study.columns import RESERVED, heading_for
from riskstudy.study.config import Config
from riskstudy.study.limits import MOST_CELLS, MOST_RIVALS, at_most
from riskstudy.study.planning.factors import Grid, Level, parse_grid
from riskstudy.study.planning.targets import labels_of, with_targets
from riskstudy.study.planning.template import NamedValue, factors_in, levels_named, worked_out

Point = dict[str, Level]
"""One level of each of some factors."""
_HOLD_COMPONENTS = ("prior", "model", "loss", "on_failure", "theta", "sd", "tau")
_NOT_FOR_FALLBACKS = ("grid", "model", "oracle", "on_failure", "depends", "timeout")


@dataclass(frozen=True, eq=False)
class Rival:
    """One line of `[estimators]`, at one combination of its own tuning values."""

    label: str
    family: str
    """The label in the config, which its tuning values share."""
    spec: Any
    tuning: Point
    when: str | None
    uses: tuple[str, ...]
    """The study's factors that it reads."""
    oracle: bool = False
    """Whether the config says that it knows more than a real rule could."""
    targets: tuple[str, ...] = ()
    """The labels of `[targets]` that it is for."""


class Design:
    """A config, checked as far as it can be without making any component.

    `in_model` are the factors that `[model]` uses, and `scoring` those of the losses and targets. `risk_factors` and
    `bayes_factors` lead the two tables of risks, and `space` are those that span the parameter space.
    """

    def __init__(self, config: Config, points: Sequence[Point] | None = None) -> None:
        self.config, self._chosen = config, points
        reserved = {name: "a column of the results" for name in RESERVED if name != "prior" or config.bayes_risk}
        with located("[grid]"):
            self.grid = parse_grid(config.grid, reserved)
        self.targets = labels_of(config.targets)
        taken = reserved | dict.fromkeys(self.grid, "a factor in [grid]")
        self.on_failure = self._fallback("on_failure", config.on_failure)
        """The study's policy, with a label replaced by the estimator that has it."""
        self.rivals = [rival for label, spec in config.estimators.items() for rival in self._rivals(label, spec, taken)]
        with located("loss"):
            listed = config.loss if isinstance(config.loss, tuple) else [config.loss]
            self.losses = [with_targets(spec, self.targets) for spec in listed]
            """Each loss, with the labels of the targets that it scores."""
        self._check_labels()
        for label, spec in config.bayes_risk.items():
            _require_quoted("[bayes_risk]", label, spec)
        self._check_when("when", config.when)
        self._assign_factors(config)
        n_points = self._size(self.risk_factors) + self._size(self.bayes_factors) * len(config.bayes_risk)
        cells = n_points * len(self.rivals) * len(self.losses)
        at_most(cells, MOST_CELLS, "cells", "Use fewer levels in [grid], or split the study.")
        config.report.check([*self.grid, *self.tuning], [rival.label for rival in self.rivals])

    def _assign_factors(self, config: Config) -> None:
        in_model, in_truth = self._used("[model]", config.model), self._used("[truth]", config.truth)
        in_targets = self._used("target", config.target) | self._used("[targets]", config.targets)
        in_scoring = self._used("loss", config.loss) | in_targets
        self.in_model = self._ordered(in_model)
        in_priors = self._used("[bayes_risk]", config.bayes_risk)
        in_rivals = {name for rival in self.rivals for name in rival.uses} | self._used("on_failure", self.on_failure)
        self.target_factor = heading_for("target", [*self.grid, *self.tuning]) if self.targets else None
        """The targets are the levels of one more factor, which nothing in the config can read."""
        if self.target_factor:
            self.grid[self.target_factor] = [Level(label, label) for label in self.targets]
            in_scoring.add(self.target_factor)
        self.scoring = self._ordered(in_scoring)
        shared = in_model | in_scoring
        self.risk_factors = self._ordered(shared | in_truth | in_rivals) if config.has_risks else ()
        for name in config.space or ():
            if name not in self.risk_factors or name == self.target_factor:
                with located("space"):
                    raise unknown("factor of the risk table named", name, self.risk_factors)
        self.space = self._ordered(in_truth - in_model if config.space is None else set(config.space))
        in_bayes = shared | in_priors | (in_rivals - set(self.space))
        self.bayes_factors = self._ordered(in_bayes) if config.bayes_risk else ()
        for name in self.grid:
            if name not in self.risk_factors + self.bayes_factors:
                raise InputError(f'[grid]: {name}: nothing uses this factor. Write "${name}" where it belongs.')

    @property
    def tuning(self) -> tuple[str, ...]:
        """The names of the estimators' own factors."""
        return tuple(dict.fromkeys(name for rival in self.rivals for name in rival.tuning))

    def target_at(self, point: Point) -> str | None:
        """The label of the point's target, in a study with `[targets]`."""
        return str(point[self.target_factor].shown) if self.target_factor else None

    def _ordered(self, names: set[str]) -> tuple[str, ...]:
        return tuple(name for name in self.grid if name in names)

    def _size(self, names: tuple[str, ...]) -> int:
        return math.prod(len(self.grid[name]) for name in names)

    def _used(self, where: str, spec: Any, own: Grid | None = None) -> set[str]:
        used, known = factors_in(spec), self.grid | (own or {})
        for name in sorted(used - known.keys()):
            mend = "" if not known else str(unknown("factor", name, known)).partition(". ")[2] + " Or else: "
            raise InputError(f'{where}: no factor "${name}". {mend}Add {name} = […] under [grid].')
        return used

    def _check_when(self, where: str, when: Any, own: Grid | None = None) -> None:
        if not self._used(where, when, own):
            return
        with located(where):
            for name, text in levels_named(str(when)):
                levels = (self.grid | (own or {}))[name]
                if not any(text in level for level in levels):
                    raise unknown(f'level of "${name}" named', text, map(shown, levels))

    def _fallback(self, where: str, policy: Any) -> Any:
        """`policy`, or the estimator of the study whose label it is."""
        if not isinstance(policy, str) or policy == "drop" or policy not in self.config.estimators:
            return policy
        spec = self.config.estimators[policy]
        if not isinstance(spec, Mapping):
            return spec
        if own := [key for key in _NOT_FOR_FALLBACKS if key in spec]:
            raise InputError(f'{where}: "{policy}" has its own "{own[0]}". Write the fall-back out, without that.')
        return {key: item for key, item in spec.items() if key != "when" and not (key == "targets" and self.targets)}

    def _rivals(self, label: str, spec: Any, taken: Mapping[str, str]) -> Iterator[Rival]:
        where = f'[estimators] "{label}"'
        own: Grid = {}
        when, oracle = None, False
        with located(where):
            spec, targets = with_targets(spec, self.targets)
        if isinstance(spec, Mapping):
            _require_quoted("[estimators]", label, spec)
            with located(f"{where}: grid"):
                own = parse_grid(spec.get("grid", {}), taken)
                at_most(math.prod(map(len, own.values())), MOST_RIVALS, "combinations", "Use fewer levels.")
            when, oracle = spec.get("when"), spec.get("oracle", False)
            if not isinstance(oracle, bool):
                raise InputError(f"{where}: oracle = {oracle!r} should be true or false.")
            spec = {key: item for key, item in spec.items() if key not in ("grid", "when", "oracle")}
            if spec.get("on_failure", label) != label:
                spec["on_failure"] = self._fallback(f"{where}: on_failure", spec["on_failure"])
        self._check_when(f"{where}: when", when, own)
        used = self._used(where, spec, own)
        for name in own.keys() - used:
            raise InputError(f'{where}: grid: nothing uses "{name}". Write "${name}" in one of its options.')
        for levels in product(*own.values()):
            tuning = dict(zip(own, levels, strict=True))
            values = ", ".join(f"{name}={shown(level)}" for name, level in tuning.items())
            name = f"{label} ({values})" if own else label
            yield Rival(name, label, spec, tuning, when, self._ordered(used), oracle, targets)

    def _check_labels(self) -> None:
        at_most(len(self.rivals), MOST_RIVALS, "estimators", "Use fewer, or fewer tuning values.")
        labels = [rival.label for rival in self.rivals]
        for where, names in (("[estimators]", labels), ("[bayes_risk]", list(self.config.bayes_risk))):
            for label in names:
                if not label.strip() or names.count(label) > 1:
                    raise InputError(f'{where}: the label "{label}" is empty or used twice. Give each its own.')
        if not self.losses:
            raise InputError('loss: the list is empty. Name a loss, such as "squared".')
        for label in self.targets:
            if not any(label in targets for _, targets in self.losses):
                raise InputError(f'[targets] "{label}": no loss scores it. Add it to the targets of a loss.')

    def points(self, names: tuple[str, ...]) -> Iterator[Point]:
        """The combinations of these factors that the study's `when` allows, in the config's order."""
        if self._chosen is not None:
            yield from (point for point in self._chosen if point.keys() == set(names))
            return
        for levels in product(*(self.grid[name] for name in names)):
            point = dict(zip(names, levels, strict=True))
            if self.allows(self.config.when, point):
                yield point

    def allows(self, when: Any, point: Point) -> bool:
        """Whether the condition holds at `point`, for some levels of any factors that `point` lacks."""
        if when is None:
            return True
        others = self._ordered(factors_in(when) - point.keys())
        for levels in product(*(self.grid[name] for name in others)):
            with located("when"):
                holds = worked_out(str(when), values_at(point | dict(zip(others, levels, strict=True))))
                if not isinstance(holds, bool):
                    raise InputError(f'"{when}" is not true or false. Write a condition, as in "$p >= 3".')
            if holds:
                return True
        return False


def _require_quoted(table: str, label: str, spec: Any) -> None:
    """TOML reads the bare key Trim0.2 as a table "Trim0" with the key "2" in it."""
    if isinstance(spec, Mapping) and "use" not in spec:
        for key, item in spec.items():
            if str(key)[:1].isdigit() or (isinstance(item, Mapping) and "use" in item and key not in _HOLD_COMPONENTS):
                raise InputError(f'{table}: a label with a dot in it needs quotes. Write "{label}.{key}" = ….')


def values_at(point: Point) -> dict[str, Any]:
    return {name: NamedValue(text, value) if type(text) is str else value for name, (text, value) in point.items()}


def shown(level: Level) -> str:
    return f"{level.shown:.10g}" if isinstance(level.shown, float) else str(level.shown)
