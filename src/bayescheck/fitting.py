"""Sample, get the reference, judge."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from math import inf, isnan, nan
from platform import python_version
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.exhibits import Check, Exhibit
from bayescheck.parallel import serial_blas
from bayescheck.problems.base import Problem
from bayescheck.references.base import NoReferenceError, Reference
from bayescheck.samplers.base import Draws
from bayescheck.sampling import sample
from bayescheck.settings import Settings
from bayescheck.summaries import ChainEstimate, Estimate
from bayescheck.verdict.agreement import FALSE_ALARM
from bayescheck.verdict.judgement import Judgement, Verdict, judge
from bayescheck.verdict.mixing import MIN_ESS

if TYPE_CHECKING:
    import pandas as pd

TEST_ESS = 2500  # enough for the test to catch a bias of 0.15 sd
LIBRARIES = ("bayescheck", "pymc", "arviz", "numpy", "scipy", "pandas")
STREAMS = ("sample", "reference", "checks", "exhibits", "workflow")


def generator(seed: int, stream: str) -> np.random.Generator:
    """One of a seed's independent streams."""
    return np.random.default_rng([seed, STREAMS.index(stream)])


@cache
def versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in LIBRARIES}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A problem's posterior found twice, and whether the two agree."""

    problem: Problem
    settings: Settings
    sampler: str
    draws: Draws
    mcmc: Mapping[str, ChainEstimate]
    reference: Reference | None
    expected: Mapping[str, Estimate]  # the reference's summaries
    judgement: Judgement
    history: Sequence[str]  # what was tried before these draws
    seconds: Mapping[str, float]
    versions: Mapping[str, str] = field(default_factory=versions)
    command: str = ""  # that reproduces the run
    title: str = ""  # of the report, in place of the problem's own
    extras: Sequence[Exhibit] = ()  # added to the report by an analysis or a workflow
    saved_checks: Sequence[Check] | None = None  # those of a run that was read from disk

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def explanation(self) -> str:
        return self.judgement.explanation

    @property
    def answer(self) -> str:
        """The result in words, from the closed form where the problem has one."""
        exact = {name: self.expected[name] for name in self.problem.exact}
        return self.problem.answer({**self.mcmc, **exact}, self.settings.level)

    def chains(self, name: str) -> Floats:
        """One parameter's draws, as an array (chain, draw)."""
        return self.draws.values[..., self.problem.names.index(name)]

    @cached_property
    def checks(self) -> Sequence[Check]:
        """Whether the model suits the data, which the verdict does not say."""
        if self.saved_checks is not None:
            return self.saved_checks
        return self.problem.checks(self.draws.pooled, generator(self.settings.seed, "checks"))

    @cached_property
    def exhibits(self) -> Sequence[Exhibit]:
        rng = generator(self.settings.seed, "exhibits")
        return self.problem.exhibits(self.draws.pooled, self.settings.level, rng)

    def summary(self) -> "pd.DataFrame":
        """A row for each parameter: the MCMC summaries, then the reference's."""
        import pandas as pd

        def row(name: str) -> dict[str, float]:
            expected = asdict(self.expected[name]) if name in self.expected else {}
            expected.pop("mcse", None)
            return asdict(self.mcmc[name]) | {f"reference_{k}": v for k, v in expected.items()}

        return pd.DataFrame([row(name) for name in self.mcmc], index=list(self.mcmc))

    def coda_summary(self) -> "pd.DataFrame":
        """The columns of R's `summary(mcmc.list)`, for the chains and for the reference."""
        import pandas as pd

        probabilities = [0.025, 0.25, 0.5, 0.75, 0.975]
        rows = {}
        for name, own in self.mcmc.items():
            chains = self.chains(name)
            naive = own.sd / chains.size**0.5
            quantiles = np.quantile(chains, probabilities)
            rows[name, "mcmc"] = [own.mean, own.sd, naive, own.mcse, *quantiles]
            if self.reference and (other := self.expected.get(name)):
                quantiles = self.reference.quantile(name, probabilities)
                rows[name, "reference"] = [other.mean, other.sd, nan, nan, *quantiles]
        columns = ["Mean", "SD", "Naive SE", "Time-series SE"]
        columns += [f"{100 * p:g}%" for p in probabilities]
        index = pd.MultiIndex.from_tuples(rows, names=["parameter", "by"])
        return pd.DataFrame(list(rows.values()), index, columns)


def solve(problem: Problem, settings: Settings, alarm: float = FALSE_ALARM) -> Result:
    """Fit the problem. `alarm` is the chance allowed of a false mismatch."""
    seconds = {"read": 0.0, "sample": 0.0, "reference": 0.0} | dict(problem.seconds)

    @cache
    def reference() -> Reference | str:
        began = perf_counter()
        try:
            return problem.reference(generator(settings.seed, "reference"))
        except NoReferenceError as reason:
            return str(reason)
        finally:
            seconds["reference"] = perf_counter() - began

    def wanted_ess() -> float:
        return MIN_ESS if isinstance(reference(), str) else TEST_ESS

    with serial_blas():
        sampled = sample(problem, settings, generator(settings.seed, "sample"), wanted_ess)
        attempt, found = sampled.attempt, reference()
        if not isinstance(found, str):
            found = found.of(attempt.columns)
        judgement = judge(attempt.columns, attempt.draws, attempt.mixing, found, alarm)
    seconds["sample"] += sampled.seconds
    known = None if isinstance(found, str) else found
    expected = {name: known.estimate(name, settings.level) for name in known.names} if known else {}
    # A closed form knows which of its moments exist; otherwise the problem may.
    tails: dict[str, float] = {
        n: 1 + (not isnan(e.mean)) for n, e in expected.items() if isnan(e.sd)
    }
    tails |= problem.tails
    mcmc = {n: _existing(e, tails.get(n, inf)) for n, e in attempt.mixing.estimates.items()}
    expected |= {
        n: _existing(expected[n], problem.tails[n]) for n in problem.tails if n in expected
    }
    return Result(
        *(problem, settings, attempt.sampler, attempt.draws, mcmc),
        *(known, expected, judgement, sampled.history, seconds),
    )


def _existing[E: Estimate](estimate: E, tail: float) -> E:
    """Points always have a mean and an sd; withhold those that the posterior lacks."""
    if tail > 2:
        return estimate
    return replace(estimate, mean=estimate.mean if tail > 1 else nan, sd=nan, mcse=nan)
