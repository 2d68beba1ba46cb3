import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import riskstudy as rs

CONFIG = """
replications = 200
challenge = false
[grid]
theta = [0, 1]
[model]
use = "normal"
n = 5
sd = 1
[truth]
theta = "$theta"
[estimators]
"""


class Project:
    """A user's folder, with study.toml in it."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(dedent(text))

    def configure(self, *estimators):
        self.write("study.toml", CONFIG + "\n".join(estimators))

    def load(self, **changes):
        return rs.load(self.folder / "study.toml", **changes)

    def run(self, **changes):
        return self.load(**changes).run(workers=1, out=self.out)

    def fresh(self, **changes):
        return self.load(**changes).run(workers=1)

    def start(self, *arguments, **keywords):
        command = [sys.executable, "-m", "riskstudy", "run", "study.toml", "--out", "out", "--no-report", *arguments]
        environment = os.environ | {"PYTHONPATH": str(Path(rs.__file__).parents[1])}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **pipes, **keywords)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def text():
    """Gives all the tables of some results as text, to the last digit. It is quicker than writing CSV."""

    def of(results):
        rows = {name: [table.columns, *table.to_numpy(object)] for name, table in results.tables.items()}
        return {name: "\n".join(",".join(map(str, row)) for row in own).encode() for name, own in rows.items()}

    return of


@pytest.fixture
def cache_only(monkeypatch):
    """Runs keep their work but write no tables, which would take most of a small study's time."""
    monkeypatch.setattr("riskstudy.study.study.store", lambda *_: None)
