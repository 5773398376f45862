import pymc as pm


def model(y, g, J):
    with pm.Model() as m:
        a = pm.Normal("a", shape=J)
        pm.Normal("y", a[g], 1, observed=y)
    return m
