"""Logistic regression on any number of predictors."""

import numpy as np
import pymc as pm


def model(X, y) -> pm.Model:
    """`X` has one row for each 0/1 outcome in `y`, and one column for each predictor."""
    with pm.Model(coords={"predictor": 1 + np.arange(np.shape(X)[1])}) as logistic:
        b0 = pm.Normal("b0", mu=0, sigma=10)
        b = pm.Normal("b", mu=0, sigma=2.5, dims="predictor")
        log_odds = b0 + pm.Data("X", X) @ b
        pm.Bernoulli("y", logit_p=log_odds, observed=pm.Data("outcome", y))
    return logistic
