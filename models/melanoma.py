"""Weibull regression on log time, with some patients still alive when they were last seen."""

import numpy as np
import pymc as pm


def model(years, died, ulcer, log_thickness) -> pm.Model:
    years = np.asarray(years, float)
    with pm.Model(coords={"term": [1, 2]}) as melanoma:
        b0 = pm.Normal("b0", mu=0, sigma=10)
        b = pm.Normal("b", mu=0, sigma=2.5, dims="term")
        shape = pm.Exponential("shape", lam=0.2)
        scale = pm.math.exp(b0 + b[0] * np.asarray(ulcer) + b[1] * np.asarray(log_thickness))
        last_seen = np.where(died, np.inf, years)
        pm.Censored("years", pm.Weibull.dist(shape, scale), None, last_seen, observed=years)
    return melanoma
