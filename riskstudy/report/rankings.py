"""Sentences on who has the least risk where, and by how much.

Whether one risk is below another is always read from the tables of the paired comparison.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskstudy.report import scopes, verdicts, words
from riskstudy.report.frames import factors_of, group_numbers, groups, place_columns, rows_at, standings, varying
from riskstudy.report.phrases import MOST_LISTED, Phrases, beside, excess, risk_pair, saving, two_risks

_MOST_PARTS = 6


class _Leaders(NamedTuple):
    """The estimators at one point that are not shown to be worse than the best."""

    labels: tuple[str, ...]
    settled: bool
    """Whether any besides the best are shown to be close to it."""

    def named(self, say: Phrases) -> str:
        if len(self.labels) == 1:
            return say.who(self.labels)
        return (
            f"{say.who(self.labels)} (tied)" if self.settled else f"one of {say.who(self.labels)} (cannot tell which)"
        )


def _with_leaders(say: Phrases, table: str, factors: Sequence[str]) -> pd.DataFrame:
    """A table's rows at the points where estimators compete, with a column `leaders` that says who leads there."""
    rows = standings(say.results, table)
    rows = rows[(rows["status"] != "skipped") & ~rows["estimator"].isin(say.layout.oracles)]
    place = group_numbers(rows, ["loss", *factors])
    leading = rows["standing"].notna()
    labels = rows["estimator"].astype(object)[leading].groupby(place).agg(tuple)
    unsettled = set(place[rows["standing"].isin(["undecided"])])
    leaders = {number: _Leaders(own, number not in unsettled) for number, own in labels.items()}
    rows = rows.assign(leaders=pd.Series([leaders.get(number) for number in place], index=rows.index, dtype=object))
    return rows[rows["leaders"].notna() & place.duplicated(keep=False)]


def _by_leaders(rows: pd.DataFrame) -> list[tuple[_Leaders, pd.DataFrame]]:
    codes, leaders = pd.factorize(rows["leaders"])
    return [(_Leaders(*own), rows[codes == code]) for code, own in enumerate(leaders)]


def _least(
    say: Phrases, rows: pd.DataFrame, factors: Sequence[str], along: Sequence[str], what: str, way: str = ""
) -> str:
    """Who has the least of `what` in these rows. Where that changes, the parts are told apart by `along`.

    `way` says which way θ points, if that matters.
    """
    parts = _by_leaders(rows)
    unranked = rows.loc[rows["status"].isin(["failed", "conditional"]), "estimator"]
    aside = f" Cells where {say.who(unranked)} failed are left out." * bool(len(unranked))
    if len(parts) == 1:
        [(leaders, _)] = parts
        where = say.where(rows, factors) + way
        if len(leaders.labels) == 1:
            margin = _margin(say, rows, leaders.labels[0], factors)
            return f"{say.who(leaders.labels)} has the least {what}{where}{margin}.{aside}"
        if leaders.settled:
            return f"{say.who(leaders.labels)} are tied for the least {what}{where}.{aside}"
        return f"The run cannot tell which of {say.who(leaders.labels)} has the least {what}{where}.{aside}"
    largest = sorted(range(len(parts)), key=lambda number: -len(parts[number][1]))[:_MOST_PARTS]
    clauses = [parts[number][0].named(say) + say.where(parts[number][1], along) for number in sorted(largest)]
    clauses += ["others elsewhere"] * (len(parts) > len(largest))
    where = say.where(rows, [name for name in factors if name not in along]) + way
    return _belongs(what + where, clauses) + aside


def _belongs(what: str, clauses: Sequence[str]) -> str:
    stop = ";" if len(clauses) > 2 else ","
    return f"The least {what} belongs to {'; to '.join(clauses[:-1])}{stop} and to {clauses[-1]}."


def _margin(say: Phrases, rows: pd.DataFrame, leader: str, factors: Sequence[str]) -> str:
    """The leader's risks beside the reference's, or beside the runner-up's if the reference leads or has none."""
    others = rows[(rows["estimator"] != leader) & rows["status"].isin(["ok"])]
    totals = others.groupby("estimator", sort=False)["estimate"].agg(["size", "sum"])
    totals = totals[totals["size"] == (rows["estimator"] == leader).sum()]
    if totals.empty:
        return ""
    rival = say.layout.reference if say.layout.reference in totals.index else str(totals["sum"].idxmin())
    both = beside(rows, leader, rival, [name for name in factors if name in rows])
    along = varying(both, factors)
    if 0 < len(both) <= 5 and len(along) <= 1:
        own, theirs = map(words.listed, zip(*map(risk_pair, both.to_dict("records")), strict=True))
        return f": {own}, against {theirs} for {say.who(rival)}"
    if both["ratio_to_rival"].isna().any():
        return ""
    most = both.sort_values("ratio_to_rival", kind="stable").astype(object).iloc[0]
    example = two_risks(most) + say.at(most, along)
    return f": up to {saving(most['ratio_to_rival'])} below that of {say.who(rival)} ({example})"


