"""How much sooner do patients die of a melanoma that is thick, or ulcerated?"""

import numpy as np
import pandas as pd

import bayescheck as bc
from analyses.publish import publish
from models.melanoma import model

# Status 1 is a death from melanoma. The living, and those who died of other causes, are censored.
patients = pd.read_csv("data/melanoma.csv").assign(years=lambda rows: rows["time"] / 365.25)
priors = {"Intercept": "normal(0, 10)", "coefficients": "normal(0, 2.5)"}


def fitted(family: str, **own: str) -> bc.Fit:
    options = {"family": family, "event": "status", "success": "1", "priors": priors | own}
    return bc.fit(bc.Regression("years ~ ulcer + log(thickness)", patients, **options), seed=1)


weibull = fitted("weibull", shape="exponential(0.2)")
columns = patients["years"], patients["status"] == 1, patients["ulcer"]
mirror = bc.fit(model(*columns, np.log(patients["thickness"])), seed=1)
publish(mirror, "melanoma/pymc", "Melanoma: the PyMC mirror")

tumours = {"ulcer": [0, 0, 1, 1], "thickness": [1, 5, 1, 5]}
others = {family: fitted(family) for family in ("exponential", "lognormal")}
shown = weibull.showing(
    *weibull.predict(tumours, times=[5], quantiles=[0.1]).exhibits,
    *bc.compare({"weibull": weibull} | others).exhibits,
)
publish(shown, "melanoma", "Survival after surgery for melanoma")
