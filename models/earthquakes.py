"""The rate of earthquakes per hour, from the waits between them."""

import pymc as pm


def model(y) -> pm.Model:
    """`y` holds the waits in hours. The prior is worth four earthquakes in three hours."""
    with pm.Model() as earthquakes:
        theta = pm.Gamma("theta", alpha=4, beta=3)
        pm.Exponential("y", lam=theta, observed=pm.Data("waits", y))
    return earthquakes
