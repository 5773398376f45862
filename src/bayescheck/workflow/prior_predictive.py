"""The data that the priors expect, before any are seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescheck.inference.solution import generator
from bayescheck.models.model import Generative
from bayescheck.workflow.checks.statistics import ALARM, MOST_ROWS, REPLICATES, tails


@dataclass(frozen=True, eq=False)
class PriorPredictive:
    """The outcome's mean, and its sd if there are several rows."""

    seen: pd.Series
    simulated: pd.DataFrame

    @property
    def ruled_out(self) -> bool:
        return min(tails(self.seen["mean"], self.simulated["mean"].to_numpy())) <= ALARM / 2


@np.errstate(all="ignore")
def prior_predictive(model: Generative, seed: int) -> PriorPredictive:
    rows = model.outcome.some_rows(rng := generator(seed, "workflow"), MOST_ROWS)
    fewer = model.for_rows(rows)
    simulated = fewer.simulate(fewer.draw_prior(REPLICATES, rng), rows, rng)
    both = np.nan_to_num(np.vstack([model.outcome.y[rows], simulated])).clip(-1e100, 1e100)
    table = pd.DataFrame({"mean": both.mean(axis=1), "sd": both.std(axis=1)}).iloc[:, : len(rows)]
    return PriorPredictive(table.iloc[0], table.iloc[1:].reset_index(drop=True))
