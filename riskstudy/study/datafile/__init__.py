"""The one reader of users' tables, for `fit`, `summarise` and configs. pandas does the parsing."""

from riskstudy.study.datafile.config import column_value, names_column
from riskstudy.study.datafile.formats import read_table
from riskstudy.study.datafile.table import DataFile

__all__ = ["DataFile", "column_value", "names_column", "read_table"]
