"""Files and data frames to typed columns. Formulas are in `bayescheck.tables.design`."""

from bayescheck.tables.read import TableLike, read_table
from bayescheck.tables.table import Table

__all__ = ["Table", "TableLike", "read_table"]
