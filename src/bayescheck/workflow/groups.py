"""One rate or proportion for each group of rows: each fitted, and each verified."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core.arrays import Floats, Integers, spaced
from bayescheck.core.errors import InputError, option
from bayescheck.core.parallel import blocks
from bayescheck.inference.settings import Settings
from bayescheck.inference.solution import Solution, generator, solve
from bayescheck.inference.verdict.agreement import FALSE_ALARM
from bayescheck.inference.verdict.judgement import WORST_FIRST, Judgement
from bayescheck.problems.base import Apart, Divisible, Problem
from bayescheck.problems.scalar import ScalarProblem
from bayescheck.workflow.ask import Asked, ask
from bayescheck.workflow.checks import predictive_checks
from bayescheck.workflow.checks.statistics import Aspect, Comparison
from bayescheck.workflow.cluster import distribute
from bayescheck.workflow.contrasts import ENDS, MOST_CONTRASTED, PAIRINGS, contrasts
from bayescheck.workflow.derived import estimate
from bayescheck.workflow.question import parse_question

MANY = 200  # fits, beyond which each starts with short chains
SHORT = 2000  # draws in all
MOST_CHECKED = 20  # groups
KEPT = 200  # draws of each of many groups, for its checks
OTHERS = ("shape", "median_wait")  # what is told of Weibull waits, beside their rate


class GroupCheck(NamedTuple):
    group: str
    problem: Problem
    comparison: Comparison
    among: int = 0  # the groups in which the check could be made


@dataclass(frozen=True, eq=False)
class GroupFits:
    whole: Divisible  # of the rows that have a group
    by: str
    settings: Settings
    asked: Asked
    table: pd.DataFrame  # a row for each group, empty but for its totals if it was refused
    judgements: Mapping[str, Judgement]
    refusals: Mapping[str, InputError]
    pairs: pd.DataFrame | None  # how each two differ, if the groups are few
    checks: Sequence[GroupCheck]


@dataclass(frozen=True)
class Job:
    """What every group's fit shares."""

    settings: Settings
    asked: Asked
    fits: int

    def __call__(self, batch: Sequence[tuple[Callable[[], Any], int]]) -> list[dict[str, Any]]:
        return [self._row(make, seed) for make, seed in batch]

    def _fit(self, problem: Problem, seed: int) -> Solution:
        """The fits share one chance of a false mismatch. Only poor mixing earns a second try."""
        settings, alarm = replace(self.settings, seed=seed), FALSE_ALARM / self.fits
        free = settings.sampler == "auto" and not (settings.draws or settings.target_accept)
        if free and self.fits > MANY:
            short = replace(
                settings, sampler="metropolis", draws=max(SHORT // settings.chains, 500)
            )
            if not (fit := solve(problem.target, short, problem.exact, alarm)).judgement.faults:
                return fit
        return solve(problem.target, settings, problem.exact, alarm)

    def _row(self, make: Callable[[], Divisible], seed: int) -> dict[str, Any]:
        try:
            problem = make()
        except InputError as refusal:  # as it would be refused alone
            return {"refusal": refusal}
        fit = self._fit(problem, seed)
        chains = fit.mcmc[name := problem.names[0]]
        best = fit.expected.get(name, chains)
        row = {key: getattr(best, key) for key in ("mean", "sd", "lower", "median", "upper")}
        for other in OTHERS * bool(problem.model.scales):
            own = fit.expected.get(other, fit.mcmc[other])
            ends = own.lower, own.median, own.upper
            row |= zip((other + end for end in ENDS), ends, strict=True)
        for text in self.asked.questions:
            answer = ask(fit, text)
            row[f"P({text})"], row[f"P({text} is undefined)"] = answer.best, answer.undefined
        verdicts = [fit.judgement.verdict]
        for text in self.asked.estimates:
            found = estimate(fit, text)
            ends = found.lower, found.median, found.upper
            row |= zip((estimate_column(text) + end for end in ENDS), ends, strict=True)
            verdicts.append(found.verdict)
        row |= {"mcmc_mean": chains.mean, "mcse": chains.mcse, "ess_bulk": chains.ess_bulk}
        row |= {"r_hat": chains.r_hat, "verdict": min(verdicts, key=WORST_FIRST.index)}
        kept = spaced(fit.draws.pooled, PAIRINGS if self.fits <= MOST_CONTRASTED else KEPT)
        return row | {"prior": str(problem.prior.prior), "draws": kept, "judgement": fit.judgement}


def fit_groups(
    problem: Problem,
    by: str,
    settings: Settings,
    asked: Asked,
    scheduler: str | None = None,
) -> GroupFits:
    """Each group is fitted as it would be alone. Groups with the same totals share one fit."""
    if not isinstance(problem, Divisible):
        raise InputError(f"{option('by')} goes with a rate or a proportion")
    whole, by, codes, totals = _split(problem, by)
    apart, which = whole.apart(codes), np.arange(len(totals))
    for text in asked.questions:
        parse_question(text, problem.names[: None if apart else 1])
    asked.check(problem.model.layout)
    if apart is None:
        distinct, which = np.unique(totals.to_numpy(), axis=0, return_inverse=True)
        apart = _of_totals(whole, distinct.tolist())
    seeds = generator(settings.seed, "workflow").integers(2**62, size=len(apart))
    tasks = list(zip(apart, seeds.tolist(), strict=True))
    job = Job(settings, asked, len(tasks))
    batches = [tasks[some] for some in blocks(len(tasks), min(len(tasks) // 16, 50))]
    rows = [row for batch in distribute(job, batches, scheduler) for row in batch]
    if (first := next((row for row in rows if "judgement" in row), None)) is None:
        raise InputError(f"no group of {by!r} can be fitted: {rows[0]['refusal']}")
    fits = pd.DataFrame(rows, columns=[*first, "refusal"]).iloc[which].set_axis(totals.index)
    table = pd.concat([totals, fits], axis=1)
    for column in {f"P({text} is undefined)" for text in asked.questions}:
        if not table[column].any():
            del table[column]
    draws, judgements, refusals = (
        table.pop(column).dropna().to_dict() for column in ("draws", "judgement", "refusal")
    )
    pairs = None
    if (
        len(draws) > 1
        and len(totals) <= MOST_CONTRASTED
        and all(j.sound for j in judgements.values())
    ):
        chains = {group: values[:, 0] for group, values in draws.items()}
        highest, pairs = contrasts(chains, settings.level, generator(settings.seed, "exhibits"))
        table["highest"] = pd.Series(highest, list(chains))
    sound = {group: draws[group] for group, judgement in judgements.items() if judgement.sound}
    checks = _checks(whole, codes, list(totals.index), sound, generator(settings.seed, "checks"))  # type: ignore[arg-type]
    return GroupFits(whole, by, settings, asked, table, judgements, refusals, pairs, checks)  # type: ignore[arg-type]


def estimate_column(text: str) -> str:
    return f"estimate({text})"


def _checks(
    whole: Divisible,
    codes: Integers,
    groups: Sequence[str],
    draws: Mapping[str, Floats],
    rng: np.random.Generator,
) -> list[GroupCheck]:
    """Of each aspect, the worst among the groups with the most rows.

    Its p-value is that of them all: one may stray far, or each a little, as Fisher's method finds.
    """
    sizes = np.bincount(codes)
    largest = [c for c in np.argsort(-sizes, kind="stable").tolist() if groups[c] in draws]
    by_aspect: dict[Aspect, list[GroupCheck]] = {}
    for code in sorted(largest[:MOST_CHECKED]):
        try:
            problem = whole.of_rows(np.flatnonzero(codes == code))
        except InputError:  # it has no row with any time at risk
            continue
        for each in predictive_checks(problem, draws[groups[code]], rng):
            by_aspect.setdefault(each.aspect, []).append(GroupCheck(groups[code], problem, each))
    return list(map(_worst, by_aspect.values()))


def _worst(checks: Sequence[GroupCheck]) -> GroupCheck:
    if not (made := [check for check in checks if check.comparison.passed is not None]):
        return checks[0]
    p = np.clip([check.comparison.p for check in made], 1e-300, 1)
    together = special.chdtrc(2 * len(p), -2 * np.log(p).sum())
    worst, overall = made[p.argmin()], min(2, len(p)) * min(len(p) * p.min(), together)
    return worst._replace(comparison=replace(worst.comparison, p=overall), among=len(made))


def _of_totals(problem: Divisible, totals: Sequence[Sequence[float]]) -> Apart:
    """With no prior given, each group has the default that it would have alone."""
    assert isinstance(problem, ScalarProblem)
    prior = None if problem.prior.default else problem.prior
    return [partial(type(problem).of_totals, each, prior) for each in totals]


def _split(problem: Divisible, by: str) -> tuple[Divisible, str, Integers, pd.DataFrame]:
    """The problem of the rows that have a group; the column's name; their groups; the totals."""
    if problem.source is None or problem.table is None:
        raise InputError(f"{option('by')} names a column, so a table is needed too")
    by = problem.source.resolve(by)
    if by in problem.table.columns:
        raise InputError(f"column {by!r} holds the data, so it cannot name the groups too")
    upper = problem.specification()["arguments"].get("upper")
    needed = [column for column in problem.table.columns if column != upper]
    rows = problem.source.complete([*needed, by], problem.table.columns)
    whole, (codes, levels) = problem.restore(problem.specification(), rows), rows.labels(by)
    return whole, by, codes, pd.DataFrame(whole.group_totals(codes), pd.Index(levels, name="group"))
