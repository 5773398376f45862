"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, some rows at a time."""

from dataclasses import dataclass

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks, serial_blas, threaded
from bayescheck.problems.regression import Regression
from bayescheck.workflow.pointwise import OfProgram, pointwise
from bayescheck.workflow.runs import Solved

MOST_DRAWS, FEWEST_DRAWS, FEWEST_HELD = 4000, 1000, 100
EVEN = 2.0  # if no draw weighs more than this many average ones, there is no tail to smooth


@dataclass(frozen=True, eq=False)
class Loo:
    """Arrays by row, each for one of the observations that the row stands for."""

    elpd: Floats  # the log predictive density of the row, given all the others
    penalty: Floats  # how far that falls below its density given all rows
    pareto_k: Floats  # 0 where the weights were too even to need smoothing
    limit: float  # above this k, the row's estimate is unreliable
    weights: Floats
    worst_row: int | None  # that of the highest k, by its number in a regression's table

    def total(self, values: Floats) -> float:
        return float(self.weights @ values)

    @property
    def unreliable(self) -> int:
        return int(np.count_nonzero(~(self.pareto_k <= self.limit)))


def loo(fit: Solved) -> Loo:
    """ArviZ smooths one row at a time, so it is given only the rows that smoothing can change."""
    from arviz_stats.base import array_stats

    outcome, scorer = fit.problem.outcome, pointwise(fit)
    count = len(outcome.y)
    most = int(np.clip(limits.LOO_VALUES // count, FEWEST_DRAWS, MOST_DRAWS))
    if isinstance(scorer, OfProgram):  # whose rows are all scored, and held, at once
        most = min(most, max(limits.LOO_HELD // count, FEWEST_HELD))
    draws = scorer.some(most)
    log_likelihood = scorer.log_likelihood(draws)
    efficiency = np.nanmin([1.0, *(each.ess_bulk / len(draws) for each in fit.mcmc.values())])

    def piece(rows: slice) -> Floats:
        logps = log_likelihood(rows)
        lowest = logps.min(axis=0)
        with np.errstate(all="ignore"):
            weights = np.exp(lowest - logps)
            average = weights.mean(axis=0)
            scores = np.array(
                [lowest - np.log(average), np.log((1 / weights).mean(axis=0) * average), 0 * lowest]
            )
        if (uneven := average < 1 / EVEN).any():
            elpd, k, penalty = array_stats.loo(logps.T[uneven][:, None], r_eff=efficiency)
            scores[:, uneven] = elpd, penalty, k
        return scores

    with serial_blas():
        elpd, penalty, k = np.hstack(
            threaded(piece, blocks(count, limits.BLOCK_VALUES // len(draws)))
        )
    weights = np.ones(count) if outcome.weights is None else outcome.weights
    problem, limit = fit.problem, min(1 - 1 / np.log10(len(draws)), 0.7)
    table = problem.design.table if isinstance(problem, Regression) else None
    return Loo(
        elpd,
        penalty,
        k,
        limit,
        weights,
        None if table is None else table.row_number(int(k.argmax())),
    )
