"""How soon does leukaemia return, when some patients are still in remission?"""

import bayescheck as bc
from analyses.publish import publish

# Despite its name, `cens` is 1 for a relapse, so it is the event column.
relapses = bc.Rate("data/aml.csv", waits="time", event="cens", unit="weeks", per="year")
fit = bc.fit(relapses, sampler="nuts", seed=1)
publish(fit, "aml", "Relapses of acute myelogenous leukaemia")
