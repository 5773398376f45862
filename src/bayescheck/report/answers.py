"""A problem's result in a plain sentence or two."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bayescheck.core.estimates import Estimate
from bayescheck.core.text import counted
from bayescheck.problems.base import BuiltIn, Problem
from bayescheck.problems.regression import Regression
from bayescheck.report.digits import sentence
from bayescheck.report.headline import Headline
from bayescheck.report.studies import new_study_sentence
from bayescheck.workflow.runs import Solved

if TYPE_CHECKING:
    from bayescheck.problems.rate import Rate
    from bayescheck.problems.weibull import Weibull

MOST_SAID = 3

type Estimates = Mapping[str, Estimate]


def _rate(problem: Rate, estimates: Estimates, level: float) -> str:
    rate = sentence(estimates["rate"], level, f"events per {problem.events.units.one}")
    wait = sentence(estimates["mean_wait"], level, problem.events.units.many)
    return f"The rate is {rate}. The mean wait between events is {wait}."


def _weibull(problem: Weibull, estimates: Estimates, level: float) -> str:
    shape, wait = estimates["shape"], estimates["median_wait"]
    trend = "rises" if shape.lower > 1 else "falls" if shape.upper < 1 else "may be constant"
    return (
        f"The median wait is {sentence(wait, level, problem.events.units.many)}. The shape is "
        f"{sentence(shape, level)}, so the risk of an event {trend} as a wait goes on."
    )


def _proportion(problem: BuiltIn, estimates: Estimates, level: float) -> str:
    return f"The proportion of {problem.subject} is {sentence(estimates['proportion'], level)}."


def _program(problem: Problem, estimates: Estimates, level: float) -> str:
    shown = [n for n in problem.model.layout.ranked if n in estimates][:MOST_SAID]
    units = problem.description.units
    text = "; ".join(f"{n} is {sentence(estimates[n], level, units.get(n, ''))}" for n in shown)
    rest = len(estimates) - len(shown)
    return text + (f". The table has {counted(rest, 'more parameter')}." if rest else ".")


ANSWERS: dict[str, Any] = {
    "Rate": _rate,
    "Weibull": _weibull,
    "Proportion": _proportion,
    "Program": _program,
}


def sentences(problem: Problem, estimates: Estimates, level: float) -> str:
    """Of a problem that is not a regression."""
    return ANSWERS[problem.kind](problem, estimates, level)


def answer(fit: Solved) -> str:
    """From the closed form, where the problem has one."""
    problem, level = fit.problem, fit.settings.level
    if not isinstance(problem, Regression):
        exact = {name: fit.expected[name] for name in problem.exact}
        return sentences(problem, {**fit.mcmc, **exact}, level)
    headline = Headline(problem, fit.mcmc, fit.draws.pooled, level)
    return f"{headline} {new_study_sentence(fit)}".rstrip()
