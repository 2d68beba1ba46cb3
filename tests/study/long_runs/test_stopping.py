import os
import signal
import time

import psutil
import pytest
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app

pytestmark = pytest.mark.slow

RULES = """
    import os, time
    def rule(x):
        if os.access("slow", os.F_OK):
            time.sleep(0.005)
            with open("calls", "a") as file:
                file.write(".")
        if x[0] > 3.3 and os.access("fatal", os.F_OK):
            os._exit(1)
        return x.mean()
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_same_command_goes_on_after_ctrl_c(project, text, monkeypatch):
    """`calibration/kills.py` does the same with two workers, and with twenty kills."""
    monkeypatch.chdir(project.folder)
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", RULES)
    project.write("slow", "")
    project.write("calls", "")
    command = project.start("--workers", "1", "--replications", "1500", start_new_session=True)
    wait_for(lambda: (project.folder / "calls").stat().st_size > 400)
    workers = psutil.Process(command.pid).children(recursive=True)
    os.killpg(command.pid, signal.SIGINT)
    _, errors = command.communicate(timeout=30)
    wait_for(lambda: not any(map(running, workers)))
    assert (command.returncode, errors.split(".")[0].strip()) == (130, "Stopped")
    assert not (project.out / "risk.csv").exists()
    (project.folder / "slow").unlink()
    resumed = project.run(replications=1500)
    assert resumed.manifest["work"]["reused"] > 0
    assert text(resumed) == text(project.fresh(replications=1500))


def test_the_command_outlives_a_crash_in_planning_and_in_the_run(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.configure('rule = "rules.py:rule"', 'always = "rules.py:always"', 'mean = "sample_mean"')
    project.write("rules.py", RULES + "    def always(x): os._exit(1)")
    project.write("fatal", "")
    ended = CliRunner().invoke(app, ["run", "study.toml", "--out", "out", "--no-report", "--workers", "1"])
    assert (ended.exit_code, ended.stderr.split(",")[0]) == (1, '"always" failed on each of its first 3 data sets')
    assert "The tables are in out" in ended.stdout
    assert list(rs.read_results(project.out).risk.status) == ["ok", "failed", "ok", "failed", "failed", "ok"]
