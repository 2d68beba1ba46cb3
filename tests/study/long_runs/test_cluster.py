import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import distributed
import joblib
import numpy as np
import psutil
import pytest

import riskstudy as rs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler's address, and the processes of its two workers, of one thread and of two."""
    folder = tmp_path_factory.mktemp("cluster")
    environment = os.environ | {"PYTHONPATH": str(Path(rs.__file__).parents[1])}
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", "scheduler.json"]
        return subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)

    worker = "worker", "--no-nanny", "--local-directory", str(folder), "--nthreads"
    processes = [start("scheduler", "--port", "0"), start(*worker, "1"), start(*worker, "2")]
    try:
        with distributed.Client(scheduler_file=str(folder / "scheduler.json"), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads((folder / "scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_files_are_sent_and_a_killed_worker_changes_no_byte(project, cluster, text, monkeypatch):
    address, workers = cluster
    monkeypatch.chdir(project.folder)
    project.configure(
        'mine = { use = "rules.py:rule", depends = ["data/shift.txt"] }',
        'crashes = { use = "rules.py:crashes", on_failure = "drop" }',
        'mean = "sample_mean"',
    )
    project.write("data/shift.txt", "0.25")
    project.write("helper.py", "import numpy as np\ndef jitter(): return np.random.rand()")
    project.write(
        "rules.py",
        f"""
        import os, time
        from pathlib import Path
        HERE = Path(__file__).parent
        SHIFT = float((HERE / "data/shift.txt").read_text())

        def rule(x):
            from helper import jitter
            if not str(HERE).startswith({str(project.folder)!r}):
                time.sleep(0.005)
                with open({str(project.folder / "calls")!r}, "a") as file:
                    file.write(f"{{os.getppid()}} ")
            return x[0] + SHIFT + jitter() * float(Path("data/shift.txt").read_text())

        def crashes(x):
            return os._exit(1) if x[0] > 2.8 else x[0]
        """,
    )
    study = project.load(isolate=True, replications=100)
    expected = text(study.run(workers=1))
    for name in ("rules.py", "helper.py"):
        (project.folder / name).unlink()

    def kill_once_under_way():
        deadline, calls = time.monotonic() + 60, project.folder / "calls"
        while time.monotonic() < deadline and not (calls.exists() and len(calls.read_text().split()) > 60):
            time.sleep(0.01)
        workers[0].kill()

    killer = threading.Thread(target=kill_once_under_way)
    killer.start()
    results = study.run(scheduler=address, out=project.out)
    assert not killer.is_alive()
    assert b"crash" in expected["failures"]
    assert text(results) == expected
    assert study.run(scheduler=address, out=project.out).manifest["work"]["computed"] == 0


def halved(x):
    return x.mean() / 2


def test_a_notebooks_functions_are_sent_with_the_modules_that_they_use(cluster, text):
    rules = {"mine": lambda x: halved(x) * np.random.rand(), "MLE": "mle"}  # noqa: NPY002
    study = rs.Study(model={"use": "normal", "n": 3, "sd": 1}, truth={"theta": 1}, estimators=rules, replications=3000)
    with distributed.Client(cluster[0], set_as_default=False) as client:
        assert text(study.run(scheduler=client)) == text(study.run(workers=1))


def test_a_worker_with_other_versions_is_refused(project, cluster, monkeypatch):
    monkeypatch.setattr("riskstudy.study.workers.cluster.build", lambda: {"numpy": "0.1"})
    project.configure('mean = "sample_mean"')
    with pytest.raises(rs.InputError, match=r"a worker has numpy .* but the client has 0\.1"):
        project.load().run(scheduler=cluster[0])


def test_an_absent_scheduler_is_an_input_error(project, monkeypatch):
    monkeypatch.setattr("riskstudy.study.workers.cluster._CONNECT_SECONDS", 0.2)
    project.configure('mean = "sample_mean"')
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(rs.InputError, match="cannot reach a Dask scheduler"):
            project.load().run(scheduler=f"tcp://127.0.0.1:{unheard.getsockname()[1]}")


def test_a_worker_whose_environment_gives_a_module_another_value_is_refused(project, cluster, monkeypatch):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", "import os\nC = float(os.environ.get('CLIP', 3))\ndef rule(x): return x[0].clip(-C, C)")
    monkeypatch.setenv("CLIP", "1.5")
    with pytest.raises(rs.InputError, match=r'another value of "C" in rules\.py'):
        project.load().run(scheduler=cluster[0])


def test_a_worker_that_reads_another_value_inside_a_call_is_refused(project, cluster, monkeypatch):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", "import os\ndef rule(x): return x[0] if x[0] < 2.5 else float(os.getenv('CLIP', 3))")
    monkeypatch.setenv("CLIP", "1.5")
    with pytest.raises(rs.InputError, match="reads the variable CLIP, which is not the same on a worker"):
        project.load().run(scheduler=cluster[0])


def test_joblibs_dask_back_end_is_the_cluster(project, cluster, text):
    project.configure('mean = "sample_mean"')
    with (
        distributed.Client(cluster[0], set_as_default=False) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config("dask", client=client),
    ):
        assert text(project.load().run()) == text(project.fresh())
    assert any("on_worker" in task["key"] for task in stream.data)


def test_a_hanging_task_is_named_and_ends_when_its_client_is_killed(project, cluster):
    project.configure('rule = "rules.py:rule"')
    project.write(
        "rules.py",
        """
        import os, pathlib
        def rule(x):
            if x[0] > 50:
                pathlib.Path("pid").write_text(str(os.getpid()))
                sum(range(10**15))
            return x[0]
        """,
    )
    program = (
        "import riskstudy as rs, riskstudy.study.workers.hangs as hangs; hangs._LOOK_SECONDS = 0.1\n"
        f"rs.load('study.toml', grid={{'theta': [0, 1, 99]}}, replications=1).run(scheduler={cluster[0]!r})"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(rs.__file__).parents[1])}
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=project.folder, env=environment, stderr=subprocess.PIPE, text=True) as client:
        try:
            assert client.stderr.readline().startswith('"rule" has been in one call for over 0.3 s, at theta = 99.')
            hanging = psutil.Process(int((project.folder / "pid").read_text()))
        finally:
            client.kill()
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        while hanging.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
