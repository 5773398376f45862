"""The rate of earthquakes in one real week, from their timestamps."""

import bayescheck as bc
from analyses.publish import publish

# The feed holds the seven days before it was generated.
week = bc.Rate(
    "data/earthquakes.csv",
    times="time",
    start="2018-01-31T01:49:14Z",
    until="2018-02-07T01:49:14Z",
    per="hour",
    prior="gamma(shape=4, rate=3)",
)
fit = bc.fit(week, sampler="nuts", seed=1)
publish(fit, "earthquake_week", "Earthquakes in Southern California, 31 January to 7 February 2018")
