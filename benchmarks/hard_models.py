"""Random models of one or two parameters that are hard to sample, on simulated data.

Each is written twice: in PyMC, and as a SciPy log density on a plain dense grid, which judges the
fit. The grid shares no code with bayescheck.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pymc as pm
from arviz_stats.base import array_stats
from numpy.random import Generator
from scipy import ndimage, special, stats

import bayescheck as bc
from benchmarks.outcomes import spread

LINE, SIDE = 150_000, 800  # cells of a grid in one dimension, and along each side in two
SLACK = 5  # Monte Carlo errors by which a right answer may differ from the grid's


@dataclass(frozen=True)
class Hard:
    model: pm.Model
    edges: Mapping[str, np.ndarray]  # of the cells, by parameter
    logp: Callable[..., np.ndarray]  # of the parameters in that order, broadcast together
    # Of other unknowns, given the parameters.
    means: Mapping[str, Callable[..., np.ndarray]] = field(default_factory=dict)
    refined: bool = True

    def _cells(self) -> list[np.ndarray]:
        """The ends of each parameter's. A first pass drops the empty and cuts the heavy finer."""
        cells = [np.column_stack([edges[:-1], edges[1:]]) for edges in self.edges.values()]
        if not self.refined:
            return cells
        finer = []
        for own, mass in zip(cells, _margins(self._masses(cells)), strict=True):
            near = ndimage.maximum_filter1d(mass, 5)
            parts = np.select([near > 0.004, near > 1e-12], [8, 1], 0)
            place = np.arange(parts.sum()) - (parts.cumsum() - parts).repeat(parts)
            widths = np.diff(own).repeat(parts) / parts.repeat(parts)
            lower = own[:, 0].repeat(parts) + place * widths
            finer.append(np.column_stack([lower, lower + widths]))
        return finer

    def _masses(self, cells: list[np.ndarray]) -> np.ndarray:
        sizes = sum(np.ix_(*(np.log(np.diff(own)[:, 0]) for own in cells)))
        return special.softmax(self.logp(*_middles(cells)) + sizes)

    @np.errstate(all="ignore")
    def is_right(self, fit: bc.Fit) -> bool:
        """Whether the draws match the grid at each percentile, at 2.5% and 97.5%, and in means."""
        shares = np.append(np.arange(2, 99) / 100, [0.025, 0.975])
        masses = self._masses(cells := self._cells())
        for name, own, mass in zip(self.edges, cells, _margins(masses), strict=True):
            below = np.column_stack([mass.cumsum() - mass, mass.cumsum()])
            ess = min(fit.mcmc[name].ess_bulk, fit.mcmc[name].ess_tail)
            found = np.interp(np.quantile(fit.chains(name), shares), own.ravel(), below.ravel())
            if not (np.abs(found - shares) < SLACK * np.sqrt(shares * (1 - shares) / ess)).all():
                return False
        for name, given in self.means.items():
            draws, mean = fit.chains(name), np.nansum(masses * given(*_middles(cells)))
            # A state that is rarely seen has a count's error, which its own draws understate.
            error = np.fmax(array_stats.mcse(draws), 0) + 3 / draws.size
            if not abs(draws.mean() - mean) < SLACK * error:
                return False
        return True


