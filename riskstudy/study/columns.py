"""The columns that follow the factors in each table, with their types."""

from collections.abc import Container

_RISK = {
    "estimator": "text",
    "loss": "text",
    **dict.fromkeys(("estimate", "mcse", "lower", "upper", "exact"), "number"),
    "replications": "count",
    "failures": "count",
    "status": "text",
}
_PAIR = {"estimator": "text", "rival": "text", "loss": "text"}
_DIFFERENCES = {**_PAIR, **dict.fromkeys(("estimate", "mcse", "lower", "upper", "exact"), "number"), "verdict": "text"}
_MEASURES = {
    "estimator": "text",
    "coordinate": "count",
    "measure": "text",
    "estimate": "number",
    "mcse": "number",
    "replications": "count",
    "status": "text",
}

COLUMNS: dict[str, dict[str, str]] = {
    "risk": _RISK,
    "bayes_risk": {"prior": "text", **_RISK},
    "dominance": {
        **_PAIR,
        "verdict": "text",
        **dict.fromkeys(("compared_at", "better_at", "worse_at"), "count"),
        **dict.fromkeys(("largest_gain", "largest_loss"), "number"),
        "crossings": "text",
        "replications_needed": "number",
        **dict.fromkeys(("jumps", "changes_between", "scope", "fails_at"), "text"),
        "fails_by": "number",
        **dict.fromkeys(("grounds", "checked"), "text"),
    },
    "differences": _DIFFERENCES,
    "maximum_risk": {
        **dict.fromkeys(("estimator", "loss"), "text"),
        **dict.fromkeys(("estimate", "lower", "upper", "exact"), "number"),
        **dict.fromkeys(("attained_at", "minimax"), "text"),
        "unbeaten": "flag",
        "status": "text",
    },
    "best": dict.fromkeys(("prior", "estimator", "loss", "standing"), "text"),
    "regret": {
        **dict.fromkeys(("prior", "estimator", "loss"), "text"),
        **dict.fromkeys(("estimate", "mcse", "lower", "upper", "exact", "least_risk"), "number"),
        "status": "text",
    },
    "prior_weights": {"prior": "text", "prior_weight": "number"},
    "sure": {
        **dict.fromkeys(("estimator", "loss"), "text"),
        **dict.fromkeys(("estimate", "mcse"), "number"),
        "replications": "count",
        "risk_estimate": "number",
        **dict.fromkeys(("verdict", "message"), "text"),
    },
    "challenge": {
        **_PAIR,
        "searched": "text",
        "compared_at": "count",
        **dict.fromkeys(("verdict", "attained_at"), "text"),
        **dict.fromkeys(("estimate", "mcse", "lower", "upper"), "number"),
    },
    "measures": _MEASURES,
    "bayes_measures": {"prior": "text", **_MEASURES},
    "complete_risk": {
        **dict.fromkeys(("prior", "estimator", "loss"), "text"),
        **dict.fromkeys(("estimate", "mcse", "lower", "upper"), "number"),
        **dict.fromkeys(("replications", "left_out"), "count"),
        **dict.fromkeys(("status", "standing"), "text"),
    },
    "complete_differences": {
        **{name: kind for name, kind in _DIFFERENCES.items() if name != "exact"},
        "status": "text",
    },
    "complete_measures": {"prior": "text", **_MEASURES},
    "solution": {
        **dict.fromkeys(("prior", "estimator", "loss"), "text"),
        "coordinate": "count",
        **dict.fromkeys(("estimate", "lower", "upper"), "number"),
        **dict.fromkeys(("status", "message"), "text"),
    },
    "failures": {
        **dict.fromkeys(("prior", "estimator", "failure_kind", "message"), "text"),
        "occurrences": "count",
        "first_replicate": "count",
    },
}
IF_USED = {"coordinate"}
"""Columns that a table has only if some row fills them."""
SUMMARY_COLUMNS = {name: kind for name, kind in _MEASURES.items() if name not in IF_USED}
"""The columns of the measures of one number, as `summarise` writes them."""
_YIELDING = {
    "jumps",
    "changes_between",
    "left_out",
    "coordinate",
    "scope",
    "fails_at",
    "fails_by",
    "grounds",
    "checked",
}
"""Columns that give way to a factor of the same name."""
RESERVED = frozenset(name for columns in COLUMNS.values() for name in columns) - _YIELDING
"""Names that no factor may take."""


def heading_for(column: str, taken: Container[str]) -> str:
    """The column's name, with as many underscores after it as set it apart from those that are taken."""
    return heading_for(f"{column}_", taken) if column in taken else column
