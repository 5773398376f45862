"""The rate of earthquakes per hour, from their number and the total time alone."""

import pymc as pm


def model(n=100, total=63.09) -> pm.Model:
    """The sum of `n` exponential waits is gamma, so the posterior is that of the waits."""
    with pm.Model() as earthquake_totals:
        theta = pm.Gamma("theta", alpha=4, beta=3)
        pm.Gamma("total", alpha=n, beta=theta, observed=total)
    return earthquake_totals
