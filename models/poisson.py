"""Poisson regression: counts whose rate per unit of exposure is log-linear in x."""

import pymc as pm


def model(x, y, exposure) -> pm.Model:
    with pm.Model() as poisson:
        b0 = pm.Normal("b0", mu=0, sigma=10)
        b1 = pm.Normal("b1", mu=0, sigma=10)
        rate = pm.math.exp(b0 + b1 * pm.Data("x", x))
        pm.Poisson("y", mu=rate * pm.Data("exposure", exposure), observed=pm.Data("counts", y))
    return poisson
