import pymc as pm

with pm.Model() as model:
    pm.Cauchy("x", 0, 1)
