"""A regression's pictures: the effect of each predictor, the coefficients, and the groups."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import three_quantiles
from bayescheck.core.text import percent, significant
from bayescheck.report.digits import median_and_span
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.report.forest import MOST_NAMED, forest, in_order
from bayescheck.report.subjects import conditions, mean_label, mean_of
from bayescheck.workflow.effects import MOST_SERIES, Effect, Focus, effects, foci, values_of
from bayescheck.workflow.marginal import Marginal

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

MOST_EFFECTS = 8


def effect_exhibits(
    problem: Regression, draws: Floats, level: float, rng: np.random.Generator
) -> list[Exhibit]:
    marginal, exhibits = Marginal(problem, untransformed=False, proportional=True), []
    for focus in (every := foci(marginal))[:MOST_EFFECTS]:
        found = effects(marginal, focus, draws, level, rng)
        title = " by ".join(filter(None, focus))
        text = f"The fitted {mean_of(marginal)}, with its {percent(level)} interval."
        if where := conditions(marginal, [name for name in focus if name]):
            text += f" {where} The data are moved to the same conditions."
        if focus.by and len(values_of(marginal, focus.by)) > MOST_SERIES:
            text += f" These are the first {MOST_SERIES} levels of {focus.by}."
        draw = _by_level if found[0].x is None else _by_number
        chart = Chart(title, *draw(focus, found, mean_label(problem)))
        exhibits.append(Exhibit(title, text, [chart], _cell_means(focus, found)))
    if more := len(every[MOST_EFFECTS:]):
        exhibits.append(Exhibit("", f"There is no chart for the last {more:,} predictors."))
    return exhibits


type Drawn = tuple[str, str, Sequence[Layer]]  # with the labels of the two axes


def _by_number(focus: Focus, found: Sequence[Effect], label: str) -> Drawn:
    layers = []
    for number, effect in enumerate(found):
        series, (lower, median, upper) = number if focus.by else None, effect.fitted
        data = "the data, averaged in bins" if effect.binned else "the data"
        name = f"{focus.by} {effect.label}" if focus.by else "fitted"
        layers += [
            Layer("points", "data", effect.x, effect.seen, (), data * (not focus.by), series),
            Layer("band", "posterior", effect.places, lower, upper, series=series),
            Layer("line", "posterior", effect.places, median, label=name, series=series),
        ]
    return focus.along, label, layers


def _by_level(focus: Focus, found: Sequence[Effect], label: str) -> Drawn:
    """With an interaction, lines join the cells: they are parallel where there is none."""
    levels, layers = list(map(str, found[0].places)), []
    if not focus.by or len(levels) > MOST_NAMED:
        chart = forest("", label, levels, found[0].fitted, seen=found[0].seen)
        return chart.x_label, chart.y_label, chart.layers
    for series, effect in enumerate(found):
        (lower, median, upper), name = effect.fitted, f"{focus.by} {effect.label}"
        shift = 0.3 * ((series + 0.5) / len(found) - 0.5)
        layers += [
            Layer("uprights", "posterior", levels, lower, upper, "", series, shift),
            Layer("line", "posterior", levels, median, (), name, series, shift),
            Layer("points", "posterior", levels, median, (), "", series, shift),
            Layer("crosses", "data", levels, effect.seen, (), "average of the data", None, shift),
        ]
    return focus.along, label, layers


def _cell_means(focus: Focus, found: Sequence[Effect]) -> list[list[str]]:
    if not focus.by or found[0].x is not None or len(found[0].places) > MOST_NAMED:
        return []
    rows = [[focus.along, *(f"{focus.by} {effect.label}" for effect in found)]]
    for place, level in enumerate(found[0].places):
        cells = (effect.fitted[:, place] for effect in found)
        rows.append(
            [str(level), *("no data" if np.isnan(c[1]) else median_and_span(*c) for c in cells)]
        )
    return rows


def coefficients_exhibit(problem: Regression, draws: Floats, level: float) -> Exhibit:
    """A number goes by two sds, which is about the step of a yes or no (Gelman, 2008)."""
    model, design, marginal = problem.model, problem.design, Marginal(problem)
    names, steps, shown = [], [], []
    for column, name in enumerate(design.names):
        if name in problem.slopes and name not in problem.basis:
            numeric = not set(design.sources[column]) <= set(marginal.factors)
            steps.append(2 * model.prior.standard.scales[column] if numeric else 1)
            names.append(f"{name} × {significant(steps[-1], 2)}" if numeric else name)
            shown.append(column)
    if len(shown) < 2:
        return Exhibit("Coefficients")
    ends = three_quantiles(model.coefficients(draws)[:, shown] * steps, level)
    label = f"log {model.family.ratio}" if model.family.ratio else "change in the linear predictor"
    text = f"Medians and {percent(level)} intervals. A level is set against its baseline."
    if any(step != 1 for step in steps):
        text += " A number's is for a step of two sds, so that all can be compared."
    return Exhibit("Coefficients", text, [forest("", label, names, ends, 0)])


def groups_exhibit(problem: Regression, draws: Floats, level: float) -> Exhibit:
    charts = []
    for group in problem.model.groups:
        for name in group.effects:
            ends = three_quantiles(problem.model.layout.take(draws, name), level)
            column = name.removesuffix(f"|{group.name}")
            title = f"Effects of {group.name}" + f" on {column}" * (column != "1")
            label = "shift of the intercept" if column == "1" else f"shift of the slope of {column}"
            charts.append(forest(title, label, *in_order(group.levels, ends), 0))
    return Exhibit("The groups", f"Medians and {percent(level)} intervals, in order.", charts)
