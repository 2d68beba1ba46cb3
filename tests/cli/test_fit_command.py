import csv
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from riskstudy.cli import app

SCHOOLS = Path(__file__).parents[2] / "experiments/data/eight_schools.csv"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(text, *arguments):
        Path("data.csv").write_text(text, encoding="utf-8")
        return CliRunner().invoke(app, ["fit", "data.csv", "--value", "effect", *arguments])

    return invoke


def test_the_table_has_the_users_rows_and_a_column_for_each_estimator(run):
    rules = ["--estimator", "hierarchical_normal", "--estimator", 'B = { use = "berger", center = "mean" }']
    assert run(SCHOOLS.read_text(), "--sd", "sd", "--label", "school", *rules).exit_code == 0
    table = pd.read_csv("data_fit.csv")
    pd.testing.assert_frame_equal(table.iloc[:, :3], pd.read_csv(SCHOOLS))
    parts = [f"hierarchical_normal{part}" for part in ("", "_sd", "_lower", "_upper", "_risk")]
    assert list(table.columns[3:]) == [*parts, "B", "B_risk"]
    assert table["hierarchical_normal"][0] == pytest.approx(11.400, abs=5e-4)
    assert Path("data_fit.png").stat().st_size and Path("data_fit.pdf").stat().st_size


def test_a_spreadsheets_file_gives_the_same_table(run):
    run("name,effect,se\na,1.5,1\nb,-20,0.5\n", "--sd", "se", "--no-plot", "--out", "clean.csv")
    run("\ufeffTrial;;\n\nname;effect;se\r\na;1,5;1\r\nb;-20;0,5\r\n;;\r\n", "--sd", "se", "--no-plot")
    assert Path("data_fit.csv").read_text() == Path("clean.csv").read_text()


def test_text_stays_text(run):
    run("name,code,effect\n=x+1,007,1\nNA,-3,2\n", "--sd", "0.5", "--no-plot")
    with Path("data_fit.csv").open() as file:
        assert [row[:2] for row in csv.reader(file)][1:] == [["'=x+1", "007"], ["NA", "-3"]]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("effect,s\n1,1\nx,1\n", ["--sd", "s"], 'row 3, column "effect"'),
        ("effect,s\n1,1\n2,-1\n", ["--sd", "s"], 'row 3, column "s"'),
        ("effect\n1\n", ["--estimator", "npmel"], 'Did you mean "npmle"'),
        ("effect\n1\n", ["--estimator", "{ use = npmle }"], "not a TOML table"),
        ("effect,vi\n1,1\n", ["--sd", "vi"], "give --variance vi"),
        ("effect,Sampling.Var\n1,1\n", ["--sd", "sampling.var"], "give --variance Sampling.Var"),
        ("effect,sei\n1,1\n", ["--variance", "sei"], "give --sd sei"),
        ("effect,vi\n1,-1\n", ["--variance", "vi"], "a variance cannot be negative"),
        ("effect,vi\n1,1\n", ["--variance", "vi", "--sd", "1"], "not both"),
        ("effect,s\n1,Inf\n", ["--sd", "s"], "every one is infinite"),
        ("effect\n1\n", ["--out", "data.csv"], "the data file itself"),
        ("effect,mle\n1,1\n", ["--estimator", "mle"], "already"),
    ],
)
def test_bad_input_writes_nothing(run, text, arguments, message):
    result = run(text, *arguments)
    assert (result.exit_code, message in result.output) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


@pytest.mark.parametrize("spread", [("--variance", "vi"), ("--variance", "0.25"), ("--sd", "sd")])
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("r.txt", lambda frame, path: frame.to_csv(path, sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC)),
        ("r.tsv", lambda frame, path: frame.to_csv(path, sep="\t", index_label=False)),
        ("r.dta", pd.DataFrame.to_stata),
        ("r.xlsx", pd.DataFrame.to_excel),
        ("r.parquet", lambda frame, path: pytest.importorskip("pyarrow") and frame.to_parquet(path)),
    ],
)
def test_files_from_other_programs_are_read_as_they_are(tmp_path, monkeypatch, name, save, spread):
    monkeypatch.chdir(tmp_path)
    save(pd.DataFrame({"yi": [1, 3, 5, 7], "vi": 0.25, "sd": 0.5}, list("1234")), name)
    assert CliRunner().invoke(app, ["fit", name, "--value", "yi", *spread, "--no-plot"]).exit_code == 0
    table = pd.read_csv("r_fit.csv")
    assert table.empirical_bayes.tolist() == pytest.approx([1.15, 3.05, 4.95, 6.85])
    assert set(table.vi) == {0.25}


def test_a_value_with_an_infinite_sd_gets_the_priors_mean(run):
    result = run("effect,s\n1,1\n3,1\n5,1\n7,1\n100,Inf\n", "--sd", "s")
    assert result.exit_code == 0 and "1 more with an infinite sd" in result.output
    assert pd.read_csv("data_fit.csv").empirical_bayes.tolist() == pytest.approx([1.6, 3.2, 4.8, 6.4, 4])
