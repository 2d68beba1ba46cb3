"""The name that a cell's work is stored under: a digest of everything that it depends on.

Where a user's code has a part, the name also holds what that code gives on a few data sets. So a change that no
digest can see, in a file that `depends` does not list, say, still leads to another name.
"""

import hashlib
import platform
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from riskstudy.core.errors import InputError
from riskstudy.core.types import PARTS
from riskstudy.core.workspace import stamp
from riskstudy.engine.job import Contender, Scenario
from riskstudy.engine.simulate import Span
from riskstudy.engine.tally import Tally
from riskstudy.study.cache.fingerprint import Fingerprints, build, file_digest
from riskstudy.study.jobs import Key, jobs_of
from riskstudy.study.sites import Site
from riskstudy.study.workers.actions import FIRST_FEW, Stretch, simulated
from riskstudy.study.workers.pool import Pool, Task

_REPLAY_SECONDS = 3.0
"""Past this for one estimator in one setting, only some of its cells are replayed, unless one of them has changed."""


class Names:
    """Digests of what cells are made of. `depends` lists the files that all users' code may read."""

    def __init__(self, depends: Sequence[Path]) -> None:
        self._depends, self._prints = depends, Fingerprints()
        self._files: dict[Path, tuple[object, bytes]] = {}
        self._contenders: dict[Contender, tuple[bytes, bool]] = {}
        self._sites: dict[Site, tuple[bytes, bool]] = {}
        self.loss_order = cache(self._loss_order)
        self._scenario = cache(self._scenario_digest)

    def of(self, key: Key) -> tuple[bytes, bool]:
        """The cell's digest, and whether any user's code has a part in it."""
        site, contender = key
        if contender not in self._contenders:
            self._contenders[contender] = self._contender(contender, site.scenario)
        if site not in self._sites:
            self._sites[site] = self._prints.of(sorted(site.truth.items()))
        (rule, in_rule), (truth, in_truth) = self._contenders[contender], self._sites[site]
        return hashlib.sha256(rule + truth).digest()[:20], in_rule or in_truth

    def check_files(self) -> None:
        """Work that may have read a newer file must not be stored under the name of the older."""
        for path, (was, digest) in self._files.items():
            if (now := stamp(path)) != was:
                if now is None or file_digest(path) != digest:
                    raise InputError(f"{path} was changed while the study ran. Run it again.")
                self._files[path] = now, digest

    def _file(self, path: Path) -> tuple[str, bytes]:
        if path not in self._files:
            self._files[path] = stamp(path), file_digest(path)
        return path.name, self._files[path][1]

    def _loss_order(self, scenario: Scenario) -> list[int]:
        """The positions of the losses, in an order that is the same however they are listed."""
        return sorted(range(len(scenario.losses)), key=lambda position: self._prints.of(scenario.losses[position]))

    def _scenario_digest(self, scenario: Scenario) -> tuple[bytes, bool]:
        losses = tuple(scenario.losses[position] for position in self.loss_order(scenario))
        return self._prints.of([build(), platform.machine(), scenario.stream_key, replace(scenario, losses=losses)])

    def _contender(self, contender: Contender, scenario: Scenario) -> tuple[bytes, bool]:
        shape = contender.route, contender.step(scenario), contender.grain(scenario), contender.block(scenario)
        stand_in = contender.fallback and contender.fallback.estimator
        own, in_own = self._prints.of([shape, contender.estimator, contender.assumed, stand_in])
        shared, in_shared = self._scenario(scenario)
        paths = {*contender.depends, *(self._depends if in_own or in_shared else ())}
        return own + shared + repr(sorted(map(self._file, paths))).encode(), in_own or in_shared


def worth_replaying(keys: Sequence[Key]) -> list[Key]:
    """All of `keys`, or for a slow estimator some that are evenly spread."""
    by_contender: dict[Contender, list[Key]] = defaultdict(list)
    for key in keys:
        by_contender[key[1]].append(key)
    return [
        key
        for contender, own in by_contender.items()
        for key in own[:: 1 + int(len(own) * FIRST_FEW * contender.seconds / _REPLAY_SECONDS)]
    ]


def replays(keys: Sequence[Key], names: Names, pool: Pool) -> Iterator[tuple[dict[Key, bytes], float]]:
    """A digest of what each cell gives on a few data sets, some cells at a time, with the seconds that they took."""
    keeping = cache(lambda scenario: replace(scenario, keep=True, method="monte_carlo"))
    jobs = [
        (job, own, job.block * on_counts)  # The first block of count data would try every possible count.
        for on_counts in (False, True)
        for job, own in jobs_of(key for key in keys if (key[1].route == "table") == on_counts).items()
    ]
    tasks = [
        Task(
            ticket,
            simulated,
            replace(job, scenario=keeping(job.scenario)),
            Stretch(Span(at, job.block), at + FIRST_FEW),
        )
        for ticket, (job, _, at) in enumerate(jobs)
    ]
    for done in pool.each(tasks):
        job, own, _ = jobs[done.ticket]
        order = names.loss_order(job.scenario)
        yield {key: _summary(tally, order) for key, tally in zip(own, done.results, strict=True)}, done.timing.seconds


def _summary(tally: Tally, loss_order: list[int]) -> bytes:
    """Numbers count to single precision, as processors differ in the last digits. Extras such as timings do not."""
    parts: Mapping[Any, Any] = {
        **{name: tally.kept[name] for name in PARTS if name in tally.kept},
        **{rank: tally.sums[loss].groups[:FIRST_FEW] for rank, loss in enumerate(loss_order) if loss in tally.sums},
    }
    digest = hashlib.sha256(repr([*parts, *sorted({kind for kind, _ in tally.log} - {"warning"})]).encode())
    for values in parts.values():
        fractions, exponents = np.frexp(np.nan_to_num(values, nan=-1e308))
        digest.update(fractions.astype(np.float32).tobytes() + exponents.tobytes())
    return digest.digest()[:12]
