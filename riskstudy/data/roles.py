"""What each column of a file of replicates is for."""

from collections.abc import Mapping, Sequence
from itertools import chain

from riskstudy.core.errors import InputError
from riskstudy.study.columns import SUMMARY_COLUMNS
from riskstudy.study.datafile import DataFile

PART_ROLES = ("estimate", "se", "variance", "lower", "upper", "p_value", "reject")
"""What a method may report. A wide file has a column of each for every method."""
USUAL_HEADINGS = {
    **{part: (part,) for part in PART_ROLES if part != "variance"},
    "method": ("estimator", "method"),
    "replicate": ("replicate", "replication", "rep", "dataset"),
}


def assign_roles(table: DataFile, given: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The headings in each role: those `given` by options, among them "by", and then any with the usual names."""
    roles = {role: list(map(table.column, headings)) for role, headings in given.items() if headings}
    for role, headings in roles.items():
        if len(set(headings)) < len(headings):
            raise InputError(f"{_option(role)} names one column twice. Give each once.")
    for name in roles.get("by", ()):
        if name in SUMMARY_COLUMNS:
            raise InputError(f'--by: "{name}" is a column of the result too. Rename it, or give it as --method.')
    if {"se", "variance"} <= roles.keys():
        raise InputError("give --se or --variance, and not both.")
    counts = {role: len(roles[role]) for role in PART_ROLES if role in roles}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{count} of {_option(role)}" for role, count in counts.items())
        raise InputError(f"there are {listed}. For a wide file, give each once for every method, in the same order.")
    is_wide = max(counts.values(), default=1) > 1
    for role, names in USUAL_HEADINGS.items():
        settled = role in roles or (is_wide and role in PART_ROLES) or (role == "se" and "variance" in roles)
        if not settled and (heading := usual_column(table, roles, names)):
            roles[role] = [heading]
    parts = roles.keys() & PART_ROLES
    if not parts or (parts & {"se", "variance"} and "estimate" not in parts):
        raise no_column(table, "estimate", "--estimate COLUMN")
    return roles


def _option(role: str) -> str:
    return "--" + role.replace("_", "-")


def unused_columns(table: DataFile, roles: Mapping[str, list[str]]) -> list[str]:
    """The headings that have no role, and that only one column has."""
    used = set(chain(*roles.values()))
    return [heading for heading in table.cells.columns.drop_duplicates(keep=False) if heading not in used]


def usual_column(table: DataFile, roles: Mapping[str, list[str]], names: Sequence[str]) -> str | None:
    """The first of these `names` that heads a column with no role yet."""
    used = set(chain(*roles.values()))
    free = {heading.casefold(): heading for heading in table.cells.columns if heading not in used}
    return next((table.column(free[name]) for name in names if name in free), None)


def no_column(table: DataFile, name: str, option: str) -> InputError:
    """The error for a column that is neither there under its usual `name` nor given by `option`."""
    columns = ", ".join(table.cells.columns)
    return InputError(f'{table.name}: no column "{name}". Give {option}. The columns are: {columns}.')
