"""Sentences on who does best, on the measures, and on cells that gave no ordinary risk."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from scipy import special

from riskstudy.report import words
from riskstudy.report.rows import Key, Row, best_of, distinct, factors_of, grouped, key_of, rows_of
from riskstudy.study.results import Results

_TROUBLES = {
    "failed": ("failed", "failed", ""),
    "infinite": ("has infinite {}", "have infinite {}", ""),
    "heavy_tail": ("has a heavy-tailed loss", "have heavy-tailed losses", ", so the band on the {} is open above"),
    "conditional": (
        "has a conditional {}",
        "have a conditional {}",
        ": data sets that failed were dropped, so there is no verdict",
    ),
}


class Findings:
    def __init__(self, results: Results) -> None:
        self.results, self.layout = results, results.layout
        self.risks = rows_of(results, "risk")
        self.settings = [name for name in factors_of(results, "risk", tuning=False) if name not in self.layout.space]
        self.factors = [*self.settings, *self.layout.space]
        self.points = len(grouped(self.risks, self.layout.space))
        """How many the parameter space has."""
        self._curves = grouped(self.risks, [*self.settings, "loss", "estimator"])

    def _where(self, rows: Sequence[Row], factors: Sequence[str], labels: Sequence[str] = ()) -> str:
        """The loss, the range and θ's direction, as far as each matters."""
        layout, losses = self.layout, distinct(rows, "loss")
        text = f" under {words.listed(map(words.loss_name, losses))}" if losses and len(layout.losses) > 1 else ""
        text += f" for {region}" if (region := words.region(layout, rows, factors)) else ""
        turned = any(label in layout.directional.get(loss, ()) for loss in losses for label in labels)
        return text + f" ({layout.direction})" * turned

    def _over_space(self, rows: Sequence[Row]) -> str:
        """The range that these rows of the table of maxima cover."""
        curves = [self._curves[key] for key in grouped(rows, [*self.settings, "loss", "estimator"])]
        return self._where([row for curve in curves for row in curve], self.factors, distinct(rows, "estimator"))

    def unbeaten(self) -> Iterator[str]:
        """The estimators that no rival dominates."""
        judged = [row for row in rows_of(self.results, "maximum_risk") if row["unbeaten"] is not None]
        alike: dict[Key, list[Row]] = defaultdict(list)
        for (loss, *_), own in grouped(judged, ["loss", *self.settings]).items():
            if len(own) > 1 and self.points > 1:
                left = tuple(row["estimator"] for row in own if row["unbeaten"])
                alike[loss, left if len(left) < len(own) else ()] += own
        for (_, left), own in alike.items():
            if left:
                verb = "is" if len(left) == 1 else "are"
                yield f"Only {words.estimators(self.layout, left)} {verb} unbeaten{self._over_space(own)}."
            else:
                yield f"No estimator is shown to dominate another{self._over_space(own)}."

    def minimax(self) -> Iterator[str]:
        rows = [row for row in rows_of(self.results, "maximum_risk") if row["minimax"] and self.points > 1]
        for leaders, own in _leaders(rows, self.settings, "minimax"):
            if len(distinct(own, "estimator")) > 1:
                yield f"{self._lead(leaders)} the least maximum risk{self._over_space(own)}."

    def least_risk(self) -> Iterator[str]:
        """The best estimator of each setting, where there is no parameter space to compare across."""
        if self.points == 1 and len(distinct(self.risks, "estimator")) > 1:
            for leaders, own in _leaders(best_of(self.results, under_prior=False), self.factors, "standing"):
                yield f"{self._lead(leaders)} the least risk{self._where(own, self.factors, self.layout.estimators)}."

    def least_bayes_risk(self) -> Iterator[str]:
        factors = factors_of(self.results, "bayes_risk", tuning=False)
        rows = best_of(self.results, under_prior=True) if len(self.layout.estimators) > 1 else []
        for (prior,), under in grouped(rows, ["prior"]).items():
            for leaders, own in _leaders(under, factors, "standing"):
                where = self._where(own, factors)
                yield f"With the prior {words.named(prior)}, {self._lead(leaders)} the least Bayes risk{where}."

    def _lead(self, labels: Sequence[str]) -> str:
        return f"{words.estimators(self.layout, labels)} {'has' if len(labels) == 1 else 'are tied for'}"

    def regret(self) -> Iterator[str]:
        rows = [row for row in rows_of(self.results, "regret") if row["status"] == "ok" and row["lower"] > 0]
        rows = [row for row in rows if row["estimator"] not in self.layout.oracles]
        factors = factors_of(self.results, "regret", tuning=False)
        for own in grouped(rows, ["loss"]).values():
            row = max(own, key=lambda row: row["estimate"])
            who, prior = words.named(row["estimator"]), words.named(row["prior"])
            yield (
                f"The largest finite regret is {words.supported(row['estimate'], row['mcse'])[0]}: "
                f"that of {who} with the prior {prior}{self._where([row], factors)}."
            )

    def _measured(self, measure: str) -> dict[Key, list[Row]]:
        rows = (row for row in rows_of(self.results, "measures") if row["measure"] == measure)
        return grouped((row for row in rows if row["status"] == "ok" and math.isfinite(row["estimate"])), ["estimator"])

    def _at(self, row: Row) -> str:
        value, place = words.supported(row["estimate"], row["mcse"])[0], words.point(self.layout, row, self.factors)
        return f"{value} ({place})" if place else value

    def coverage(self) -> Iterator[str]:
        """Who is shown to cover less than the nominal level, allowing for the number of points, and who is not."""
        nominal, sound = words.percent(self.layout.level), defaultdict(list)
        for (label,), own in self._measured("coverage").items():
            own = [row for row in own if not math.isnan(row["mcse"])]
            reach = -special.ndtri(0.05 / max(len(own), 1))
            if low := [row for row in own if row["estimate"] + reach * row["mcse"] < self.layout.level - 1e-9]:
                worst = min(low, key=lambda row: row["estimate"])
                share = f" at {len(low):,} of {len(own):,} points, as little as" if len(own) > 1 else ":"
                yield f"{words.named(label)} covers less than {nominal}{share} {self._at(worst)}."
            elif own:
                sound[self._where(own, self.factors)].append(label)
        for where, labels in sound.items():
            verb = "is" if len(labels) == 1 else "are"
            yield f"{words.estimators(self.layout, labels)} {verb} not shown to cover less than {nominal}{where}."

    def rejection(self) -> Iterator[str]:
        """Each test's rate at the level where it is lowest, which is its size if the grid holds the null hypothesis."""
        for (label,), own in self._measured("rejection_rate").items():
            x = max(self.layout.space, key=lambda name: len(distinct(own, name)), default="")
            least = min(grouped(own, [x]).values(), key=lambda rows: fmean(row["estimate"] for row in rows))
            low, high = (self._at(pick(least, key=lambda row: row["estimate"])) for pick in (min, max))
            rate = f"is {low}" if low == high else f"runs from {low} to {high}"
            top = max(own, key=lambda row: row["estimate"])
            rate += f", and reaches {self._at(top)}" * (top not in least)
            yield f"The rejection rate of {words.named(label)} {rate}."

    def troubles(self, status: str) -> Iterator[str]:
        """Where cells have this status."""
        one, many, sequel = _TROUBLES[status]
        said: set[str] = set()
        for table, noun in (("risk", "risk"), ("bayes_risk", "Bayes risk"), ("measures", "measure")):
            rows = self.risks if table == "risk" else rows_of(self.results, table)
            rows = [row for row in rows if row["status"] == status]
            if table == "measures":
                rows = [row for row in rows if status in ("failed", "conditional") and row["estimator"] not in said]
            alike = defaultdict(list)
            for (label,), own in grouped(rows, ["estimator"]).items():
                said.add(label)
                where = self._where(own, factors_of(self.results, table, tuning=False))
                where += f" with the prior {words.listed(distinct(own, 'prior'), 4)}" if table == "bayes_risk" else ""
                alike[where + sequel.format(noun) + self._reason(label) * (status == "failed")].append(label)
            for rest, labels in alike.items():
                verb = (one if len(labels) == 1 else many).format(noun)
                yield f"{words.estimators(self.layout, labels)} {verb}{rest.rstrip('.')}."

    def _reason(self, label: str) -> str:
        counts: Counter[str] = Counter()
        for row in rows_of(self.results, "failures"):
            if row["estimator"] == label and row["failure_kind"] != "warning":
                counts[" ".join((row["message"] or row["failure_kind"]).split())] += row["occurrences"]
        return "".join(f": {text[:160]}{'…' * (len(text) > 160)}" for text, _ in counts.most_common(1))


def _leaders(rows: Sequence[Row], factors: Sequence[str], column: str) -> list[tuple[Sequence[str], list[Row]]]:
    """Each set of estimators that is best or tied for best somewhere, and the rows of those places, most first."""
    alike: dict[Key, list[Row]] = defaultdict(list)
    for (loss, *_), own in grouped(rows, ["loss", *factors]).items():
        if leaders := tuple(sorted(row["estimator"] for row in own if row[column] in ("best", "tied"))):
            alike[loss, leaders] += own
    places = {key: len({key_of(row, factors) for row in own}) for key, own in alike.items()}
    return [(key[1], alike[key]) for key in sorted(alike, key=lambda key: -places[key] / len(key[1]))]
