"""The answers to questions about the parameters."""

from collections.abc import Sequence
from dataclasses import asdict
from math import isnan

from bayescheck.core.text import rounded, significant
from bayescheck.inference.solution import Solution
from bayescheck.report.exhibits import QUESTIONS, Chart, Exhibit
from bayescheck.report.forest import histogram
from bayescheck.workflow.ask import Probability, ask
from bayescheck.workflow.question import Question, parse_question


class Answer(Probability):
    """A probability that prints as a sentence."""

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
            value = f"below {bound}" if self.probability == 0 else f"within {bound} of 1"
        else:
            value = f"{rounded(self.probability, self.mcse)} ± {significant(self.mcse, 1)}"
        sentence = f"P({self.question}) is {value} by MCMC"
        if not isnan(self.exact):
            return f"{sentence}, and {significant(self.exact, 6)} exactly."
        if not isnan(self.reference):
            return f"{sentence}, and {self.reference:.3f} by the reference."
        return f"{sentence}."


def answers(fit: Solution, texts: Sequence[str]) -> Exhibit:
    """For a report: the answers, and a picture of those that are about one parameter."""
    answered = [Answer(**vars(ask(fit, text))) for text in texts]
    questions = (parse_question(a.question, fit.layout.names) for a in answered if a.undefined < 1)
    charts = [_chart(fit, question) for question in questions if len(question.names) == 1]
    numbers = {QUESTIONS: list(map(asdict, answered))}
    return Exhibit("Questions", " ".join(map(str, answered)), charts, numbers=numbers)


def _chart(fit: Solution, question: Question) -> Chart:
    (name,) = question.names.values()
    values, true = fit.chains(name).ravel(), question.values(fit.chains).ravel()
    return histogram(question.text, name, values, true, ("true", "false"))
