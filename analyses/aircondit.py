"""How often does an airliner's air conditioning fail?"""

import bayescheck as bc
from analyses.publish import publish

failures = bc.Rate("data/aircondit.csv", waits="hours", unit="hours")
fit = bc.fit(failures, sampler="nuts", seed=1)
publish(fit, "aircondit", "Air-conditioning failures in a Boeing 720", fits=True)
