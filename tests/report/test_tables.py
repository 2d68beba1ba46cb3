import re
import shutil
import subprocess

import pytest

import riskstudy as rs
from riskstudy.report.latex import latex
from riskstudy.report.markdown import markdown
from riskstudy.report.summary import summary
from riskstudy.report.tables import Cell, PaperTable, failure_table, paper_tables


def cells(results, source):
    table = next(table for table in paper_tables(results) if table.source == source)
    return [dict(zip(table.headings, row, strict=True)) for row in table.rows]


def test_the_best_and_those_tied_with_it_are_bold(study):
    # The sample mean has risk 1/5, and 0.8 of it has 0.128 + 0.04 μ².
    bold = {row["mu"].value: {x for x in "ABCD" if row[x].bold} for row in cells(study("coinciding"), "risk")}
    assert bold[0] == bold[1] == {"D"}
    assert bold[2] == bold[-2] == {"A", "B", "C"}


def test_each_table_takes_its_own_best(study):
    for source, winner in (
        ("bayes_risk", "Posterior mean"),
        ("regret", "Posterior mean"),
        ("maximum_risk", "James-Stein"),
    ):
        assert [[x for x in row if row[x].bold] for row in cells(study("stein"), source)] == [[winner]] * 2


def test_cells_with_no_ordinary_risk_say_so(study):
    row = cells(study("troubled"), "risk")[0]
    assert (row["MLE"].text, row["Broken"].text, row["Dropping"].mark) == ("∞", "failed", "‡")
    assert row["Smoothed"].bold and not row["Seer (oracle)"].bold
    # The MLE of a rate has an infinite risk at n = 2. At n = 3 just the variance of its loss is infinite.
    infinite, heavy = (row["MLE"] for row in cells(study("heavy"), "risk")[:2])
    assert infinite.text == "∞"
    assert (heavy.mark, heavy.error) == ("†", "")


def test_failures_are_grouped_by_message(study):
    rows = {row[0].text: [cell.text for cell in row[2:5]] for row in failure_table(study("all_failed")).rows}
    assert rows == {"Broken": ["RuntimeError: never works", "180", "9"]}
    assert failure_table(study("stein")) is None


def test_a_long_table_says_what_it_leaves_out(study):
    *_, table = paper_tables(study("crowded"))
    text = markdown([table])
    assert text.count("\n| ") == 2 + 1000 and "of 1,584 rows; all are in dominance.csv" in text


def test_the_measures_are_one_table(study):
    [table] = (table for table in paper_tables(study("intervals")) if table.source == "measures")
    assert table.headings == ["n", "mu", "Measure", "Wald", "Wide", "Test"]
    rows = {row[2].text: row[3] for row in table.rows if (row[0].value, row[1].value) == (30, 0)}
    assert {"Bias", "Empirical SE", "Model SE", "Coverage"} < set(rows)
    assert abs(rows["Empirical SE"].value - 30**-0.5) < 4 * float(rows["Empirical SE"].error)


def test_an_unsettled_row_has_no_bold_and_says_so(study):
    results = study("point")
    best = results.risk[["estimator", "loss"]].assign(standing=["best", "undecided"])
    results = rs.Results(results.tables | {"best": best}, results.layout, results.manifest)
    table = next(paper_tables(results))
    assert [(cell.bold, cell.mark) for cell in table.rows[0]] == [(False, "?")] * 2 and "Unsettled" in table.note
    assert summary(results).startswith("The run cannot tell which of Mean and Median has the least mean squared error")


def test_a_level_that_spells_a_number_sorts_as_one():
    keys = {"model": {"use": "normal", "n": 2, "sd": "$sd"}, "truth": {"theta": 0}, "estimators": {"MLE": "mle"}}
    results = rs.Study(grid={"sd": {"1/3": 1 / 3, "1": 1, "3": 3}}, **keys).run(workers=1, progress=False)
    assert [row[0][:2] for row in next(paper_tables(results)).rows] == [("1/3", 1 / 3), ("1", 1), ("3", 3)]


def test_markdown_keeps_labels(study, labels):
    header = markdown([next(paper_tables(study("labels")))]).splitlines()[2]
    parts = [part.strip() for part in re.findall(r"(?:\\.|[^|])+", header)]
    assert [re.sub(r"\\(.)", r"\1", part) for part in parts] == ["mu", *labels]
    assert not re.search(r"[<>$_&]", re.sub(r"\\.", "", header))


def test_stein_s_four_columns_are_one_float_with_a_label(experiment):
    text = latex([next(paper_tables(experiment("stein")))], "Stein's paradox")
    heads = re.findall(r"\\toprule\n(.*)", text)
    assert len(set(heads)) == 1 and heads[0].count("&") == 2 + 4 - 1
    assert text.count(r"\label{") == text.count(r"\label{tab:stein-s-paradox-risk}") == 1


ODD = ["ỹ", "ᾱ", "ϵ ϕ ϑ", "∂", "xⁿ xₙ x²³", "ℝ 𝒩 𝛽", "x̄ β̂ᵢ", "Erdős Dvořák Łoś", "ą ð « Ш 好 🎲", "a--b ''c"]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler")
@pytest.mark.parametrize("options", ["12pt", "twocolumn"])
def test_latex_compiles_fits_the_page_and_keeps_labels(study, tmp_path, options):
    tables = [table for name in ("labels", "troubled", "heavy", "long") for table in paper_tables(study(name))]
    tables.append(next(paper_tables(study("crowded"))))
    tables.append(PaperTable("odd", " ".join(ODD), ["ℝ", "ỹ"], 1, [[Cell(x), Cell("1", 1)] for x in ODD], "", len(ODD)))
    body = latex(tables)
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", encoding="utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert run.returncode == 0, run.stdout[-600:]
    assert not re.findall(rb"Overfull \\hbox.*|Float too large.*", run.stdout)
    text = subprocess.run(
        ["pdftotext", "paper.pdf", "-"], cwd=tmp_path, capture_output=True, check=True
    ).stdout.decode()
    for label in ("<b>A&B</b>", "50%_trim", "$1 rule$", "_mine", "=x+1", "NA", "a/b", "\\alpha", "∂", "ϵ"):
        assert re.search(re.escape(label).replace("_", " ?"), text)  # LaTeX's underscore is a rule, not a letter.
    for written in (
        r"50\%\_trim",
        r"$\hat{\theta}$",
        r"\~{y}",
        r"$\bar{\alpha}$",
        "${}^{n}$",
        "${}_{n}$",
        r"\mathbb{R}",
    ):
        assert written in body
