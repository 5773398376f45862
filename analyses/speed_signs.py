"""Do warning signs slow the traffic? How sure one may be depends on letting the sites differ."""

import pandas as pd

import bayescheck as bc
from analyses.publish import publish
from models.speed_signs import model

# One site of each pair got a sign. Period 1 was before it went up, and period 2 soon after.
cars = pd.read_csv("data/amis.csv").query("period < 3")
cars = cars.assign(after=cars["period"] - 1, sign=2 - cars["warning"])
cars = cars.assign(site=2 * cars["pair"] - cars["sign"])[["speed", "after", "sign", "site"]]

priors = {"Intercept": "normal(30, 20)", "coefficients": "normal(0, 10)"}
priors |= dict.fromkeys(["sigma", "sd(site)"], "halfnormal(10)")
levels = bc.fit(bc.Regression("speed ~ after * sign + (1 | site)", cars, priors=priors), seed=1)

# Speeds drift at every site, sign or no sign. So the evidence is 28 sites, not 5,600 cars.
priors |= {"sd(after|site)": "halfnormal(10)", "cor(site)": "lkj(2)"}
slopes = bc.fit(bc.Regression("speed ~ after * sign + (after | site)", cars, priors=priors), seed=1)

by_visit = cars.groupby(["after", "sign", "site"])["speed"]
visits = by_visit.agg(speed="mean", cars="size").reset_index()
squares = ((cars["speed"] - by_visit.transform("mean")) ** 2).sum()
mirror = bc.fit(model(squares=squares, **visits.to_dict("list")), seed=1)
publish(mirror, "speed_signs/pymc", "Warning signs: the PyMC mirror")

effects = pd.DataFrame(
    {
        "every site changes alike": levels.summary().loc["after:sign"],
        "each site has its own change": slopes.summary().loc["after:sign"],
        "the same, by the PyMC mirror": mirror.summary().loc["b[3]"],
    }
).T[["mean", "sd", "lower", "upper"]]
text = "The change in speed where a sign went up, less that where none did, in miles per hour."
comparison = bc.compare({"one change": levels, "a change for each site": slopes})
shown = slopes.showing(bc.Exhibit.of_frame("What a sign does", text, effects), *comparison.exhibits)
publish(shown.asking("after:sign < 0"), "speed_signs", "Do warning signs slow the traffic?")
