"""What a model is called, what it asks, and what its means are of."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.text import listed, significant
from bayescheck.models.families.base import Support
from bayescheck.problems.base import BuiltIn, Problem
from bayescheck.workflow.marginal import Marginal

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

NOUNS = {
    Support.SUCCESSES: "chance",
    Support.TIMES: "median",
}


def explained(problem: BuiltIn) -> str:
    """The outcome. Where times lie in intervals, its column holds only their starts."""
    return problem.subject if problem.model.outcome.upper is None else "the time to the event"


def mean_label(problem: BuiltIn) -> str:
    """The mean of a row of size 1, for an axis."""
    nouns = {Support.COUNTS: "rate of ", Support.SUCCESSES: "chance of ", Support.RANKS: "rank of "}
    support = problem.model.family.support
    plain = support is Support.COUNTS and (problem.model.outcome.size == 1).all()
    return nouns.get(support, "") * (not plain) + problem.subject


def mean_of(marginal: Marginal) -> str:
    """Such as "mean of breaks" or "chance of death"."""
    problem = marginal.problem
    if marginal.inverse and (response := problem.design.response_function):
        return f"median of {response[1]}"
    if exposure := problem.arguments["exposure"]:
        return f"rate of {problem.subject} per unit of {exposure}"
    if (family := problem.model.family).support is Support.RANKS:
        return f"mean rank of {problem.subject} (the lowest level is 0)"
    noun = "centre" if family.robust else NOUNS.get(family.support, "mean")
    return f"{noun} of {explained(problem)}"


def conditions(marginal: Marginal, shown: Collection[str]) -> str:
    """A sentence on where the other predictors are held; empty if there are none."""
    others = {name: each for name, each in marginal.settings.items() if name not in shown}
    held = [f"{name} = {each[0].label}" for name, each in others.items() if len(each) == 1]
    parts = [f"at {listed(held)}"] * bool(held)
    if averaged := [name for name, each in others.items() if len(each) > 1]:
        parts.append(f"averaged over the levels of {listed(averaged)}")
        parts[-1] += " in the data's proportions" if marginal.proportional else ", weighted alike"
    parts += ["in a typical group"] * bool(marginal.problem.model.groups)
    return f"That is {', '.join(parts)}." if parts else ""


def extrapolation(marginal: Marginal, asked: Mapping[str, Floats]) -> str:
    """A warning for each number that is asked about beyond the range of the data."""
    parts = []
    for name, values in asked.items():
        if (beyond := marginal.outside(name, values)).any():
            least, most = (significant(end(marginal.frame[name]), 4) for end in (np.min, np.max))
            parts.append(f"{name} = {values[beyond][0]:g} (the data run from {least} to {most})")
    return f"This goes beyond the data, where no check can tell, at {listed(parts)}." * bool(parts)


def question(problem: Problem) -> str:
    return QUESTIONS[problem.kind](problem)


def _regression(problem: Regression) -> str:
    subject, predictors = explained(problem), problem.design.predictors
    if problem.model.family.support is Support.SUCCESSES:
        subject = f"the chance of {subject}"
    if predictors:
        return f"How does {subject} depend on {listed(predictors, 4)}?"
    if problem.arguments["known_sd"]:
        return f"What do the studies together say of {subject}?"
    groups = listed([group.name for group in problem.model.groups])
    return f"How does {subject} vary by {groups}?" if groups else f"What is {subject} on average?"


def _program(problem: Any) -> str:
    observed = listed(problem.observed_names, 3)
    unknowns = listed([v.name for v in problem.model.layout.variables if not v.lower][:3])
    unknowns = unknowns or problem.model.layout.variables[0].name
    return f"What {'does ' + observed if observed else 'does the model'} say of {unknowns}?"


QUESTIONS: dict[str, Any] = {
    "Rate": lambda _: "How often do the events happen?",
    "Weibull": lambda _: "How long is the wait, and does the risk change as it goes on?",
    "Proportion": lambda problem: f"What is the proportion of {problem.subject}?",
    "Regression": _regression,
    "Program": _program,
}
