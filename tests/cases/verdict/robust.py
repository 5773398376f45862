import pymc as pm

with pm.Model() as model:
    x = pm.Normal("x", 0, 100)
    pm.StudentT("y", nu=4, mu=x, sigma=0.5, observed=[-0.2, 0, 0.1, 50, 50.1, 50.2, 49.9])
