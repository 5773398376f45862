"""Why does this Metropolis run not converge, and which remedies help? On simulated data."""

import numpy as np
import pandas as pd

import bayescheck as bc
from analyses.publish import publish

rng = np.random.default_rng(1)
x = rng.uniform(10, 30, 200)
y = rng.binomial(1, 1 / (1 + np.exp(6 - 0.3 * x)))

VAGUE = {"Intercept": "normal(0, 100)", "x": "normal(0, 100)"}
FIRMER = {"Intercept": "normal(0, 5)", "x": "normal(0, 1)"}
FAR, NEAR = {"Intercept": 10, "x": -0.5}, {"Intercept": -6, "x": 0.3}
SMALL = {"Intercept": 0.25, "x": 0.012}


def run(x=x, priors=VAGUE, draws=2000, warmup=0, **walk):
    problem = bc.Regression("y ~ x", {"x": x, "y": y}, family="logistic", priors=priors)
    return bc.fit(problem, proposal="random-walk", draws=draws, warmup=warmup, seed=1, **walk)


# Each run keeps the changes before it, but for the tiny jump.
centred = {"x": x - 20, "priors": FIRMER, "start": {"Intercept": 0, "x": 0.3}}
runs = {
    "As first tried": run(start=FAR, jump=0.4),
    "A tiny jump": run(start=FAR, jump=0.002),
    "A jump for each coefficient": run(start=FAR, jump=SMALL),
    "Better starting values": run(start=NEAR, jump=SMALL),
    "Firmer priors": run(priors=FIRMER, start=NEAR, jump=SMALL),
    "Centred data, jump resized": run(**centred, jump={"Intercept": 0.3, "x": 0.06}, draws=400),
    "More draws": run(**centred, jump={"Intercept": 0.3, "x": 0.06}, draws=10_000, warmup=500),
}
rows = {
    name: {
        "acceptance": f"{fit.draws.acceptance['all']:.1%}",
        "least ESS": round(fit.summary()["ess_bulk"].min()),
        "worst R-hat": f"{fit.summary()['r_hat'].max():.2f}",
        "verdict": fit.verdict,
        "cause found in the draws": ", ".join(fit.words.causes),
    }
    for name, fit in runs.items()
}
remedies = bc.Exhibit.of_frame(
    "One remedy at a time",
    "The predictor lies far from 0, so intercept and slope are almost perfectly correlated, and "
    "no jump that moves them separately can follow the ridge. Each row keeps the changes above "
    "it, but for the tiny jump. The last two centre the predictor, which changes what the "
    "intercept means.",
    pd.DataFrame(rows).T,
    digits=5,
)
first, *_, last = runs.values()
publish(first, "tuning/first", "A badly tuned Metropolis run", verdict="inconclusive")
publish(last.showing(remedies), "tuning", "Mending a badly tuned Metropolis run")
