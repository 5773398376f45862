"""A problem's result in a plain sentence or two."""

from collections.abc import Mapping
from math import inf
from typing import TYPE_CHECKING, Any

from bayescheck.core.estimates import Estimate
from bayescheck.core.text import counted, percent, significant
from bayescheck.models.families.base import Support
from bayescheck.problems.base import BuiltIn, Description, Problem
from bayescheck.report.digits import ratio_step, ratios, sentence

if TYPE_CHECKING:
    from bayescheck.problems.rate import Rate
    from bayescheck.problems.regression import Regression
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
    shown, units = sorted(estimates, key=lambda n: "[" in n)[:MOST_SAID], problem.description.units
    text = "; ".join(f"{n} is {sentence(estimates[n], level, units.get(n, ''))}" for n in shown)
    rest = len(estimates) - len(shown)
    return text + (f". The table has {counted(rest, 'more parameter')}." if rest else ".")


def _regression(problem: Regression, estimates: Estimates, level: float) -> str:
    design, slopes, subject = problem.design, problem.slopes, problem.subject
    support = problem.model.family.support
    # Some columns cannot change alone: those in interactions, powers and splines.
    columns = {c for column, lower in enumerate(design.margins) if lower for c in (column, *lower)}
    bases = (span for term, span in design.terms.items() if term.startswith(("poly(", "bs(")))
    tangled, description = {design.names[c] for c in columns.union(*bases)}, problem.description
    if alone := [name for name in slopes if name not in tangled]:
        ranked = sorted(alone, key=lambda name: -_clarity(estimates[name]))
        parts = [_effect(name, estimates[name], description, level) for name in ranked[:MOST_SAID]]
        ratio = description.ratios.get(alone[0])
        of = {Support.TIMES: "", Support.RANKS: f" of a higher {subject}"}.get(
            support, f" of {subject}"
        )
        text = f"The {ratio}{of} is" if ratio else f"The {_predictor(problem)} changes by"
        text += f" {'; '.join(parts)}."
        if len(alone) > MOST_SAID:
            text += f" These are the clearest {MOST_SAID} of {len(alone):,} effects."
    else:
        shown = (slopes[::-1] or problem.model.layout.main)[:MOST_SAID]
        parts = [f"{name} is {sentence(estimates[name], level)}" for name in shown]
        text = f"For {subject}, {'the coefficient of ' * bool(slopes)}{'; '.join(parts)}."
    if terms := [term for term, span in design.terms.items() if design.names[span[0]] in tangled]:
        text += (
            f" The coefficients of {', '.join(terms)} act together, so read their effect from "
            "the report's charts or from predictions."
        )
    return text


def _predictor(problem: Regression) -> str:
    family = problem.model.family
    if family.support is Support.RANKS:
        return f"latent score of {problem.subject}"
    noun = "centre" if family.robust else "mean" if family.gaussian else family.link.name
    return f"{noun} of {problem.subject}"


def _clarity(slope: Estimate) -> float:
    return abs(slope.median) / (slope.upper - slope.lower or inf)


def _effect(name: str, slope: Estimate, description: Description, level: float) -> str:
    step = ratio_step(description, name, slope)
    more = "one more unit" if step == 1 else f"{significant(step)} more units"
    unit = f"for {name}" if name.endswith("]") else f"for {more} of {name}"
    if name not in description.ratios:
        return sentence(slope, level, unit)
    middle, interval = ratios(slope.times(step))
    return f"{middle} {unit} (posterior median; {percent(level)} interval {interval})"


ANSWERS: dict[str, Any] = {
    "Rate": _rate,
    "Weibull": _weibull,
    "Proportion": _proportion,
    "Regression": _regression,
    "Program": _program,
}


def answer(problem: Problem, estimates: Estimates, level: float) -> str:
    return ANSWERS[problem.kind](problem, estimates, level)
