"""Importing takes most of a small study's time, so what it does not need must stay unimported."""

import subprocess
import sys

CONFIG = """
replications = 1000
grid = { theta = [0, 1, 2] }
model = { use = "normal", n = 5, sd = 1 }
truth = { theta = "$theta" }
estimators = { Mean = "sample_mean", Median = "sample_median" }
"""
RUN = """
import atexit, pathlib, sys
atexit.register(lambda: pathlib.Path("modules").write_text(" ".join(sys.modules)))
from riskstudy.__main__ import main
main()
"""
UNWANTED = {
    *("distributed", "jinja2", "joblib", "matplotlib", "numpy.ma", "pandas", "rich", "seaborn"),
    *("scipy.linalg", "scipy.optimize", "scipy.special", "scipy.stats"),
    *("riskstudy.engine.exact", "riskstudy.estimators.bayesian", "riskstudy.models.regression"),
}


def test_a_simple_run_imports_no_heavy_library_and_no_component_that_it_does_not_name(tmp_path):
    (tmp_path / "study.toml").write_text(CONFIG)
    command = [sys.executable, "-c", RUN, "run", "study.toml", "--no-report", "--workers", "1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    modules = set((tmp_path / "modules").read_text().split())
    assert "riskstudy.estimators.sample" in modules
    assert modules & UNWANTED == set()
