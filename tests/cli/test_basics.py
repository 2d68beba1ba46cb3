import subprocess
import sys

import pytest
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app

CONFIG = """
model = { use = "binomial", n = 20 }
truth = { theta = 0.02 }
[estimators]
MLE = "mle"
Mine = "rules.py:mine"
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(body, *arguments, config=CONFIG):
        (tmp_path / "rules.py").write_text(f"def mine(x):\n    {body}\n")
        (tmp_path / "small.toml").write_text(config)
        return CliRunner().invoke(app, ["run", "small.toml", "--no-report", *arguments])

    return run


def test_a_run_writes_its_tables_and_ends_with_its_verdicts(run):
    result = run("return (x + 2) / 24", "--replications", "5e2", "--seed", "3")
    stored = rs.read_results("results/small")
    assert result.exit_code == 0
    assert "MLE has the least mean squared error" in result.output and "small" in result.output.splitlines()[-1]
    assert set(stored.risk.replications) == {500} and stored.manifest["config"]["seed"] == 3


@pytest.mark.parametrize("count", ["0", "2.5", "1e-3", "inf", "many"])
def test_replications_are_a_whole_number(run, count):
    result = run("return x", "--replications", count)
    assert result.exit_code == 2 and "100000 or 1e5" in result.output


def test_a_failed_estimator_is_status_one(run):
    assert run("return 1 / int(x)").exit_code == 1
    assert list(rs.read_results("results/small").risk.status) == ["ok", "failed"]


def test_bad_input_is_status_two_and_writes_nothing(run, tmp_path):
    result = run("return x", config=CONFIG.replace("binomial", "binomal"))
    assert result.exit_code == 2
    assert result.output == 'small.toml: [model]: no model "binomal". Did you mean "binomial"?\n'
    assert not (tmp_path / "results").exists()


def test_list_and_version():
    assert "james_stein(a?, positive_part=false, center=0.0)" in CliRunner().invoke(app, ["list"]).output
    assert "Stop at the centre" in CliRunner().invoke(app, ["list", "james_stein"]).output
    assert CliRunner().invoke(app, ["--version"]).output == f"riskstudy {rs.__version__}\n"


def test_the_engine_imports_no_slow_library():
    code = "import riskstudy as rs, riskstudy.engine.simulate, sys\n"
    code += "dir(rs.priors), dir(rs.estimators), print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "seaborn", "matplotlib", "scipy.stats"} & set(loaded)
