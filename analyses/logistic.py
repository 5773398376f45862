"""Does random-walk Metropolis recover a known logistic curve? On simulated data."""

import numpy as np
import pandas as pd

import bayescheck as bc
from analyses.publish import publish
from models.logistic import model

TRUTH = {"Intercept": -3.0, "x": 0.6}
rng = np.random.default_rng(1)
x = rng.uniform(0, 10, 200)
y = rng.binomial(1, 1 / (1 + np.exp(-TRUTH["Intercept"] - TRUTH["x"] * x)))

priors = {"Intercept": "normal(0, 10)", "x": "normal(0, 2.5)"}
curve = bc.Regression("y ~ x", {"x": x, "y": y}, family="logistic", priors=priors)
fit = bc.fit(curve, proposal="random-walk", draws=10_000, seed=1)

table = fit.summary()[["mean", "sd", "lower", "upper"]]
table.columns = ["estimate", "se", "2.5%", "97.5%"]
table.insert(0, "true", pd.Series(TRUTH))

panels = []
for name, true in TRUTH.items():
    chain = fit.chains(name)[0]
    trace = [
        bc.Layer("line", "posterior", np.arange(len(chain)), chain),
        bc.Layer("line", "truth", [0, len(chain)], [true, true], label="true value"),
    ]
    heights, edges = np.histogram(fit.chains(name), 50, density=True)
    quantiles = np.quantile(fit.chains(name), [0.025, 0.5, 0.975])
    density = [
        bc.Layer("bars", "posterior", (edges[1:] + edges[:-1]) / 2, heights),
        bc.Layer("rules", "posterior", quantiles, label="2.5%, 50%, 97.5%"),
        bc.Layer("rules", "truth", [true], label="true value"),
    ]
    panels += [
        bc.Chart(f"{name}: first chain", "draw", name, trace),
        bc.Chart(f"{name}: posterior", name, "density", density),
    ]

truth = bc.Exhibit.of_frame(
    "Against the truth", "The data were simulated from these values.", table
)
mirror = bc.fit(model(x[:, None], y), sampler="nuts", seed=1)
publish(mirror, "logistic/pymc", "Logistic regression on simulated data: the PyMC mirror")
shown = fit.showing(truth, bc.Exhibit("", charts=panels))
publish(shown, "logistic", "Logistic regression on simulated data")
