"""What a study found: its troubles, the few findings that lead, and the rest. Nothing here loads matplotlib."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

from riskstudy.report import measures, rankings, scopes, verdicts, words
from riskstudy.report.phrases import Phrases
from riskstudy.report.troubles import Trouble, troubles
from riskstudy.study.results import Results

_KINDS: dict[str, tuple[Callable[[Phrases], Iterator[str]], str]] = {
    "size": (measures.size, "measures"),
    "power": (measures.power, "measures"),
    "coverage": (measures.coverage, "measures"),
    "bias": (measures.bias, "measures"),
    "dominance": (partial(verdicts.sentences, verdict="dominates"), "dominance"),
    "best": (rankings.best, "best"),
    "complete_cases": (rankings.complete_cases, "complete_risk"),
    "against_reference": (rankings.against_reference, "differences"),
    "trend": (rankings.trend, "risk"),
    "ties": (partial(verdicts.sentences, verdict="equivalent"), "dominance"),
    "infinite": (partial(rankings.unbounded, status="infinite"), "risk"),
    "heavy_tail": (partial(rankings.unbounded, status="heavy_tail"), "risk"),
    "maximum_risk": (rankings.maximum_risk, "maximum_risk"),
    "bayes_risk": (rankings.bayes_risk, "best"),
    "bayes_measures": (measures.under_priors, "bayes_measures"),
    "regret": (rankings.regret, "regret"),
    "pairs": (lambda say: chain(verdicts.sentences(say, "better"), verdicts.sentences(say, "cross")), "dominance"),
    "undecided": (partial(verdicts.sentences, verdict="undecided"), "dominance"),
    "unbeaten": (verdicts.unbeaten, "maximum_risk"),
}
"""Each kind of finding, as `findings` in `[report]` names it, with its sentences and the table that holds them all."""
_LEADING = 5
_LEADING_A_TARGET = 3
_MOST_OF_A_KIND = 6
_MOST_TROUBLES = 12


class Findings:
    """The sentences on one study. Each is worked out only when it is first asked for.

    Parameters
    ----------
    results
        The study's results.
    config
        The path of its config, for the commands that replay failures. By default, the one that the results record.
    """

    def __init__(self, results: Results, config: Path | None = None) -> None:
        self._say, self._config = Phrases(results), config
        self._by_target = {label: Findings(results.of_target(label)) for label in results.layout.targets}
        self._unsaid = {kind: sentences(self._say) for kind, (sentences, _) in _KINDS.items()}

    @cached_property
    def troubles(self) -> list[Trouble]:
        """Failures, fallbacks and warnings, which come before all else."""
        found = list(islice(troubles(self._say, self._config), _MOST_TROUBLES + 1))
        more = Trouble("More estimators failed or gave warnings: see failures.csv.", "")
        return found if len(found) <= _MOST_TROUBLES else [*found[:-1], more]

    @cached_property
    def leading(self) -> list[str]:
        """The five or so findings that say what the study is about. With several targets, three for each."""
        if self._by_target:
            return self._for_each_target(lambda found: found.leading[:_LEADING_A_TARGET])
        asked = list(self._say.layout.report.get("findings", ()))
        taken: dict[str, list[str]] = {}

        def take(kinds: list[str], room: int) -> None:
            for kind in kinds:
                if sum(map(len, taken.values())) < room:
                    taken.setdefault(kind, []).extend(islice(self._unsaid[kind], 1))

        take(asked, len(asked))
        take([kind for kind in self._usual_order() if kind not in asked], _LEADING)
        if not asked:
            # These qualify any winner, or were asked for by name, so they are never folded away for want of room.
            take([kind for kind in ("coverage", "bias", "bayes_risk") if not taken.get(kind)], _LEADING + 2)
        return list(chain.from_iterable(taken.values())) or [self._no_findings()]

    def _for_each_target(self, sentences: Callable[["Findings"], list[str]]) -> list[str]:
        return [f'Target "{label}": {text}' for label, found in self._by_target.items() for text in sentences(found)]

    def _usual_order(self) -> list[str]:
        """The kinds by weight. Each mention of a kind takes its next sentence."""
        intervals = words.loss_name(self._say.layout.losses[0]).startswith("interval score")
        first = ["complete_cases", *["size"] * 3, "power", "power", *["coverage"] * (3 * intervals)]
        first += ["dominance", "dominance", "infinite", "best"]
        if self._say.has_curves:
            first.append("against_reference")
        else:
            first += ["bayes_risk"] * self._say.results.risk.empty + ["trend"]
        then = ["coverage", "bias", "ties", "heavy_tail", "bayes_risk", "maximum_risk"]
        return [*first, *then, "against_reference", "best", "bayes_risk", "bayes_measures", "regret", "undecided"]

    @cached_property
    def others(self) -> list[str]:
        """The findings that are folded away, up to six of each kind."""
        if self._by_target:
            return self._for_each_target(lambda found: found.leading[_LEADING_A_TARGET:] + found.others)
        _ = self.leading
        sentences: list[str] = []
        cut: dict[str, None] = {}
        for kind, unsaid in self._unsaid.items():
            sentences += list(islice(unsaid, _MOST_OF_A_KIND))
            if next(unsaid, None):
                cut[f"{_KINDS[kind][1]}.csv"] = None
        return sentences + [f"There is more in {words.listed(cut)}."] * bool(cut)

    def _no_findings(self) -> str:
        layout = self._say.layout
        if len(set(layout.estimators) - set(layout.oracles)) < 2:
            return "There is no verdict, as there are no two estimators to compare."
        return "There is no verdict, as no two estimators have risks with errors under the same loss."

    @property
    def terms(self) -> str:
        """What the verdicts mean."""
        layout, said = self._say.layout, []
        if len(self._say.results.dominance):
            how = "exact risks" if layout.method == "exact" else "paired 95% bands"
            tied = f"risks shown to be within {words.percent(layout.tolerance)} are tied"
            scope = scopes.column(self._say, self._say.results.dominance, "scope")
            wider = scope.isin(scopes.TEXTBOOK).any()
            said.append(
                f"{'Other comparisons' if wider else 'Comparisons'} hold at the grid's points, by {how}; {tied}."
            )
            if scope.isin(["grid"]).any() and self._say.results.manifest["config"].get("challenge") is None:
                said.append("Some wins are unsettled beyond the grid; challenge = true in the config searches further.")
        if any(layout.directional.values()) and not words.direction(layout) and self._say.has_curves:
            said.append("Risks are for the values of θ that the study chose, and may differ in other directions.")
        if layout.oracles:
            said.append(f"Oracles see the truth and get no verdict: {words.estimators(layout, layout.oracles)}.")
        return " ".join(said)

    def lines(self, findings: Sequence[str] | None = None) -> list[str]:
        """The troubles with their commands, then `findings` or else the leading ones, for a terminal."""
        lines = [line for sentence, replay in self.troubles for line in (sentence, replay and f"  {replay}") if line]
        return [words.one_line(line) for line in (*lines, *(findings or self.leading))]


def summary(results: Results, config: Path | None = None) -> str:
    """A study's failures and leading findings, one to a line, as `riskstudy run` prints them.

    Parameters
    ----------
    results
        What `Study.run` or `read_results` gave.
    config
        The path of the study's config, for the commands that replay failures.

    Returns
    -------
    str

    Examples
    --------
    >>> import riskstudy as rs
    >>> from riskstudy.report.summary import summary
    >>> rules = {"MLE": "mle", "JS": "james_stein"}
    >>> study = rs.Study(model={"use": "normal_means", "p": 10}, truth={"norm": 0}, estimators=rules)
    >>> summary(study.run(progress=False)).splitlines()[0]
    'JS has the least mean squared error: 2, against 10 for MLE.'
    """
    found = Findings(results, config)
    return "\n".join(filter(None, [*found.lines(), words.one_line(found.terms)]))
