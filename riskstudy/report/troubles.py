"""Failures, fallbacks and warnings: how many, what came of them, and a command that replays one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from riskstudy.core.commands import command_line, replay_words
from riskstudy.engine.decisions.incidents import FELL_BACK, NUMBERS_VARY, message_pattern
from riskstudy.report import words
from riskstudy.report.frames import factors_of, failed_calls, groups, option_of, place_columns
from riskstudy.report.methods import component_name
from riskstudy.report.phrases import Phrases
from riskstudy.study.results import Results

_LONGEST_MESSAGE = 200


class Trouble(NamedTuple):
    """What went wrong with one estimator."""

    sentence: str
    replay: str
    """A command that runs the estimator again on one such data set. It is empty if no data set is on record."""


def distinct_failures(results: Results) -> pd.DataFrame:
    """The table `failures`, with one row for a call that failed or warned for several targets at once."""
    return results.failures.drop_duplicates([name for name in results.failures if name != results.layout.target_column])


def by_message(failures: pd.DataFrame) -> pd.DataFrame:
    """A row for each estimator and message, commonest first, where messages that differ only by a number are one.

    Each is the first row of its group, which serves as the example, with the group's total in `occurrences`, and
    the number of its rows in `cell_count`.
    """
    failures = failures.assign(message=failures["message"].fillna(failures["failure_kind"]))
    alike = failures.groupby(["estimator", "failure_kind", failures["message"].map(message_pattern)], sort=False)
    totals = alike["occurrences"]
    examples = failures.assign(occurrences=totals.transform("sum"), cell_count=totals.transform("size"))
    return examples[alike.cumcount() == 0].sort_values("occurrences", ascending=False, kind="stable")


def troubles(say: Phrases, config: Path | None = None) -> Iterator[Trouble]:
    """One for each estimator that failed, then one for each that warned. `config` is the path for the commands."""
    results = say.results
    if results.failures.empty:
        return
    warned = ~failed_calls(results)
    cells = pd.concat([table for table in (results.risk, results.bayes_risk) if len(table)], ignore_index=True)
    place = [name for name in place_columns(results, "failures") if name in cells]
    # Each loss and target has a row for the same data sets, of which one will do.
    cells = cells.sort_values(["replications", "failures"], ascending=False, kind="stable")
    cells = cells.drop_duplicates([*(x for x in place if x != results.layout.target_column), "estimator"]).sort_index()
    failures = distinct_failures(results)
    for warning in (False, True):
        for (label,), rows in groups(failures[warned[failures.index] == warning], ["estimator"]):
            messages, own = by_message(rows), cells[cells["estimator"] == label]
            example = messages.iloc[0]
            what = _warned(say, example, own) if warning else _failed(say, rows, own, place)
            text = " ".join(example["message"].replace(FELL_BACK, "").split())
            text = text[:_LONGEST_MESSAGE] + "…" * (len(text) > _LONGEST_MESSAGE)
            alone = rows["message"].nunique() <= 1 and not example["message"].endswith(NUMBERS_VARY)
            opener = "The message:" if alone else "For example:"
            more = f" There {'is' if len(messages) == 2 else 'are'} {words.counted(len(messages) - 1, 'other message')}"
            sentence = f'{words.named(label)} {what}. {opener} "{text}".'
            sentence += f"{more} in failures.csv." * (len(messages) > 1)
            yield Trouble(sentence, replay_command(results, example, config))


def _share(count: int, total: int) -> str:
    share = "over 99.9%" if 0.999 < count / total < 1 else words.rate(count / total)
    return f"{count:,} of {total:,} data sets ({share})"


def _warned(say: Phrases, example: Any, cells: pd.DataFrame) -> str:
    count, total = int(example["occurrences"]), int(cells["replications"].sum())
    if not total:
        return "gave a warning on some of the possible data sets"
    if option_of(say.results, example["estimator"], "vectorized"):
        return f"gave a warning in {words.counted(count, 'call')}"
    return f"gave a warning on {_share(count, total)}"


def _failed(say: Phrases, failures: pd.DataFrame, cells: pd.DataFrame, place: list[str]) -> str:
    label, hit = cells["estimator"].iloc[0], cells[(cells["failures"] > 0) | (cells["status"] == "failed")]
    count, total = int(cells["failures"].sum()) or int(failures["occurrences"].sum()), int(cells["replications"].sum())
    text = f"failed on {_share(count, total)}" if total else "failed on some of the possible data sets"
    if total and len(cells) > 1 and len(hit):
        worst = hit.iloc[int((hit["failures"] / hit["replications"]).fillna(0).argmax())]
        if worst["failures"] / max(worst["replications"], 1) > count / total:
            text += f", and{say.at(worst, place)} on {_share(int(worst['failures']), int(worst['replications']))}"
    fates = []
    policy = option_of(say.results, label, "on_failure") or say.results.manifest["config"]["on_failure"]
    if label in say.with_fallback:
        name = words.named(policy) if policy in say.layout.estimators else component_name(policy)
        fates.append(f"its fallback, {name}, took its place, so its results are partly the fallback's")
    for status, fate in (
        ("conditional", "those data sets were dropped from {}"),
        ("failed", "its risk is unknown in {}"),
    ):
        if number := int((cells["status"] == status).sum()):
            share = f"{number:,} of {len(cells):,} cells" if len(cells) > 1 else "the one cell"
            fates.append(fate.format(share) + ", and it gets no verdict there" * (status == "failed"))
            fates[-1] += ", where its risk is conditional and gets no verdict" * (status == "conditional")
    return "; ".join([text, *fates])


def replay_command(results: Results, failure: Any, config: Path | None = None) -> str:
    """The command that replays the first data set of a row of `failures`, or the call for a study with no file."""
    if pd.isna(failure["first_replicate"]) or results.layout.method == "exact":
        return ""
    keys, replicate = results.manifest["config"], int(failure["first_replicate"])
    at = {name: _plain(failure[name]) for name in factors_of(results, "failures") if pd.notna(failure[name])}
    prior = failure["prior"] if results.layout.priors and pd.notna(failure["prior"]) else None
    source = config.as_posix() if config else results.manifest.get("source")
    if source is None:
        arguments = [repr(failure["estimator"]), str(replicate), *[f"at={at!r}"] * bool(at)]
        return f"study.replay({', '.join([*arguments, *[f'prior={prior!r}'] * bool(prior)])}).run()"
    command = replay_words(source, at, failure["estimator"], replicate, prior)
    # Either may have been changed on the command line.
    command += ["--seed", keys["seed"], *["--replications", keys["replications"]] * (not keys["precision"])]
    return command_line(command)


def _plain(level: Any) -> Any:
    """A level as Python's own type, to the digits that `replay` needs to find it."""
    level = level.item() if hasattr(level, "item") else level
    return (int(level) if level.is_integer() else float(f"{level:.12g}")) if isinstance(level, float) else level
