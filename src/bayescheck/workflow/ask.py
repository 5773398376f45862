"""The posterior probability that a statement about the parameters is true."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import isnan, nan

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.distributions import Distribution
from bayescheck.exhibits import Chart, Exhibit, Layer, Role
from bayescheck.fitting import Result
from bayescheck.references.base import expectation
from bayescheck.summaries import rounded, significant
from bayescheck.workflow.question import Question, parse_question

TITLE = "Questions"


@dataclass(frozen=True)
class Probability:
    """By MCMC; from the closed form, if there is one; and from the reference, exact or not."""

    question: str
    probability: float
    mcse: float
    exact: float = nan
    reference: float = nan

    @property
    def best(self) -> float:
        return self.probability if isnan(self.exact) else self.exact

    def __str__(self) -> str:
        if self.probability in (0, 1):  # no draw fell on the other side: the rule of three
            bound = significant(3 * self.mcse, 1)
            found = f"below {bound}" if self.probability == 0 else f"within {bound} of 1"
        else:
            found = f"{rounded(self.probability, self.mcse)} ± {significant(self.mcse, 1)}"
        sentence = f"P({self.question}) is {found} by MCMC"
        if not isnan(self.exact):
            return f"{sentence}, and {significant(self.exact, 6)} exactly."
        if not isnan(self.reference):
            return f"{sentence}, and {self.reference:.3f} by the reference."
        return f"{sentence}."


def ask(result: Result, text: str) -> Probability:
    from arviz_stats.base import array_stats

    question, reference = parse_question(text, result.problem.names), result.reference
    true = question.holds(result.chains).astype(float)
    names = set(question.names.values())
    if np.ptp(true):
        mcse = float(array_stats.mcse(true))
    else:
        sizes = [result.mcmc[name].ess_tail for name in names if name in result.mcmc]
        mcse = 1 / float(np.nanmin([*sizes, true.size]))
    exact = other = nan
    if reference and names <= set(reference.names) and (reference.joint or len(names) == 1):
        if names <= set(reference.exact):
            exact = _exactly(question, reference.exact[names.pop()])
        other = expectation(question.holds(reference.column).astype(float), reference.weights)[0]
    return Probability(text, float(true.mean()), mcse, exact, other if isnan(exact) else exact)


def _exactly(question: Question, distribution: Distribution) -> float:
    """The thresholds cut the line into stretches, in each of which the answer is the same."""
    if (cuts := question.thresholds) is None or not np.isfinite(cuts).all():
        return nan
    inside = np.concatenate([[-np.inf], cuts[:-1] / 2 + cuts[1:] / 2, [np.inf]])
    masses = np.diff(distribution.cdf(cuts), prepend=0, append=1)
    return float(masses @ question.holds(lambda _: inside))


def answers(result: Result, texts: Sequence[str]) -> Exhibit:
    """For a report: the answers, and a picture of those that are about one parameter."""
    found = [ask(result, text) for text in texts]
    questions = [parse_question(text, result.problem.names) for text in texts]
    charts = [_chart(result, question) for question in questions if len(question.names) == 1]
    sentences = " ".join(map(str, found))
    return Exhibit(TITLE, sentences, charts, numbers={"questions": list(map(asdict, found))})


def _chart(result: Result, question: Question) -> Chart:
    (name,) = question.names.values()
    values, true = result.chains(name).ravel(), question.holds(result.chains).ravel()
    edges = np.histogram_bin_edges(values, 50, tuple(np.quantile(values, [0.002, 0.998])))

    def bars(role: Role, shown: Floats, label: str) -> Layer:
        shares = np.histogram(shown, edges)[0] / len(values)
        return Layer("bars", role, (edges[1:] + edges[:-1]) / 2, shares, label=label)

    layers = [bars("data", values[~true], "false"), bars("posterior", values[true], "true")]
    return Chart(question.text, name, "share of draws", layers)
