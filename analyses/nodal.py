"""Which findings before surgery tell that prostate cancer has reached the lymph nodes?"""

import pandas as pd

import bayescheck as bc
from analyses.publish import publish
from models.logistic import model

patients = pd.read_csv("data/nodal.csv")
findings = ["aged", "stage", "grade", "xray", "acid"]

mirror = bc.fit(model(patients[findings].to_numpy(float), patients["r"]), sampler="nuts", seed=1)
publish(mirror, "nodal/pymc", "Nodal involvement: the PyMC mirror")

priors = {"Intercept": "normal(0, 10)", "coefficients": "normal(0, 2.5)"}
spread = bc.Regression(f"r ~ {' + '.join(findings)}", patients, family="logistic", priors=priors)
publish(bc.fit(spread, seed=1), "nodal", "Nodal involvement in prostate cancer")
