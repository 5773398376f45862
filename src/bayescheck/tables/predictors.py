"""Whether a predictor is numeric or categorical, and the columns that are neither."""

import re

import pandas as pd

from bayescheck.errors import InputError
from bayescheck.tables import Table
from bayescheck.tables.coding import Coding
from bayescheck.tables.expressions import Expression
from bayescheck.tables.words import find, quoted

_AMOUNT = re.compile(r"([$€£¥]?) ?[-+−]?\d[\d.,]* ?([^\d\s]*)")


def factor_levels(expression: Expression, table: Table, most: int) -> tuple[str, ...]:
    """The levels of a categorical predictor, baseline first; none for a numeric one."""
    column = expression.columns[0]
    if not expression.is_factor and (expression.column is None or table.is_numeric(column)):
        return ()
    where = f"{table.name}, column {column!r}"
    spelled = column if re.fullmatch(r"[\w.]+", column) else f"`{column}`"
    values = table.complete([column]).frame()[column]
    if not expression.is_factor:
        _check_is_categorical(values, where, spelled)
    count = values.nunique()
    if count > most or (count > 20 and count > 0.9 * len(table) and not expression.is_factor):
        raise InputError(
            f"{where} has {count:,} different values in {len(table):,} rows, like an ID; "
            f"leave it out, or write (1|{spelled}) for a varying intercept"
        )
    levels = table.labels(column)[1]
    if len(levels) == 1:
        raise InputError(f"{where} is {quoted(levels[0])} in every row used; leave it out")
    return baseline_first(expression, levels)


def baseline_first(expression: Expression, levels: tuple[str, ...]) -> tuple[str, ...]:
    if expression.baseline is None:
        return levels
    baseline = find(f"level of {expression.columns[0]!r}", expression.baseline, levels)
    return (baseline, *(level for level in levels if level != baseline))


def _check_is_categorical(values: pd.Series, where: str, spelled: str) -> None:
    """Dates, amounts such as '12 kg' and numbers among words become levels only on request."""
    advice = f"convert them to plain numbers, or write C({spelled}) to use them as levels"
    if values.dtype.kind == "M":
        raise InputError(f"{where} holds dates; {advice}")
    if isinstance(values.dtype, pd.StringDtype):
        distinct = values[:1000].unique()
        units = {v: "".join(match.groups()) for v in distinct if (match := _AMOUNT.fullmatch(v))}
        words = [value for value in distinct if units.get(value) != ""]
        one_unit = len(units) == len(distinct) and len(set(units.values()) - {""}) == 1
        if words and (one_unit or len(distinct) - len(words) > 2):
            raise InputError(f"{where} mixes numbers and text, as in {quoted(words[0])}; {advice}")


def factor_notes(coding: Coding) -> tuple[str, ...]:
    products = coding.products
    notes = []
    lowest = {part.expression: len(p) for p in reversed(products) for part in p}
    parts = {part for p in products for part in p if len(p) == lowest[part.expression]}
    for expression, (names, _) in coding.levels.items():
        column = expression.columns[0]
        if (expression, 0) not in parts:
            notes.append(f"The baseline level of {column!r} is {names[0]!r}.")
        if len({name.casefold() for name in names}) < len(names):
            notes.append(f"Some levels of {column!r} differ only in case, and were kept apart.")
    return tuple(notes)
