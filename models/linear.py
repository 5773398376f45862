"""A straight line with normal errors, under vague semi-conjugate priors."""

import pymc as pm


def model(x, y) -> pm.Model:
    with pm.Model() as linear:
        b0 = pm.Normal("b0", mu=0, sigma=1000)
        b1 = pm.Normal("b1", mu=0, sigma=1000)
        variance = pm.InverseGamma("variance", alpha=0.1, beta=0.1)
        sigma = pm.Deterministic("sigma", pm.math.sqrt(variance))
        mean = b0 + b1 * pm.Data("x", x)
        pm.Normal("y", mu=mean, sigma=sigma, observed=pm.Data("outcome", y))
    return linear
