"""Why do the eight schools defeat NUTS when written the usual way, and what mends that?"""

import numpy as np
import pandas as pd
import pymc as pm

import bayescheck as bc
from analyses.publish import publish
from models.eight_schools import EFFECTS, STANDARD_ERRORS

with pm.Model(coords={"school": list("ABCDEFGH")}) as centred:
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Normal("theta", mu, tau, dims="school")
    pm.Normal("y", theta, np.array(STANDARD_ERRORS), observed=np.array(EFFECTS), dims="school")

failed = bc.fit(centred, sampler="nuts", target_accept=0.8, draws=2000, seed=1)
mended = bc.fit(centred, seed=1)

SHARES = {"2.5%": 0.025, "10%": 0.1, "median": 0.5, "97.5%": 0.975}
quantiles = {
    "NUTS, on the model as written": np.quantile(failed.chains("tau"), list(SHARES.values())),
    "With the schools integrated out": np.quantile(mended.chains("tau"), list(SHARES.values())),
    "The reference": mended.reference.quantile("tau", list(SHARES.values())),
}
neck = bc.Exhibit.of_frame(
    "The neck of the funnel",
    "As tau falls, the schools' effects are squeezed together, and no one step size suits both "
    "that neck and the mouth. NUTS turns back before the neck ends, and so seems to rule out "
    "that the schools are alike. With each school integrated out there is no funnel, and the "
    "model need not be rewritten. The table gives quantiles of tau.",
    pd.DataFrame(quantiles, index=list(SHARES)).T,
    digits=2,
)
publish(failed, "funnel/centred", "A funnel that NUTS cannot enter", verdict="inconclusive")
publish(mended.showing(neck), "funnel", "The same funnel, with its groups integrated out")
