"""python -m calibration.differential [FIRST LAST]: judge the cases with these numbers, by default 0 to 1999."""

import sys

import pandas as pd
from joblib import Parallel, delayed

from calibration.differential.cases import draw
from calibration.differential.referee import answers, oracle, summary


def judge(number: int) -> list[dict]:
    return answers(number, oracle(number))


def main(first: int = 0, last: int = 1999) -> None:
    judged = Parallel(-1)(delayed(judge)(number) for number in range(first, last + 1))
    rows = pd.DataFrame([row for case in judged for row in case])
    print(summary(rows).round(3).to_string())
    faults = rows[rows.fault != ""]
    for row in faults.itertuples():
        case = draw(row.case)
        print(f"\nCase {row.case}, {row.estimator}: {row.fault}. It gave {row.estimate:.10g} for {row.risk:.10g}.")
        print(f"  {case.study}\n  {case.estimator}")
    missed = rows.missed[rows.method != "exact"].astype(float).mean()
    sys.exit(bool(len(faults) or missed > 0.07 or rows.answered.mean() < 0.9))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
