"""Does coaching raise test scores, and by how much in each of eight schools?"""

import bayescheck as bc
from analyses.publish import publish
from models.eight_schools import EFFECTS, STANDARD_ERRORS, model

mirror = bc.fit(model(), sampler="nuts", seed=1)
publish(mirror, "eight_schools/pymc", "Eight schools: the PyMC mirror")

schools = {"school": list("ABCDEFGH"), "effect": EFFECTS, "se": STANDARD_ERRORS}
priors = {"Intercept": "normal(0, 5)", "sd(school)": "halfcauchy(5)"}
pooled = bc.Regression("effect ~ 1 + (1|school)", schools, known_sd="se", priors=priors)
publish(bc.fit(pooled, seed=1), "eight_schools", "Coaching in eight schools")
