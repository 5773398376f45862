"""How many flaws will a roll of cloth have? From a failed check to a better model's forecast."""

from dataclasses import replace

import bayescheck as bc
from analyses.publish import publish


def flaws(family: str) -> bc.Fit:
    """`y` counts the flaws in a roll of length `x`, so the intercept is the log of their rate."""
    return bc.fit(bc.Regression("y ~ 1", "data/cloth.csv", family=family, exposure="x"), seed=1)


# The computation is verified, yet rolls differ twice as much as one rate allows.
poisson = flaws("poisson")
publish(poisson, "cloth_workflow/poisson", "Flaws in cloth: one rate for every roll", fits=False)

# The failed check advises the negative binomial, which gives each roll a rate of its own.
better = flaws("negbinomial")
comparison = bc.compare({"Poisson": poisson, "negative binomial": better})

# The two expect the same number of flaws. They differ in how bad a roll can be.
rolls = {"x": [2, 5, 9]}
forecasts = [
    replace(fit.predict(rolls).exhibits[0], title=f"New rolls, by the {name}")
    for name, fit in (("Poisson", poisson), ("negative binomial", better))
]

shown = better.showing(*comparison.exhibits, bc.Exhibit("", comparison.explanation), *forecasts)
publish(shown, "cloth_workflow", "Flaws in cloth: a rate for each roll", fits=True)
