"""Every example in the docs runs, every link leads somewhere, and the reference is whole and up to date."""

import doctest
import re
import runpy
import shlex
import shutil
import tomllib
from itertools import islice
from pathlib import Path

import joblib
import matplotlib
import pytest
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app
from riskstudy.report.figures.catalogue import KINDS, figures
from riskstudy.study.columns import COLUMNS

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon|toml|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def run_commands(text):
    """Each line after a `$ riskstudy` command is part of what it prints."""
    for command, shown in re.findall(r"^\$ riskstudy (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
        result = CliRunner().invoke(app, shlex.split(command))
        assert result.exit_code == 0, result.output
        for line in shown.splitlines():
            assert line in result.output


def run_session(text, namespace):
    session = doctest.DocTestParser().get_doctest(text, namespace, "example", None, 0)
    assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
    namespace.update(session.globs)


def is_run_by(text, config):
    return any(use in text for use in (f"$ riskstudy run {config}", f"$ riskstudy solve {config}", f'load("{config}")'))


@pytest.fixture
def one_process(monkeypatch):
    """Workers take seconds to start, and have their own tests."""
    monkeypatch.setattr("riskstudy.study.workers.processes.start_early", lambda: None)
    with joblib.parallel_config("loky", n_jobs=1):
        yield


@pytest.mark.usefixtures("one_process")
@each([page for page in PAGES if BLOCK.search(text_of(page))])
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    monkeypatch.chdir(tmp_path)
    # Figures have their own tests, so only the page that is about them draws a report's first.
    drawn = 1 if page.name == "publishing.md" else 0
    monkeypatch.setattr("riskstudy.report.write.figures", lambda view: islice(figures(view), drawn))
    namespace, whole = {"__name__": "__main__"}, text_of(page)
    for language, text in BLOCK.findall(whole):
        named = re.match(r"# (\S+\.(py|toml))\n", text)
        path = Path(named[1] if named else f"example.{language}")
        path.write_text(f"isolate = false\n{text}" if language == "toml" else text, encoding="utf-8")
        if language == "console":
            run_commands(text)
        elif language == "pycon":
            run_session(text, namespace)
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif {"estimators", "model"} <= set(tomllib.loads(text)) and not is_run_by(whole, path):
            assert not rs.load(path, challenge=False).run().failed


def anchors(page):
    """The anchors of a page's headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and anchor of each link within the project."""
    found = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)#?([^)"\s]*)', FENCED.sub("", text_of(page)))
    return [(page.parent / file if file else page, anchor) for file, anchor in found]


@each([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    assert set(DOCS.glob("*.md")) - {file for file, _ in links(DOCS / "README.md")} == {DOCS / "README.md"}


def test_the_reference_is_up_to_date():
    for name, write in runpy.run_path(str(DOCS / "make_reference.py"))["PAGES"].items():
        assert write() == text_of(DOCS / name), "run `make docs`"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("api.md", {f"rs.{name}" for name in rs.__all__}),
        ("results.md", {*COLUMNS, *(column for columns in COLUMNS.values() for column in columns)}),
        ("report.md", set(KINDS)),
    ],
    ids=["public names", "tables and columns", "figures"],
)
def test_the_reference_leaves_nothing_out(name, words):
    assert {word for word in words if f"`{word}`" not in text_of(DOCS / name)} == set()