def _by_loss(say: Phrases, rows: pd.DataFrame, factors: Sequence[str], what: str) -> Iterator[str]:
    """One sentence for three losses or more, if each has the same leaders throughout."""
    found = {loss: _by_leaders(own) for (loss,), own in groups(rows, ["loss"])}
    if len(found) > 2 and all(len(parts) == 1 for parts in found.values()):
        clauses = [f"{parts[0][0].named(say)} under {words.loss_name(loss)}" for loss, parts in found.items()]
        yield _belongs(what + say.where(rows, factors), clauses)


def _alike(rows: pd.DataFrame, settings: Sequence[str], columns: Sequence[str]) -> Iterator[pd.DataFrame]:
    """The rows split by setting, with those settings together that have the same values in `columns`."""
    setting, values = group_numbers(rows, settings), group_numbers(rows, columns)
    pattern = setting.map(values.groupby(setting).agg(frozenset))
    return (part for _, part in rows.groupby(pd.factorize(pattern)[0]))


def _in_turn(*kinds: Iterator[str]) -> Iterator[str]:
    """The first sentence of each, then the second of each, and so on."""
    waiting = deque(kinds)
    while waiting:
        if sentence := next(kind := waiting.popleft(), None):
            waiting.append(kind)
            yield sentence


def best(say: Phrases) -> Iterator[str]:
    """Who has the least risk in each part of the parameter space, or in each setting if that is one point."""
    rows, space = _with_leaders(say, "risk", say.factors), say.layout.space

    def under(loss: str, own: pd.DataFrame) -> Iterator[str]:
        what, way = words.risk_name(loss), say.direction(loss, own["estimator"])
        for part in _alike(own, say.settings if say.has_curves else [], [*space, "leaders"]):
            yield _least(say, part, say.factors, space if say.has_curves else varying(part, say.factors), what, way)

    if len(say.layout.estimators) == 1:
        alone = say.results.risk[(say.results.risk["status"] == "ok") & say.results.risk["mcse"].notna()]
        for (label, loss), own in groups(alone, ["estimator", "loss"]):
            yield f"The {words.risk_name(loss)} of {say.who(label)} is {say.values(own, say.factors, words.rounded)}."
    yield from _by_loss(say, rows, say.factors, "risk")
    yield from _in_turn(*(under(loss, own) for (loss,), own in groups(rows, ["loss"])))


def bayes_risk(say: Phrases) -> Iterator[str]:
    """Who has the least Bayes risk under each prior."""
    factors = factors_of(say.results, "bayes_risk")

    def under(prior: str, rows: pd.DataFrame) -> Iterator[str]:
        yield from (_with_prior(prior, text) for text in _by_loss(say, rows, factors, "Bayes risk"))
        for (loss,), own in groups(rows, ["loss"]):
            along = [name for name in [say.layout.report.get("x")] if name in factors] or varying(own, factors)
            for part in _alike(own, [name for name in factors if name not in along], [*along, "leaders"]):
                yield _with_prior(prior, _least(say, part, factors, along, f"Bayes risk under {words.loss_name(loss)}"))

    rows = _with_leaders(say, "bayes_risk", [*factors, "prior"])
    yield from _in_turn(*(under(prior, own) for (prior,), own in groups(rows, ["prior"])))


def complete_cases(say: Phrases) -> Iterator[str]:
    """Who has the least risk on the data sets where every estimator succeeded, if that is not all of them."""
    if "complete_risk" not in say.results.tables or not say.results.complete_risk["status"].eq("conditional").any():
        return
    priors = ["prior"] * bool(say.layout.priors)
    rows = _with_leaders(say, "complete_risk", place_columns(say.results, "complete_risk"))
    for (loss, *prior), own in groups(rows, ["loss", *priors]):
        under = [label for label in prior if pd.notna(label)]
        factors = factors_of(say.results, "bayes_risk") if under else say.factors
        shares = own["replications"] / (own["replications"] + own["left_out"])
        kept = "as few as " * (shares.nunique() > 1) + words.rate(shares.min())
        ranked = own.assign(status=own["status"].replace("conditional", "ok"), exact=float("nan"))
        least = _least(say, ranked, factors, varying(own, factors), f"conditional {words.risk_name(loss)}")
        where = "".join(f", with the prior {words.named(label)}" for label in under)
        yield f"On just the data sets where every estimator succeeded ({kept} of them){where}, {_continued(least)}"


