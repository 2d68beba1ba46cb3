"""Running the command line on a study in a temporary folder."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import riskstudy

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(riskstudy.__file__).parents[1])}


@contextmanager
def study_folder(config: str, rules: str = "") -> Iterator[Path]:
    with TemporaryDirectory() as name:
        (Path(name) / "study.toml").write_text(config)
        (Path(name) / "rules.py").write_text(rules)
        yield Path(name)


def start(folder: Path, out: str, *options: str) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", "riskstudy", "run", "study.toml", "--no-report", "--out", out, *options]
    return subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
