"""How does the rate of Down's syndrome change with the mother's age?"""

import pandas as pd

import bayescheck as bc
from analyses.publish import publish
from models.poisson import model

births = pd.read_csv("data/downs.csv")

line = bc.fit(model(births["age"] - 30, births["r"], births["m"]), sampler="nuts", seed=1)
publish(line, "downs/pymc", "Down's syndrome, log-linear in age: the PyMC mirror")

# The rate is flat until about 30 and then climbs, which one slope cannot follow.
bent = bc.Regression("r ~ age + I(age**2)", births, family="poisson", exposure="m")
publish(bc.fit(bent, seed=1), "downs", "Down's syndrome and the mother's age")
