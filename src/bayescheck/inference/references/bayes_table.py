"""Bayes' rule on a finite set of values."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError


def bayes_table(
    prior: Mapping[float, float] | pd.Series[float], log_likelihood: Callable[[Floats], Floats]
) -> pd.DataFrame:
    """Prior, likelihood, their product and the posterior, with a row for each value.

    The prior's weights are scaled to sum to one. The posterior is worked out in logs, so it
    stays right where the likelihood column underflows.
    """
    given = pd.Series(prior, dtype=float)
    values, weights = given.index.to_numpy(float), given.to_numpy()
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.sum() > 0):
        raise InputError("prior weights must be finite, not negative, and not all zero")
    weights = weights / weights.sum()
    with np.errstate(divide="ignore", over="ignore"):
        logps = log_likelihood(values)
        products = np.log(weights) + logps
        if not np.isfinite(products).any():
            raise InputError("the data are impossible at every value that the prior allows")
        columns = {"prior": weights, "likelihood": np.exp(logps), "product": np.exp(products)}
    return pd.DataFrame(columns | {"posterior": special.softmax(products)}, index=values)
