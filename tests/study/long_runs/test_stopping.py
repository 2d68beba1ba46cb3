import os
import signal
import time

import psutil

import riskstudy as rs

RULES = """
    import os, time
    def rule(x):
        if os.access("slow", os.F_OK):
            time.sleep(0.02)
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


def test_the_same_command_goes_on_after_ctrl_c_and_after_a_kill(project, text):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", RULES)
    project.write("slow", "")
    for stop, calls in ((signal.SIGINT, 80), (signal.SIGKILL, 330)):
        project.write("calls", "")
        command = project.start("--workers", "2", "--replications", "3000", start_new_session=True)
        wait_for(lambda: (project.folder / "calls").stat().st_size > calls)  # noqa: B023
        workers = psutil.Process(command.pid).children(recursive=True)
        os.killpg(command.pid, stop)
        _, errors = command.communicate(timeout=30)
        wait_for(lambda: not any(map(running, workers)))  # noqa: B023
        assert "Traceback" not in errors
        if stop == signal.SIGINT:
            assert (command.returncode, errors.split(".")[0].strip()) == (130, "Stopped")
    assert not (project.out / "risk.csv").exists()
    (project.folder / "slow").unlink()
    resumed = project.run(replications=3000)
    assert resumed.manifest["work"]["reused"] > 150
    assert text(resumed) == text(project.fresh(replications=3000))


def test_the_command_outlives_a_crash_in_planning_and_in_the_run(project):
    project.configure('rule = "rules.py:rule"', 'always = "rules.py:always"', 'mean = "sample_mean"')
    project.write("rules.py", RULES + "    def always(x): os._exit(1)")
    project.write("fatal", "")
    command = project.start()
    output, errors = command.communicate(timeout=60)
    assert (command.returncode, errors.split(",")[0]) == (1, '"always" failed on each of its first 3 data sets')
    assert "The tables are in out" in output
    assert list(rs.read_results(project.out).risk.status) == ["ok", "failed", "ok", "failed", "failed", "ok"]
