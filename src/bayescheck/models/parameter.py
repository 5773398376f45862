"""A parameter with a prior of its own, and that prior in PyMC."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Beta, Distribution, Truncated
from bayescheck.core.priors import Chosen

POSITIVE_LINE = (0.0, inf)


@dataclass(frozen=True)
class Parameter:
    """One that is positive, or a share. With `power` 2, its prior is on its square.

    Its coordinate is its log above the lower of its `bounds`, or its logit between the two.
    """

    name: str
    chosen: Chosen[Any]
    power: int = 1
    bounds: tuple[float, float] = POSITIVE_LINE

    def log_density(self, values: Floats) -> Floats:
        jacobian = self.power * values ** (self.power - 1)
        return self.log_stated_density(values) + np.log(jacobian)

    def log_stated_density(self, values: Floats) -> Floats:
        """On the scale that the prior was stated on."""
        return self.chosen.prior.log_density(values**self.power)

    def constrained(self, s: Floats) -> Floats:
        lower, upper = self.bounds
        return lower + (np.exp(s) if upper == inf else (upper - lower) * special.expit(s))

    def unconstrained(self, values: Floats | float) -> Floats:
        lower, upper = self.bounds
        above = np.subtract(values, lower)
        return np.log(above) if upper == inf else special.logit(above / (upper - lower))

    def unconstrained_logp(self, s: Floats) -> Floats:
        (lower, upper), prior = self.bounds, self.chosen.prior
        if self.bounds == POSITIVE_LINE or isinstance(prior, Beta):
            return prior.unconstrained_logp(self.power * s) + log(self.power)
        stretch = s if upper == inf else log(upper - lower) + s + 2 * special.log_expit(-s)
        return prior.log_density(self.constrained(s)) + stretch

    def quantile(self, p: Floats | float) -> Floats:
        return np.clip(self.chosen.prior.quantile(p), 1e-100, 1e100) ** (1 / self.power)

    @cached_property
    def median(self) -> float:
        return float(self.quantile(0.5))

    @property
    def walled(self) -> bool:
        """Whether its prior ends where its coordinate goes on."""
        return bool(self.chosen.prior.support[1] < self.bounds[1])

    def near(self, guess: float) -> float:
        """The coordinate of a guess; or of the prior's median, if that rules the guess out."""
        lower, upper = np.power(self.chosen.prior.support, 1 / self.power)
        return float(self.unconstrained(guess if lower < guess < upper else self.median))

    def in_pymc(self, key: str) -> Any:
        return prior_in_pymc(self.chosen.prior, key, self.power)


def prior_in_pymc(prior: Distribution, key: str, power: int = 1) -> Any:
    """Its numbers are data rather than constants, so that others reuse the compiled code."""
    import pymc as pm

    whole = prior.whole if isinstance(prior, Truncated) else prior
    family, *keywords = whole.in_pymc
    pairs = zip(keywords, whole.parameters.values(), strict=True)
    numbers = [pm.Data(f"{key}: {keyword}", float(value)) for keyword, value in pairs]

    def distribution(*values: Any) -> Any:
        uncut = getattr(pm, family).dist(**dict(zip(keywords, values, strict=False)))
        ends = (end if np.isfinite(end) else None for end in prior.support)
        return uncut if whole is prior else pm.Truncated.dist(uncut, *ends)

    if power == 1:
        return pm.modelcontext(None).register_rv(distribution(*numbers), key)

    def root(*values: Any) -> Any:
        return pm.math.sqrt(distribution(*values))

    return pm.CustomDist(
        key, *numbers, dist=root, default_transform=pm.distributions.transforms.log
    )
