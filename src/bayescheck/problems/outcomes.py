"""A regression's response, read as its family's support requires."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, option
from bayescheck.core.text import counted, listed, quoted
from bayescheck.data import Table
from bayescheck.data.design import Design
from bayescheck.models.coefficients import cholesky
from bayescheck.models.families.base import Family, Support, Typical
from bayescheck.models.families.links import IDENTITY
from bayescheck.models.families.ordinal import Ordinal
from bayescheck.models.outcome import Outcome
from bayescheck.problems.families import suiting
from bayescheck.problems.inputs import read_successes, total_successes
from bayescheck.problems.lifetimes import read_lifetimes
from bayescheck.problems.ranks import read_ranks

SIZES = ("trials", "exposure", "known_sd")  # the options that name a column of sizes

type Keywords = Mapping[str, Any]


class Response(NamedTuple):
    family: Family
    outcome: Outcome
    subject: str
    facts: list[str]


def without_weightless(table: Table, column: str) -> Table:
    rows, keep = np.flatnonzero(table.present(column)), np.ones(len(table), bool)
    weights = (weighted := table.take(rows)).numbers(column)
    rule = "a weight is how many observations the row stands for, so a whole number, zero or more"
    weighted.require((weights >= 0) & (weights % 1 == 0), column, rule)
    if len(weights) and not 0 < weights.sum() <= limits.COUNT:
        raise InputError(f"the weights must add up to between 1 and {limits.COUNT:g}")
    keep[rows] = weights > 0
    note = f"Dropped {counted(int((~keep).sum()), 'row')} with a weight of 0."
    return table if keep.all() else table.keeping(keep, note)


def read_sizes(family: Family, table: Table, options: Keywords) -> Floats:
    """Of fitted rows or of new ones."""
    if (column := next(filter(None, map(options.get, SIZES)), None)) is None:
        return np.ones(len(table))
    if family.support is Support.SUCCESSES:
        return table.counts(column)
    noun = "an exposure" if family.support is Support.COUNTS else "a standard deviation"
    table.require((sizes := table.numbers(column)) > 0, column, f"{noun} must be positive")
    return sizes


def read_response(family: Family, design: Design, options: Keywords) -> Response:
    table, column, weights = design.table, design.response_column, options["weights"]
    if column is None and family.support.discrete:
        noun = "counts" if family.support is Support.COUNTS else f"a {family.name} outcome"
        raise InputError(f"{noun} must be a column, and {design.response} is not")
    blank = Outcome(
        column if column and family.support.discrete else design.response,
        np.zeros(len(table)),
        read_sizes(family, table, options),
        weights=table.numbers(weights) if weights else None,
    )
    response = READERS[family.support](family, design, blank, options)
    if weights:
        count = counted(blank.count, "observation")
        response.facts.append(f"By the weights in column {weights!r}, the rows are {count}.")
    return response


@contextmanager
def _advising(family: Family, design: Design) -> Iterator[None]:
    """To an error in the outcome's own column, add the family that would take it."""
    try:
        yield
    except InputError as error:
        advice = design.response_column and suiting(design.table, design.response_column, family)
        raise InputError(f"{error}{advice or ''}") from None


def _require(design: Design, holds: Any, rule: str) -> None:
    design.table.require(holds, design.response_column or design.table.columns[0], rule)


def _real(family: Family, design: Design, blank: Outcome, options: Keywords) -> Response:
    with _advising(family, design):
        outcome = replace(blank, y=design.response_values())
    facts = [f"The outcome is {blank.name}."]
    if sds := options["known_sd"]:
        facts.append(f"Column {sds!r} holds each row's known standard deviation.")
    if (correlation := options["correlation"]) is not None:
        if design.groups or design.table.rows_dropped or options["weights"]:
            raise InputError(
                "a correlation matrix needs complete rows, no weights and no (1|group)"
            )
        root = cholesky(correlation, len(outcome.y), "the correlation matrix")
        if not np.allclose(np.diag(correlation), 1):
            raise InputError("a correlation matrix has ones on its diagonal")
        outcome = replace(outcome, correlation_root=root)
        facts.append("The errors have a known correlation matrix.")
    return Response(family, outcome, blank.name, facts)


