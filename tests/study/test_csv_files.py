import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskstudy as rs
from riskstudy.study.csv_files import csv_text, read_csv, write_csv
from riskstudy.study.frames import typed

TYPES = {"label": "text", "x": "number", "n": "count", "flag": "flag"}
LABELS = st.sampled_from(["NA", "007", "nan", "1e3", "TRUE", "=1+1", "'=1+1", "'", " ", "a\r\nb", "\rb", '"', "#"])
ROWS = st.tuples(
    st.none() | LABELS | st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    st.floats(),
    st.none() | st.integers(-(2**62), 2**62),
    st.none() | st.booleans(),
)


def table_of(rows):
    return typed({name: [row[at] for row in rows] for at, name in enumerate(TYPES)}, TYPES)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(ROWS, max_size=5))
def test_a_table_comes_back_as_it_was(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_csv(table_of(rows), path)
    pd.testing.assert_frame_equal(read_csv(path, TYPES), table_of(rows), check_exact=True)


def test_the_text_is_safe_in_a_spreadsheet_and_plain_to_r():
    rows = [("=A1", 0.1 + 0.2, 1, True), ("'=A1", -np.inf, None, False), (None, np.nan, 3, None)]
    assert csv_text(table_of(rows)) == "label,x,n,flag\n'=A1,0.30000000000000004,1,TRUE\n''=A1,-inf,,FALSE\n,,3,\n"


@pytest.mark.parametrize("text", ["", "label,x,n\n", "label,x,n,flag\na,1.", "label,x,n,flag\na,b,1,1,TRUE\n"])
def test_a_damaged_file_is_refused(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ValueError, match=r"columns|cut short"):
        read_csv(tmp_path / "table.csv", TYPES)


def test_a_grid_with_infinity_has_a_manifest_of_valid_json(tmp_path):
    results = rs.Study(
        grid={"cap": [1, np.inf], "name": ["inf", "Infinity"]},
        model={"use": "normal", "n": 1, "sd": 1},
        truth={"theta": 0},
        estimators={"Capped": {"use": lambda x, cap, name: min(x[0], cap), "cap": "$cap", "name": "$name"}},
        replications=50,
    ).run(out=tmp_path)
    json.loads((tmp_path / "manifest.json").read_text(encoding="utf-8"), parse_constant=pytest.fail)
    stored = rs.read_results(tmp_path)
    assert stored.layout.factors == {"cap": [1, np.inf], "name": ["inf", "Infinity"]}
    pd.testing.assert_frame_equal(stored.risk, results.risk)
