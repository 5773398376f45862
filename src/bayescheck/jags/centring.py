"""Coordinates for a group of normal effects that suit it whether its data is weak or strong.

Let x ~ normal(mu, precision w), and let the data on x be worth one observation h/q of precision q.
Given mu and w, x then has precision w + q and mean (w mu + h) / (w + q). Standardising by these
leaves no funnel. With q = 0 this is the non-centred form, and as q grows it becomes the centred.
It is a transform, so the posterior is the same whatever q and h are.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayescheck.core.arrays import Floats
from bayescheck.jags.edges import Value
from bayescheck.jags.functions import INTERPRETED

LEAST_GAIN = 0.02  # in nats for each effect; less is not worth compiling the model again


@dataclass(frozen=True, eq=False)
class Recentred(Transform):
    """The identity, until a sampler replaces it with the one `tuned` to a pilot run."""

    q: Floats | None = None
    h: Floats | None = None
    name = "recentred"
    ndim_supp = 0

    def _moments(self, *inputs: Value) -> tuple[Value, Value]:
        if self.q is None:
            return 0.0, 1.0
        mu, w = inputs[-2], inputs[-1] ** -2
        return (w * mu + self.h) / (w + self.q), (w + self.q) ** -0.5

    def forward(self, value: Value, *inputs: Value) -> Value:
        mean, sd = self._moments(*inputs)
        return (value - mean) / sd

    def backward(self, value: Value, *inputs: Value) -> Value:
        mean, sd = self._moments(*inputs)
        return mean + sd * value

    def log_jac_det(self, value: Value, *inputs: Value) -> Value:
        return pt.zeros_like(value) + pt.log(self._moments(*inputs)[1])

    def tuned(self, variable: Value, draws: Mapping[Value, Floats]) -> Recentred:
        """Fit q and h to draws of the free variables: q on a grid, and h in closed form."""
        x, (mu, w) = draws[variable], _parameters(variable, draws)
        centred = least = np.log(x.var(axis=0) + 1e-300)
        typical = np.broadcast_to(np.median(w, axis=0), least.shape)
        best = 1e4 * typical * np.stack([np.ones_like(least), x.mean(axis=0)])
        for ratio in np.logspace(-7, 3, 31):
            precision = w + (q := ratio * typical)
            h = (x - w * mu / precision).sum(axis=0) / (1 / precision).sum(axis=0)
            # An observation of precision q lies within about 3 / sqrt(q) of x; more is noise.
            h = h.clip(*(q * x.mean(axis=0) + side * 3 * np.sqrt(q) for side in (-1, 1)))
            z = (x - (w * mu + h) / precision) * np.sqrt(precision)
            loss = np.log(z.var(axis=0) + 1e-300) - np.log(precision).mean(axis=0)
            best, least = np.where(loss < least, [q, h], best), np.minimum(loss, least)
        return Recentred(*best) if (centred - least).mean() / 2 > LEAST_GAIN else self


def _parameters(variable: Value, draws: Mapping[Value, Floats]) -> tuple[Floats, Floats]:
    """The mean and precision of a normal variable in each draw."""
    inputs, outputs = list(draws), variable.owner.inputs[-2:]
    evaluate = pm.compile(inputs, outputs, mode=INTERPRETED, on_unused_input="ignore")
    points = zip(*draws.values(), strict=True)
    mu, sigma = map(np.array, zip(*(evaluate(*point) for point in points), strict=True))
    return mu, sigma**-2
