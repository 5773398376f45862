"""A solution with its problem and its words: all that a page or a saved run shows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from math import nan
from platform import python_version

import numpy as np
import pandas as pd

from bayescheck.inference.solution import generator
from bayescheck.inference.verdict.judgement import Verdict
from bayescheck.report.answers import answer
from bayescheck.report.checks import worded
from bayescheck.report.exhibits import ESTIMATES, Check, Exhibit, Review
from bayescheck.report.pictures import pictures
from bayescheck.report.words import Words
from bayescheck.workflow.pointwise import pointwise
from bayescheck.workflow.runs import Solved

LIBRARIES = ("bayescheck", "pymc", "arviz", "numpy", "scipy", "pandas")


@cache
def versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in LIBRARIES}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Solved):
    words: Words
    versions: Mapping[str, str] = field(default_factory=versions)
    command: str = ""  # that reproduces the run
    title: str = ""  # of the report, in place of the problem's own
    extras: Sequence[Exhibit] = ()  # added to the report by an analysis or a workflow
    saved_review: Review | None = None  # that of a run that was read from disk

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def sound(self) -> bool:
        """Whether the draws can be relied on, and so can every estimate that is shown."""
        shown = (e for extra in self.extras for e in extra.numbers.get(ESTIMATES, {}).values())
        return self.judgement.sound and all(
            e["verdict"] in ("verified", "converged") for e in shown
        )

    @property
    def explanation(self) -> str:
        return self.words.explanation

    @cached_property
    def answer(self) -> str:
        """The result in words, from the closed form where the problem has one."""
        if self.judgement.improper:
            return "There is no answer: the posterior is improper."
        return answer(self)

    @property
    def notes(self) -> list[str]:
        """What to know before using the answer: of the data and the model, then of the draws."""
        return [*self.problem.description.notes, *self.words.caveats]

    @cached_property
    def review(self) -> Review:
        if self.saved_review is not None or self.judgement.improper:
            return self.saved_review or Review()
        comparisons, dic = pointwise(self).review()
        return replace(worded(self.problem, comparisons), dic=dic if self.judgement.sound else None)

    @property
    def checks(self) -> Sequence[Check]:
        """Whether the model suits the data, which the verdict does not say."""
        return self.review.checks

    @cached_property
    def exhibits(self) -> Sequence[Exhibit]:
        rng = generator(self.settings.seed, "exhibits")
        return pictures(self, rng)

    def summary(self) -> pd.DataFrame:
        """A row for each parameter: the MCMC summaries, then the reference's."""

        def row(name: str) -> dict[str, float]:
            expected = asdict(self.expected[name]) if name in self.expected else {}
            expected.pop("mcse", None)
            return asdict(self.mcmc[name]) | {f"reference_{k}": v for k, v in expected.items()}

        return pd.DataFrame([row(name) for name in self.mcmc], index=list(self.mcmc))

    def coda_summary(self) -> pd.DataFrame:
        """The columns of R's `summary(mcmc.list)`, for the chains and for the reference."""
        probabilities, rows = [0.025, 0.25, 0.5, 0.75, 0.975], {}
        for name, estimate in self.mcmc.items():
            quantiles = np.quantile(chains := self.chains(name), probabilities)
            naive = estimate.sd / chains.size**0.5
            rows[name, "mcmc"] = [estimate.mean, estimate.sd, naive, estimate.mcse, *quantiles]
            if self.reference and (other := self.expected.get(name)):
                quantiles = self.reference.quantile(name, probabilities)
                rows[name, "reference"] = [other.mean, other.sd, nan, nan, *quantiles]
        columns = ["Mean", "SD", "Naive SE", "Time-series SE"]
        columns += [f"{100 * p:g}%" for p in probabilities]
        index = pd.MultiIndex.from_tuples(rows, names=["parameter", "by"])
        return pd.DataFrame(list(rows.values()), index, columns)
