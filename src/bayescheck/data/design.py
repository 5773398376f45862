"""A formula and a table to a design matrix, with its labels and its groups."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.core.text import counted
from bayescheck.data import Table, stored
from bayescheck.data.coding import Coding, Part, Places, Product, Varying, margins, spans_of
from bayescheck.data.expressions import Expression
from bayescheck.data.formula import Bar, Term, parse_formula, variables_in
from bayescheck.data.grouping import Levels, group_by
from bayescheck.data.predictors import factor_levels, factor_notes

__all__ = ["Design", "Groups", "design", "restore_design"]


# The names that the model and its priors give to other things.
_RESERVED = re.compile(r"Intercept|sigma|variance|shape|coefficients|(sd|cor)\(.*\)")


class Groups(NamedTuple):
    """A grouping of some rows, with a design for each set of its effects that are correlated."""

    name: str
    levels: tuple[str, ...]
    codes: Integers  # -1 is a group that the fit did not see
    sets: tuple[Design, ...]

    @property
    def matrix(self) -> Floats:
        return np.hstack([each.matrix for each in self.sets])


@dataclass(frozen=True, eq=False)
class Design:
    table: Table  # the complete rows of the columns in use
    matrix: Floats
    _coding: Coding = field(repr=False)
    groups: tuple[Groups, ...] = ()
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
        codings = [self._coding, *(each for _, sets in self._coding.varying for each in sets)]
        labels = {e.columns[0] for coding in codings for e in coding.levels if not e.is_logical}
        labels |= {column for grouping, _ in self._coding.varying for column in grouping.columns}
        labels -= set(_columns((e,) for c in codings for e in c.expressions if e not in c.levels))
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

    @property
    def covariates(self) -> tuple[str, ...]:
        """Those, and the columns of the offsets."""
        return _columns([self._coding.expressions, self._coding.offsets])

    @cached_property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        """For each column of the matrix, the data columns that it is made from."""
        return tuple(_columns([tuple(e for e, _ in each)]) for each in self._coding.products)

    @property
    def baselines(self) -> dict[str, str]:
        """The first level of each data column that is coded by its levels."""
        levels = self._coding.levels.items()
        return {e.columns[0]: known.names[0] for e, known in levels if not e.is_logical}

    @cached_property
    def forms(self) -> dict[str, set[Expression]]:
        """The expressions in which each predictor appears, such as x and I(x**2)."""
        expressions = self._coding.expressions
        return {name: {e for e in expressions if name in e.columns} for name in self.predictors}

    @property
    def response_function(self) -> tuple[str, str] | None:
        """The function and the column of a response such as log(y)."""
        match self._coding.response.tree:
            case ast.Call(ast.Name(function), [ast.Name(column)]):
                return function, column
        return None

    def response_values(self) -> Floats:
        response = self._coding.response
        if not response.is_factor and (values := response.evaluate(self.table, {})).ndim == 1:
            return values
        raise InputError(f"the response must be one number a row, and {response.text} is not")

    def apply(self, new: Table) -> Floats:
        """The matrix of new rows, coded as at the fit."""
        new.load(self.predictors)
        if not len(new):
            raise InputError(f"{new.name} has no rows of data")
        return _matrix(self._coding, new)

    def offset(self, table: Table) -> Floats:
        """Of the fitted rows or of new ones."""
        return self._coding.offset(table)

    def groups_of(self, new: Table) -> tuple[Groups, ...]:
        return tuple(_groups(each, new, each.grouping.codes(new)) for each in self._coding.varying)

    def coding(self) -> dict[str, Any]:
        """JSON values from which, with the table, `restore_design` makes the design again."""
        return stored.to_json(self._coding)


def design(
    formula: str,
    table: Table,
    also: Iterable[str] = (),
    exposure: str | None = None,
    gappy: Iterable[str] = (),
) -> Design:
    """Code a formula's terms.

    A row is dropped if it lacks a value for them or for `also`, or if it has no events and
    nothing in `exposure`, which is one of `also`. The `gappy` columns are kept, but need no value.
    """
    others, gappy = [table.resolve(name) for name in also], list(map(table.resolve, gappy))
    parsed = parse_formula(formula, table, [*others, *gappy])
    if not parsed.terms and not parsed.bars:
        raise InputError("the formula has no terms; the smallest model is 'y ~ 1'")
    if max(map(len, parsed.every_term)) > limits.INTERACTION_ORDER:
        raise InputError(f"an interaction may have at most {limits.INTERACTION_ORDER} variables")
    table = table.complete([*_columns([(parsed.response,), *parsed.every_term]), *others], gappy)
    if exposure and parsed.response.column:
        table = table.exposed(parsed.response.column, exposure)
    by_grouping: dict[frozenset[Expression], list[Bar]] = {}
    for bar in parsed.bars:
        by_grouping.setdefault(frozenset(bar.grouping), []).append(bar)
    grouped = [_varying(parsed.response, bars, table) for bars in by_grouping.values()]
    varying = tuple(each for each, _ in grouped)
    coding = _code(parsed.response, parsed.terms, table)
    coding = replace(coding, varying=varying, offsets=parsed.offsets)
    groups = tuple(_groups(each, table, codes) for each, codes in grouped)
    return Design(table, _matrix(coding, table), coding, groups, parsed.remarks)


def restore_design(formula: str, table: Table, coding: dict[str, Any]) -> Design:
    """The design of a saved run. Its formula is only shown, but must still be one."""
    variables_in(formula, str)
    known = stored.from_json(coding, table)
    table = table.complete((), table.columns)
    restored = Design(table, _matrix(known, table), known)
    return replace(restored, groups=restored.groups_of(table))


def _varying(response: Expression, bars: Sequence[Bar], table: Table) -> tuple[Varying, Integers]:
    """From all the terms of one grouping; and each row's group."""
    name, sets = ":".join(e.text for e in bars[0].grouping), list[Coding]()
    for bar in bars:
        coding = _code(response, bar.terms, table)
        sets += [coding] if bar.correlated else map(coding.column, range(len(coding.names)))
    names = [column for each in sets for column in each.names]
    if not all(bar.terms for bar in bars):
        raise InputError(f"a term of {name} has no effects; the smallest is (1|{name})")
    if twice := [column for column, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"{twice[0]} varies by {name} in two terms; a term has an intercept unless it is "
            f"written as (0 + x|{name})"
        )
    if len(names) > limits.EFFECTS_A_GROUP:
        raise InputError(
            f"{len(names):,} effects vary by {name}, and the limit is {limits.EFFECTS_A_GROUP}; "
            f"for a factor with many levels, write (1|{name}) + (1|{name}:factor)"
        )
    grouping, codes = group_by(name, _columns([bars[0].grouping]), table)
    return Varying(grouping, tuple(sets)), codes


def _groups(varying: Varying, table: Table, codes: Integers) -> Groups:
    sets = tuple(Design(table, _matrix(each, table), each) for each in varying.sets)
    return Groups(varying.grouping.name, varying.grouping.levels, codes, sets)


def _code(response: Expression, terms: Sequence[Term], table: Table) -> Coding:
    expressions = dict.fromkeys(expression for term in terms for expression in term)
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
    for term, block in spans_of(terms, widths, set(levels)):
        start, stop = len(products), len(products) + prod(map(len, block.values()))
        if stop > limits.COLUMNS:
            raise InputError(f"the formula needs more than the limit of {limits.COLUMNS:,} columns")
        spans.setdefault(term, []).extend(range(start, stop))
        products += product(*([Part(e, place) for place in block[e]] for e in block))
        names += [":".join(name(*part, block) for part in parts) for parts in products[start:]]
    return Coding(
        response=response,
        levels={e: Levels(names, table.is_text(e.columns[0])) for e, names in levels.items()},
        products=products,
        names=_distinct([name or "Intercept" for name in names]),
        terms={
            ":".join(labels[e] for e in term) or "Intercept": tuple(span)
            for term, span in spans.items()
        },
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
