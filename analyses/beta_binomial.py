"""How much does the prior matter to 17 successes in 24 trials?"""

import bayescheck as bc
from analyses.publish import publish
from bayescheck.report.pictures import curves

PRIORS = [bc.Beta(5, 5), bc.Beta(10, 3), bc.Beta(3, 10), bc.Beta(100, 30)]

problems = [bc.Proportion(successes=17, out_of=24, prior=prior) for prior in PRIORS]
titles = [
    f"Beta({prior.a:g}, {prior.b:g}) to Beta({problem.posterior.a:g}, {problem.posterior.b:g})"
    for prior, problem in zip(PRIORS, problems, strict=True)
]
panels = bc.Exhibit(
    "Four priors",
    "A Beta(a, b) prior acts as a successes and b failures already seen.",
    [curves(problem, title=title) for problem, title in zip(problems, titles, strict=True)],
)

for number in (3, 2, 1, 0):
    fit = bc.fit(problems[number], sampler="nuts", seed=1)
    name = f"beta_binomial/prior_{number + 1}" if number else "beta_binomial"
    publish(fit if number else fit.showing(panels), name, f"17 of 24: {titles[number]}")
