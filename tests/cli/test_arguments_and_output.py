"""What holds for every command."""

import os
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from riskstudy.cli import app

SINGLE_OPTIONS = [
    pytest.param(name, option, id=f"{name} {option.opts[0]}")
    for name, command in typer.main.get_command(app).commands.items()
    for option in command.params
    if option.param_type_name == "option" and not option.multiple
]


@pytest.mark.parametrize(("command", "option"), SINGLE_OPTIONS)
def test_an_option_given_twice_is_refused(command, option):
    once = [option.opts[0]] if option.is_flag else [option.opts[0], "1"]
    result = CliRunner().invoke(app, [command, *once, *once])
    assert result.exit_code == 2
    assert f"{option.opts[0]} is given twice" in result.output


def test_a_missing_argument_is_named():
    result = CliRunner().invoke(app, ["run"])
    assert result.exit_code == 2
    assert "Missing argument" in result.output


@pytest.mark.slow
def test_output_in_a_windows_code_page_takes_any_text(tmp_path):
    (tmp_path / "mine.py").write_text('def rule(x):\n    print("θ", flush=True)\n    return x / 5\n', encoding="utf-8")
    (tmp_path / "study.toml").write_text(
        'replications = 20\nmodel = { use = "binomial", n = 5 }\ntruth = { theta = 0.5 }\n'
        '[estimators]\n"δ" = "mine.py:rule"\nMLE = "mle"\n',
        encoding="utf-8",
    )
    done = subprocess.run(
        [sys.executable, "-m", "riskstudy", "run", "study.toml", "--workers", "2", "--no-report"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
    )
    assert done.returncode == 0, done.stderr
    assert "\\u03b4" in done.stdout
