import re
import shutil
import subprocess

import pytest

from riskstudy.report.markup import latex, markdown
from riskstudy.report.tables import MOST_ROWS, failure_table, paper_tables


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
    heavy = cells(study("heavy"), "risk")[0]["MLE"]
    assert (heavy.mark, heavy.error) == ("†", "")


def test_failures_are_grouped_by_message(study):
    rows = {row[0].text: [cell.text for cell in row[2:5]] for row in failure_table(study("all_failed")).rows}
    assert rows == {"Broken": ["RuntimeError: never works", "180", "9"]}
    assert failure_table(study("stein")) is None


def test_a_long_table_says_what_it_leaves_out(study):
    table = paper_tables(study("crowded"))[-1]
    assert len(table.rows) == MOST_ROWS and "of 1,584 rows; all are in dominance.csv" in table.note


def test_markdown_keeps_labels(study, labels):
    header = markdown(paper_tables(study("labels"))[:1]).splitlines()[2]
    parts = [part.strip() for part in re.findall(r"(?:\\.|[^|])+", header)]
    assert [re.sub(r"\\(.)", r"\1", part) for part in parts] == ["mu", *labels]
    assert not re.search(r"[<>$_&]", re.sub(r"\\.", "", header))


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler")
def test_latex_compiles_fits_the_page_and_keeps_labels(study, tmp_path):
    tables = [table for name in ("labels", "troubled", "heavy") for table in paper_tables(study(name))]
    tables = [table for table in tables if table.source != "measures"] + paper_tables(study("crowded"))[:1]
    body = "\\clearpage\n".join(latex([table]) for table in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs, longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", encoding="utf-8")
    run = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert run.returncode == 0, run.stdout[-600:]
    assert not re.findall(rb"Overfull \\hbox.*", run.stdout)
    text = subprocess.run(
        ["pdftotext", "paper.pdf", "-"], cwd=tmp_path, capture_output=True, check=True
    ).stdout.decode()
    for label in ("<b>A&B</b>", "50%_trim", "$1 rule$", "_mine", "=x+1", "NA", "a/b", "\\alpha"):
        assert re.search(re.escape(label).replace("_", " ?"), text)  # LaTeX's underscore is a rule, not a letter.
    assert r"50\%\_trim" in body and r"$\hat{\theta}$" in body
