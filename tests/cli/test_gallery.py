"""`riskstudy gallery` and `riskstudy report`."""

import pytest
from PIL import Image
from typer.testing import CliRunner

import riskstudy as rs
from riskstudy.cli import app
from riskstudy.report.write import write_report

CONFIG = """
title = "A <b>coin</b>"
replications = 500
challenge = false
grid.theta = [0.2, 0.5, 0.8]
model = { use = "binomial", n = 10 }
truth.theta = "$theta"
report.figures = ["risk", "zip"]
[estimators]
"=MLE" = "mle"
NA = { use = "posterior_mean", prior = { use = "beta", a = 1, b = 1 } }
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def report_files(folder):
    paths = [folder / "report.html", *folder.glob("figures/*"), *folder.glob("tables/*")]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "a coin#1.toml").write_text(CONFIG)
    return path


def test_a_report_is_the_same_from_memory_and_from_disk(config, tmp_path):
    rs.load(config).run(1, out := tmp_path / "out", progress=False, report=write_report)
    first = report_files(out)
    assert {"figures/risk.png", "figures/risk.pdf", "figures/risk.svg", "tables/risk.tex", "tables/risk.md"} < set(
        first
    )
    assert b"index.html" not in first["report.html"]
    assert b"The figure zip was asked for, but" in first["report.html"]
    assert Image.open(out / "figures/risk.png").convert("RGB").getpixel((0, 0)) == (255, 255, 255)
    (out / "figures/risk.png").unlink()
    config.unlink()
    done = command("report", out)
    assert done.exit_code == 0 and "NA has lower risk than =MLE" in done.output
    assert report_files(out) == first


def test_report_explains_a_folder_with_no_results(tmp_path):
    done = command("report", tmp_path / "nowhere")
    assert done.exit_code == 2 and "Give a folder that `riskstudy run` wrote" in done.output


def test_a_gallery_goes_on_past_a_bad_config_and_keeps_earlier_reports(config, tmp_path):
    (bad := tmp_path / "bad.toml").write_text(CONFIG.replace("binomial", "binomal"))
    for path in (config, other := tmp_path / "other.toml"):
        path.write_text(CONFIG.replace('"risk", "zip"', ""))
    done = command("gallery", config, bad, config, "--workers", 1)
    assert done.exit_code == 2 and 'Did you mean "binomial"' in done.stderr
    assert done.stdout.count("a coin#1\n  NA has lower risk than =MLE") == 1
    assert command("gallery", other).exit_code == 0
    index = (tmp_path / "results/index.html").read_text(encoding="utf-8")
    assert 0 < index.find('"./other/report.html">A &lt;b&gt;coin') < index.find('"./a%20coin%231/report.html"')


def test_a_gallery_ends_with_the_main_studies_and_then_each_theme(config, tmp_path):
    themes = {"plain": "", "first": "Coins", "main": "Main studies", "other": "Dice", "second": "Coins"}
    for name, theme in themes.items():
        keys = f'report = {{ figures = [], theme = "{theme}", question = "Why <{name}>?", look_for = "Look <here>." }}'
        (tmp_path / f"{name}.toml").write_text(CONFIG.replace('report.figures = ["risk", "zip"]', keys))
    lines = command("gallery", *(f"{name}.toml" for name in themes), "--workers", 1).stdout.splitlines()
    heads = [line.strip("= ").partition(":")[0] for line in lines[:-1] if line[:1].strip()]
    assert heads == ["Main studies", "main", "Coins", "first", "second", "Dice", "other", "Other studies", "plain"]
    assert lines.index("== Coins ==") - lines.index("main: Why <main>?") > 4
    assert lines.index("second: Why <second>?") - lines.index("first: Why <first>?") == 3
    page = (tmp_path / "results/main/report.html").read_bytes()
    assert b"Why &lt;main&gt;?" in page and b"Look &lt;here&gt;." in page and b'href="../index.html"' in page
    command("report", "results/main")
    assert (tmp_path / "results/main/report.html").read_bytes() == page


def test_a_gallery_overwrites_nothing_that_it_did_not_write(config, tmp_path):
    (index := tmp_path / "index.html").write_text("mine")
    done = command("gallery", config, "--out", tmp_path)
    assert (done.exit_code, index.read_text()) == (2, "mine")
    (tmp_path / "twin").mkdir()
    (twin := tmp_path / "twin" / config.name).write_text(CONFIG)
    assert "would share a folder" in command("gallery", config, twin).output


@pytest.mark.slow
def test_two_processes_write_the_same_bytes_as_one(config, tmp_path):
    (twin := tmp_path / "twin.toml").write_text(CONFIG)
    assert command("gallery", config, twin, "--workers", 2, "--out", tmp_path / "two").exit_code == 0
    assert command("gallery", twin, "--workers", 1, "--out", tmp_path / "one").exit_code == 0
    assert report_files(tmp_path / "two/twin") == report_files(tmp_path / "one/twin")
