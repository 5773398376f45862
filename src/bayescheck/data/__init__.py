"""Files and data frames to typed columns. Formulas are in `bayescheck.data.design`."""

from bayescheck.data.read import TableLike, read_table
from bayescheck.data.table import Table

__all__ = ["Table", "TableLike", "read_table"]
