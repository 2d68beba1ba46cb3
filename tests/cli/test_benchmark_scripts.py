"""The scripts that `summarise` and `fit` are timed against share no code with them, and give the same numbers."""

import numpy as np
import pandas as pd

import riskstudy as rs
from benchmarks.bench_commands import replicates
from benchmarks.commands import fit, summarise
from riskstudy.data.summarise import summarise as our_summarise


def test_summarise(tmp_path):
    path = replicates(tmp_path / "replicates.csv", 400)
    tables = our_summarise(path, ["0"]).table, summarise.summarise(path)
    ours, theirs = (table.set_index(["estimator", "measure"]).estimate.sort_index() for table in tables)
    pd.testing.assert_series_equal(ours, theirs, rtol=1e-9)


def test_fit():
    rng = np.random.default_rng(0)
    y, sd = rng.normal(3, 2, 5000), rng.uniform(0.5, 2, 5000)
    pd.testing.assert_frame_equal(rs.fit(y, sd).table.iloc[:, 2:], fit.fit(y, sd), rtol=0, atol=1e-6)
