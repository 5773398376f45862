import pymc as pm

with pm.Model() as model:
    mu = pm.Normal("mu", 0, 5)
    pm.Normal("y", mu, 1, observed=[0.9, 0.4, 1.1])
    pm.Deterministic("logmu", pm.math.log(mu))
