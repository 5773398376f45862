import numpy as np
import pymc as pm

y = 3 * np.array([28, 8, -3, 7, -1, 1, 18, 12.0])
s = np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
with pm.Model() as model:
    mu = pm.Flat("mu")
    lt = pm.Flat("logtau")
    pm.Normal("y", mu, pm.math.sqrt(s**2 + pm.math.exp(2 * lt)), observed=y)
