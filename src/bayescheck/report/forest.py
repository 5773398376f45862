"""A chart of many intervals that stays readable however many there are."""

from collections.abc import Sequence

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.report.exhibits import Chart, Layer

MOST_NAMED = 30
MOST_DRAWN = 500


def evenly(count: int) -> Integers:
    """As many of the places from first to last as a chart can show."""
    return np.unique(np.linspace(0, count - 1, MOST_DRAWN).round().astype(int))


def forest(
    title: str,
    label: str,
    names: Sequence[str],
    ends: Floats,
    rule: float | None = None,
    seen: Floats | None = None,
) -> Chart:
    """A few intervals go by name. Many go by rank, as a caterpillar with its ends named."""
    lower, centre, upper = ends
    rules = [] if rule is None else [Layer("rules", "reference", [rule])]
    if len(names) <= MOST_NAMED:
        layers = [
            Layer("intervals", "posterior", lower, list(names), upper),
            Layer("points", "posterior", centre, list(names)),
        ]
        if seen is not None:
            layers.append(Layer("points", "data", seen, list(names), label="average of the data"))
        return Chart(title, label, "", [*layers, *rules])
    ranks = evenly(len(names))
    shown = np.argsort(centre, kind="stable")[ranks]
    layers = [
        Layer("band", "posterior", ranks + 1, lower[shown], upper[shown]),
        Layer("line", "posterior", ranks + 1, centre[shown]),
    ]
    for end, place in (("lowest", 0), ("highest", -1)):
        x, y, name = ranks[place] + 1, centre[shown[place]], names[shown[place]]
        layers.append(Layer("points", "data", [x], [y], label=f"{end}: {name}"))
    if rule is not None:
        layers.append(Layer("line", "reference", [1, len(names)], [rule, rule]))
    wide = bool(rule is None and lower.min() > 0 and centre.max() > 30 * centre.min())
    return Chart(title, f"rank among {len(names):,}", label, layers, log_y=wide)