def _middles(cells: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    return np.ix_(*(own.mean(axis=1) for own in cells))


def _margins(masses: np.ndarray) -> list[np.ndarray]:
    return [masses] if masses.ndim == 1 else [masses.sum(axis=1), masses.sum(axis=0)]


def even(lower: float, upper: float, cells: int) -> np.ndarray:
    return np.linspace(lower, upper, cells + 1)


def stretched(scale: float, cells: int, reach: float = 20) -> np.ndarray:
    """Even near 0, and then ever wider, for heavy tails."""
    return scale * np.sinh(even(-reach, reach, cells))


def periodic(rng: Generator) -> Hard:
    """A frequency, alone or with an amplitude or a phase."""
    kind, rows, noise = rng.integers(3), int(spread(rng, 4, 40)), spread(rng, 0.2, 1)
    t = rng.uniform(0, spread(rng, 5, 60 if kind else 300), rows)
    y = np.sin(rng.uniform(0.2, 9.8) * t) + rng.normal(0, noise, rows)
    prior = [stats.uniform(0, 10), stats.halfnorm(0, 8), stats.norm(2, 5)][which := rng.integers(3)]
    with pm.Model() as model:
        w = [pm.Uniform, pm.HalfNormal, pm.Normal][which]("w", *[(0, 10), (8,), (2, 5)][which])
        size = pm.Normal("size", 0.5, 1) if kind == 1 else 1
        phase = pm.Uniform("phase", -np.pi, np.pi) if kind == 2 else 0
        pm.Normal("y", size * pm.math.sin(w * t + phase), noise, observed=y)

    def logp(w, other=None):
        sines, cosines = np.sin(w[..., None] * t), np.cos(w[..., None] * t) if kind == 2 else 0 * t
        a, b = [(1, 0), (other, 0)][kind] if kind < 2 else (np.cos(other), np.sin(other))
        squares = a**2 * np.vecdot(sines, sines) + b**2 * np.vecdot(cosines, cosines)
        squares = (
            squares
            + 2 * a * b * np.vecdot(sines, cosines)
            - 2 * (a * (sines @ y) + b * (cosines @ y))
        )
        return (
            prior.logpdf(w) - squares / noise**2 / 2 - ((other - 0.5) ** 2 / 2 if kind == 1 else 0)
        )

    ends = [(0, 10), (0, 45), (-25, 30)][which]
    others = [{}, {"size": even(-5, 5, 200)}, {"phase": even(-np.pi, np.pi, 200)}][kind]
    return Hard(model, {"w": even(*ends, 30_000 if kind else LINE), **others}, logp)


def clustered(rng: Generator) -> Hard:
    """A Student-t location for data in far clusters, with its scale known or not; or two means."""
    kind, df, scale = rng.integers(3), rng.choice([1, 2, 4, 10]), spread(rng, 0.01, 10)
    reach = scale * spread(rng, 5, 30 if kind else 500)
    centres = rng.uniform(-reach, reach, rng.integers(2, 5))
    y = centres.repeat(rng.integers(1, 4, len(centres)))
    y, sd = y + rng.normal(0, scale / 2, len(y)), reach * spread(rng, 0.5, 20)
    with pm.Model() as model:
        x = pm.Normal("x", 0, sd)
        if kind == 2:
            means = pm.math.stack([x, pm.Normal("other", 0, sd)])
            pm.NormalMixture("y", [0.4, 0.6], means, 3 * scale, observed=y)
        else:
            sigma = pm.LogNormal("sigma", np.log(scale), 0.5) if kind else scale
            pm.StudentT("y", nu=df, mu=x, sigma=sigma, observed=y)

    def location(x, sigma=scale):
        rows = sum(-np.log(sigma) - (df + 1) / 2 * np.log1p(((v - x) / sigma) ** 2 / df) for v in y)
        return rows + stats.norm(0, sd).logpdf(x) + stats.lognorm(0.5, scale=scale).logpdf(sigma)

    def mixture(x, other):
        def part(mean, share, value):
            return np.log(share) + stats.norm(value, 3 * scale).logpdf(mean)

        rows = sum(np.logaddexp(part(x, 0.4, v), part(other, 0.6, v)) for v in y)
        return rows + stats.norm(0, sd).logpdf(x) + stats.norm(0, sd).logpdf(other)

    axis = stretched(reach, [LINE, 4 * SIDE, SIDE][kind], np.arcsinh(1 + 6 * sd / reach))
    others = [{}, {"sigma": scale * np.exp(even(-4, 6, 300))}, {"other": axis}][kind]
    return Hard(model, {"x": axis, **others}, mixture if kind == 2 else location)


def polynomial(rng: Generator) -> Hard:
    """The data give a polynomial's value: several roots, or a ridge that bends or closes."""
    if rng.random() < 0.5:
        sd = spread(rng, 0.1, 1000)
        roots = rng.uniform(-1.5 * sd, 1.5 * sd, rng.integers(2, 5))
        slopes = np.abs(np.polyval(np.polyder(np.poly(roots)), roots))
        noise = slopes.max() * sd * spread(rng, 1e-4, 0.05)
        with pm.Model() as model:
            x = pm.Normal("x", 0, sd)
            pm.Normal("y", pm.math.prod(x - roots), noise, observed=0.0)

        def line(x):
            return stats.norm.logpdf(x / sd) + stats.norm.logpdf(
                np.prod(x[:, None] - roots, 1) / noise
            )

        return Hard(model, {"x": even(-5 * sd, 5 * sd, LINE)}, line)
    shapes = [
        lambda a, b: a * b,
        lambda a, b: a**2 + b**2,
        lambda a, b: b - a**2,
        lambda a, b: a**3 - 2 * a - b,
    ]
    shape, noise = shapes[rng.integers(4)], spread(rng, 0.05, 1)
    lean, y = rng.uniform(-0.5, 0.5), shape(*rng.normal(size=2))
    with pm.Model() as model:
        pm.Normal("y", shape(pm.Normal("a", lean), pm.Normal("b")), noise, observed=y)

    def plane(a, b):
        return -((a - lean) ** 2 + b**2 + ((shape(a, b) - y) / noise) ** 2) / 2

    reach = 6 + abs(y)
    return Hard(model, dict.fromkeys("ab", even(-reach, reach, 2 * SIDE)), plane)


def heavy_tailed(rng: Generator) -> Hard:
    """A Student-t prior, with no data, with a few far from it, or with their scale unknown too."""
    kind, df, scale = rng.integers(3), spread(rng, 0.7, 4), spread(rng, 0.01, 100)
    far = scale * spread(rng, 0.1, 5 if kind == 2 else 300)
    y, data_df = rng.normal(far, scale, rng.integers(1, 3)), rng.choice([1, 2, 5])
    with pm.Model() as model:
        x = pm.StudentT("x", nu=df, mu=0, sigma=scale)
        sigma = pm.HalfCauchy("sigma", scale) if kind == 2 else scale
        if kind:
            pm.StudentT("y", nu=data_df, mu=x, sigma=sigma, observed=y)

    def logp(x, sigma=scale):
        rows = (
            -np.log(sigma) - (data_df + 1) / 2 * np.log1p(((v - x) / sigma) ** 2 / data_df)
            for v in y
        )
        prior = stats.t(df, 0, scale).logpdf(x) + stats.halfcauchy(0, scale).logpdf(sigma)
        return prior + (sum(rows) if kind else 0)

    if kind < 2:
        return Hard(model, {"x": stretched(scale, LINE)}, logp)
    around = y[0] + stretched(scale / 1000, 8 * SIDE)
    return Hard(model, {"x": around, "sigma": scale * np.exp(even(-9, 12, 300))}, logp)


def bounded(rng: Generator) -> Hard:
    """A posterior that piles up at its bound, at a wall that the data put up, or at a kink."""
    kind, scale = rng.integers(5), spread(rng, 0.01, 100)
    y = scale * rng.uniform(0.2, 1, int(spread(rng, 2, 40)))
    a, b, n = spread(rng, 0.2, 3), spread(rng, 0.5, 3), len(y)
    with pm.Model() as model:
        if kind == 0:
            pm.Binomial("y", n, pm.Beta("p", a, b), observed=0)
        elif kind == 1:
            pm.Uniform("y", 0, pm.Exponential("top", scale=2 * scale), observed=y)
        elif kind == 2:
            pm.Laplace("y", pm.Uniform("x", 0, scale * a / 2), scale / 10, observed=y)
        elif kind == 3:
            low = pm.Normal("low", 0, scale, initval=0)
            pm.Uniform("y", low, pm.Normal("top", scale, scale), observed=y)
        else:
            start = pm.Uniform("start", -scale, scale)
            rate = pm.Gamma("rate", 2, scale)
            pm.Potential("y", pm.logp(pm.Exponential.dist(rate), y - start))

    def beyond(wall: float, sign: int, cells: int, reach: float = 7) -> np.ndarray:
        return wall + sign * scale * np.append(0, np.geomspace(1e-6, reach, cells))[::sign]

    def ends(low, top):
        return -n * np.log(top - low) - (low**2 + (top - scale) ** 2) / scale**2 / 2

    def shifted(start, rate):
        return (n + 1) * np.log(rate) - rate * (scale + y.sum() - n * start)

    starts = beyond(y.min(), -1, SIDE, 1 + y.min() / scale)
    grids = [
        ({"p": special.expit(even(-100, 20, LINE))}, stats.beta(a, b + n).logpdf),
        ({"top": beyond(y.max(), 1, LINE, 40)}, lambda top: -n * np.log(top) - top / scale / 2),
        ({"x": even(0, scale * a / 2, LINE)}, lambda x: -10 * sum(abs(v - x) for v in y) / scale),
        ({"low": beyond(y.min(), -1, SIDE), "top": beyond(y.max(), 1, SIDE)}, ends),
        ({"start": starts, "rate": np.exp(even(-7, 5, SIDE)) / scale}, shifted),
    ]
    return Hard(model, *grids[kind])


HARD_MODELS: dict[str, Callable[[Generator], Hard]] = {
    "periodic": periodic,
    "clustered": clustered,
    "polynomial": polynomial,
    "heavy-tailed": heavy_tailed,
    "bounded": bounded,
}
