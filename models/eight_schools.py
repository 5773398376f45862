"""The effect of coaching in eight schools (Rubin, 1981): the hierarchical normal model."""

import numpy as np
import pymc as pm

EFFECTS = (28, 8, -3, 7, -1, 1, 18, 12)
STANDARD_ERRORS = (15, 10, 16, 11, 9, 11, 10, 18)


def model(y=EFFECTS, sigma=STANDARD_ERRORS) -> pm.Model:
    """Non-centred: sampling z in place of theta removes the funnel at small tau."""
    with pm.Model(coords={"school": 1 + np.arange(len(y))}) as eight_schools:
        mu = pm.Normal("mu", mu=0, sigma=5)
        tau = pm.HalfCauchy("tau", beta=5)
        z = pm.Normal("z", mu=0, sigma=1, dims="school")
        theta = pm.Deterministic("theta", mu + tau * z, dims="school")
        pm.Normal("y", mu=theta, sigma=np.asarray(sigma), observed=np.asarray(y), dims="school")
    return eight_schools
