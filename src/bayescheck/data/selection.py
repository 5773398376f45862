"""The rows that meet a condition, such as "age >= 18 and site != 'Leeds'"."""

import ast
from dataclasses import replace

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.estimates import counted
from bayescheck.data.expressions import Expression, is_condition, of_call
from bayescheck.data.table import Table
from bayescheck.data.words import listed, quoted

UNKNOWN = 0.5  # between false and true, so that `and` is the least and `or` the greatest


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
        truth = _truth(condition, condition.tree, table)
    except InputError as error:
        raise InputError(f"--where: {error}") from None
    except RecursionError:
        raise InputError("--where is nested too deeply") from None
    keep = truth == 1
    if not keep.any():
        raise InputError(f"{table.name}: no row meets --where {quoted(where)}")
    note = f"Kept {np.count_nonzero(keep):,} of {counted(len(keep), 'row')}, where {where}."
    if undecided := int(np.count_nonzero(truth == UNKNOWN)):
        rows = table.take(np.flatnonzero(truth == UNKNOWN))
        spellings = [text for column in condition.columns for text in rows.gaps(column)]
        written = f" (written {listed(list(dict.fromkeys(spellings)))})" if spellings else ""
        note += f" Of the others, {undecided:,} had no value{written} to decide it by."
    return table.keeping(keep, *table.readings(condition.columns), note)


def _truth(condition: Expression, node: ast.expr, table: Table) -> Floats:
    match node:
        case ast.BoolOp(operator, operands):
            parts = [_truth(condition, operand, table) for operand in operands]
            return (np.min if isinstance(operator, ast.And) else np.max)(parts, axis=0)
        case ast.UnaryOp(ast.Not(), operand):
            return 1 - _truth(condition, operand, table)
    names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    columns = tuple(column for column in condition.columns if column in names)
    if not columns or not (is_condition(node) or isinstance(node, ast.Name)):
        raise InputError(f"{quoted(condition.text)} is not a condition, such as age >= 18")
    present = np.all([table.present(column) for column in columns], axis=0)
    truth = np.full(len(table), UNKNOWN)
    if present.any():
        rows = table if present.all() else table.take(np.flatnonzero(present))
        if isinstance(node, ast.Name):
            truth[present] = rows.binary(node.id)[0]
        else:
            truth[present] = replace(condition, tree=node, columns=columns).evaluate(rows, {})
    return truth
