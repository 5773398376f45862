"""Estimates of functions of the parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from bayescheck.core.estimates import ChainEstimate
from bayescheck.inference.solution import Solution
from bayescheck.report.digits import say, sentence, span
from bayescheck.report.exhibits import ESTIMATES, Exhibit
from bayescheck.report.forest import interval_histogram
from bayescheck.report.summary import beside
from bayescheck.workflow.derived import Derived, estimate
from bayescheck.workflow.question import parse_quantity

DOUBTS = {
    "inconclusive": "Its chains did not mix, so do not rely on it.",
    "mismatch": "The chains and the reference disagree, so do not rely on it.",
}


@dataclass(frozen=True, kw_only=True)
class Estimated(Derived):
    """An estimate that prints as a sentence."""

    level: float

    def __str__(self) -> str:
        text = f"{self.name} is {sentence(self, self.level)}."
        if other := self.reference:
            centre = other.median if self.mean_misleads else other.mean
            text += f" By the reference it is {say(self, centre)} ({span(other, self)})."
        elif self.verdict == "converged":
            text += " No reference covers it."
        return f"{text} {DOUBTS.get(self.verdict, '')}".rstrip()


def estimated(fit: Solution, text: str) -> Estimated:
    return Estimated(**vars(estimate(fit, text)), level=fit.settings.level)


def estimates(fit: Solution, found: Sequence[Estimated]) -> Exhibit:
    charts, numbers = [], {}
    for each in found:
        values = parse_quantity(each.name, fit.layout.names).values(fit.chains)
        charts.append(interval_histogram(each.name, values, each.level))
        chains = ChainEstimate(*(getattr(each, field.name) for field in fields(ChainEstimate)))
        numbers[each.name] = beside(chains, each.reference) | {"verdict": each.verdict}
    return Exhibit("Estimates", " ".join(map(str, found)), charts, numbers={ESTIMATES: numbers})
