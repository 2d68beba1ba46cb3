"""`new`, `check` and `replay`, as typed in an empty folder."""

import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app
from riskstudy.study.starter import shipped

CONFIG = """
replications = 400
grid = { n = [3, 5] }
model = { use = "mine.py:generate", n = "$n" }
truth = { theta = 0 }
estimators = { Mean = "mine.py:mean", "My rule" = "mine.py:rule" }
"""
CODE = """
import time

def generate(theta, n, rng):
    return {data}

def mean(x):
    return x.mean()

def rule(x):
    local = 41
    {body}
"""
FAILS = "return 1 / int(x.max() < 2)"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def unhurried(monkeypatch):
    """The pilot of `check` tries every data set, however slow the machine is."""
    monkeypatch.setattr("riskstudy.study.forecast._SECONDS", np.inf)


def command(line):
    return CliRunner().invoke(app, shlex.split(line))


def write(body="return 0", data="rng.normal(theta, 1, n)", config=CONFIG):
    Path("mine.py").write_text("import pandas as pd" * ("pd." in data) + CODE.format(body=body, data=data))
    Path("s.toml").write_text(config)


def test_a_new_study_runs_by_the_commands_that_it_prints():
    check, run = re.findall(r"riskstudy (.*)", command("new 'my study'").output)
    assert command(check).exit_code == command(f"{run} --no-report").exit_code == 0
    risk = rs.read_results("results/my study").risk.query("estimator == 'Mean'")
    assert (abs(risk.estimate - risk.df / (risk.df - 2) / risk.n) < 4 * risk.mcse).all()


def test_new_overwrites_nothing():
    Path("a").mkdir()
    Path("a/methods.py").write_text("mine")
    assert command("new a").exit_code == 2
    assert [(path.name, path.read_text()) for path in Path("a").iterdir()] == [("methods.py", "mine")]


@pytest.mark.parametrize("name", shipped())
def test_a_copy_of_a_shipped_experiment_has_every_file_that_it_names(name):
    assert command(f"new --from {name}").exit_code == 0
    config = Path(name, f"{name}.toml")
    assert config.read_bytes() == shipped()[name].read_bytes()
    code = re.sub(r"#.*", "", config.read_text(encoding="utf-8"))
    named = set(re.findall(r'"([\w/]+\.(?:py|csv))[:"]', code))
    assert {path.relative_to(name).as_posix() for path in Path(name).rglob("*.*")} == {config.name, *named}


@pytest.mark.parametrize(
    ("line", "said"), [("new", "stein"), ("new --from stien", '"stein"'), ("new 'a\"b'", "letters")]
)
def test_new_with_bad_input(line, said):
    result = command(line)
    assert (result.exit_code, list(Path().iterdir())) == (2, [])
    assert said in result.output


def test_check_finds_failures_and_prints_the_command_that_replays_one(unhurried):
    write(FAILS)
    result = command("check s.toml")
    assert result.exit_code == 1
    assert "ZeroDivisionError" in result.output
    replayed = command(re.search(r"riskstudy (replay .*)", result.output)[1])
    assert replayed.exit_code == 1
    assert re.search(r'mine.py", line \d+, in rule', replayed.output)
    assert not Path("results").exists()
    write(FAILS, config=f'on_failure = "drop"{CONFIG}')
    assert command("check s.toml").exit_code == 0


def test_check_forecasts_at_least_the_time_that_an_estimator_sleeps_and_the_estimates_kept(monkeypatch):
    monkeypatch.setattr("riskstudy.study.forecast._SECONDS", 0.2)
    write("return time.sleep(0.005) or 0", config='keep = "estimates"' + CONFIG.replace("400", "1_000_000"))
    output = command("check s.toml").output
    amount, unit = re.search(r"about (\d+) (hours|days)", output).groups()
    assert int(amount) >= 3 or unit == "days"
    assert "about 32 MB for results" in output


def test_check_outlives_a_crash(unhurried):
    write("return __import__('os')._exit(1) if len(x) == 5 else 0", config=CONFIG.replace("400", "2"))
    result = command("check s.toml")
    assert result.exit_code == 1
    assert "My rule failed on 2" in result.output


def test_check_refuses_a_bad_config():
    write("return x")
    result = command("check s.toml")
    assert result.exit_code == 2
    assert "Return one number" in result.output


@pytest.mark.parametrize(
    ("data", "file", "read"),
    [
        ("rng.normal(theta, 1, n)", "x.csv", np.loadtxt),
        ("rng.normal(theta, 1, n)", "x.npy", np.load),
        ("pd.Series(rng.normal(theta, 1, n))", "x.csv", pd.read_csv),
        ("pd.Series(rng.normal(theta, 1, n))", "x.pkl", pd.read_pickle),
    ],
)
def test_replay_saves_the_data_set_of_the_run(data, file, read):
    write(data=data, config=f'keep = "estimates"{CONFIG}')
    line = f"replay s.toml n=5 --estimator Mean --replicate 7 --seed 3 --replications 9 --save {file}"
    assert command(line).exit_code == 0
    kept = rs.load("s.toml", seed=3, replications=9).run(progress=False).estimates
    expected = kept.query("n == 5 and estimator == 'Mean'").estimate.iloc[7]
    assert np.asarray(read(file)).mean() == pytest.approx(expected, rel=1e-14)
    assert command(line).exit_code == 2


@pytest.mark.parametrize(("body", "keys"), [("return 1 / 0", ""), ("return 0", "n\n")])
def test_replay_opens_the_debugger_in_the_users_function(body, keys, monkeypatch, capsys):
    """Not through `CliRunner`, some versions of which hand the debugger the real terminal."""
    write(body)
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{keys}p local + 1\nc\n"))
    app(["replay", "s.toml", "n=3", "--estimator", "My rule", "--pdb"], standalone_mode=False)
    assert "(Pdb) 42" in capsys.readouterr().out
