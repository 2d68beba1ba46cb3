import csv
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskstudy.core.errors import InputError
from riskstudy.study.datafile import column_value, names_column, read_table
from riskstudy.study.planning.resolve import Resolver


@pytest.fixture
def save(tmp_path):
    def write(text):
        path = tmp_path / "data.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        "site,y\nA,1234.5\nB,-0.25\n",
        "\ufeffsite,y\r\nA,1234.5\r\nB,-0.25",
        "site;y\nA;1234,5\nB;-0,25\n",
        "sep=;\nsite;y\nA;1.234,5\nB;−0,25\n",
        "site\ty\nA\t1\u202f234,5\nB\t-25%\n",
        'site,y\nA,"1,234.50"\nB,-2.5E-01\n',
        "Results for 2024,,\n,,\n Site , Y ,\nA,1234.5,\n,,\nB,-.25,\n,,\nSource: a survey,,\n",
        ",site,y\n,A,1234.5\n,site,y\n,B,-0.25\n",
        '"site" "y"\n"A" 1234.5\n"B" -0.25\n',
        "# made by a script\nsite       y\n   A  1234.5\n   B   -0.25\n",
        "site,y\rA,1234.5\rB,-0.25\r",
        "site,y\nA,1234.5,,,\nB,-0.25\n",
        "# made by a script\nsite,y\nA,1234.5\nB,-0.25\n",
    ],
)
@pytest.mark.parametrize("columns", [(), ("y",)])
def test_a_spreadsheets_table_reads_like_a_clean_one(save, text, columns):
    table = read_table(save(text), columns, numeric=columns)
    assert table.text("site") == ["A", "B"]
    assert table.numbers("y").tolist() == [1234.5, -0.25]
    assert len(table.cells.columns) == 2


def test_one_column_may_have_decimal_commas(save):
    assert read_table(save("y\n1 234,5\n2 000\n"), ["y"]).numbers("y").tolist() == [1234.5, 2000]
    assert read_table(save("y\n1,5\n2,25\n3\n"), ["y"]).numbers("y").tolist() == [1.5, 2.25, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nsite,y\nA,1\nB,\n", 'row 5, column "y": the value is missing'),
        ("y\n\n1\n2\n", 'row 2, column "y": the value is missing'),
        ("site,y\nA,#DIV/0!\n", 'row 2, column "y": "#DIV/0!" is not a finite number'),
        ("site,y\nA,1_000\n", '"1_000" is not a finite number'),
        ("site,y\nA,inf\n", '"inf" is not a finite number'),
        ("site;y\nA;1,234\nB;2\n", '"1,234" may be 1234 or 1.234'),
        ("site;y\nA;1,5\nB;2.5\n", "row 3.*does not fit the decimal mark"),
        ("site,y\nA,1\nB,2,5\n", "row 3 has 3 cells"),
        ("site,y\n1,1,5\n2,2,5\n", "row 2 has 3 cells"),
        ("y\tsd\n0.5\t1\t7\n1.5\t1\t7\n", "row 2 has 3 cells"),
        ("site y\nA 1\nNew York 2\nB 3\n", "row 3 has 3 cells"),
        ("site,y\nA,1\nNA,NA\n", 'row 3, column "y": the value is missing'),
        ("site,y\nA,1\nB,TRUE\n", '"TRUE" is not a finite number'),
        ("site,y\nA,1\x005\n", "NUL"),
        ("site,y\nA,1\nB,2\nTotal,3\n", "row 4.*is a total"),
        ('y,site\n1,"A\n2,B\n', "row 2 has a quote"),
        ("y,y\n1,2\n", '2 columns are headed "y"'),
        ("site,z\nA,1\n", 'no column "y". Choose from: site, z'),
        ("site,y\n", "no rows of data"),
        ("", "empty"),
        ("site,y\nZürich,1\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
@pytest.mark.parametrize("numeric", [(), ("y",)])
def test_a_fault_is_named_with_its_place(save, text, message, numeric):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_table(save(text), ["y"], numeric=numeric).numbers("y")


CELLS = ["1", "-2.5", "1e3", " 4 ", '"5"', "A", "", "NA", "inf", "y", "Total", "# note", '"open', ' "a,b"', '"a\nb"']


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=3) | st.just(["3", "B"]), max_size=3))
def test_a_column_reads_the_same_whether_or_not_it_is_parsed_as_numbers(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "either.csv"
    path.write_text("y,site\n1,A\n" + "\n".join(map(",".join, rows)))

    def outcome(numeric):
        try:
            table = read_table(path, ["y"], numeric=numeric)
            return str(table.numbers("y", missing=True, infinite=True)), table.text("site"), list(table.cells.index)
        except InputError as error:
            return str(error)

    assert outcome(["y"]) == outcome([])


def test_another_column_or_an_option_settles_the_decimal_mark(save):
    assert read_table(save("y;sd\n1,234;0,5\n")).numbers("y") == 1.234
    assert read_table(save("y;sd\n1.234;0,5\n")).numbers("y") == 1234
    assert read_table(save("y;sd\n1,234;1\n"), decimal=".").numbers("y") == 1234


def test_missing_cells_may_be_let_through(save):
    values = read_table(save("a,y\nx,NA\nx,\nx,-Inf\nx,2\n")).numbers("y", missing=True, infinite=True)
    np.testing.assert_array_equal(values, [np.nan, np.nan, -np.inf, 2])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_numbers_come_back_to_the_last_digit(tmp_path_factory, values, delimiter):
    path = tmp_path_factory.mktemp("table") / "data.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("y", "note"), *((value, 'a,"b";c') for value in values)])
    assert read_table(path, ["y"], decimal=".", numeric=["y"]).numbers("y").tolist() == values


def test_a_config_takes_a_column_or_a_matrix(save):
    folder = save("a,b\n1,2\n3,4\n").parent
    assert names_column({"file": "data.csv", "column": "b"})
    assert column_value({"file": "data.csv", "column": "b"}, folder) == (2, 4)
    assert column_value({"file": "data.csv", "columns": ["b", "a"]}, folder) == ((2, 1), (4, 3))
    with pytest.raises(InputError, match='Did you mean "column"'):
        column_value({"file": "data.csv", "colum": "b"}, folder)
    with pytest.raises(InputError, match="cannot read"):
        column_value({"file": "other.csv", "column": "b"}, folder)


def test_a_config_takes_sds_from_variances_and_does_not_mistake_them(save):
    resolver = Resolver(save("yi,vi\n1,0.25\n3,4\n").parent, seed=0)
    assert resolver.with_files({"sd": {"file": "data.csv", "variance": "vi"}}) == {"sd": (0.5, 2)}
    assert resolver.with_files({"x": {"file": "data.csv", "column": "vi"}}) == {"x": (0.25, 4)}
    with pytest.raises(InputError, match='variance = "vi"'):
        resolver.with_files({"sd": {"file": "data.csv", "column": "vi"}})


@pytest.mark.parametrize(
    "text",
    [
        '"y"\n"1" 1.5\n"2" 300\n',
        "y\n1 1.5\n2 3e2\n",
        '"site" "y"\n"1" "New York" 1.5\n"2" NA 300\n',
        '"site" "y"\n"1" "A" 1,5\n"1.1" "B" 300\n',
        '"site","y"\n"1","A",1.5\n"2","B",300\n',
        "y\tsite\nfirst\t1.5\tA\nsecond\t300\t\n",
        "y\tsite\n1.5\tA\t\n300\tB\t\n",
        "y site \n1.5 A \n300 B \n",
    ],
)
def test_row_names_with_no_heading_shift_no_column(save, text):
    assert read_table(save(text), ["y"], numeric=["y"]).numbers("y").tolist() == [1.5, 300]


def test_a_column_of_flags_is_ones_and_zeros(save):
    for numeric in ((), ["y"]):
        assert read_table(save("y,a\nTRUE,1\nFALSE,1\n"), numeric=numeric).numbers("y").tolist() == [1, 0]


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        with pd.ExcelWriter(tmp_path / "data.xlsx") as writer:
            for name, rows in sheets.items():
                pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object).to_excel(
                    writer, sheet_name=name, header=False, index=False
                )
        return tmp_path / "data.xlsx"

    return write


