"""Random hierarchical and latent-state models, on simulated data.

Each is written in PyMC with all its effects and states, in the centred form that is hard to sample.
It is written again with those integrated out, by a textbook formula or a plain sum, as a density of
two parameters on a grid. That, and the mean of one effect or state, judge the fit.
"""

from collections.abc import Callable

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from scipy import special, stats

from benchmarks.hard_models import Hard, even, stretched
from benchmarks.outcomes import spread

SIDE = 120  # cells along each side of a grid
CHANCES = special.expit(even(-14, 14, 2 * SIDE))


def logs(lowest: float, highest: float, cells: int = 2 * SIDE) -> np.ndarray:
    return np.geomspace(lowest, highest, cells + 1)


def normal_groups(rng: Generator) -> Hard:
    """A meta-analysis, whose true sd between the studies is often near zero."""
    count, unit = int(spread(rng, 5, 60)), spread(rng, 0.01, 100)
    errors = unit * np.exp(rng.normal(0, 0.5, count))
    y = rng.normal(unit, np.hypot(errors, unit * spread(rng, 0.02, 5)))
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 10 * unit), pm.HalfCauchy("tau", 2 * unit)
        pm.Normal("y", pm.Normal("theta", mu, tau, shape=count), errors, observed=y)

    def logp(mu, tau):
        rows = sum(
            stats.norm.logpdf(v, mu, np.hypot(tau, e)) for v, e in zip(y, errors, strict=True)
        )
        return (
            rows + stats.norm.logpdf(mu, 0, 10 * unit) + stats.halfcauchy.logpdf(tau, 0, 2 * unit)
        )

    def first(mu, tau):
        return mu + (y[0] - mu) * tau**2 / (tau**2 + errors[0] ** 2)

    middle = np.average(y, weights=errors**-2)
    edges = {"mu": middle + stretched(unit / 10, 2 * SIDE, 7), "tau": unit * logs(1e-5, 1e3)}
    return Hard(model, edges, logp, {"theta[0]": first})


def conjugate_groups(rng: Generator) -> Hard:
    """Beta chances of binomial counts, or gamma rates of Poisson ones."""
    count, a = int(spread(rng, 5, 40)), spread(rng, 0.7, 10)
    n, binomial = rng.integers(1, spread(rng, 5, 200), count), rng.random() < 0.5
    y = (
        rng.binomial(n, rng.beta(a, 4, count))
        if binomial
        else rng.poisson(n * rng.gamma(a, 0.25, count))
    )
    with pm.Model() as model:
        shapes = pm.Gamma("a", 2, 0.3), pm.Gamma("b", 2, 0.3)
        if binomial:
            pm.Binomial("y", n, pm.Beta("theta", *shapes, shape=count), observed=y)
        else:
            pm.Poisson("y", n * pm.Gamma("theta", *shapes, shape=count), observed=y)

    def logp(a, b):
        rows = (
            stats.betabinom.logpmf(k, m, a, b)
            if binomial
            else stats.nbinom.logpmf(k, a, b / (b + m))
            for k, m in zip(y, n, strict=True)
        )
        return sum(rows) + np.log(a * b) - 0.3 * (a + b)

    def first(a, b):
        return (a + y[0]) / (binomial * a + b + n[0])

    return Hard(model, dict.fromkeys("ab", logs(0.01, 120)), logp, {"theta[0]": first})


def other_groups(rng: Generator) -> Hard:
    """Normal or Student-t effects on the log odds, or on the log rate."""
    count, df, binomial = int(spread(rng, 5, 25)), rng.choice([4, np.inf]), rng.random() < 0.5
    n = rng.integers(1, spread(rng, 3, 30), count)
    eta = rng.normal(-0.5, spread(rng, 0.05, 1), count)
    y = rng.binomial(n, special.expit(eta)) if binomial else rng.poisson(n * np.exp(eta))
    with pm.Model() as model:
        given = {"mu": pm.Normal("mu", 0, 1), "sigma": pm.HalfNormal("tau", 1), "shape": count}
        theta = pm.StudentT("theta", df, **given) if df == 4 else pm.Normal("theta", **given)
        if binomial:
            pm.Binomial("y", n, logit_p=theta, observed=y)
        else:
            pm.Poisson("y", n * pt.exp(theta), observed=y)

    cells = even(-12, 12, 1200)
    effects = (cells[1:] + cells[:-1])[:, None] / 2
    likelihoods = (
        stats.binom.pmf(y, n, special.expit(effects))
        if binomial
        else stats.poisson.pmf(y, n * np.exp(effects))
    )
    cdf = special.ndtr if df > 4 else lambda t: 0.5 + t * (t**2 + 6) / (t**2 + 4) ** 1.5 / 2

    def integrals(values, mu, tau):
        return np.array([np.diff(cdf((cells - m) / tau.T)) @ values for m in mu])

    def logp(mu, tau):
        return np.log(integrals(likelihoods, mu, tau)).sum(axis=2) - (mu**2 + tau**2) / 2

    def first(mu, tau):
        both = integrals(likelihoods[:, :1] * effects ** [0, 1], mu, tau)
        return both[..., 1] / both[..., 0]

    edges = {"mu": even(-4, 3, 2 * SIDE), "tau": even(0, 5, 2 * SIDE)}
    return Hard(model, edges, logp, {"theta[0]": first}, refined=False)


