"""Results stored by a release open in every later one. The folders format_1 and format_2 are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import riskstudy as rs
from riskstudy.report.summary import summary
from riskstudy.study.storage import replace_report


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_opens_whole(version):
    folder = Path(__file__).with_name(f"format_{version}")
    results = rs.read_results(folder)
    for path in folder.glob("*.csv"):
        assert len(getattr(results, path.stem)) == len(path.read_text(encoding="utf-8").splitlines()) - 1
    assert list(results.risk.estimator) == ["MLE", "=Flat"] * 2
    assert list(results.risk.exact[::2]) == [0.25 * 0.75 / 4, 0.25 / 4]
    assert results.maximum_risk.unbeaten.dtype == "boolean"
    assert results.maximum_risk.unbeaten.any()
    assert "=Flat" in summary(results)
    assert rs.plot.risk_curves(results).axes


def test_a_new_report_leaves_old_tables_and_their_format_alone(tmp_path):
    old = Path(__file__).with_name("format_1")
    replace_report(shutil.copytree(old, tmp_path / "copy"), lambda results, folder: None)
    assert json.loads((tmp_path / "copy/manifest.json").read_text(encoding="utf-8"))["format_version"] == 1
    assert all(path.read_bytes() == (tmp_path / "copy" / path.name).read_bytes() for path in old.glob("*.csv"))


def test_format_1_may_hold_a_bare_infinity(tmp_path):
    path = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "copy") / "manifest.json"
    manifest = json.loads(path.read_text(encoding="utf-8"))
    manifest["config"]["grid"]["cap"] = [np.inf]
    path.write_text(json.dumps(manifest), encoding="utf-8")
    assert rs.read_results(path.parent).manifest["config"]["grid"]["cap"] == [np.inf]
