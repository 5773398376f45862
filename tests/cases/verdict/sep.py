import numpy as np
import pymc as pm

with pm.Model() as model:
    b = pm.Flat("b")
    pm.Bernoulli("y", logit_p=b * np.array([-2, -1, 1, 2.0]), observed=[0, 0, 1, 1])
