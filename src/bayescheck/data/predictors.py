"""Whether a predictor is numeric or categorical, and the columns that are neither."""

import re

import pandas as pd

from bayescheck.core.errors import InputError
from bayescheck.core.text import listed, quoted
from bayescheck.data import Table
from bayescheck.data.coding import Coding
from bayescheck.data.expressions import Expression
from bayescheck.data.levels import alike_groups, named
from bayescheck.data.words import find

_CLOCK = re.compile(r"(?i)(\d+ days?,? )?\d+:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)?")
_DATE = re.compile(r"\d\d?([-/.])\d\d?\1\d{4}\b.*|\d\d/\d\d/\d\d")
_AMOUNT = re.compile(r"([$€£¥]?) ?[-+−]?\d[\d.,]* ?([^\d\s]*)")


def factor_levels(expression: Expression, table: Table, most: int) -> tuple[str, ...]:
    """The levels of a categorical predictor, baseline first; none for a numeric one."""
    if expression.is_logical:
        return "False", "True"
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
    kind = f"level of {expression.columns[0]!r}"
    baseline = named(expression.baseline, levels) or find(kind, expression.baseline, levels)
    return (baseline, *(level for level in levels if level != baseline))


def _check_is_categorical(values: pd.Series, where: str, spelled: str) -> None:
    """Dates, amounts such as '12 kg' and numbers among words become levels only on request."""
    advice = f"convert them to plain numbers, or write C({spelled}) to use them as levels"
    if values.dtype.kind == "M":
        raise InputError(f"{where} holds dates; {advice}")
    if isinstance(values.dtype, pd.StringDtype):
        distinct = values[:1000].unique()
        for kind, pattern in (("times of day or durations", _CLOCK), ("dates", _DATE)):
            if 2 * len(matching := list(filter(pattern.fullmatch, distinct))) > len(distinct):
                raise InputError(f"{where} holds {kind}, such as {quoted(matching[0])}; {advice}")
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
        if expression.is_logical:
            continue
        column = expression.columns[0]
        if (expression, 0) not in parts:
            notes.append(f"The baseline level of {column!r} is {names[0]!r}.")
    notes += [note for _, sets in coding.varying if len(sets) == 1 for note in factor_notes(*sets)]
    every = [(e.columns[0], levels) for e, levels in coding.levels.items()]
    every += [pair for grouping, _ in coding.varying for pair in grouping.columns.items()]
    for column, (names, _) in every:
        if alike := next((group for group in alike_groups(names) if len(group) > 1), None):
            notes.append(
                f"Levels of {column!r} such as {listed(alike, show=quoted)} were kept apart."
            )
    return tuple(dict.fromkeys(notes))
