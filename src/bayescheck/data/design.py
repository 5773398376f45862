"""A formula and a table to a design matrix, with its labels and grouping factors."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.core.text import counted
from bayescheck.data import Table, stored
from bayescheck.data.coding import Coding, Part, Places, Product, margins, spans_of
from bayescheck.data.expressions import Expression
from bayescheck.data.formula import Formula, Term, parse_formula, variables_in
from bayescheck.data.grouping import Grouping, Groups, Levels, group_by
from bayescheck.data.predictors import factor_levels, factor_notes

__all__ = ["Design", "design", "restore_design"]


# The names that the model and its priors give to other things.
_RESERVED = re.compile(r"Intercept|sigma|variance|shape|coefficients|sd\(.*\)")


@dataclass(frozen=True, eq=False)
class Design:
    table: Table  # the complete rows of the columns in use
    matrix: Floats
    groups: tuple[Groups, ...]
    _coding: Coding = field(repr=False)
    _remarks: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self._coding.names

    @property
    def terms(self) -> Mapping[str, tuple[int, ...]]:
        """Each term's columns."""
        return self._coding.terms

    @cached_property
    def margins(self) -> tuple[tuple[int, ...], ...]:
        """For each column, the lower-order ones that it contains."""
        return margins(self._coding.products, set(self._coding.levels))

    @property
    def notes(self) -> tuple[str, ...]:
        """How the predictors were coded."""
        return factor_notes(self._coding)

    @property
    def remarks(self) -> tuple[str, ...]:
        """What in the formula or the data makes an answer doubtful."""
        coding = self._coding
        labels = {e.columns[0] for e in coding.levels if not e.is_logical}
        labels |= {column for grouping in coding.groupings for column in grouping.columns}
        labels -= set(_columns([tuple(e for e in coding.expressions if e not in coding.levels)]))
        return self._remarks + self.table.remarks(c for c in self.table.columns if c not in labels)

    @property
    def response(self) -> str:
        return self._coding.response.text

    @property
    def response_column(self) -> str | None:
        """The column, when the response is not a transform."""
        return self._coding.response.column

    @property
    def has_intercept(self) -> bool:
        return () in self._coding.products

    @property
    def predictors(self) -> tuple[str, ...]:
        """The data columns that the matrix is made from."""
        return _columns([self._coding.expressions])

    def response_values(self) -> Floats:
        response = self._coding.response
        if not response.is_factor and (values := response.evaluate(self.table, {})).ndim == 1:
            return values
        raise InputError(f"the response must be one number a row, and {response.text} is not")

    def apply(self, new: Table) -> tuple[Floats, tuple[Integers, ...]]:
        """The matrix and group codes of new rows, coded as at the fit. A new group is -1."""
        groupings = self._coding.groupings
        new.load([*self.predictors, *(column for g in groupings for column in g.columns)])
        if not len(new):
            raise InputError(f"{new.name} has no rows of data")
        return _matrix(self._coding, new), tuple(g.codes(new) for g in groupings)

    def coding(self) -> dict[str, Any]:
        """JSON values from which, with the table, `restore_design` makes the design again."""
        return stored.to_json(self._coding)


def design(
    formula: str, table: Table, also: Iterable[str] = (), exposure: str | None = None
) -> Design:
    """Code a formula's terms.

    A row is dropped if it lacks a value for them or for `also`, or if it has no events and
    nothing in `exposure`, which is one of `also`.
    """
    others = [table.resolve(name) for name in also]
    parsed = parse_formula(formula, table, others)
    if not parsed.terms and not parsed.groups:
        raise InputError("the formula has no terms; the smallest model is 'y ~ 1'")
    if max(map(len, parsed.terms), default=0) > limits.INTERACTION_ORDER:
        raise InputError(f"an interaction may have at most {limits.INTERACTION_ORDER} variables")
    table = table.complete(
        [*_columns([(parsed.response,), *parsed.terms, *parsed.groups]), *others]
    )
    if exposure and parsed.response.column:
        table = table.exposed(parsed.response.column, exposure)
    grouped = [group_by(":".join(e.text for e in g), _columns([g]), table) for g in parsed.groups]
    coding = _code(parsed, table, tuple(grouping for grouping, _ in grouped))
    groups = tuple(Groups(g.name, g.levels, codes) for g, codes in grouped)
    return Design(table, _matrix(coding, table), groups, coding, parsed.remarks)


def restore_design(formula: str, table: Table, coding: dict[str, Any]) -> Design:
    """The design of a saved run. Its formula is only shown, but must still be one."""
    variables_in(formula, str)
    known = stored.from_json(coding, table)
    table = table.complete(table.columns)
    groups = tuple(Groups(g.name, g.levels, g.codes(table)) for g in known.groupings)
    return Design(table, _matrix(known, table), groups, known)


def _code(parsed: Formula, table: Table, groupings: tuple[Grouping, ...]) -> Coding:
    expressions = dict.fromkeys(expression for term in parsed.terms for expression in term)
    levels = {e: known for e in expressions if (known := factor_levels(e, table, limits.COLUMNS))}
    widths = {e: len(levels[e]) if e in levels else e.width for e in expressions}
    labels = _labels(expressions)

    def name(e: Expression, place: int, block: Places) -> str:
        if e.is_logical and len(block[e]) == 1:
            return labels[e]
        if e in levels:
            return f"{labels[e]}[{levels[e][place]}]"
        return labels[e] + (f"[{place + 1}]" if widths[e] > 1 else "")

    products: list[Product] = []
    names: list[str] = []
    spans: dict[Term, list[int]] = {}
    for term, block in spans_of(parsed.terms, widths, set(levels)):
        start, stop = len(products), len(products) + prod(map(len, block.values()))
        if stop > limits.COLUMNS:
            raise InputError(f"the formula needs more than the limit of {limits.COLUMNS:,} columns")
        spans.setdefault(term, []).extend(range(start, stop))
        products += product(*([Part(e, place) for place in block[e]] for e in block))
        names += [":".join(name(*part, block) for part in parts) for parts in products[start:]]
    return Coding(
        response=parsed.response,
        levels={e: Levels(names, table.is_text(e.columns[0])) for e, names in levels.items()},
        products=products,
        names=_distinct([name or "Intercept" for name in names]),
        terms={
            ":".join(labels[e] for e in term) or "Intercept": tuple(span)
            for term, span in spans.items()
        },
        groupings=groupings,
    )


def _columns(terms: Iterable[Term]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for term in terms for e in term for name in e.columns))


def _matrix(coding: Coding, table: Table) -> Floats:
    size = f"a design of {counted(len(table), 'row')} by {counted(len(coding.products), 'column')}"
    if len(table) * len(coding.products) > limits.CELLS:
        raise InputError(f"{size} is over the limit of {limits.CELLS:,} cells")
    try:
        return coding.matrix(table)
    except MemoryError:
        raise InputError(f"{size} does not fit in memory") from None


def _labels(expressions: Iterable[Expression]) -> dict[Expression, str]:
    """A column keeps its backticks where its bare name would mean something else."""
    texts = Counter(expression.text for expression in expressions)
    return {
        e: f"`{e.text}`"
        if e.column and (_RESERVED.fullmatch(e.text) or ":" in e.text or texts[e.text] > 1)
        else e.text
        for e in expressions
    }


def _distinct(names: list[str]) -> tuple[str, ...]:
    name, times = Counter(names).most_common(1)[0] if names else ("", 0)
    if times > 1:
        raise InputError(f"two coefficients would be named {name!r}; rename the column")
    return tuple(names)
