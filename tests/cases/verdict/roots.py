import pymc as pm

with pm.Model() as model:
    x = pm.Normal("x", 0, 100)
    pm.Normal("y", x * (x - 130), 1, observed=[-3000.2, -2999.5, -3000.3, -2999.9, -3000.1])
