import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskstudy.core.errors import InputError
from riskstudy.study.datafile import column_value, names_column, read_table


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
        "# made by a script\nsite,y\nA,1234.5\nB,-0.25\n",
    ],
)
@pytest.mark.parametrize("columns", [(), ("y",)])
def test_a_spreadsheets_table_reads_like_a_clean_one(save, text, columns):
    table = read_table(save(text), columns, numeric=columns)
    assert table.text("site") == ["A", "B"]
    assert table.numbers("y").tolist() == [1234.5, -0.25]
    assert len(table.columns) == 2


def test_one_column_may_have_decimal_commas(save):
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
            return str(table.numbers("y", missing=True)), table.text("site"), list(table.row_numbers)
        except InputError as error:
            return str(error)

    assert outcome(["y"]) == outcome([])


def test_another_column_or_an_option_settles_the_decimal_mark(save):
    assert read_table(save("y;sd\n1,234;0,5\n")).numbers("y") == 1.234
    assert read_table(save("y;sd\n1.234;0,5\n")).numbers("y") == 1234
    assert read_table(save("y;sd\n1,234;1\n"), decimal=".").numbers("y") == 1234


def test_missing_cells_may_be_let_through(save):
    values = read_table(save("a,y\nx,NA\nx,\nx,-Inf\nx,2\n")).numbers("y", missing=True)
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
