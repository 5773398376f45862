"""The row that the others predict worst, by its leave-one-out tail probability.

Leaving row i out reweights the draws by 1 / p(y_i | draw) (Gelfand, Dey and Chang, 1992, Bayesian
Statistics 4). Where the draws do not reach far enough for that, the row seems less extreme.
"""

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Rows, spaced
from bayescheck.models.model import ALL, Generative
from bayescheck.workflow.checks.statistics import Aspect, Comparison

SUSPECTS = 20  # rows that are furthest out at one central draw
DRAWS = 4000


@np.errstate(all="ignore")
def outlier_check(model: Generative, draws: Floats) -> Comparison:
    central = _tails(model, np.median(spaced(draws, 101), axis=0)[None], ALL).min(axis=(0, 1))
    rows = np.argpartition(central, min(SUSPECTS, len(central) - 1))[:SUSPECTS]
    draws = spaced(draws, DRAWS)
    weights = special.softmax(-np.nan_to_num(model.log_likelihood(draws, rows)), axis=0)
    tails = (weights * _tails(model, draws, rows)).sum(axis=1)
    above, place = np.unravel_index(tails.argmin(), tails.shape)
    p = 2 * model.outcome.count * float(tails.min())
    details = {"row": int(rows[place]), "tail": float(tails.min())}
    return Comparison(Aspect.OUTLIER, p, 1 if above else -1, details=details)


def _tails(model: Generative, draws: Floats, rows: Rows) -> Floats:
    """The chances (side, draw, row) of a value as low as the row's may be, and as high."""
    family, outcome = model.family, model.outcome[rows]
    eta, scales = model.eta(draws, rows), model.scales_of(draws)

    def above(y: Floats) -> Floats:
        return family.logsf(eta, y, outcome.size, **scales)

    entered = 0.0 if outcome.entry is None else above(outcome.entry)
    low = np.where(np.isfinite(outcome.ends), -np.expm1(above(outcome.ends) - entered), 1)
    high = np.exp(above(outcome.y - family.support.discrete) - entered)
    return np.nan_to_num([low, high], nan=1.0)
