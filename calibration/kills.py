"""The same bytes on one worker, on two, on Dask, and after 20 kills at random moments."""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

from calibration._command import ENVIRONMENT, start, study_folder

KILLS = 20
CONFIG = """
replications = 2500
loss = ["squared", "absolute"]
[grid]
norm = [0, 2]
[model]
use = "normal_means"
p = 3
[truth]
norm = "$norm"
[bayes_risk]
unit = { use = "normal", mean = 0, sd = 1 }
[estimators]
JS = "james_stein"
slow = "rules.py:slow"
batch = { use = "rules.py:batch", vectorized = true }
fragile = { use = "rules.py:fragile", on_failure = "mle" }
"""
RULES = """
import os, time
import numpy as np

def slow(y):
    # The cache does not see this variable, as it would one of another name, so a quick run goes on from a slow one.
    time.sleep(float(os.environ.get("LC_PAUSE", 0)))
    return y * np.random.rand()

def batch(y):
    return y / 2

def fragile(y):
    return os._exit(1) if y[0] < -4.2 else np.sqrt(y + 3)
"""


def tables(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def killed(folder: Path) -> str:
    """Kill at a random time, or just as the cache is written or the results are staged."""
    chance, private = random.Random(0), folder / "killed" / ".riskstudy"
    began = time.perf_counter()
    start(folder, "idle", "--replications", "1").wait()
    idle = time.perf_counter() - began
    ENVIRONMENT["LC_PAUSE"] = "0.01"
    for kill in range(KILLS):
        if kill == KILLS - 2:
            ENVIRONMENT["LC_PAUSE"] = "0"
        command = start(folder, "killed", "--workers", str(chance.randint(1, 2)))
        time.sleep(chance.uniform(0.5 * idle, idle + 2.5) if kill < KILLS - 2 else 0)
        if kill % 3 == 2 or kill >= KILLS - 2:
            watched = private / ("cache.sqlite" if kill < KILLS - 2 else "staging")
            before = watched.exists() and watched.stat().st_mtime_ns
            while command.poll() is None and before == (watched.exists() and watched.stat().st_mtime_ns):
                time.sleep(0.0002)
        command.kill()
        if command.wait() >= 0:
            sys.exit(f"The run ended before kill {kill + 1}.")
        if kill == KILLS - 3:
            saved = (private / "cache.sqlite").stat().st_size
    start(folder, "killed").wait()
    return f"{KILLS} kills ({saved // 1024} kB of cache after {KILLS - 2})"


def on_dask(folder: Path) -> None:
    file = folder / "scheduler.json"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", str(file)
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *local], env=ENVIRONMENT, stderr=subprocess.DEVNULL)
        for role in (("scheduler", "--port", "0"), ("worker", "--nworkers", "2", "--nthreads", "2"))
    ]
    try:
        while not (file.exists() and file.stat().st_size) and processes[0].poll() is None:
            time.sleep(0.1)
        start(folder, "dask", "--scheduler", json.loads(file.read_text())["address"]).wait()
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()


def main() -> None:
    with study_folder(CONFIG, RULES) as folder:
        for workers in "12":
            start(folder, workers, "--workers", workers).wait()
        on_dask(folder)
        runs = {"2": "two workers", "dask": "Dask", "killed": killed(folder)}
        expected = tables(folder / "1")
        same = {name: bool(expected) and tables(folder / out) == expected for out, name in runs.items()}
    print(f"| run | the same {len(expected)} tables as on one worker |\n|---|---|")
    for name, agrees in same.items():
        print(f"| {name} | {'yes' if agrees else 'NO'} |")
    sys.exit(not all(same.values()))


if __name__ == "__main__":
    main()
