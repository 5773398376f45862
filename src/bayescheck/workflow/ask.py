"""The posterior probability that a statement about the parameters is true."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import isnan, nan

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Chart, Exhibit, Layer, Role
from bayescheck.core.estimates import rounded, significant
from bayescheck.inference.solution import Result
from bayescheck.inference.references.base import Reference, expectation
from bayescheck.problems.base import Problem
from bayescheck.workflow.question import Question, parse_question

TITLE = "Questions"
FEW_VALUES = 20


@dataclass(frozen=True)
class Probability:
    """By MCMC; from the closed form, if there is one; and from the reference, exact or not.

    If the question is `undefined` in a share of the draws, the probabilities are among the rest.
    """

    question: str
    probability: float
    mcse: float
    exact: float = nan
    reference: float = nan
    undefined: float = 0.0

    @property
    def best(self) -> float:
        return self.probability if isnan(self.exact) else self.exact

    def __str__(self) -> str:
        if self.undefined == 1:
            return f"P({self.question}) has no answer: the question is undefined in every draw."
        if not self.undefined:
            return self._sentence
        share = f"{100 * self.undefined:.2g}%" if self.undefined < 0.99 else "over 99%"
        return f"{self.question} is undefined in {share} of draws. In the rest, {self._sentence}"

    @property
    def _sentence(self) -> str:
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


def check_question(text: str, problem: Problem) -> Question:
    """Parse it, and refuse what can be refused before there are draws."""
    question = parse_question(text, problem.names)
    continuous = {label for v in problem.variables if not v.may_rest for label in v.labels}
    for equality in question.equalities:
        if equality.parameters and continuous.issuperset(equality.parameters):
            raise _never_equal(question)
    return question


def _never_equal(question: Question) -> InputError:
    return InputError(
        f"question {question.text!r}: a continuous quantity equals any one value with probability "
        '0, whatever the data; ask about a range, such as "-0.1 < x < 0.1"'
    )


def _is_continuous(chains: Floats) -> bool:
    """Discrete values are whole, or are met again after the chain has moved on."""
    values = chains[np.isfinite(chains)]
    moves = np.count_nonzero(np.diff(values))
    return bool((values % 1).any()) and len(np.unique(values)) > max(moves / 2, FEW_VALUES)


def ask(result: Result, text: str) -> Probability:
    from arviz_stats.base import array_stats

    question, reference = check_question(text, result.problem), result.reference
    for equality in question.equalities:
        one, other = equality.values(result.chains)
        if not (one == other).any() and (_is_continuous(one) or _is_continuous(other)):
            raise _never_equal(question)
    true, names = question.holds(result.chains), set(question.names.values())
    defined = ~np.isnan(true)
    if not defined.any():
        return Probability(text, nan, nan, undefined=1.0)
    probability, share = float(true[defined].mean()), float(defined.mean())
    if 0 < probability < 1:  # the error of a ratio of two means
        mcse = float(array_stats.mcse(np.where(defined, true, probability))) / share
    else:
        sizes = [result.mcmc[name].ess_tail for name in names if name in result.mcmc]
        mcse = 1 / float(np.nanmin([*sizes, true.size])) / share
    exact = expected = nan
    if reference and names <= set(reference.names) and (reference.joint or len(names) == 1):
        if names <= set(reference.exact):
            exact = _exactly(question, reference.exact[names.pop()])
        expected = _by_reference(question, reference) if isnan(exact) else exact
    return Probability(text, probability, mcse, exact, expected, 1 - share)


def _by_reference(question: Question, reference: Reference) -> float:
    true = question.holds(reference.column)
    held, defined = (
        expectation(own.astype(float), reference.weights)[0] for own in (true == 1, ~np.isnan(true))
    )
    return held / defined if defined else nan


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
    charts = [
        _chart(result, question)
        for question, answer in zip(questions, found, strict=True)
        if len(question.names) == 1 and answer.undefined < 1
    ]
    sentences = " ".join(map(str, found))
    return Exhibit(TITLE, sentences, charts, numbers={"questions": list(map(asdict, found))})


def _chart(result: Result, question: Question) -> Chart:
    (name,) = question.names.values()
    values, true = result.chains(name).ravel(), question.holds(result.chains).ravel()
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.002, 0.998]) if finite.size else (0, 0)
    edges = np.linspace(low, high if high > low else low + 1, 51)

    def bars(role: Role, shown: Floats, label: str) -> Layer:
        shares = np.histogram(shown, edges)[0] / len(values)
        return Layer("bars", role, (edges[1:] + edges[:-1]) / 2, shares, label=label)

    layers = [
        bars("data", values[true == 0], "false"),
        bars("posterior", values[true == 1], "true"),
    ]
    return Chart(question.text, name, "share of draws", layers)
