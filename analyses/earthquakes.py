"""How often does the ground shake in Southern California? A JAGS model, mirrored in PyMC."""

import numpy as np

import bayescheck as bc
from analyses.publish import publish
from models.earthquakes import model

# Kevin Ross's "Bayesian Analysis of Rates" publishes 100 earthquakes in 63.09 hours. Waits matter
# only through their number and their total, so equal ones give the same posterior as his.
EVENTS, HOURS = 100, 63.09
waits = np.full(EVENTS, HOURS / EVENTS)
exact = bc.Gamma(shape=4 + EVENTS, rate=3 + HOURS)

mirror = model(waits)
mirror.bayescheck = bc.Hints(
    unchecked=["y"],
    units={"theta": "earthquakes per hour"},
    notes=["Only totals are published, so 100 equal waits that add to 63.09 hours stand in."],
)
fit = bc.fit(
    mirror, reference={"theta": exact}, sampler="nuts", chains=3, draws=10_000, warmup=1000, seed=1
)
coda = bc.Exhibit.of_frame(
    "As coda would print it",
    "The naive error ignores autocorrelation; the time-series error is the MCSE.",
    fit.coda_summary(),
    digits=4,
)
publish(fit.showing(coda), "earthquakes", "Earthquakes per hour: the JAGS model in PyMC")
