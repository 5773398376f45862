"""Runs saved in format 1, made into runs of later formats.

Format 1 kept a formula and raw spellings, and coded them again at each opening. The rules of that
time are fixed here. The design's columns are recovered from the saved names of the coefficients.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.errors import InputError
from bayescheck.data import Table, read_table, stored
from bayescheck.data.coding import Coding, Part, Varying
from bayescheck.data.design import Design, restore_design
from bayescheck.data.expressions import Expression, of_call, of_column
from bayescheck.data.formula import variables_in
from bayescheck.data.grouping import Levels, group_by
from bayescheck.data.levels import natural, truth, yes_no_pair
from bayescheck.data.predictors import baseline_first
from bayescheck.data.words import tidy
from bayescheck.models.standard import Entry, standardise

_SCALE = re.compile(r"sigma|shape|sd\(.*\)")


def migrate(
    kind: str, specification: dict[str, Any], frame: pd.DataFrame, variables: Sequence[str]
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The specification and the data. `variables` are the posterior's own names, in order."""
    arguments = specification["arguments"]
    frame = frame.apply(_as_levels)
    binary = [arguments.get(role) for role in ("outcome", "event", "censored")]
    if kind == "Regression":
        formula, table = arguments["formula"], read_table(frame)
        coding = _coding(formula, table, variables)
        plain = stored.to_json(coding)
        net_of = list(_net_of(restore_design(formula, table, plain)))
        specification = specification | {"coding": plain | {"net_of": net_of}}
        binary = [coding.response.column]
    for column in filter(None, binary):
        if frame[column].dtype == "category":  # an outcome's case never mattered
            first = {name.casefold(): name for name in reversed(frame[column].unique())}
            frame[column] = frame[column].map(lambda name, first=first: first[name.casefold()])
    return specification, frame


def _net_of(design: Design) -> Iterator[Entry]:
    """What the default priors were priors on. Format 1 found that from the columns' products."""
    standard = standardise(design, None, ())
    gram = standard.root.T @ standard.root
    for column, lower in enumerate(map(list, design.margins if standard.constant else ())):
        shared = gram[lower, column]
        slopes = np.linalg.lstsq(gram[np.ix_(lower, lower)], shared, rcond=1e-13)[0]
        if lower and (left := gram[column, column] - shared @ slopes) > 1e-13:
            for row, value in zip([column, *lower], np.append(1, -slopes), strict=True):
                yield row, column, float(value / np.sqrt(left))


def _as_levels(cells: pd.Series) -> pd.Series:
    """Text as the levels that format 1 made of it, each named by its commonest spelling."""
    if not isinstance(cells.dtype, pd.StringDtype) or cells.str.fullmatch(r"\d+").all():
        return cells
    counts = Counter(cells)
    spellings = [tidy(text) for text in sorted(counts, key=lambda t: (-counts[t], tidy(t)))]
    yes_no = yes_no_pair(spellings) is not None
    alike: dict[object, list[str]] = defaultdict(list)
    for text in spellings:
        stem = unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
        alike[truth(text) if yes_no else stem].append(text)
    level = {
        text: group[0] if yes_no or all(map(_is_word, group)) else text
        for group in alike.values()
        for text in group
    }
    order = sorted(set(level.values()), key=(lambda name: bool(truth(name))) if yes_no else natural)
    return cells.map({text: level[tidy(text)] for text in counts}).astype(
        pd.CategoricalDtype(order)
    )


def _is_word(text: str) -> bool:
    tails = "".join(word[1:] for word in text.split())
    return sum(map(str.isalpha, text)) > 2 and (text.isupper() or tails == tails.lower())


def _coding(formula: str, table: Table, variables: Sequence[str]) -> Coding:
    response, *named = _saved_variables(formula, table)
    named += [of_column(column, column) for column in table.columns]  # what a dot stood for
    levels: dict[Expression, Levels] = {}
    parts: dict[str, tuple[str, Part]] = {}  # by name: the variable's label, and the part
    for e in sorted(named, key=lambda e: e.column is not None):  # a call has the bare label
        suffixes = [f"[{place + 1}]" for place in range(e.width)] if e.width > 1 else [""]
        if e.is_factor or (e.column and not table.is_numeric(e.column)):
            levels[e] = Levels(baseline_first(e, table.labels(e.columns[0])[1]), spelled=False)
            suffixes = [f"[{level}]" for level in levels[e].names]
        for label in [e.text, f"`{e.text}`"] if e.column else [e.text]:
            if e.column and label == e.text and ":" in label:
                continue
            for place, suffix in enumerate(suffixes):
                parts.setdefault(label + suffix, (label, Part(e, place)))

    names = tuple(takewhile(lambda name: not _SCALE.fullmatch(name), variables))
    columns = [[] if name == "Intercept" else _pieces(name, parts) for name in names]
    terms: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for place, column in enumerate(columns):
        terms[":".join(label for label, _ in column) or "Intercept"] += (place,)
    by_text = {e.text: e.columns[0] for e in reversed(named)}
    groupings = []
    for name in (name for name in variables[len(names) :] if name.startswith("1|")):
        grouping, _ = group_by(name[2:], _pieces(name[2:], by_text), table)
        loose = {column: each._replace(spelled=False) for column, each in grouping.columns.items()}
        groupings.append(Varying(replace(grouping, columns=loose), ()))
    products = [tuple(part for _, part in column) for column in columns]
    coding = Coding(response, levels, products, names, terms, tuple(groupings))
    coding.matrix(table)  # learns the means and knots
    for state in coding.states.values():
        state |= {"spelled": False} if "spelled" in state else {}
    return coding


def _saved_variables(formula: str, table: Table) -> Iterator[Expression]:
    """The formula's columns and calls, but for those that it took away and so were not saved."""

    def resolve(name: str) -> str:
        try:
            return table.resolve(name)
        except InputError:
            return name

    for e in variables_in(formula, resolve):
        if set(e.columns) <= set(table.columns):
            # A spline had three columns by default, whatever its degree.
            if e.call and e.call.startswith("bs(") and "df" not in e.settings:
                yield of_call(e.call[:-1].rstrip(", ") + ", df=3)", resolve, e.text)
            else:
                yield e


def _pieces[T](name: str, known: Mapping[str, T]) -> list[T]:
    """What the known names stand for that, joined by colons, make this one."""
    if name in known:
        return [known[name]]
    for colon in re.finditer(":", name):
        if name[: colon.start()] in known:
            return [known[name[: colon.start()]], *_pieces(name[colon.end() :], known)]
    raise InputError(f"the run is damaged: its formula makes no coefficient {name!r}")
