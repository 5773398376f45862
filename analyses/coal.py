"""Did coal-mining disasters come at a steady rate? A right answer to a wrong model."""

import bayescheck as bc
from analyses.publish import publish

disasters = bc.Rate("data/coal.csv", times="date", unit="years")
fit = bc.fit(disasters, sampler="nuts", seed=1)
publish(fit, "coal", "Coal-mining disasters, 1851 to 1962", fits=False)
