"""Every example in the docs runs, and every link within the project leads somewhere."""

import re
import runpy
import shlex
import shutil
import tomllib
from itertools import islice
from pathlib import Path

import matplotlib
import pytest
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app
from riskstudy.report.figures.catalogue import figures

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|toml|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_commands(text):
    """Each line after a `$ riskstudy` command is part of what it prints."""
    for command, shown in re.findall(r"^\$ riskstudy (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
        result = CliRunner().invoke(app, shlex.split(command))
        assert result.exit_code == 0, result.output
        for line in shown.splitlines():
            assert line in result.output


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    monkeypatch.chdir(tmp_path)
    # The first figure of each report stands for the rest, which have their own tests.
    monkeypatch.setattr("riskstudy.report.write.figures", lambda view: islice(figures(view), 1))
    namespace, whole = {"__name__": "__main__"}, page.read_text(encoding="utf-8")
    for language, text in BLOCK.findall(whole):
        named = re.match(r"# (\S+\.(py|toml))\n", text)
        path = Path(named[1] if named else f"example.{language}")
        path.write_text(text, encoding="utf-8")
        if language == "console":
            run_commands(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif {"estimators", "model"} <= set(tomllib.loads(text)) and f"$ riskstudy run {path}\n" not in whole:
            assert not rs.load(path).run(workers=1).failed


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_up_to_date():
    written = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["reference"]()
    assert written == (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"), "run `make docs`"
