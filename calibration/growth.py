"""How time and memory grow with replications, cells and coordinates."""

import resource
import subprocess
import sys
from functools import partial

import numpy as np

import riskstudy as rs
from benchmarks.bench_stein import BUILT_IN, USERS
from benchmarks.harness import seconds


def study(replications=20_000, points=25, p=10, estimators=BUILT_IN):
    keys = {"grid": {"norm": np.linspace(0, 12, points)}, "truth": {"norm": "$norm"}, "estimators": estimators}
    return (
        rs.Study(model=rs.models.NormalMeans(p=p), replications=replications, challenge=False, **keys)
        .run(workers=1)
        .risk
    )


def megabytes(replications):
    """The peak memory of a fresh process that runs the Stein study."""
    code = f"from calibration.growth import *; study({replications}); print(peak())"
    return float(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    cases = {
        "replications, 10^6 to 10^7": (partial(study, 10**6), partial(study, 10**7)),
        "cells, 1,000 to 10,000": (partial(study, points=250), partial(study, points=2500)),
        "coordinates, 1,000 to 10,000": (partial(study, p=1000), partial(study, p=10_000)),
        "the same with a user's vectorized rules": tuple(partial(study, 2000, 3, p, USERS) for p in (1000, 10_000)),
    }
    small, large = megabytes(10**7), megabytes(10**8)
    print(f"The Stein study peaks at {small:.0f} MB with 10^7 replications, and {large:.0f} MB with 10^8.")
    print("\n| ten times the | times the time |\n|---|--:|")
    met = large < min(400, 1.05 * small)
    for name, (smaller, larger) in cases.items():
        growth = seconds(larger) / seconds(smaller)
        met &= growth <= 12
        print(f"| {name} | {growth:.1f} |", flush=True)
    sys.exit(not met)


if __name__ == "__main__":
    main()
