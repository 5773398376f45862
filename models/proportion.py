"""A proportion, from successes in independent trials."""

import pymc as pm


def model(successes=17, trials=24, a=5, b=5) -> pm.Model:
    """The prior is beta(a, b), so the posterior is beta(a + successes, b + failures)."""
    with pm.Model() as proportion:
        theta = pm.Beta("theta", alpha=a, beta=b)
        pm.Binomial("successes", n=trials, p=theta, observed=successes)
    return proportion
