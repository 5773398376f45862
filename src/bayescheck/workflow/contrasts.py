"""How a few independently fitted groups differ."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.report.exhibits import Exhibit
from bayescheck.core.estimates import percent, rounded
from bayescheck.report.forest import forest, three_quantiles

MOST_CONTRASTED = 8
PAIRINGS = 100_000
ENDS = ("_lower", "", "_upper")


def contrasts(
    chains: Mapping[Any, Floats], level: float, rng: np.random.Generator
) -> tuple[Floats, pd.DataFrame, Exhibit]:
    """The chance that each group is highest, each pair's difference and ratio, and their exhibit.

    The groups are independent, so their draws may be paired at random.
    """
    draws = {name: rng.choice(own.ravel(), PAIRINGS) for name, own in chains.items()}
    winners = np.argmax(list(draws.values()), axis=0)
    highest = np.bincount(winners, minlength=len(draws)) / PAIRINGS
    rows = []
    for (first, one), (second, other) in combinations(draws.items(), 2):
        row = {"first": first, "second": second, "chance_first_higher": np.mean(one > other)}
        for name, values in (("difference", one - other), ("ratio", one / other)):
            row |= dict(zip((name + e for e in ENDS), three_quantiles(values, level), strict=True))
        rows.append(row)
    pairs = pd.DataFrame(rows)
    names = [f"{row['first']} against {row['second']}" for row in rows]
    cells = [["", "difference", "ratio", "chance that it is higher"]]
    cells += [
        [name, _span(row, "difference"), _span(row, "ratio"), _chance(row["chance_first_higher"])]
        for name, row in zip(names, rows, strict=True)
    ]
    chances = ", ".join(f"{_chance(p)} for {name}" for name, p in zip(draws, highest, strict=True))
    text = f"The chance of being highest: {chances}. Medians, with {percent(level)} intervals:"
    lower, median, upper = (pairs[f"difference{end}"].to_numpy() for end in ENDS)
    chart = forest("", "difference", names, lower, median, upper, rule=0)
    return highest, pairs, Exhibit("Do the groups differ?", text, [chart], cells)


def _span(row: Mapping[str, float], name: str) -> str:
    lower, median, upper = (row[name + end] for end in ENDS)
    error = (median - lower) / 10
    return f"{rounded(median, error)} ({rounded(lower, error)} to {rounded(upper, error)})"


def _chance(share: float) -> str:
    return "<0.01" if share < 0.005 else ">0.99" if share > 0.995 else f"{share:.2f}"
