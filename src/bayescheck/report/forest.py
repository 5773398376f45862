"""Charts of a posterior: a histogram, and intervals that stay readable however many they are."""

from collections.abc import Sequence

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.estimates import three_quantiles
from bayescheck.core.text import percent
from bayescheck.report.exhibits import Chart, Layer, Role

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


def in_order(names: Sequence[str], ends: Floats) -> tuple[list[str], Floats]:
    """From the highest centre to the lowest."""
    order = np.argsort(-ends[1], kind="stable")
    return [names[place] for place in order], ends[:, order]


def histogram(
    title: str, label: str, values: Floats, marked: Floats, labels: tuple[str, str]
) -> Chart:
    """With the draws at which `marked` is 1 set apart from those at which it is 0."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.005, 0.995]) if finite.size else (0, 0)
    edges = np.linspace(low, high if high > low else low + 1, 51)

    def bars(role: Role, shown: Floats, name: str) -> Layer:
        shares = np.histogram(shown, edges)[0] / len(values)
        return Layer("bars", role, (edges[1:] + edges[:-1]) / 2, shares, label=name)

    layers = [
        bars("data", values[marked == 0], labels[1]),
        bars("posterior", values[marked == 1], labels[0]),
    ]
    return Chart(title, label, "share of draws", layers)


def interval_histogram(name: str, values: Floats, level: float) -> Chart:
    lower, _, upper = three_quantiles(values := values.ravel(), level)
    inside = np.where((lower <= values) & (values <= upper), 1.0, 0.0)
    return histogram(name, name, values, inside, (f"{percent(level)} interval", ""))
