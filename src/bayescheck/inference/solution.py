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

from bayescheck.core.arrays import Floats
from bayescheck.report.exhibits import Check, Exhibit
from bayescheck.core.parallel import serial_blas
from bayescheck.core.progress import stage
from bayescheck.core.estimates import ChainEstimate, Estimate, listed
from bayescheck.inference.references.base import NoReferenceError, Reference
from bayescheck.inference.samplers.base import Draws, Plan
from bayescheck.inference.settings import Settings
from bayescheck.inference.verdict.agreement import FALSE_ALARM
from bayescheck.inference.verdict.caveats import separate_modes, undefined
from bayescheck.inference.verdict.judgement import Judgement, Verdict, blind, improper, judge
from bayescheck.inference.verdict.mixing import MIN_ESS
from bayescheck.inference.verdict.tails import tail_order
from bayescheck.problems.base import Improper, Problem
from bayescheck.inference.sampling import Attempt, sample

if TYPE_CHECKING:
    import pandas as pd

TEST_ESS = 2500  # enough for the test to catch a bias of 0.15 sd
LIBRARIES = ("bayescheck", "pymc", "arviz", "numpy", "scipy", "pandas")
STREAMS = ("sample", "reference", "checks", "exhibits", "workflow", "probes")
DRIFT = 300  # draws a chain, of a posterior that is improper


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
        if self.judgement.improper:
            return "There is no answer: the posterior is improper."
        exact = {name: self.expected[name] for name in self.problem.exact}
        return self.problem.answer({**self.mcmc, **exact}, self.settings.level)

    @property
    def notes(self) -> list[str]:
        """What to know before using the answer: of the data and the model, then of the draws."""
        return [*self.problem.description.notes, *self.judgement.caveats]

    def chains(self, name: str) -> Floats:
        """One parameter's draws, as an array (chain, draw)."""
        return self.draws.values[..., self.problem.names.index(name)]

    @cached_property
    def checks(self) -> Sequence[Check]:
        """Whether the model suits the data, which the verdict does not say."""
        if self.saved_checks is not None:
            return self.saved_checks
        if self.judgement.improper:
            return ()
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
    probing = generator(settings.seed, "probes")

    @cache
    def reference() -> Reference | str:
        began = perf_counter()
        try:
            with stage("Finding the reference"):
                return problem.reference(generator(settings.seed, "reference"))
        except NoReferenceError as reason:
            return str(reason)
        finally:
            seconds["reference"] = perf_counter() - began

    def wanted_ess() -> float:
        return MIN_ESS if isinstance(reference(), str) else TEST_ESS

    with serial_blas():
        if evidence := problem.improper(probing):
            return _without_posterior(problem, settings, evidence, probing, seconds)
        sampled = sample(problem, settings, generator(settings.seed, "sample"), wanted_ess)
        attempt, found = sampled.attempt, reference()
        with stage("Judging the draws"):
            if not isinstance(found, str):
                found = found.of(attempt.defined)
            known = None if isinstance(found, str) else found
            judgement = judge(attempt.defined, attempt.draws, attempt.mixing, found, alarm)
            checked = set(known.names if known else ())
            if judgement.sound and (spots := problem.blind_spots(attempt.draws, checked, probing)):
                judgement = blind(spots)
            mcmc, known, expected = _summaries(attempt, known)
            judgement = replace(judgement, caveats=_caveats(attempt, judgement))
    seconds["sample"] += sampled.seconds
    return Result(
        *(problem, settings, attempt.sampler, _reported(problem, attempt.draws), mcmc),
        *(known, expected, judgement, sampled.history, seconds),
    )


def _reported(problem: Problem, draws: Draws) -> Draws:
    return replace(draws, values=np.ascontiguousarray(draws.values[..., : len(problem.names)]))


def _without_posterior(
    problem: Problem,
    settings: Settings,
    evidence: Improper,
    rng: np.random.Generator,
    seconds: Mapping[str, float],
) -> Result:
    """Short chains, so that the run can be saved and shown like any other, and no summaries."""
    draws = _reported(problem, evidence.sampler.run(Plan(settings.chains, DRIFT), rng))
    nothing = dict.fromkeys(problem.names, ChainEstimate(nan, nan, nan, nan, nan, nan))
    return Result(
        *(problem, settings, evidence.sampler.name, draws, nothing),
        *(None, {}, improper(evidence.directions), (), seconds),
    )


def _summaries(
    attempt: Attempt, reference: Reference | None
) -> tuple[dict[str, ChainEstimate], Reference | None, dict[str, Estimate]]:
    """Of what is reported: by the chains; the reference itself; and by the reference."""
    problem, estimates = attempt.problem, attempt.mixing.estimates
    mcmc = {name: estimates[name] for name in problem.names if name in estimates}
    reference = reference and reference.of(mcmc)
    expected = (
        {n: reference.estimate(n, attempt.level) for n in reference.names} if reference else {}
    )
    for name in mcmc:
        order = problem.tails.get(name, inf)
        if reference and name in reference.exact:
            order = inf if not isnan(expected[name].sd) else 1.0 + (not isnan(expected[name].mean))
        elif isnan(order):
            draws = attempt.columns[name].ravel()
            order = tail_order(draws, np.full(len(draws), 1 / len(draws)))
            if reference and name in expected:
                points = reference.column(name).ravel()
                order = min(order, tail_order(points, reference.weights.ravel()))
        mcmc[name] = _existing(mcmc[name], order)
        if reference and name in expected and name not in reference.exact:
            expected[name] = _existing(expected[name], order)
    return mcmc, reference, expected


def _existing[E: Estimate](estimate: E, order: float) -> E:
    """Points always have a mean and an sd; withhold those that the posterior lacks."""
    if order > 2:
        return estimate
    return replace(estimate, mean=estimate.mean if order > 1 else nan, sd=nan, mcse=nan)


def _caveats(attempt: Attempt, judgement: Judgement) -> list[str]:
    problem = attempt.problem
    # Elements that are never defined are the gaps in a ragged array.
    found = undefined({n: s for n, s in attempt.undefined.items() if s < 1 or "[" not in n})
    if not judgement.sound:
        return found
    minor = set(problem.description.minor)
    main = [name for name in problem.names if name in attempt.columns and name not in minor]
    found += separate_modes(attempt.columns, main)
    if names := problem.conflicts(attempt.draws.pooled):
        found.append(
            f"The data are in conflict with the prior given for {listed(names)}: the answer is a "
            "compromise that neither supports. Check that prior, and its units."
        )
    return found
