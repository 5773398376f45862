"""How a few independently fitted groups differ."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import three_quantiles

MOST_CONTRASTED = 8
PAIRINGS = 100_000
ENDS = ("_lower", "", "_upper")


def contrasts(
    chains: Mapping[Any, Floats], level: float, rng: np.random.Generator
) -> tuple[Floats, pd.DataFrame]:
    """The chance that each group is highest, and each pair's difference and ratio.

    The groups are independent, so their draws may be paired at random.
    """
    draws = {name: rng.choice(values.ravel(), PAIRINGS) for name, values in chains.items()}
    winners = np.argmax(list(draws.values()), axis=0)
    highest = np.bincount(winners, minlength=len(draws)) / PAIRINGS
    rows = []
    for (first, one), (second, other) in combinations(draws.items(), 2):
        row = {"first": first, "second": second, "chance_first_higher": np.mean(one > other)}
        for name, values in (("difference", one - other), ("ratio", one / other)):
            row |= dict(zip((name + e for e in ENDS), three_quantiles(values, level), strict=True))
        rows.append(row)
    return highest, pd.DataFrame(rows)
