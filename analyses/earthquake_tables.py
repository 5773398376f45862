"""The same rate by hand: Bayes tables, a grid, the closed form and simulation."""

import numpy as np
import pandas as pd

import bayescheck as bc
from analyses.publish import publish
from bayescheck.report.pictures import curves

DISCRETE = {0.25: 0.04, 0.50: 0.16, 0.75: 0.25, 1.00: 0.29, 1.25: 0.26}
PRIOR = bc.Gamma.from_moments(mean=4 / 3, sd=2 / 3)
GRID = np.linspace(0, 5, 5001)

one = bc.Rate(waits=[3.2], unit="hours", prior=PRIOR)
two = bc.Rate(waits=[3.2, 1.6], unit="hours", prior=PRIOR)
hundred = bc.Rate(events=100, total_time=63.09, unit="hours", prior=PRIOR)

first = one.bayes_table(DISCRETE)
tables = {
    "A wait of 3.2 hours": first,
    "Then one of 1.6 hours": bc.Rate(waits=[1.6]).bayes_table(first["posterior"]),
    "Both waits at once": two.bayes_table(DISCRETE),
    "Only their total, 4.8 hours": bc.Rate(events=2, total_time=4.8).bayes_table(DISCRETE),
}
shown = [
    bc.Exhibit(
        "Bayes tables",
        "With a prior on five rates, the last three tables reach one posterior: it does not "
        "matter whether the waits come one by one, together, or only as their total.",
    ),
    *(bc.Exhibit.of_frame(title, "", table, digits=4) for title, table in tables.items()),
]

stages = {"1 earthquake": one, "2 earthquakes": two, "100 earthquakes": hundred}
rows = {"prior": [PRIOR.mean, np.nan, PRIOR.sd, *PRIOR.interval()]}
for name, rate in stages.items():
    on_grid = GRID @ rate.grid(GRID)["posterior"]
    rows[name] = [rate.posterior.mean, on_grid, rate.posterior.sd, *rate.posterior.interval()]
columns = ["exact mean", "mean on a grid", "sd", "2.5%", "97.5%"]
shown += [
    bc.Exhibit.of_frame(
        "A continuous prior",
        "The gamma prior with mean 4/3 and sd 2/3, updated exactly and on a grid from 0 to 5.",
        pd.DataFrame(rows, index=columns).T,
        digits=5,
    ),
    bc.Exhibit(
        "",
        charts=[
            curves(one, title="1 earthquake"),
            curves(two, title="2 earthquakes"),
        ],
    ),
]

simulated = hundred.simulate(10_000, seed=1)
waits = {
    f"{name}, {share:.1%} point": [exact.quantile(share), simulated[name].quantile(share)]
    for name, exact, shares in [
        ("mean_wait", hundred.exact["mean_wait"], (0.025, 0.975)),
        ("median_wait", hundred.exact["median_wait"], (0.025, 0.975)),
        ("next_wait", hundred.next_wait, (0.95,)),
    ]
    for share in shares
}
shown.append(
    bc.Exhibit.of_frame(
        "Waits, exactly and by simulation",
        "In hours, after 100 earthquakes. The simulation has 10,000 draws.",
        pd.DataFrame(waits, index=["exact", "simulated"]).T,
    )
)

fit = bc.fit(hundred, sampler="nuts", seed=1)
publish(fit.showing(*shown), "earthquake_tables", "Earthquakes per hour, step by step")
