"""Results stored by a release open in every later one. The folder format_1 is never written again."""

from pathlib import Path

import riskstudy as rs
from riskstudy.report.summary import summary


def test_format_1_opens_whole():
    folder = Path(__file__).with_name("format_1")
    results = rs.read_results(folder)
    for path in folder.glob("*.csv"):
        assert len(getattr(results, path.stem)) == len(path.read_text(encoding="utf-8").splitlines()) - 1
    assert list(results.risk.estimator) == ["MLE", "=Flat"] * 2
    assert list(results.risk.exact[::2]) == [0.25 * 0.75 / 4, 0.25 / 4]
    assert "=Flat" in summary(results)
    assert rs.plot.risk_curves(results).axes
