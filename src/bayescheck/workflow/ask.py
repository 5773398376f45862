"""The posterior probability that a statement about the parameters is true."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution
from bayescheck.core.errors import InputError
from bayescheck.core.layout import Layout
from bayescheck.inference.references.base import Reference, expectation
from bayescheck.inference.solution import Solution
from bayescheck.workflow.question import Question, parse_quantity, parse_question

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


class Asked(NamedTuple):
    """Of a fit that is yet to be made."""

    questions: Sequence[str] = ()
    estimates: Sequence[str] = ()

    def check(self, layout: Layout) -> None:
        for text in self.questions:
            check_question(text, layout)
        for text in self.estimates:
            parse_quantity(text, layout.names)


def check_question(text: str, layout: Layout) -> Question:
    """Parse it, and refuse what can be refused before there are draws."""
    question = parse_question(text, layout.names)
    for sides in question.equalities:
        names = [name for side in sides for name in side.parameters]
        if names and all(layout.owners[name].continuous for name in names):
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


def ask(fit: Solution, text: str) -> Probability:
    from arviz_stats.base import array_stats

    question, reference = check_question(text, fit.layout), fit.reference
    for sides in question.equalities:
        one, other = (side.values(fit.chains) for side in sides)
        if not (one == other).any() and (_is_continuous(one) or _is_continuous(other)):
            raise _never_equal(question)
    true, names = question.values(fit.chains), set(question.names.values())
    defined = ~np.isnan(true)
    if not defined.any():
        return Probability(text, nan, nan, undefined=1.0)
    probability, share = float(true[defined].mean()), float(defined.mean())
    if 0 < probability < 1:  # the error of a ratio of two means
        mcse = float(array_stats.mcse(np.where(defined, true, probability))) / share
    else:
        sizes = [fit.mcmc[name].ess_tail for name in names if name in fit.mcmc]
        mcse = 1 / float(np.nanmin([*sizes, true.size])) / share
    exact = expected = nan
    if reference and reference.holds(names):
        if names <= set(reference.exact):
            exact = _exactly(question, reference.exact[names.pop()])
        expected = _by_reference(question, reference) if isnan(exact) else exact
    return Probability(text, probability, mcse, exact, expected, 1 - share)


def _by_reference(question: Question, reference: Reference) -> float:
    true = question.values(reference.column)
    held, defined = (
        expectation(part.astype(float), reference.weights)[0]
        for part in (true == 1, ~np.isnan(true))
    )
    return held / defined if defined else nan


def _exactly(question: Question, distribution: Distribution) -> float:
    """The thresholds cut the line into stretches, in each of which the answer is the same."""
    if (cuts := question.thresholds) is None or not np.isfinite(cuts).all():
        return nan
    inside = np.concatenate([[-np.inf], cuts[:-1] / 2 + cuts[1:] / 2, [np.inf]])
    masses = np.diff(distribution.cdf(cuts), prepend=0, append=1)
    return float(masses @ question.values(lambda _: inside))
