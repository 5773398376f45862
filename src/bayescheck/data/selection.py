"""The rows that meet a condition, such as "age >= 18 and site != 'Leeds'"."""

import ast
from dataclasses import replace

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, option
from bayescheck.core.expressions import evaluate, is_condition, names_in
from bayescheck.core.text import counted, listed, quoted
from bayescheck.data.expressions import Expression, of_call
from bayescheck.data.table import Table


def select(table: Table, where: str) -> Table:
    """As in R and SQL, a row is left out if a missing value leaves the condition undecided."""

    def resolve(name: str) -> str:
        try:
            return table.resolve(name)
        except InputError as error:
            raise InputError(f"{error} (text goes in quotes, as in arm == 'a')") from None

    try:
        condition = of_call(where, resolve)
        table.load(condition.columns)
        truth = evaluate(condition.tree, lambda node: _test(condition, node, table))
    except InputError as error:
        raise InputError(f"{option('where')}: {error}") from None
    except RecursionError:
        raise InputError(f"{option('where')} is nested too deeply") from None
    keep = truth == 1
    if not keep.any():
        raise InputError(f"{table.name}: no row meets {option('where')} {quoted(where)}")
    note = f"Kept {np.count_nonzero(keep):,} of {counted(len(keep), 'row')}, where {where}."
    if undecided := int(np.count_nonzero(np.isnan(truth))):
        rows = table.take(np.flatnonzero(np.isnan(truth)))
        spellings = [text for column in condition.columns for text in rows.gaps(column)]
        spelled = listed(list(dict.fromkeys(spellings)), show=quoted)
        written = f" (written {spelled})" if spelled else ""
        note += f" Of the others, {undecided:,} had no value{written} to decide it by."
    return table.keeping(keep, *table.readings(condition.columns), note)


def _test(condition: Expression, node: ast.expr, table: Table) -> Floats | None:
    """One of the tests that `and`, `or` and `not` join: undefined where a value is missing."""
    if is_condition(node) and not isinstance(node, ast.Compare):
        return None
    columns = tuple(column for column in condition.columns if column in names_in(node))
    if not columns or not (is_condition(node) or isinstance(node, ast.Name)):
        raise InputError(f"{quoted(condition.text)} is not a condition, such as age >= 18")
    present = np.all([table.present(column) for column in columns], axis=0)
    truth = np.full(len(table), np.nan)
    if present.any():
        rows = table if present.all() else table.take(np.flatnonzero(present))
        if isinstance(node, ast.Name):
            truth[present] = rows.binary(node.id)[0]
        else:
            truth[present] = replace(condition, tree=node, columns=columns).evaluate(rows, {})
    return truth
