"""One rate or proportion for each group of rows: each fitted, and each verified."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Exhibit
from bayescheck.core.parallel import blocks
from bayescheck.core.priors import Chosen
from bayescheck.core.estimates import Estimate, counted, percent, significant
from bayescheck.inference.solution import Result, generator, solve
from bayescheck.inference.settings import Settings
from bayescheck.inference.verdict.agreement import FALSE_ALARM
from bayescheck.problems.base import Problem
from bayescheck.report.forest import MOST_NAMED, forest
from bayescheck.problems.scalar import ScalarProblem
from bayescheck.workflow.ask import ask, check_question
from bayescheck.workflow.cluster import distribute
from bayescheck.workflow.contrasts import MOST_CONTRASTED, PAIRINGS, contrasts
from bayescheck.report.finding import Finding
from bayescheck.workflow.question import parse_question
from bayescheck.workflow.runs import spaced

MANY = 200  # fits, beyond which each starts with short chains
SHORT = 2000  # draws in all
NOT_FITTED = "not fitted"
WORST_FIRST = ("mismatch", "inconclusive", "converged", "verified")


@dataclass(frozen=True)
class Job:
    """What every group's fit shares."""

    kind: type[ScalarProblem]
    prior: Chosen[Any] | None  # None gives each group the default that it would have alone
    settings: Settings
    questions: Sequence[str]
    fits: int
    keep_draws: bool

    def __call__(self, batch: Sequence[tuple[Sequence[float], int]]) -> list[dict[str, Any]]:
        return [self._row(totals, seed) for totals, seed in batch]

    def _fit(self, problem: Problem, seed: int) -> Result:
        """The fits share one chance of a false mismatch. Only poor mixing earns a second try."""
        settings = replace(self.settings, seed=seed)
        alarm = FALSE_ALARM / self.fits
        if (
            self.fits > MANY
            and settings.sampler == "auto"
            and not (settings.draws or settings.target_accept)
        ):
            short = replace(
                settings, sampler="metropolis", draws=max(SHORT // settings.chains, 500)
            )
            if (result := solve(problem, short, alarm=alarm)).verdict != "inconclusive":
                return result
        return solve(problem, settings, alarm=alarm)

    def _row(self, totals: Sequence[float], seed: int) -> dict[str, Any]:
        try:
            problem = self.kind.of_totals(totals, self.prior)
        except InputError as reason:  # as it would be refused alone
            return {"verdict": NOT_FITTED, "explanation": f"{reason}."}
        result = self._fit(problem, seed)
        ((name, own),) = result.mcmc.items()
        row: dict[str, Any] = asdict(result.expected.get(name, own))
        row = {key: row[key] for key in ("mean", "sd", "lower", "median", "upper")}
        for text in self.questions:
            answer = ask(result, text)
            row[f"P({text})"] = answer.best
            row[f"P({text} is undefined)"] = answer.undefined
        row |= {"mcmc_mean": own.mean, "mcse": own.mcse, "ess_bulk": own.ess_bulk}
        row |= {"r_hat": own.r_hat, "verdict": result.verdict, "explanation": result.explanation}
        row["prior"] = str(problem.prior.prior)
        kept = spaced(result.chains(name).ravel(), PAIRINGS) if self.keep_draws else None
        return row | {"draws": kept}


def fit_groups(
    problem: Problem,
    by: str,
    settings: Settings,
    questions: Sequence[str] = (),
    scheduler: str | None = None,
) -> Finding:
    """Each group is fitted as it would be alone. Groups with the same totals share one fit."""
    if not isinstance(problem, ScalarProblem):
        raise InputError("--by goes with a constant rate or a proportion")
    whole, by, levels, totals = _split(problem, by)
    name = problem.names[0]
    for text in questions:
        parse_question(text, [name])
        check_question(text, problem)
    distinct, which = np.unique(totals.to_numpy(), axis=0, return_inverse=True)
    seeds = generator(settings.seed, "workflow").integers(2**62, size=len(distinct))
    tasks = list(zip(distinct.tolist(), seeds.tolist(), strict=True))
    few = 1 < len(levels) <= MOST_CONTRASTED
    prior = None if problem.prior.default else problem.prior
    job = Job(type(problem), prior, settings, questions, len(tasks), few)
    batches = [tasks[some] for some in blocks(len(tasks), min(len(tasks) // 16, 50))]
    rows = [row for batch in distribute(job, batches, scheduler) for row in batch]
    fitted = [row for row in rows if row["verdict"] != NOT_FITTED]
    if not fitted:
        raise InputError(f"no group of {by!r} can be fitted: {rows[0]['explanation']}")
    estimates = pd.DataFrame(rows, columns=list(fitted[0])).iloc[which].reset_index(drop=True)
    table = pd.concat([totals, estimates], axis=1).set_axis(pd.Index(levels, name="group"))
    for column in {f"P({text} is undefined)" for text in questions}:
        if not table[column].any():
            del table[column]
    chains, explanations = table.pop("draws").dropna(), table.pop("explanation")
    verdict, explanation = _verdict(table["verdict"], explanations)
    exhibits = [
        _reading(whole, by, table["prior"].dropna(), settings.seed),
        _estimates(whole, by, table, settings.level),
    ]
    details: dict[str, Any] = {"by": by, "parameter": name, "seed": settings.seed}
    description = whole.description
    details["data"] = {"rows_used": description.rows_used, "rows_dropped": description.rows_dropped}
    if len(chains) > 1 and verdict in WORST_FIRST[2:]:
        rng = generator(settings.seed, "exhibits")
        highest, pairs, exhibit = contrasts(chains.to_dict(), settings.level, rng)
        table["highest"] = pd.Series(highest, chains.index)
        details["contrasts"] = pairs.to_dict("records")
        exhibits.append(exhibit)
    return Finding(f"{description.title} by {by}", table, exhibits, verdict, explanation, details)


def _split(problem: ScalarProblem, by: str) -> tuple[Problem, str, Sequence[str], pd.DataFrame]:
    """The problem of the rows that have a group, the column's name, its levels and their totals."""
    if problem.source is None or problem.table is None:
        raise InputError("--by names a column, so a table is needed too")
    by = problem.source.resolve(by)
    if by in problem.table.columns:
        raise InputError(f"column {by!r} holds the data, so it cannot name the groups too")
    rows = problem.source.complete([*problem.table.columns, by])
    whole = problem.restore(problem.specification(), rows)
    codes, levels = rows.labels(by)
    return whole, by, levels, pd.DataFrame(whole.group_totals(codes))


def _verdict(verdicts: "pd.Series[str]", explanations: "pd.Series[str]") -> tuple[str, str]:
    if len(left := explanations[verdicts == NOT_FITTED]):
        worst, explanation = _verdict(verdicts.drop(left.index), explanations.drop(left.index))
        others = f" and {counted(len(left) - 1, 'more group')}" * (len(left) > 1)
        return worst, f"{explanation} Not fitted: {left.index[0]}{others}, as {left.iloc[0]}"
    counts = Counter(verdicts)
    worst = next(verdict for verdict in WORST_FIRST if counts[verdict])
    if worst == "verified":
        return worst, (
            f"In each of {counted(len(verdicts), 'group')}, the chains mixed and agree with the "
            "reference. False alarms are held for the run as a whole."
        )
    tally = ", ".join(f"{counts[v]:,} {v}" for v in WORST_FIRST if counts[v])
    group = verdicts.index[verdicts == worst][0]
    return worst, f"Of the groups: {tally}. In {group}: {explanations[group]}"


def _reading(whole: Problem, by: str, priors: "pd.Series[str]", seed: int) -> Exhibit:
    description = whole.description
    (prior,) = description.priors
    which = f"the prior {prior.text}"
    if prior.default:
        which = f"the default prior that it would have alone: {priors.iloc[0]}"
        if priors.nunique() > 1:
            which += f" for {priors.index[0]}, and the others' in --csv"
    sentences = [
        f"{counted(description.rows_used or 0, 'row')} used, {description.rows_dropped:,} dropped.",
        *description.facts[:-1],  # the last gives the totals, which the table has by group
        f"Each group of {by!r} is fitted apart, with {which}; seed {seed}.",
    ]
    return Exhibit("What was read", " ".join(sentences))


def _estimates(whole: Problem, by: str, table: pd.DataFrame, level: float) -> Exhibit:
    name = whole.names[0]
    label = f"{name} {whole.description.units.get(name, '')}".strip()
    fitted = table[table["verdict"] != NOT_FITTED]
    lower, median, upper = fitted[["lower", "median", "upper"]].to_numpy().T
    chart = forest("", label, list(fitted.index), lower, median, upper)
    text, shown = f"The {label} of each group.", table
    if len(fitted) > MOST_NAMED:
        shown = fitted.sort_values("median", ascending=False).take([*range(10), *range(-10, 0)])
        text = (
            f"The 10 highest and 10 lowest of {len(table):,} groups; --out writes them all. Small "
            f"groups reach the extremes by chance: a regression with (1|{by}) allows for that."
        )
    totals, asked = list(table.columns[:2]), [c for c in table.columns if c.startswith("P(")]
    centre = "mean" if np.isfinite(fitted["sd"]).all() else "median"
    if centre == "median":
        text += " These are medians, since some group's posterior has no mean or no sd."
    cells = [[by, *totals, centre, f"{percent(level)} interval", *asked, "verdict"]]
    for group, row in shown.iterrows():
        say = Estimate(*row["mean":"upper"]).say
        found = [say(row[centre]), f"{say(row['lower'])} to {say(row['upper'])}"]
        found += [f"{row[question]:.3f}".replace("nan", "–") for question in asked]
        if row["verdict"] == NOT_FITTED:
            found = ["–"] * len(found)
        counts = (significant(row[total], 6) for total in totals)
        cells.append([str(group), *counts, *found, row["verdict"]])
    return Exhibit("The groups", text, [chart], cells)