def _continued(sentence: str) -> str:
    """`sentence` as the second part of another."""
    return re.sub("^(The (?=least |run cannot )|As (?=.* rises from ))", lambda first: first[0].lower(), sentence)


def _with_prior(prior: str, sentence: str) -> str:
    return f"With the prior {words.named(prior)}, {_continued(sentence)}"


def maximum_risk(say: Phrases) -> Iterator[str]:
    """Who has the least maximum risk over the parameter space."""
    if say.has_curves:
        overturned = scopes.wins(say).query("verdict == 'cross'")
        for (loss,), rows in groups(_with_leaders(say, "maximum_risk", say.settings), ["loss"]):
            reach = words.whole_space(say.results) + say.direction(loss, rows["estimator"])
            what = f"maximum {words.risk_name(loss)} over {reach}" + "," * bool(say.settings)
            for _, own in _by_leaders(rows):
                spiked = rows_at(overturned, own.dropna(subset="standing"), ["loss", *say.settings, "estimator"])
                aside = f" Between the grid's points, {say.who(spiked['estimator'], 'does', 'do')} worse."
                yield _least(say, own, say.settings, say.settings, what) + aside * bool(len(spiked))


def against_reference(say: Phrases) -> Iterator[str]:
    """Where each estimator whose risk crosses the reference's is the better of the two, and where the worse."""
    results, reference, space = say.results, say.layout.reference, say.layout.space
    crossed = results.dominance[(results.dominance["verdict"] == "cross") & (results.dominance["rival"] == reference)]

    def of_one(loss: str, label: str, pair: pd.DataFrame) -> Iterator[str]:
        gaps = rows_at(results.differences, pair, [*say.settings, "loss", "estimator"])
        if "verdict" not in gaps:  # Results in format 1 have only the band.
            gaps["verdict"] = np.select([gaps["upper"] < 0, gaps["lower"] > 0], ["better", "worse"], "undecided")
        sizes = beside(results.risk[results.risk["loss"] == loss], label, reference, say.factors)
        for part in _alike(sizes.merge(gaps[[*say.factors, "verdict"]]), say.settings, [*space, "verdict"]):
            verdict = rows_at(pair, part, say.settings)
            if scopes.column(say, verdict, "fails_at").isna().all() and (sides := _sides(say, part, loss, reference)):
                setting, places = words.region(say.layout, part, say.settings), verdicts.crossings(say, verdict)
                text = f"For {setting}, " * bool(setting) + f"{say.who(label)} has {sides}"
                yield f"{text}{say.direction(loss, [label, reference])}{f'; {places}' * bool(places)}."

    yield from _in_turn(*(of_one(loss, label, pair) for (loss, label), pair in groups(crossed, ["loss", "estimator"])))


def _sides(say: Phrases, rows: pd.DataFrame, loss: str, rival: str) -> str:
    """ "lower risk than B for θ 0 to 1, by up to 50%, and higher for θ 2 to 4, by up to 20%", from rows of `beside`."""
    clauses: list[str] = []
    for verdict, side in (("better", "lower"), ("worse", "higher")):
        if len(own := rows[rows["verdict"] == verdict]):
            ratios, than = own["ratio_to_rival"], f" {words.risk_name(loss)} than {say.who(rival)}" * (not clauses)
            clauses.append(side + than + say.where(own, say.layout.space))
            if side == "lower" and ratios.min() < 1:
                clauses[-1] += f", by {'up to ' * (len(own) > 1)}{saving(ratios.min())}"
            # Beside a risk of zero or of infinity, a ratio at the other points would understate the loss.
            elif side == "higher" and ratios.notna().all() and ratios.max() > 1:
                clauses[-1] += f", {excess(ratios.max(), len(own) > 1)}"
    if len(clauses) == 1:  # On the other side, the difference at the grid's points is small enough to count as a tie.
        clauses.append(f"slightly {'higher' if clauses[0].startswith('lower') else 'lower'} elsewhere")
    return ", and ".join(clauses)


