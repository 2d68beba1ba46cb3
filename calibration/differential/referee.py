"""Runs a case through the package, and judges each answer against the oracle."""

import numpy as np
import pandas as pd

import riskstudy as rs
from calibration.differential.cases import Case, draw
from calibration.differential.laws import ACCURACY

MOST_ERRORS = 5
LOOSEST_EXACT = 1e-5
"""The widest relative half-width that docs/exact.md aims for."""
LAST_TAIL = 1e-12
"""The probability that exact risk leaves beyond its nodes, and adds to the bounds of a 0-1 loss."""
POSTERIOR_ACCURACY = 1e-6
"""Relative to the action, or to 1 if that is more."""


@np.errstate(all="ignore")
def oracle(number: int) -> float:
    """The risk of a case. It is `inf` too where the rule has no action on possible data, or beyond a float's range."""
    risk = float(draw(number).risk())
    return risk if risk < 1e300 else np.inf


def answers(number: int, risk: float) -> list[dict]:
    """A row for each way of giving the rule, and the fault in it if there is one."""
    case = draw(number)
    estimators = {"built-in": case.estimator}
    if case.copy:
        estimators["copy"] = {"use": case.copy, "vectorized": True}
    if case.ask and case.study["model"]["use"] == "binomial" and case.study["model"]["n"] <= 5:
        estimators["rs.posterior"] = lambda x: _asked(case, x)
    about = {"case": number, "kind": case.kind, "method": case.study["method"], "risk": risk}
    rows = [about | row | _judged(row, risk, case.study["method"]) for row in _run(case, estimators)]
    if case.ask and not rows[0]["fault"]:
        rows[0]["fault"] = _posterior_fault(case)
    return rows


def _run(case: Case, estimators: dict) -> list[dict]:
    try:
        results = rs.Study(**case.study, estimators=estimators, regret=False, challenge=False).run(
            workers=1, progress=False
        )
    except rs.InputError as error:
        if len(estimators) > 1:
            return [row for label, each in estimators.items() for row in _run(case, {label: each})]
        return [{"estimator": next(iter(estimators)), "status": "refused", "message": str(error)}]
    table = results.risk if "truth" in case.study else results.bayes_risk
    return table[["estimator", "estimate", "mcse", "lower", "upper", "exact", "status"]].to_dict("records")


def _judged(row: dict, risk: float, method: str) -> dict:
    status = row["status"]
    if status in ("refused", "failed", "skipped"):
        # A rule with no action, as where a posterior mean does not exist, has rightly failed.
        return {"answered": status == "failed" and risk == np.inf, "fault": ""}
    if risk == np.inf:
        return {"answered": True, "fault": "an infinite risk is ok" if status == "ok" else ""}
    if status == "infinite":
        return {"answered": True, "fault": "a finite risk is infinite"}
    slack, fault = ACCURACY * risk, ""
    missed = not row["lower"] - slack <= risk <= row["upper"] + slack
    # A band is often not symmetric, and with no events there is no spread. So the error is read from its near side.
    reach = row["upper"] - row["estimate"] if risk > row["estimate"] else row["estimate"] - row["lower"]
    errors = abs(row["estimate"] - risk) / (max(row["mcse"], reach / 1.96) + slack + 1e-300)
    if abs(row["exact"] - risk) > LOOSEST_EXACT * risk:
        fault = "the exact column is wrong"
    elif method == "exact" and missed:
        fault = "exact bounds miss"
    elif method == "exact" and status == "ok" and reach > LOOSEST_EXACT * risk + LAST_TAIL:
        fault = "exact bounds are loose"
    elif method != "exact" and status == "ok" and errors > MOST_ERRORS:
        fault = f"over {MOST_ERRORS} errors out"
    return {"answered": True, "fault": fault, "missed": missed, "errors": errors}


def _asked(case: Case, data: object) -> float:
    method = case.estimator.get("method", "auto")
    posterior = rs.posterior(case.study["model"], case.estimator["prior"], data, method=method)
    return case.ask(posterior.of(case.study["target"]))


@np.errstate(all="ignore")
def _posterior_fault(case: Case) -> str:
    right = case.answer()
    try:
        found = _asked(case, case.example)
    except rs.InputError:
        return "rs.posterior refuses" if np.isfinite(right) else ""
    close = np.isclose(found, right, rtol=POSTERIOR_ACCURACY, atol=POSTERIOR_ACCURACY)
    return "" if close or not (np.isfinite(found) or np.isfinite(right)) else "rs.posterior is wrong"


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """By method and by way of giving the rule."""
    finite = rows.risk < np.inf
    rows = rows.assign(
        infinite=~finite,
        passed=~finite & (rows.status == "ok"),
        open_above=(rows.status == "heavy_tail").where(finite),
        errors=rows.errors.where((rows.status == "ok") & (rows.method != "exact")),
        faults=rows.fault != "",
    ).astype({"missed": float, "open_above": float})
    return rows.groupby(["method", "estimator"]).agg(
        cases=("case", "size"),
        answered=("answered", "mean"),
        missed=("missed", "mean"),
        open_above=("open_above", "mean"),
        most_errors=("errors", "max"),
        infinite=("infinite", "sum"),
        infinite_but_ok=("passed", "sum"),
        faults=("faults", "sum"),
    )
