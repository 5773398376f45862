"""The data that the priors expect, before any are seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.inference.solution import generator
from bayescheck.problems.base import BuiltIn, Problem
from bayescheck.problems.program import Program
from bayescheck.workflow.checks.statistics import ALARM, REPLICATES, two_sided

MOST_ROWS = 1000


@dataclass(frozen=True, eq=False)
class PriorPredictive:
    """The outcome's mean, and its sd if there are several rows."""

    subject: str
    seen: pd.Series
    simulated: pd.DataFrame

    @property
    def ruled_out(self) -> bool:
        return two_sided(self.seen["mean"], self.simulated["mean"].to_numpy()).p <= ALARM


@np.errstate(all="ignore")
def prior_predictive(problem: Problem, seed: int) -> PriorPredictive:
    rng = generator(seed, "workflow")
    if isinstance(problem, Program):
        subject, seen, simulated = _of_program(problem, rng)
    else:
        assert isinstance(problem, BuiltIn)
        rows = problem.outcome.some_rows(rng, MOST_ROWS)
        subject = problem.subject
        seen = problem.outcome.y[rows]
        fewer = problem.model.for_rows(rows)
        simulated = fewer.simulate(fewer.draw_prior(REPLICATES, rng), rows, rng)
    both = np.nan_to_num(np.vstack([seen, simulated])).clip(-1e100, 1e100)
    table = pd.DataFrame({"mean": both.mean(axis=1), "sd": both.std(axis=1)}).iloc[:, : len(seen)]
    return PriorPredictive(subject, table.iloc[0], table.iloc[1:].reset_index(drop=True))


def _of_program(problem: Program, rng: np.random.Generator) -> tuple[str, Floats, Floats]:
    """Its largest observed array, where that is seen exactly; and replicates of those values."""
    from bayescheck.workflow.programs.simulation import from_the_priors

    count = int(np.clip(limits.POINTWISE_VALUES // len(problem.outcome.y), 100, REPLICATES))
    data = from_the_priors(problem.listing or problem.program.given, count, rng)[1]
    observed = (
        problem.listing.data
        if problem.listing
        else {p.array: p.values for p in problem.plain.observations}
    )
    name = max(data, key=lambda name: (name in problem.plain.arrays, observed[name].size))
    known = ~np.isnan(seen := observed[name].ravel())
    return name, seen[known], data[name].reshape(count, -1)[:, known]
