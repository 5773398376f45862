"""Predictive checks of a regression. Each family picks those that suit it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.report.exhibits import Chart, Check
from bayescheck.problems import checks

BINS = 10
FITTED = "the fitted value"

type Pair = tuple[Floats, Floats]  # of the data, and of the replicates


@dataclass(frozen=True, eq=False)
class Replicates:
    """Some rows, and what the model makes of them at some draws, as arrays (replicate, row)."""

    subject: str
    y: Floats
    amounts: Floats  # of trials or exposure
    axes: Mapping[str, Floats]  # to look along: the fitted value, then numeric predictors
    means: Floats
    variances: Floats
    simulated: Floats

    @cached_property
    def residuals(self) -> Pair:
        """Of the data and of the replicates, in standard deviations."""
        sds = np.sqrt(self.variances).clip(1e-75)
        return (self.y - self.means) / sds, (self.simulated - self.means) / sds

    @cached_property
    def bins(self) -> dict[str, Floats]:
        """For each axis that varies, weights (row, bin) that average a stretch of it."""
        most = int(np.clip(len(self.y) // 4, 2, BINS))
        found = {}
        for name, axis in self.axes.items():
            edges = np.quantile(axis, np.arange(1, most) / most)
            places = np.searchsorted(edges, axis) + np.searchsorted(edges, axis, "right")
            members = places[:, None] == np.unique(places)
            if members.shape[1] > 1:
                found[name] = members / members.sum(axis=0)
        return found

    @cached_property
    def bends(self) -> dict[str, Floats]:
        """For each axis, a parabola less its best straight line, which the fit has taken up."""
        found = {}
        for name in (name for name, bins in self.bins.items() if bins.shape[1] > 2):
            axis = self.axes[name]
            line = np.vander((axis - axis.mean()) / axis.std(), 2)
            parabola = (np.searchsorted(np.sort(axis), axis) / len(axis) - 0.5) ** 2
            found[name] = parabola - line @ np.linalg.lstsq(line, parabola)[0]
        return found

    def along(self, values: Pair, scores: Pair, title: str, label: str) -> tuple[str, Chart]:
        """The axis, if any, along which the data stray; and the chart of that one.

        The averages of `values` in bins find a local fault, and `scores` find a gentle curve.
        """
        averages = [bins / (self.amounts @ bins).clip(1e-300) for bins in self.bins.values()]
        owners, weights = (
            [name for name, own in self.bins.items() for _ in own.T],
            np.hstack(averages),
        )
        seen, score = (np.atleast_2d(pair[0]).mean(axis=0) for pair in (values, scores))
        curve, curves = seen @ weights, values[1] @ weights
        side, place = checks.worst_gap(curve, curves, checks.ALARM / 2)
        name = owners[place if side else 0]
        if self.bends:
            bends = np.column_stack(list(self.bends.values()))
            bent, place = checks.worst_gap(score @ bends, scores[1] @ bends, checks.ALARM / 2)
            side, name = (bent, list(self.bends)[place]) if bent else (side, name)
        own = np.equal(owners, name)
        x = self.axes[name] @ self.bins[name]
        layers = checks.envelope(x, curve[own], curves[:, own], "points")
        return name if side else "", Chart(title, name.removeprefix("the "), label, layers)


def trend_check(replicates: Replicates, title: str, passed: str, failed: str) -> list[Check]:
    """Whether the outcome's average follows the model's, along the fit and each predictor."""
    if not replicates.bins:
        return []
    values = replicates.y, replicates.simulated
    name, chart = replicates.along(values, replicates.residuals, title, replicates.subject)
    term = "a square or an interaction" if name == FITTED else f"a curve in {name}"
    sentence = f"{failed} along {name}. Try adding {term}." if name else passed
    return [Check(not name, sentence, [chart])]


def mean_check(replicates: Replicates) -> list[Check]:
    passed = "The averages of the data follow the fitted means."
    return trend_check(replicates, "Averages", passed, "The data bend away from the fitted means")


def spread_check(replicates: Replicates) -> list[Check]:
    """Whether the residuals are equally large everywhere."""
    if not replicates.bins:
        return []
    seen, simulated = (abs(r) / abs(r).mean(axis=1, keepdims=True) for r in replicates.residuals)
    sizes = seen, simulated
    name, chart = replicates.along(sizes, sizes, "Spread", "relative size of the residuals")
    sentence = "The residuals have an even spread."
    if name:
        sentence = (
            f"The spread of the residuals changes along {name}, so some intervals are too narrow. "
            "Try the log of the outcome, or a family for counts."
        )
    return [Check(not name, sentence, [chart])]


def count_checks(replicates: Replicates, advice: str, rest: list[Check]) -> list[Check]:
    """Dispersion, then the rest: too much scatter would fail those too, for the wrong reason."""
    first = checks.dispersion_check(
        replicates.y, replicates.simulated, replicates.means, replicates.variances, advice
    )
    return [first, *(check for check in rest if first.passed or check.passed)]
