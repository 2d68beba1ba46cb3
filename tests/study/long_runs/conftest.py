import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import riskstudy as rs
from riskstudy.study.csv_files import csv_text

CONFIG = """
replications = 200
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
    """Gives all the tables of some results, as the bytes that would be stored."""

    def of(results):
        return {name: csv_text(table).encode() for name, table in results.tables.items()}

    return of
