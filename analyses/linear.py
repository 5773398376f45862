"""Do Gibbs and NUTS find the same straight line? On simulated data."""

import numpy as np
import pandas as pd

import bayescheck as bc
from analyses.publish import publish
from models.linear import model

rng = np.random.default_rng(1)
x = rng.uniform(0, 20, 50)
y = 2 + 0.7 * x + rng.normal(0, 1.5, 50)

priors = {"Intercept": "normal(0, 1000)", "x": "normal(0, 1000)"}
priors["variance"] = "inversegamma(0.1, 0.1)"
gibbs = bc.fit(bc.Regression("y ~ x", {"x": x, "y": y}, priors=priors), sampler="gibbs", seed=1)
nuts = bc.fit(model(x, y), sampler="nuts", seed=1)

by_gibbs, by_nuts = gibbs.summary(), nuts.summary().loc[["b0", "b1", "sigma"]]
columns = {
    "true": [2, 0.7, 1.5],
    "Gibbs mean": by_gibbs["mean"],
    "NUTS mean": by_nuts["mean"].to_numpy(),
    "reference mean": by_gibbs["reference_mean"],
    "Gibbs sd": by_gibbs["sd"],
    "NUTS sd": by_nuts["sd"].to_numpy(),
    "reference sd": by_gibbs["reference_sd"],
}
both = bc.Exhibit.of_frame(
    "Gibbs and NUTS beside the reference",
    "NUTS samples models/linear.py, which has the same priors.",
    pd.DataFrame(columns),
)
publish(nuts, "linear/pymc", "Linear regression on simulated data: the PyMC mirror")
publish(gibbs.showing(both), "linear", "Linear regression on simulated data")