def gaussian_chain(rng: Generator) -> Hard:
    """A level that wanders, or returns to zero, seen with noise. Kalman's filter integrates it."""
    count, rho = int(spread(rng, 8, 150)), rng.choice([1, 0.9, 0.5])
    level, wander = np.zeros(count), spread(rng, 0.05, 2)
    for t in range(count):
        level[t] = rho * level[t - 1] + rng.normal(0, wander)
    y = rng.normal(level, spread(rng, 0.1, 2))
    with pm.Model() as model:
        step, noise = pm.HalfNormal("step", 2), pm.HalfNormal("noise", 2)
        x = pm.AR("x", [rho], step, init_dist=pm.Normal.dist(0, 3), shape=count)
        pm.Normal("y", x, noise, observed=y)

    def filtered(step, noise):
        mean, variance, total = 0.0, 9.0, -(step**2 + noise**2) / 8
        for value in y:
            ahead = variance + noise**2
            total = total - (np.log(ahead) + (value - mean) ** 2 / ahead) / 2
            last = mean + (value - mean) * variance / ahead
            mean, variance = rho * last, rho**2 * variance * noise**2 / ahead + step**2
        return total, last

    edges = dict.fromkeys(["step", "noise"], logs(1e-5, 12))
    last = {f"x[{count - 1}]": lambda *both: filtered(*both)[1]}
    return Hard(model, edges, lambda *both: filtered(*both)[0], last)


def latent_counts(rng: Generator) -> Hard:
    """Occupancy, or an N-mixture: whether, or how many, animals are at sites that are revisited."""
    sites, visits, occupancy = int(spread(rng, 6, 60)), rng.integers(3, 6), rng.random() < 0.5
    there = (
        rng.random(sites) < rng.uniform(0.2, 0.9)
        if occupancy
        else rng.poisson(spread(rng, 0.5, 6), sites)
    )
    there[0] = 0
    y = rng.binomial(there, rng.uniform(0.2, 0.8), (visits, sites))
    with pm.Model() as model:
        start = {"shape": sites, "initval": y.max(axis=0)}
        if occupancy:
            n = pm.Bernoulli("n", pm.Beta("mean", 1, 1), **start)
        else:
            n = pm.Poisson("n", pm.Gamma("mean", 2, 0.5), **start)
        pm.Binomial("y", n, pm.Beta("p", 2, 2), observed=y)

    counts = np.arange(2 if occupancy else 120)

    def joint(mean, p, seen):
        """By count."""
        prior = stats.bernoulli(mean) if occupancy else stats.poisson(mean)
        return prior.pmf(counts), stats.binom.pmf(seen[:, None, None], counts, p.T).prod(axis=0).T

    def logp(mean, p):
        rows = sum(np.log(np.matmul(*joint(mean, p, seen))) for seen in y.T)
        return rows + np.log(p * (1 - p)) + (0 if occupancy else np.log(mean) - mean / 2)

    def first(mean, p):
        prior, likelihood = joint(mean, p, y[:, 0])
        return (prior * counts) @ likelihood / (prior @ likelihood)

    edges = {"mean": CHANCES if occupancy else logs(0.005, 60), "p": CHANCES}
    return Hard(model, edges, logp, {"n[0]": first})


def regimes(rng: Generator) -> Hard:
    """Counts at a low rate and a high one: in a Markov chain, or before and after a change."""
    count, stay, markov = int(spread(rng, 8, 80)), rng.uniform(0.7, 0.95), rng.random() < 0.5
    switches = rng.random(count) > stay if markov else np.arange(count) == rng.integers(count)
    y = rng.poisson(np.array([2, spread(rng, 2, 10)])[switches.cumsum() % 2])
    moves = np.array([[stay, 1 - stay], [1 - stay, stay]])
    with pm.Model() as model:
        low, high = pm.Gamma("low", 4, 2), pm.Gamma("high", 4, 0.7)
        if markov:
            z = pm.Bernoulli("z", 0.5, shape=count)
            pm.Potential("moves", pt.as_tensor(np.log(moves))[z[:-1], z[1:]])
        else:
            z = np.arange(count) >= pm.DiscreteUniform("change", 0, count)
        pm.Poisson("y", pt.where(z, high, low), observed=y)

    def summed(low, high):
        """The log likelihood, and the mean of the last state or of the change."""
        rates = np.stack(np.broadcast_arrays(low, high), axis=-1)
        if not markov:
            before = np.append(0, y.cumsum()) * np.log(low / high)[..., None]
            by_change = before - np.arange(count + 1) * (low - high)[..., None]
            total = special.logsumexp(by_change, -1) + y.sum() * np.log(high) - count * high
            return total, special.softmax(by_change, -1) @ np.arange(count + 1)
        shares, total = np.full(2, 0.5), 0
        for value in y:
            shares = shares @ moves * rates**value * np.exp(-rates)
            total, shares = total + np.log(shares.sum(-1)), shares / shares.sum(-1, keepdims=True)
        return total, shares[..., 1]

    def logp(low, high):
        return summed(low, high)[0] + 3 * np.log(low * high) - 2 * low - 0.7 * high

    state = {f"z[{count - 1}]" if markov else "change": lambda *both: summed(*both)[1]}
    return Hard(model, dict.fromkeys(["low", "high"], logs(0.02, 40)), logp, state, refined=False)


LATENT_MODELS: dict[str, Callable[[Generator], Hard]] = {
    "normal groups": normal_groups,
    "beta and gamma groups": conjugate_groups,
    "logit and log groups": other_groups,
    "Gaussian chains": gaussian_chain,
    "occupancy and N-mixture": latent_counts,
    "Markov chains and change points": regimes,
}