def trend(say: Phrases) -> Iterator[str]:
    """How risks move against the reference's along a factor such as the sample size, where θ is not on an axis."""
    table = "risk" if len(say.results.risk) and not say.has_curves else "bayes_risk"
    rows, factors, reference = getattr(say.results, table), factors_of(say.results, table), say.layout.reference
    numeric = list(rows[varying(rows, factors)].select_dtypes("number").columns)
    if not numeric:
        return
    x: Any = say.layout.report.get("x")
    x = x if x in numeric else max(numeric, key=lambda name: rows[name].nunique())
    others = [name for name in factors if name != x]

    def of_setting(own: pd.DataFrame) -> Iterator[str]:
        first, rival = own.iloc[0], say.who(reference)
        what = (
            words.risk_name(first["loss"]) if table == "risk" else f"Bayes risk under {words.loss_name(first['loss'])}"
        )
        what += say.where(own, others)
        curves = {label: beside(own, label, reference, [x]).sort_values(x) for label in own["estimator"].unique()}
        levels = sorted(own[x].unique())
        curves = {k: v for k, v in curves.items() if k != reference and v["ratio_to_rival"].count() == len(levels)}
        ratios = {say.who(label): list(map(_ratio, both.to_dict("records"))) for label, both in curves.items()}
        said = []
        if (len(ratios) > 1 and len(levels) > 1) or (ratios and len(levels) > MOST_LISTED):
            span = (
                f"{words.factor_name(say.layout, x)} rises from {words.level(levels[0])} to {words.level(levels[-1])}"
            )
            said.append(f"As {span}, the {what}, as a multiple of that of {rival}, {_courses(ratios)}.")
        for who, each in ratios.items() if len(levels) <= MOST_LISTED else ():
            multiples = words.listed(each) if len(set(each)) > 1 else each[0]
            said.append(
                f"{who} has {multiples} times the {what} of {rival} at {words.each_level(say.layout, x, levels)}."
            )
        return (text if table == "risk" else _with_prior(first["prior"], text) for text in said)

    keys = ["loss", *["prior"] * (table == "bayes_risk"), *others]
    yield from _in_turn(*(of_setting(own) for _, own in groups(rows[rows["status"] == "ok"], keys)))


def _courses(ratios: dict[str, list[str]]) -> str:
    """ "goes from 0.8 to 0.5 for A and from 0.7 to 0.5 for B, and stays at 0.5 for C"."""
    courses: dict[str, list[str]] = {"goes": [], "stays": []}
    for who, (first, *between, last) in ratios.items():
        furthest = max([last, *between], key=lambda ratio: abs(float(ratio) - float(first)))
        if first != last:
            courses["goes"].append(f"from {first} to {last} for {who}")
        elif furthest != first:
            courses["goes"].append(f"from {first} to {furthest} and back for {who}")
        else:
            courses["stays"].append(f"at {first} for {who}")
    return ", and ".join(f"{verb} {words.listed(each, 5)}" for verb, each in courses.items() if each)


def _ratio(row: Any) -> str:
    """The ratio of two risks, to two decimals or two digits, and to fewer if the first risk's error asks for that."""
    ratio = row["ratio_to_rival"]
    return words.rounded(round(ratio, 2) if ratio > 0.1 else float(f"{ratio:.2g}"), row["mcse"] / row["rival_estimate"])


def regret(say: Phrases) -> Iterator[str]:
    """Who attains the least Bayes risk possible, and who falls furthest short of it."""
    rows, factors = say.results.regret, factors_of(say.results, "regret")
    rows = rows[(rows["status"] == "ok") & ~rows["estimator"].isin(say.layout.oracles)]
    for (prior, loss), own in groups(rows, ["prior", "loss"]):
        worst = own.sort_values("estimate", kind="stable").iloc[-1]
        if worst["lower"] > 0:
            none = (own["estimate"].abs() <= 1e-9 * own["least_risk"].abs()).groupby(own["estimator"]).all()
            least = f"the least possible Bayes risk under {words.loss_name(loss)}"
            zero = f"{say.who(none.index[none], 'has', 'have')} no regret, with {least}. " if none.any() else ""
            statuses = rows_at(say.results.bayes_risk, own, ["prior", "loss"])["status"]
            finite = " (of those with a bounded risk)" * bool(statuses.isin(["infinite", "heavy_tail"]).any())
            yield (
                f"With the prior {words.named(prior)}, {zero}{say.who(worst['estimator'])} is furthest above "
                f"{'that' if zero else least}{finite}, with a regret of "
                f"{words.rounded(worst['estimate'], worst['mcse'])}{say.at(worst, factors)}."
            )


def unbounded(say: Phrases, status: str) -> Iterator[str]:
    """Where risks are `infinite`, or have a `heavy_tail`."""
    for table, noun in (("risk", "risk"), ("bayes_risk", "Bayes risk")):
        rows, alike = getattr(say.results, table), defaultdict(list)
        for (loss, label), own in groups(rows[rows["status"] == status], ["loss", "estimator"]):
            where = f" under {words.loss_name(loss)}{say.where(own, factors_of(say.results, table))}"
            if table == "bayes_risk":
                where += f" with the prior {words.listed(map(words.named, own['prior'].unique()), 4)}"
            alike[where].append(label)
        for where, labels in alike.items():
            if status == "infinite":
                yield f"{say.who(labels, 'has', 'have')} infinite {noun}{where}."
            else:
                yield f"The {noun} of {say.who(labels)}{where} has no upper bound here: the losses have a heavy tail."
