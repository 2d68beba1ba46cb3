"""The table of performance measures."""

from itertools import groupby

from riskstudy.study.table import Table
from riskstudy.study.tables.run import Run, levels


def measure_table(run: Run) -> Table:
    factors, rows = run.factors(bayes=False), []
    for _, group in groupby(run.entries(bayes=False), key=lambda entry: id(entry.point)):
        found = {entry: run.outcome(entry).measures for entry in group}
        reference = next((own for entry, own in found.items() if entry.rival.label == run.layout.reference), None)
        for entry, own in found.items():
            if own is not None:
                lead = (*levels(entry, factors), entry.rival.label)
                rows += [lead + row for row in own.rows(None if own is reference else reference)]
    return run.table("measures", factors, rows)