def _bounded(family: Family, design: Design, blank: Outcome, options: Keywords) -> Response:
    share = family.support is Support.SHARES
    rule = f"a {family.name} outcome must be above 0{' and below 1' * share}"
    with _advising(family, design):
        y = design.response_values()
        _require(design, (y > 0) & (y < (1 if share else np.inf)), rule)
    return Response(family, replace(blank, y=y), blank.name, [f"The outcome is {blank.name}."])


def _times(family: Family, design: Design, blank: Outcome, options: Keywords) -> Response:
    with _advising(family, design):
        _require(design, (y := design.response_values()) >= 0, "a time cannot be negative")
    outcome, facts = read_lifetimes(design.table, blank.name, replace(blank, y=y), options)
    if family.default_scales(1.0):  # a constant hazard allows an event at once
        rule = f"a {family.name} event must come after time 0; if it came before some later time, "
        _require(design, outcome.ends > 0, rule + f"give that with {option('upper')}")
    if not (y.any() or outcome.upper is not None):
        raise InputError(f"{blank.name} is 0 in every row, so no time was observed")
    facts = [f"The time to an event is {blank.name!r}.", *facts]
    return Response(family, outcome, blank.name, facts)


def _counts(family: Family, design: Design, blank: Outcome, options: Keywords) -> Response:
    with _advising(family, design):
        outcome, sizes = replace(blank, y=design.table.counts(blank.name)), options["exposure"]
    events = counted(outcome.total(outcome.y), "event")
    facts = [f"Counts are in column {blank.name!r}: {events} in all."]
    facts += [f"Rates are per unit of the exposure in column {sizes!r}."] * bool(sizes)
    return Response(family, outcome, blank.name, facts)


def _successes(family: Family, design: Design, blank: Outcome, options: Keywords) -> Response:
    trials, success = options["trials"], options["success"]
    with nullcontext() if trials else _advising(family, design):
        rows, subject, (reading, _) = read_successes(design.table, blank.name, trials, success)
    outcome = replace(blank, y=rows.y.astype(float))
    return Response(family, outcome, subject, [reading, total_successes(outcome)])


def _ranks(family: Family, design: Design, blank: Outcome, options: Keywords) -> Response:
    assert isinstance(family, Ordinal)
    if not design.has_intercept:
        raise InputError(
            "an ordinal model's cuts take the intercept's place; leave out the 0 or -1"
        )
    y, levels = read_ranks(design.table, blank.name, options["order"])
    facts = [f"The levels of {blank.name!r} rise as {' < '.join(map(quoted, levels))}."]
    if unused := [level for rank, level in enumerate(levels) if rank not in y]:
        facts.append(f"No row has {listed(unused, show=quoted)}.")
    return Response(Ordinal(family.link, levels), replace(blank, y=y), blank.name, facts)


READERS: dict[Support, Callable[[Family, Design, Outcome, Keywords], Response]] = {
    Support.REAL: _real,
    Support.POSITIVE: _bounded,
    Support.SHARES: _bounded,
    Support.TIMES: _times,
    Support.COUNTS: _counts,
    Support.SUCCESSES: _successes,
    Support.RANKS: _ranks,
}


def typical_of(response: Response, offset: Floats, intercept: bool, known_sd: bool) -> Typical:
    """With the offset taken out."""
    family, outcome = response.family, response.outcome
    if family.support is Support.COUNTS and offset.any():
        exposure = outcome.size * np.exp(offset - offset.max())
        typical = family.typical(replace(outcome, size=exposure))
        return typical._replace(baseline=typical.baseline - offset.max())
    if family.link is not IDENTITY:
        typical = family.typical(outcome)
        return typical._replace(baseline=typical.baseline - outcome.mean(offset))
    y = outcome.y - offset
    # A line through the origin has to span the outcome's whole size, not just its spread.
    unit = outcome.sd(y) if intercept else outcome.mean(y**2) ** 0.5
    if known_sd:
        unit = max(unit, float(np.median(outcome.size)))
        return Typical(outcome.mean(y), unit, outcome.total(outcome.size**-2))
    unit = unit if unit > 1e-14 * abs(y[0]) else float(abs(y[0])) or 1.0
    return Typical(outcome.mean(y), unit, outcome.count / unit**2, {"nu": 10.0})
