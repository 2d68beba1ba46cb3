"""The name that a cell's work is stored under: digests of everything that it depends on.

Where a user's code has a part, a name also holds what that code gives on a few data sets. So a change that no
digest can see, in a file that `depends` does not list, say, still leads to another name.
"""

import hashlib
import platform
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import PARTS, Array
from riskstudy.core.workspace import stamp
from riskstudy.engine.job import BoundRule, Scenario
from riskstudy.engine.running_sums import RunningSums
from riskstudy.engine.simulate import Span
from riskstudy.study.cache.fingerprint import Fingerprints, Print, build, file_digest
from riskstudy.study.running.jobs import Key, jobs_of
from riskstudy.study.workers.actions import FIRST_FEW, ReplicateRange, simulated
from riskstudy.study.workers.pool import Pool, Task

_REPLAY_SECONDS = 3.0
"""Past this for one estimator in one setting, only some of its cells are replayed, unless one of them has changed."""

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

    def after(self, replay: Replay) -> "Name":
        decisions, *losses = (digest + replay.get(digest, "") for digest in (self.decisions, *self.losses))
        return Name(decisions, tuple(losses))


class Names:
    """Digests of what cells are made of. `depends` lists the files that all users' code may read."""

    def __init__(self, depends: Sequence[Path]) -> None:
        self._depends, self._prints = depends, Fingerprints()
        self._files: dict[Path, tuple[object, bytes]] = {}
        self.of_rule, self._of_losses = cache(self._rule), cache(self._losses)
        self._of_truth = cache(lambda design_point: self._print(sorted(design_point.truth.items())))
        self._of_scenario = cache(
            lambda each: self._print([build(), platform.machine(), each.stream_key, replace(each, losses=())])
        )
        self.with_code: set[str] = set()
        """The digests so far given that a user's code went into. A loss counts only by its own function."""

    def of(self, key: Key) -> Name:
        design_point, bound_rule = key
        rule, truth = self.of_rule(bound_rule, design_point.scenario), self._of_truth(design_point)
        decisions = self._short(Print(hashlib.sha256(rule.digest + truth.digest).digest(), rule.code or truth.code))
        return Name(decisions, self._of_losses(design_point.scenario))

    def check_files(self) -> None:
        """Work that may have read a newer file must not be stored under the name of the older."""
        for path, (was, digest) in self._files.items():
            if (now := stamp(path)) != was:
                if now is None or file_digest(path) != digest:
                    raise InputError(f"{path} was changed while the study ran. Run it again.")
                self._files[path] = now, digest

    def _short(self, found: Print) -> str:
        digest = found.digest[:12].hex()
        if found.code:
            self.with_code.add(digest)
        return digest

    def _print(self, value: object, depends: Sequence[Path] = ()) -> Print:
        digest, code = self._prints.of(value)
        files = sorted(map(self._file, {*depends, *(self._depends if code else ())}))
        return Print(hashlib.sha256(digest + repr(files).encode()).digest(), code)

    def _file(self, path: Path) -> tuple[str, bytes]:
        if path not in self._files:
            self._files[path] = stamp(path), file_digest(path)
        return path.name, self._files[path][1]

    def _losses(self, scenario: Scenario) -> tuple[str, ...]:
        return tuple(self._short(self._print(loss.model_copy(update={"label": None}))) for loss in scenario.losses)

    def _rule(self, bound_rule: BoundRule, scenario: Scenario) -> Print:
        shape = bound_rule.route, bound_rule.step(scenario), bound_rule.min_chunk(scenario), bound_rule.block(scenario)
        sources = [(each.estimator, each.assumed) for each in (bound_rule, bound_rule.fallback) if each]
        # Exact risks under several losses may share their nodes.
        tied = scenario.method == "exact" or any(estimator.reads_losses for estimator, _ in sources)
        losses = sorted(self._of_losses(scenario)) if tied else []
        own, shared = self._print([shape, sources, losses], bound_rule.depends), self._of_scenario(scenario)
        return Print(own.digest + shared.digest, own.code or shared.code or not self.with_code.isdisjoint(losses))

    def replays(self, keys: Sequence[Key], pool: Pool) -> Iterator[tuple[dict[Key, Replay], float]]:
        """What each cell gives on a few data sets, some cells at a time, with the seconds that they took."""
        keeping = cache(lambda scenario: replace(scenario, keep=True, method="monte_carlo"))
        owners: list[list[Key]] = []
        tasks: list[Task] = []
        for on_counts in (False, True):
            for job, own in jobs_of(key for key in keys if (key[1].route == "table") == on_counts).items():
                start = job.block * on_counts  # The first block of count data would try every possible count.
                replicate_range = ReplicateRange(Span(start, job.block), start + FIRST_FEW)
                tasks.append(Task(len(tasks), simulated, replace(job, scenario=keeping(job.scenario)), replicate_range))
                owners.append(own)
        for done in pool.each(tasks):
            all_running_sums = zip(owners[done.ticket], done.results, strict=True)
            yield (
                {key: self._replay(self.of(key), running_sums) for key, running_sums in all_running_sums},
                done.timing.seconds,
            )

    def _replay(self, name: Name, running_sums: RunningSums) -> Replay:
        """A user's target shows only in the losses. Extras, such as timings, do not count."""
        in_all = name.decisions in self.with_code
        decisions = {part: running_sums.kept[part] for part in PARTS if part in running_sums.kept}
        kinds = sorted({kind for kind, _ in running_sums.log} - {"warning"})
        replay = {name.decisions: summary(decisions.values(), [*decisions, *kinds])} if in_all else {}
        for position, loss in enumerate(name.losses):
            if (in_all or loss in self.with_code) and position in running_sums.sums:
                replay[loss] = summary([running_sums.sums[position].groups[:FIRST_FEW]])
        return replay


def summary(arrays: Iterable[Array], words: Sequence[str] = ()) -> str:
    """A digest in which numbers count to single precision, as processors differ in the last digits."""
    digest = hashlib.sha256(repr(words).encode())
    for values in arrays:
        fractions, exponents = np.frexp(np.nan_to_num(values, nan=-1e308))
        digest.update(fractions.astype(np.float32).tobytes() + exponents.tobytes())
    return digest.hexdigest()[:16]


def worth_replaying(keys: Sequence[Key]) -> list[Key]:
    """All of `keys`, or for a slow estimator some that are evenly spread."""
    by_bound_rule: dict[BoundRule, list[Key]] = defaultdict(list)
    for key in keys:
        by_bound_rule[key[1]].append(key)
    return [
        key
        for bound_rule, own in by_bound_rule.items()
        for key in own[:: 1 + int(len(own) * FIRST_FEW * bound_rule.seconds / _REPLAY_SECONDS)]
    ]