def test_a_workbooks_table_is_found_behind_a_cover_and_a_title(workbook):
    rows = [["Trial"], [], ["site", "y"], ["007", 1.234], [12, "0,5"], [], ["Source: a survey"]]
    table = read_table(workbook(Cover=[["Read me"]], Data=rows), ["y"])
    assert (table.text("site"), table.numbers("y").tolist()) == (["007", "12"], [1.234, 0.5])
    assert table.where(1, "y") == 'data.xlsx, row 5, column "y"'


def test_of_two_sheets_that_fit_neither_is_guessed(workbook):
    path = workbook(First=[["y"], [1]], Second=[["y"], [2]])
    assert read_table(path, ["y"], sheet="Second").numbers("y") == 2
    with pytest.raises(InputError, match=r"--sheet.*First, Second"):
        read_table(path, ["y"])


def test_a_row_of_formula_errors_is_not_an_empty_row(workbook):
    with pytest.raises(InputError, match=r"row 3.*missing"):
        read_table(workbook(Data=[["y", "sd"], [1, 1], ["#DIV/0!", "#N/A"], [2, 1]]), ["y"]).numbers("y")


def test_statas_labels_single_precision_and_missing_values(tmp_path):
    frame = pd.DataFrame({"method": pd.Categorical(["CC", "MI"]), "p": np.float32([0.05, np.nan])})
    frame.to_stata(tmp_path / "data.dta", write_index=False)
    table = read_table(tmp_path / "data.dta")
    assert table.text("method") == ["CC", "MI"]
    np.testing.assert_array_equal(table.numbers("p", missing=True), [0.05, np.nan])


def test_parquets_index_is_a_column_and_its_nulls_are_missing(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"y": pd.array([1, None], "Int64"), "z": [Decimal("1.234"), Decimal(2)]})
    frame.set_axis(pd.Index(["A", "B"], name="site")).to_parquet(tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet")
    assert (table.text("site"), table.text("y")) == (["A", "B"], ["1", ""])
    assert table.numbers("z").tolist() == [1.234, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("data.rds", r"write\.csv\(readRDS\('.*data\.rds'\), '.*data\.csv'"),
        ("data.RData", r"get\(load\("),
        ("data.xlsx", r"not a readable \.xlsx file"),
        ("data.dta", r"not a readable \.dta file"),
        ("data.parquet", "pip install pyarrow"),
    ],
)
def test_a_file_that_cannot_be_read_says_what_to_do(tmp_path, monkeypatch, name, message):
    def not_installed(file):
        raise ImportError

    monkeypatch.setattr(pd, "read_parquet", not_installed)
    (tmp_path / name).write_bytes(b"y\n1\n")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)
