"""One rate or proportion for each group of rows: each fitted, and each verified."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Integers, spaced
from bayescheck.core.errors import InputError, option
from bayescheck.core.parallel import blocks
from bayescheck.inference.settings import Settings
from bayescheck.inference.solution import Solution, generator, solve
from bayescheck.inference.verdict.agreement import FALSE_ALARM
from bayescheck.inference.verdict.judgement import Judgement
from bayescheck.problems.base import Apart, Divisible, Problem
from bayescheck.problems.scalar import ScalarProblem
from bayescheck.workflow.ask import ask, check_question
from bayescheck.workflow.cluster import distribute
from bayescheck.workflow.contrasts import ENDS, MOST_CONTRASTED, PAIRINGS, contrasts
from bayescheck.workflow.question import parse_question

MANY = 200  # fits, beyond which each starts with short chains
SHORT = 2000  # draws in all
OTHERS = ("shape", "median_wait")  # what is told of Weibull waits, beside their rate


@dataclass(frozen=True, eq=False)
class GroupFits:
    whole: Divisible  # of the rows that have a group
    by: str
    settings: Settings
    questions: Sequence[str]
    table: pd.DataFrame  # a row for each group, empty but for its totals if it was refused
    judgements: Mapping[str, Judgement]
    refusals: Mapping[str, InputError]
    pairs: pd.DataFrame | None  # how each two differ, if the groups are few


@dataclass(frozen=True)
class Job:
    """What every group's fit shares."""

    settings: Settings
    questions: Sequence[str]
    fits: int
    keep_draws: bool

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
        for text in self.questions:
            answer = ask(fit, text)
            row[f"P({text})"], row[f"P({text} is undefined)"] = answer.best, answer.undefined
        row |= {"mcmc_mean": chains.mean, "mcse": chains.mcse, "ess_bulk": chains.ess_bulk}
        row |= {"r_hat": chains.r_hat, "verdict": fit.judgement.verdict}
        kept = spaced(fit.chains(name).ravel(), PAIRINGS) if self.keep_draws else None
        return row | {"prior": str(problem.prior.prior), "draws": kept, "judgement": fit.judgement}


def fit_groups(
    problem: Problem,
    by: str,
    settings: Settings,
    questions: Sequence[str] = (),
    scheduler: str | None = None,
) -> GroupFits:
    """Each group is fitted as it would be alone. Groups with the same totals share one fit."""
    if not isinstance(problem, Divisible):
        raise InputError(f"{option('by')} goes with a rate or a proportion")
    whole, by, codes, totals = _split(problem, by)
    apart, which = whole.apart(codes), np.arange(len(totals))
    for text in questions:
        parse_question(text, problem.names[: None if apart else 1])
        check_question(text, problem.model.layout)
    if apart is None:
        distinct, which = np.unique(totals.to_numpy(), axis=0, return_inverse=True)
        apart = _of_totals(whole, distinct.tolist())
    seeds = generator(settings.seed, "workflow").integers(2**62, size=len(apart))
    tasks = list(zip(apart, seeds.tolist(), strict=True))
    job = Job(settings, questions, len(tasks), len(totals) <= MOST_CONTRASTED)
    batches = [tasks[some] for some in blocks(len(tasks), min(len(tasks) // 16, 50))]
    rows = [row for batch in distribute(job, batches, scheduler) for row in batch]
    if (first := next((row for row in rows if "judgement" in row), None)) is None:
        raise InputError(f"no group of {by!r} can be fitted: {rows[0]['refusal']}")
    fits = pd.DataFrame(rows, columns=[*first, "refusal"]).iloc[which].set_axis(totals.index)
    table = pd.concat([totals, fits], axis=1)
    for column in {f"P({text} is undefined)" for text in questions}:
        if not table[column].any():
            del table[column]
    chains, judgements, refusals = (
        table.pop(column).dropna().to_dict() for column in ("draws", "judgement", "refusal")
    )
    pairs = None
    if len(chains) > 1 and all(judgement.sound for judgement in judgements.values()):
        highest, pairs = contrasts(chains, settings.level, generator(settings.seed, "exhibits"))
        table["highest"] = pd.Series(highest, list(chains))
    return GroupFits(whole, by, settings, questions, table, judgements, refusals, pairs)  # type: ignore[arg-type]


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
