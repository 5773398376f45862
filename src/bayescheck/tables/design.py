"""A formula and a table to a design matrix, with its labels and grouping factors."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod

from bayescheck.arrays import Floats, Integers
from bayescheck.errors import InputError
from bayescheck.summaries import counted
from bayescheck.tables import Table
from bayescheck.tables.coding import Coding, Part, Product, blocks, margins
from bayescheck.tables.expressions import Expression
from bayescheck.tables.formula import Formula, Term, parse_formula
from bayescheck.tables.grouping import Grouping, group_by
from bayescheck.tables.predictors import factor_levels, factor_notes

__all__ = ["Design", "Grouping", "design"]

MAX_COLUMNS = 1_000
MAX_CELLS = 500_000_000  # 4 GB
MAX_ORDER = 10

# The names that the model and its priors give to other things.
_RESERVED = re.compile(r"Intercept|sigma|variance|shape|coefficients|sd\(.*\)")


@dataclass(frozen=True, eq=False)
class Design:
    table: Table  # the complete rows of the columns in use
    matrix: Floats
    names: tuple[str, ...]
    terms: Mapping[str, tuple[int, ...]]  # each term's columns
    margins: tuple[tuple[int, ...], ...]  # for each column, the lower-order ones that it contains
    groups: tuple[Grouping, ...]
    notes: tuple[str, ...]
    _formula: Formula = field(repr=False)
    _coding: Coding = field(repr=False)

    @property
    def response(self) -> str:
        return self._formula.response.text

    @property
    def response_column(self) -> str | None:
        """The column, when the response is not a transform."""
        return self._formula.response.column

    @property
    def has_intercept(self) -> bool:
        return () in self._formula.terms

    @property
    def predictors(self) -> tuple[str, ...]:
        """The data columns that the matrix is made from."""
        return _columns(self._formula.terms)

    def response_values(self) -> Floats:
        response = self._formula.response
        if not response.is_factor and (values := response.evaluate(self.table, {})).ndim == 1:
            return values
        raise InputError(f"the response must be one number a row, and {response.text} is not")

    def apply(self, new: Table) -> tuple[Floats, tuple[Integers, ...]]:
        """The matrix and group codes of new rows, coded as at the fit. A new group is -1."""
        new.load(self.predictors + _columns(self._formula.groups))
        if not len(new):
            raise InputError(f"{new.name} has no rows of data")
        return _matrix(self._coding, new), tuple(group.apply(new) for group in self.groups)


def design(formula: str, table: Table, also: Iterable[str] = ()) -> Design:
    """Code a formula's terms. A row is dropped if it lacks a value for them or for `also`."""
    others = [table.resolve(name) for name in also]
    parsed = parse_formula(formula, table, others)
    if not parsed.terms and not parsed.groups:
        raise InputError("the formula has no terms; the smallest model is 'y ~ 1'")
    if max(map(len, parsed.terms), default=0) > MAX_ORDER:
        raise InputError(f"an interaction may have at most {MAX_ORDER} variables")
    table = table.complete(
        [*_columns([(parsed.response,), *parsed.terms, *parsed.groups]), *others]
    )

    expressions = dict.fromkeys(expression for term in parsed.terms for expression in term)
    levels = {e: found for e in expressions if (found := factor_levels(e, table, MAX_COLUMNS))}
    widths = {e: len(levels[e]) if e in levels else e.width for e in expressions}
    products: list[Product] = []
    spans: dict[Term, list[int]] = {}
    for term, block in blocks(parsed.terms, widths, set(levels)):
        start, stop = len(products), len(products) + prod(map(len, block.values()))
        if stop > MAX_COLUMNS:
            raise InputError(f"the formula needs more than the limit of {MAX_COLUMNS:,} columns")
        spans.setdefault(term, []).extend(range(start, stop))
        products += product(*([Part(e, place) for place in block[e]] for e in block))

    labels = _labels(expressions)

    def name(part: Part) -> str:
        expression, place = part
        if expression in levels:
            return f"{labels[expression]}[{levels[expression][place]}]"
        return labels[expression] + (f"[{place + 1}]" if widths[expression] > 1 else "")

    coding = Coding(levels, products)
    return Design(
        table=table,
        matrix=_matrix(coding, table),
        names=_distinct([":".join(map(name, parts)) or "Intercept" for parts in products]),
        terms={
            ":".join(labels[e] for e in term) or "Intercept": tuple(span)
            for term, span in spans.items()
        },
        margins=margins(products, set(levels)),
        groups=tuple(group_by(term, table) for term in parsed.groups),
        notes=factor_notes(levels, products),
        _formula=parsed,
        _coding=coding,
    )


def _columns(terms: Iterable[Term]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for term in terms for e in term for name in e.columns))


def _matrix(coding: Coding, table: Table) -> Floats:
    size = f"a design of {counted(len(table), 'row')} by {counted(len(coding.products), 'column')}"
    if len(table) * len(coding.products) > MAX_CELLS:
        raise InputError(f"{size} is over the limit of {MAX_CELLS:,} cells")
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
