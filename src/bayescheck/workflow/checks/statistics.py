"""Predictive checks: the data against replicates simulated from the fitted model."""

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core.arrays import Floats, Integers
from bayescheck.report.exhibits import Chart, Check, Layer
from bayescheck.core.estimates import significant

REPLICATES = 1000
ALARM = 0.005  # the chance that a check fails a model that is right
# Replicating row by row is dear, so it takes a sample of rows, and the fewest replicates
# among which a value can be as rare as ALARM.
MOST_ROWS = 1000
ROW_REPLICATES = 400


def some_draws(draws: Floats, rng: np.random.Generator, count: int = REPLICATES) -> Floats:
    return draws[rng.integers(len(draws), size=count)]


def some_rows(count: int, rng: np.random.Generator, most: int = MOST_ROWS) -> Integers:
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))


def tails(observed: Floats | float, replicated: Floats) -> tuple[float, float]:
    """The shares of replicates that are at most, and at least, the observed value."""
    low, high = np.sum(replicated <= observed), np.sum(replicated >= observed)
    return float(low + 1) / (len(replicated) + 1), float(high + 1) / (len(replicated) + 1)


def envelope(
    x: ArrayLike, observed: Floats, replicated: Floats, marks: str = "line"
) -> list[Layer]:
    """The data over the band that holds 95% of the replicates (replicate, x)."""
    lower, upper = np.quantile(replicated, [0.025, 0.975], axis=0)
    return [
        Layer("band", "posterior", x, lower, upper, "95% of simulated data"),
        Layer("points" if marks == "points" else "line", "data", x, observed, label="the data"),
    ]


def worst_gap(observed: Floats, replicated: Floats, alarm: float = ALARM) -> tuple[int, int]:
    """The side on which a curve strays, as in `strays`, and the place where it is furthest out."""
    curves = np.vstack([observed, replicated])
    gaps = (curves - curves.mean(axis=0)) / np.maximum(curves.std(axis=0), 1e-150)
    widest, place = np.abs(gaps).max(axis=1), int(np.abs(gaps[0]).argmax())
    strayed = tails(widest[0], widest[1:])[1] <= alarm
    return int(np.sign(gaps[0, place])) if strayed else 0, place


def strays(observed: Floats, replicated: Floats) -> int:
    """+1 or -1 if a curve leaves its replicates, above or below, by more than chance; else 0."""
    return worst_gap(observed, replicated)[0]


def total_check(observed: float, replicated: Floats, noun: str) -> Check:
    """Whether the posterior predicts the total that it was fitted to. A firm prior may not."""
    lower, upper = np.quantile(replicated, [0.025, 0.975], method="nearest")
    passed = min(tails(observed, replicated)) > ALARM / 2
    sentence = (
        f"A repeat of the study would see {lower:,.0f} to {upper:,.0f} {noun} (95%); "
        f"the data have {observed:,.0f}."
    )
    if not passed:
        sentence += " The prior holds the posterior away from the data: reconsider it."
    width = max(np.ceil(np.ptp(replicated) / 40), 1)
    bins, counts = np.unique(replicated // width, return_counts=True)
    centres = (bins + 0.5) * width - 0.5
    layers = [
        Layer("bars", "posterior", centres, counts / counts.sum(), label="simulated data"),
        Layer("rules", "data", [observed], label="the data"),
    ]
    return Check(passed, sentence, [Chart(f"Total {noun}", noun, "share of repeats", layers)])


def dispersion_check(
    observed: Floats, replicated: Floats, means: Floats, variances: Floats, advice: str
) -> Check:
    """Whether counts scatter about their means as the model says. Arrays are (replicate, row)."""

    def scatter(counts: Floats) -> Floats:
        return ((counts - means) ** 2 / np.maximum(variances, 1e-150)).mean(axis=1)

    seen, simulated = scatter(observed), scatter(replicated)
    low, high = tails(seen, simulated)
    ratio = f"{significant(np.median(seen) / max(np.median(simulated), 1e-300), 2)} times"
    if high <= ALARM / 2:
        sentence = f"The counts are overdispersed: they vary {ratio} as much as the model allows, "
        sentence += f"so its intervals are too narrow. {advice}"
    elif low <= ALARM / 2:
        sentence = f"The counts are underdispersed: they vary {ratio} as much as the model expects."
    else:
        sentence = "The counts vary about as much as the model expects."
    layers = envelope(*_distributions(observed, replicated))
    chart = Chart("Spread of the counts", "count", "share of rows at or below", layers)
    return Check(min(low, high) > ALARM / 2, sentence, [chart])


def distribution_check(observed: Floats, replicated: Floats, name: str, advice: str = "") -> Check:
    """Whether the values are distributed as their replicates (replicate, row) are."""
    x, curve, curves = _distributions(observed, replicated)
    # The body has a test of its own, since a stray value in the tails can outweigh it.
    body = np.abs(curves.mean(axis=0) - 0.5) < 0.48
    parts = [part for part in (np.ones_like(body), body) if part.any()]
    passed = not any(worst_gap(curve[part], curves[:, part], ALARM / 2)[0] for part in parts)
    sentence = f"The distribution of {name} looks like the model's."
    if not passed:
        sentence = f"The model does not reproduce the distribution of {name}. {advice}".strip()
    chart = Chart(f"Distribution of {name}", name, "share at or below", envelope(x, curve, curves))
    return Check(passed, sentence, [chart])


def _distributions(observed: Floats, replicated: Floats) -> tuple[Floats, Floats, Floats]:
    """A grid, and on it the distribution functions of the data and of each replicate.

    Data that depend on the parameters, as residuals do, have a row for each draw, and are averaged.
    """
    pooled = np.append(replicated[:20], np.atleast_2d(observed)[0])
    lowest, highest = np.quantile(pooled, [0.001, 0.999], method="nearest")
    x = np.linspace(lowest, highest, 80)
    if (pooled == np.round(pooled)).all():
        x = np.unique(np.round(x))
    rows = np.sort(np.vstack([observed, replicated]), axis=1)
    curves = np.array([row.searchsorted(x, "right") for row in rows]) / rows.shape[1]
    return x, curves[: -len(replicated)].mean(axis=0), curves[-len(replicated) :]
