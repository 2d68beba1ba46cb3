import itertools
import json
import shutil
import sqlite3
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import riskstudy as rs
from riskstudy.study.folder import Folder
from riskstudy.study.storage import replace_report, store


def write_results(results, path, report):
    with Folder(path) as folder:
        store(results, folder, report)


def study(seed=0):
    model = {"use": "normal", "n": 3, "sd": 1}
    return rs.Study(model=model, truth={"theta": 0}, estimators={"MLE": "mle"}, replications=20, seed=seed)


def report(name):
    def write(results, folder):
        (folder / "figures").mkdir()
        (folder / "figures" / name).write_text(str(results.manifest["config"]["seed"]))

    return write


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".riskstudy" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_stale_figures_go_and_other_files_stay(tmp_path):
    study().run(out=tmp_path, report=report("old.png"))
    (tmp_path / "figures/mine.png").write_text("mine")
    (tmp_path / "risk.csv").write_text("my notes")
    study(1).run(out=tmp_path)
    found = files(tmp_path)
    assert "figures/old.png" not in found
    assert (found["figures/mine.png"], found["risk.edited.csv"]) == (b"mine", b"my notes")
    assert rs.read_results(tmp_path).manifest["config"]["seed"] == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [("risk.csv", "mine"), ("manifest.json", "{}"), ("manifest.json", '{"format_version": 1, "files": {"../a": ""}}')],
)
def test_a_file_in_the_way_is_refused_before_the_run(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(rs.InputError, match=f"{name}: .* will not be overwritten"):
        study().run(out=tmp_path)
    assert files(tmp_path) == {name: content.encode()}
    assert not (tmp_path / ".riskstudy/cache.sqlite").exists()


def test_another_study_does_not_replace_a_configs_results_unless_told_to(project):
    project.configure('mean = "sample_mean"')
    project.write("b/study.toml", (project.folder / "study.toml").read_text())
    project.run()
    before, other = files(project.out), rs.load(project.folder / "b/study.toml", seed=2)
    for intruder in (other, study()):
        with pytest.raises(rs.InputError, match=r"results of another study.*--replace"):
            intruder.run(out=project.out)
    assert files(project.out) == before
    moved = project.folder.rename(project.folder.with_name("moved"))
    rs.load(moved / "b/../study.toml", seed=1).run(out=moved / "out")
    rs.load(moved / "b/study.toml", seed=2).run(out=moved / "out", replace=True)
    assert rs.read_results(moved / "out").manifest["config"]["seed"] == 2


def test_a_table_that_is_open_in_excel_is_named_and_nothing_is_lost(tmp_path, monkeypatch):
    def locked(step):
        def refusing(path, *arguments, **keywords):
            if tmp_path / "measures.csv" in (path, *arguments):
                raise PermissionError(13, "The file is being used by another process")
            return step(path, *arguments, **keywords)

        return refusing

    study().run(out=tmp_path)
    before = files(tmp_path)
    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(Path, name, locked(getattr(Path, name)))
        with pytest.raises(rs.InputError, match=r"measures\.csv cannot be replaced.*Excel"):
            study(1).run(out=tmp_path, report=report("new.png"))
        assert rs.read_results(tmp_path).manifest["config"]["seed"] == 0
    assert files(tmp_path) == before
    assert study(1).run(out=tmp_path).manifest["work"]["computed"] == 0


@pytest.mark.parametrize("with_cache", [True, False])
def test_one_command_mends_a_damaged_manifest(tmp_path, with_cache):
    study().run(out=tmp_path)
    (tmp_path / "manifest.json").write_text("<<<<<<< HEAD")
    if not with_cache:
        shutil.rmtree(tmp_path / ".riskstudy")
    with pytest.raises(rs.InputError, match="Run the study again, with --replace"):
        rs.read_results(tmp_path)
    study(1).run(out=tmp_path, replace=not with_cache)
    assert rs.read_results(tmp_path).manifest["config"]["seed"] == 1
    assert (tmp_path / "manifest.edited.json").read_text() == "<<<<<<< HEAD"
    assert (tmp_path / "risk.edited.csv").exists() != with_cache


def test_a_failing_report_loses_no_table(tmp_path):
    def failing(results, folder):
        report("half.png")(results, folder)
        raise KeyError("font")

    with pytest.raises(rs.InputError, match=r"The tables are in .* KeyError: 'font'"):
        study().run(out=tmp_path, report=failing)
    assert len(rs.read_results(tmp_path).risk) == 1
    assert not (tmp_path / "figures").exists()


def test_the_report_alone_can_be_replaced(tmp_path):
    study().run(out=tmp_path, report=report("old.png"))
    before = files(tmp_path)
    replace_report(tmp_path, report("new.png"))
    after = files(tmp_path)
    assert {name for name, _ in before.items() ^ after.items()} == {
        "figures/old.png",
        "figures/new.png",
        "manifest.json",
    }
    assert set(json.loads(after["manifest.json"])["files"]) == set(after) - {"manifest.json"}


def test_a_checkout_with_no_cache_and_other_line_ends_can_be_run_over(tmp_path):
    study().run(out=tmp_path / "a", report=report("old.png"))
    (tmp_path / "b").mkdir()
    for name in ("manifest.json", "risk.csv"):
        (tmp_path / "b" / name).write_bytes((tmp_path / "a" / name).read_bytes().replace(b"\n", b"\r\n"))
    study().run(out=tmp_path / "b", report=report("old.png"))
    assert files(tmp_path / "b").keys() == files(tmp_path / "a").keys()


def test_a_second_run_in_one_folder_is_refused(tmp_path):
    with Folder(tmp_path), pytest.raises(rs.InputError, match="another run is using this folder"):
        study().run(out=tmp_path)


def test_a_stop_at_any_step_leaves_the_old_results_or_the_new(tmp_path, monkeypatch):
    class Stopped(BaseException):
        pass

    def stopping(step, steps, last):
        def maybe(*arguments, **keywords):
            if next(steps) >= last:
                raise Stopped
            return step(*arguments, **keywords)

        return maybe

    results = [study(seed).run() for seed in (0, 1)]
    for each in results:
        each.tables = {name: each.tables[name] for name in ("risk", "failures")}
    whole = []
    for seed in (0, 1):
        write_results(results[seed], tmp_path / f"whole {seed}", report(f"{seed}.png"))
        whole.append(files(tmp_path / f"whole {seed}"))
    for last in itertools.count():
        folder, steps = tmp_path / str(last), itertools.count()
        write_results(results[0], folder, report("0.png"))
        try:
            with monkeypatch.context() as patch:
                for name in ("rename", "replace", "unlink"):
                    patch.setattr(Path, name, stopping(getattr(Path, name), steps, last))
                write_results(results[1], folder, report("1.png"))
            break
        except Stopped:
            assert any(files(folder).items() <= each.items() for each in whole)
            rs.read_results(folder)
            assert files(folder) == whole[last > 0]
    assert last > 8


def test_a_disk_with_no_locks_is_not_taken_for_another_run(project, monkeypatch):
    class NoLocks(sqlite3.Connection):
        def execute(self, statement):
            error = sqlite3.OperationalError("database is locked")
            error.sqlite_errorcode = sqlite3.SQLITE_BUSY  # What SQLite makes of ENOLCK.
            raise error

    project.configure('mean = "sample_mean"')
    monkeypatch.setattr("sqlite3.connect", partial(sqlite3.connect, factory=NoLocks))
    with pytest.raises(rs.InputError, match=r"cannot be locked.*local disk"):
        project.run()


def test_the_same_work_again_leaves_the_manifest_as_it_was(tmp_path, monkeypatch):
    study = rs.Study(model={"use": "binomial", "n": 4}, truth={"theta": 0.5}, estimators={"MLE": "mle"})
    first = study.run(out=tmp_path).manifest["timings"]
    before = (tmp_path / "manifest.json").read_bytes()
    monkeypatch.setattr("riskstudy.study.study.time", SimpleNamespace(perf_counter=iter([0, 1e6]).__next__))
    assert study.run(out=tmp_path, fresh=True).manifest["timings"] != first
    assert (tmp_path / "manifest.json").read_bytes() == before
