"""What the runner costs: the default workers, and a first run with a cache, each against one worker and no cache."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib.externals.loky import get_reusable_executor

import riskstudy as rs
from benchmarks.harness import Case

STEIN = Path(__file__).parents[1] / "experiments" / "stein.toml"


def by_default(study: rs.Study) -> None:
    study.run()
    get_reusable_executor(reuse=True).shutdown()  # Each run pays to start its workers.


def stored(study: rs.Study) -> None:
    with TemporaryDirectory() as folder:
        study.run(workers=1, out=folder)


def cases() -> Iterator[Case]:
    for replications in (10**5, 10**6, 3 * 10**6):
        study = rs.load(STEIN, replications=replications, challenge=False)
        plain, size = partial(study.run, workers=1), f"{replications:,} replications"
        yield Case("default workers", size, partial(by_default, study), plain, target=0.95)
        if replications <= 10**6:
            yield Case("first run with a cache", size, partial(stored, study), plain, target=0.8)
