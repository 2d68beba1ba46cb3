"""The name that a cell's work is stored under: digests of everything that it depends on."""

import hashlib
import platform
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.reads import file_digest
from riskstudy.core.types import PARTS, Array
from riskstudy.core.versions import build
from riskstudy.engine.job import BoundRule
from riskstudy.engine.scenario import Scenario
from riskstudy.engine.sums.running_sums import RunningSums
from riskstudy.study.fingerprint import Fingerprint, Fingerprints
from riskstudy.study.planning.plan import Key
from riskstudy.study.workers.tasks import FIRST_FEW

Replay: TypeAlias = dict[str, str]
"""For each digest in a name that a user's code went into, a digest of what that code gave."""


class Name(NamedTuple):
    decisions: str
    """The digest of all that the rule's decisions depend on."""
    losses: tuple[str, ...]
    """That of each loss, by position."""

    def label(self, unscored: Iterable[int] = ()) -> str:
        """What a result is filed under. It lists the losses, in an order that is the same however they are given."""
        return " ".join([self.decisions, *sorted({*self.losses} - {self.losses[at] for at in unscored})])


class Names:
    """Digests of what cells are made of. `depends` lists the files that all users' code may read."""

    def __init__(self, depends: Sequence[Path]) -> None:
        self._depends, self.fingerprints = depends, Fingerprints()
        self._names: dict[Key, Name] = {}
        self._files: dict[Path, str] = {}
        self.of_rule, self._of_losses = cache(self._rule), cache(self._losses)
        self._of_truth = cache(lambda design_point: self._fingerprint(sorted(design_point.truth.items())))
        self._of_scenario = cache(self._scenario)
        self._readers: dict[Key, frozenset[str]] = {}
        self._with_code: dict[str, frozenset[str]] = {}
        """The digests so far given that a user's code went into, with its functions. A loss counts by its own alone."""

    def of(self, key: Key) -> Name:
        if key not in self._names:
            design_point, bound_rule = key
            rule, truth = self.of_rule(bound_rule, design_point.scenario), self._of_truth(design_point)
            both = Fingerprint(hashlib.sha256(rule.digest + truth.digest).digest(), rule.readers | truth.readers)
            self._names[key] = Name(self._short(both), losses := self._of_losses(design_point.scenario))
            self._readers[key] = both.readers.union(*(self._with_code.get(loss, ()) for loss in losses))
        return self._names[key]

    def readers(self, key: Key) -> frozenset[str]:
        """The users' functions that have a part in the cell."""
        self.of(key)
        return self._readers[key]

    def extend(self, key: Key, replay: Replay) -> None:
        """Add to the cell's name what its user's code gave."""
        name = self.of(key)
        decisions, *losses = (digest + replay.get(digest, "") for digest in (name.decisions, *name.losses))
        self._names[key] = Name(decisions, tuple(losses))

    def check_files(self) -> None:
        """Work that may have read a newer file must not be stored under the name of the older."""
        for path, digest in self._files.items():
            if not path.exists() or file_digest(path) != digest:
                raise InputError(f"{path} was changed while the study ran. Run it again.")

    def _short(self, found: Fingerprint) -> str:
        digest = found.digest[:12].hex()
        if found.readers:
            self._with_code[digest] = found.readers
        return digest

    def _fingerprint(self, value: object, depends: Sequence[Path] = ()) -> Fingerprint:
        digest, readers = self.fingerprints.of(value)
        files = sorted(map(self._file, {*depends, *(self._depends if readers else ())}))
        return Fingerprint(hashlib.sha256(digest + repr(files).encode()).digest(), readers)

    def _file(self, path: Path) -> tuple[str, str]:
        if path not in self._files:
            self._files[path] = file_digest(path)
        return path.name, self._files[path]

    def _scenario(self, scenario: Scenario) -> Fingerprint:
        """Each loss has a digest of its own, and a long run changes only the blocks of some rules."""
        shared = replace(scenario, losses=(), long_run=False)
        return self._fingerprint([build(), platform.machine(), scenario.stream_key, shared])

    def _losses(self, scenario: Scenario) -> tuple[str, ...]:
        unlabelled = [loss.model_copy(update={"label": None}) for loss in scenario.losses]
        return tuple(self._short(self._fingerprint(loss)) for loss in unlabelled)

    def _rule(self, bound_rule: BoundRule, scenario: Scenario) -> Fingerprint:
        # A loss keeps its reduction whatever other losses there are, so only the first, for the measures, counts.
        reduction = type(next(iter(bound_rule.passes))).__name__
        shape = reduction, bound_rule.step(scenario), bound_rule.min_chunk(scenario), bound_rule.block(scenario)
        sources = [(each.estimator, each.assumed, _share(each)) for each in (bound_rule, bound_rule.fallback) if each]
        # Exact risks under several losses may share their nodes.
        tied = scenario.method == "exact" or any(estimator.reads_losses for estimator, *_ in sources)
        losses = sorted(self._of_losses(scenario)) if tied else []
        made_of = [shape, sources, losses, bound_rule.scored_on]
        own, shared = self._fingerprint(made_of, bound_rule.depends), self._of_scenario(scenario)
        readers = own.readers.union(shared.readers, *(self._with_code.get(loss, ()) for loss in losses))
        return Fingerprint(own.digest + shared.digest, readers)

    def replay_of(self, key: Key, running_sums: RunningSums) -> Replay:
        """Digests of the cell's first few results. A user's target shows only in the losses. Extras do not count."""
        name = self.of(key)
        in_all = name.decisions in self._with_code
        decisions = {part: running_sums.kept[part] for part in PARTS if part in running_sums.kept}
        kinds = sorted({kind for kind, _ in running_sums.log} - {"warning"})
        replay = {name.decisions: summary(decisions.values(), [*decisions, *kinds])} if in_all else {}
        for position, loss in enumerate(name.losses):
            if (in_all or loss in self._with_code) and position in running_sums.sums:
                replay[loss] = summary([running_sums.sums[position].groups[:FIRST_FEW]])
        return replay


def _share(bound_rule: BoundRule) -> object:
    """What decides which share of a result is for the rule's target, whichever rules it shares the call with."""
    return (share := bound_rule.rule.share) and (sorted(share.labels), share.sole)


def summary(arrays: Iterable[Array], words: Sequence[str] = ()) -> str:
    """A digest in which numbers count to single precision, as processors differ in the last digits."""
    digest = hashlib.sha256(repr(words).encode())
    for values in arrays:
        fractions, exponents = np.frexp(np.nan_to_num(values, nan=-1e308))
        digest.update(fractions.astype(np.float32).tobytes() + exponents.tobytes())
    return digest.hexdigest()[:16]
