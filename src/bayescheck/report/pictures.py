"""Pictures and tables of the posterior that are particular to each kind of problem."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import spaced
from bayescheck.core.text import percent, significant
from bayescheck.models.families.base import Support
from bayescheck.problems.base import Problem
from bayescheck.problems.scalar import ScalarProblem
from bayescheck.report.effects import coefficients_exhibit, effect_exhibits, groups_exhibit
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.report.forest import forest, in_order, interval_histogram
from bayescheck.report.own_fit import fit_exhibits
from bayescheck.report.studies import studies_exhibit
from bayescheck.report.survival import survival_exhibits, waiting_chart
from bayescheck.workflow.runs import Solved
from bayescheck.workflow.studies import is_meta_analysis

if TYPE_CHECKING:
    from bayescheck.problems.proportion import Proportion
    from bayescheck.problems.rate import Rate
    from bayescheck.problems.regression import Regression
    from bayescheck.problems.weibull import Weibull

DRAWS, MOST_QUOTED = 4000, 40_000
MOST_CHARTS = 4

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


def _rate(fit: Solved, problem: Rate, rng: Rng) -> list[Exhibit]:
    level, waits = fit.settings.level, fit.chains("mean_wait")
    shown, unit = [Exhibit("", charts=[curves(problem, level)])], problem.events.units.many
    simulated = np.quantile(rng.exponential(waits), level)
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


def _proportion(fit: Solved, problem: Proportion, rng: Rng) -> list[Exhibit]:
    text = f"The prior {problem.prior.prior} and the data give the posterior {problem.posterior}."
    return [Exhibit("", text, [curves(problem, fit.settings.level)])]


def _weibull(fit: Solved, problem: Weibull, rng: Rng) -> list[Exhibit]:
    label = f"wait ({problem.events.units.many})"
    chart = waiting_chart(problem.model, label, fit.draws.pooled, fit.settings.level, rng)
    return [Exhibit("", charts=[chart])]


def _regression(fit: Solved, problem: Regression, rng: Rng) -> list[Exhibit]:
    draws, level = spaced(fit.draws.pooled, DRAWS), fit.settings.level
    # The same draws as the headline's, so that a cell's figures are the same in both.
    quoted = fit.draws.pooled if len(fit.draws.pooled) <= MOST_QUOTED else draws
    exhibits = [studies_exhibit(fit, problem)] if is_meta_analysis(problem) else []
    if problem.model.family.support is Support.TIMES:
        exhibits += survival_exhibits(problem, fit.draws.pooled, level, rng)
    else:
        exhibits += effect_exhibits(problem, quoted, level, rng)
    exhibits += coefficients_exhibit(problem, draws, level), groups_exhibit(problem, draws, level)
    return [e for e in exhibits if e.charts or e.table or not e.title] or _program(
        fit, problem, rng
    )


def _program(fit: Solved, problem: Problem, rng: Rng) -> list[Exhibit]:
    """The first few top-level parameters, each on its own scale; then each array, in order."""
    level, layout = fit.settings.level, fit.layout
    names = [name for name in layout.ranked if name in fit.mcmc]
    leading = [name for name in names if not layout.owners[name].lower] or names
    charts = [interval_histogram(name, fit.chains(name), level) for name in leading[:MOST_CHARTS]]
    arrays: dict[str, list[str]] = {}
    for name in (name for name in names if layout.owners[name].lower):
        arrays.setdefault(layout.owners[name].name, []).append(name)
    forests = []
    for title, elements in list(arrays.items())[:MOST_CHARTS]:
        ends = np.array([(e.lower, e.median, e.upper) for e in map(fit.mcmc.get, elements) if e]).T
        forests.append(forest(title, title, *in_order(elements, ends)))
    text = f"Medians and {percent(level)} intervals, in order."
    shown = [*fit_exhibits(fit, problem, rng), Exhibit("", charts=charts)]
    return [*shown, *[Exhibit("The arrays", text, forests)] * bool(forests)]


PICTURES: dict[str, Any] = {
    "Rate": _rate,
    "Weibull": _weibull,
    "Proportion": _proportion,
    "Regression": _regression,
    "Program": _program,
}


def pictures(fit: Solved, rng: Rng) -> list[Exhibit]:
    """The first chart is the one that shows the result."""
    return [] if fit.judgement.improper else PICTURES[fit.problem.kind](fit, fit.problem, rng)
