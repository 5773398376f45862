"""Pictures and tables of the posterior that are particular to each kind of problem."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import three_quantiles
from bayescheck.core.text import percent, significant
from bayescheck.models.families.base import Support
from bayescheck.problems.base import BuiltIn, Problem
from bayescheck.problems.scalar import ScalarProblem
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.report.forest import forest
from bayescheck.report.survival import survival_exhibits, waiting_chart
from bayescheck.workflow.effects import MOST_POINTS, Effect, effects

if TYPE_CHECKING:
    from bayescheck.problems.proportion import Proportion
    from bayescheck.problems.rate import Rate
    from bayescheck.problems.regression import Regression
    from bayescheck.problems.weibull import Weibull

type Rng = np.random.Generator


def curves(problem: ScalarProblem, level: float = 0.95, title: str = "") -> Chart:
    """Prior, likelihood scaled to the posterior's height, and posterior with its interval."""
    name, prior = problem.names[0], problem.prior.prior
    lower, upper, left, right = problem.quantile([(1 - level) / 2, (1 + level) / 2, 0.001, 0.999])
    margin = right - left
    start = max(min(prior.quantile(0.005), left), left - 2 * margin, 0)
    stop = min(max(prior.quantile(0.995), right), right + 2 * margin, problem.highest)
    if problem.prior.default:
        start, stop = max(left - margin / 3, 0), min(right + margin / 3, problem.highest)
    edges = np.linspace(start, stop, 601)
    x, exact = (edges[1:] + edges[:-1]) / 2, problem.exact.get(name)
    logps = problem.model.merged().total_log_likelihood(x[:, None])
    unscaled = np.exp((joint := logps + prior.log_density(x)) - joint.max())
    posterior = np.exp(exact.log_density(x)) if exact else unscaled / np.trapezoid(unscaled, x)
    likelihood, inside = np.exp(logps - logps.max()) * posterior.max(), (lower <= x) & (x <= upper)
    interval = f"{percent(level)} interval"
    layers = [
        Layer("band", "posterior", x[inside], 0 * x[inside], posterior[inside], interval),
        Layer("line", "prior", x, np.exp(prior.log_density(x)), label="prior"),
        Layer("line", "data", x, likelihood, label="scaled likelihood"),
        Layer("line", "posterior", x, posterior, label="posterior"),
    ]
    return Chart(
        title, f"{name} {problem.description.units.get(name, '')}".strip(), "density", layers
    )


def _rate(problem: Rate, draws: Floats, level: float, rng: Rng) -> list[Exhibit]:
    shown, unit = [Exhibit("", charts=[curves(problem, level)])], problem.events.units.many
    simulated = np.quantile(rng.exponential(problem.model.layout.take(draws, "mean_wait")), level)
    bound = f"{significant(simulated, 2)} {unit}, by simulation from the chains"
    if problem.exact:
        exact = significant(problem.next_wait.quantile(level).item(), 5)
        bound = f"{exact} {unit} exactly ({bound})"
        text = (
            "A gamma prior acts as so many events in so much time. Both add to the data's, so "
            "the posterior mean is the average of the two rates, weighted by their times."
        )
        shown.append(Exhibit.of_frame("From prior to posterior", text, problem.update_table(), 5))
    text = f"With probability {percent(level)}, the next event comes within {bound}."
    return [*shown, Exhibit("The next wait", text)]


def _proportion(problem: Proportion, draws: Floats, level: float, rng: Rng) -> list[Exhibit]:
    text = f"The prior {problem.prior.prior} and the data give the posterior {problem.posterior}."
    return [Exhibit("", text, [curves(problem, level)])]


def _weibull(problem: Weibull, draws: Floats, level: float, rng: Rng) -> list[Exhibit]:
    label = f"wait ({problem.events.units.many})"
    return [Exhibit("", charts=[waiting_chart(problem.model, label, draws, level, rng)])]


def mean_label(problem: BuiltIn) -> str:
    """The mean of a row of size 1."""
    nouns = {Support.COUNTS: "rate of ", Support.SUCCESSES: "chance of ", Support.RANKS: "rank of "}
    return nouns.get(problem.model.family.support, "") + problem.subject


def _effects(problem: Regression, draws: Floats, level: float, rng: Rng) -> list[Exhibit]:
    model, count = problem.model, len(problem.design.predictors)
    charts = [_effect(problem, effect, level) for effect in effects(problem, draws, level, rng)]
    text = "The fitted mean over the data."
    if count > 1:
        text += (
            " Other predictors are held at their median or commonest level; in the data they vary."
        )
    if model.groups:
        text += " The fit is that of a typical group, and the data are moved to that group too."
    if model.offset.any():
        text += " The fit and the data are both taken to the mean offset."
    if model.family.support is Support.RANKS:
        text += " The lowest level has rank 0."
    if len(charts) < count:
        text += f" These are the first {len(charts)} of {count} predictors."
    return [Exhibit("The effect of each predictor", text, charts)]


def _regression(problem: Regression, draws: Floats, level: float, rng: Rng) -> list[Exhibit]:
    model, forests = problem.model, []
    fitted = survival_exhibits if model.family.support is Support.TIMES else _effects
    if slopes := problem.slopes:
        ends = three_quantiles(
            np.hstack([model.layout.take(draws, name) for name in slopes]), level
        )
        ratio = problem.description.ratios.get(slopes[0])
        forests.append(
            forest("Coefficients", f"log {ratio}" if ratio else "coefficient", slopes, ends, 0)
        )
    for group in model.groups:
        for name in group.effects:
            ends = three_quantiles(model.layout.take(draws, name), level)
            column = name.removesuffix(f"|{group.name}")
            title = f"Effects of {group.name}" + f" on {column}" * (column != "1")
            label = "shift of the intercept" if column == "1" else f"shift of the slope of {column}"
            forests.append(forest(title, label, group.levels, ends, 0))
    exhibits = [
        *fitted(problem, draws, level, rng),
        Exhibit("Estimates", f"Medians and {percent(level)} intervals.", forests),
    ]
    return [exhibit for exhibit in exhibits if exhibit.charts or exhibit.table]


def _effect(problem: BuiltIn, effect: Effect, level: float) -> Chart:
    if effect.x is None:
        levels = list(map(str, effect.places))
        return forest(effect.column, mean_label(problem), levels, effect.fitted, seen=effect.seen)
    label = "the data" if len(problem.model.outcome.y) <= MOST_POINTS else "a sample of the data"
    lower, median, upper = effect.fitted
    layers = [
        Layer(
            "points",
            "data",
            effect.x,
            effect.seen,
            label="the data, averaged in bins" if effect.binned else label,
        ),
        Layer("band", "posterior", effect.places, lower, upper, f"{percent(level)} interval"),
        Layer("line", "posterior", effect.places, median, label="fitted"),
    ]
    return Chart(effect.column, effect.column, mean_label(problem), layers)


PICTURES: dict[str, Any] = {
    "Rate": _rate,
    "Weibull": _weibull,
    "Proportion": _proportion,
    "Regression": _regression,
    "Program": lambda *_: [],
}


def pictures(problem: Problem, draws: Floats, level: float, rng: Rng) -> list[Exhibit]:
    return PICTURES[problem.kind](problem, draws, level, rng)
