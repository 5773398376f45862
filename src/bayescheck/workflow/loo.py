"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, some rows at a time."""

from dataclasses import dataclass

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks, serial_blas, threaded
from bayescheck.inference.solution import Result
from bayescheck.problems.generative import CELLS, generative
from bayescheck.workflow.runs import spaced

MOST_DRAWS, FEWEST_DRAWS = 4000, 1000
BUDGET = 2 * 10**7  # draws × rows, beyond which fewer draws are used
EVEN = 2.0  # if no draw weighs more than this many average ones, there is no tail to smooth


@dataclass(frozen=True, eq=False)
class Loo:
    """Arrays by row."""

    elpd: Floats  # the log predictive density of the row, given all the others
    penalty: Floats  # how far that falls below its density given all rows
    pareto_k: Floats  # 0 where the weights were too even to need smoothing
    limit: float  # above this k, the row's estimate is unreliable

    @property
    def unreliable(self) -> int:
        return int(np.count_nonzero(~(self.pareto_k <= self.limit)))


def loo(result: Result) -> Loo:
    """ArviZ smooths one row at a time, so it is given only the rows that smoothing can change."""
    from arviz_stats.base import array_stats

    problem = generative(result.problem, "compare")
    count = len(problem.observed.values)
    draws = spaced(result.draws.pooled, int(np.clip(BUDGET // count, FEWEST_DRAWS, MOST_DRAWS)))
    efficiency = min(1.0, *(own.ess_bulk / len(draws) for own in result.mcmc.values()))

    def piece(rows: slice) -> Floats:
        logps = problem.log_likelihood(draws, rows)
        lowest = logps.min(axis=0)
        with np.errstate(all="ignore"):
            weights = np.exp(lowest - logps)
            average = weights.mean(axis=0)
            found = np.array(
                [lowest - np.log(average), np.log((1 / weights).mean(axis=0) * average), 0 * lowest]
            )
        if (uneven := average < 1 / EVEN).any():
            elpd, k, penalty = array_stats.loo(logps.T[uneven][:, None], r_eff=efficiency)
            found[:, uneven] = elpd, penalty, k
        return found

    with serial_blas():
        elpd, penalty, k = np.hstack(threaded(piece, blocks(count, CELLS // len(draws))))
    return Loo(elpd, penalty, k, min(1 - 1 / np.log10(len(draws)), 0.7))
