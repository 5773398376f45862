"""Checks along the predictors: the mean and the spread in each stretch, and gentle curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayescheck.core.arrays import Floats, Integers
from bayescheck.workflow.checks.statistics import (
    Aspect,
    Comparison,
    Curves,
    rarest,
    weighted,
    worst_gap,
)

BINS = 10
MOST_AXES = 20
SAMPLED = 5000  # rows, from which the edges of the bins are found

type Pair = tuple[Floats, Floats]  # of the data, and of the replicates
type Axis = str | None  # the fitted value has no name


class Bins(NamedTuple):
    codes: Integers
    places: Floats | Sequence[str]


@dataclass(frozen=True, eq=False)
class Axes:
    """What to look along. The values of a factor are its codes."""

    values: Mapping[Axis, Floats]
    amounts: Floats  # of trials or exposure
    rng: np.random.Generator
    levels: Mapping[Axis, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def bins(self) -> dict[Axis, Bins]:
        """Of each axis that varies."""
        most, bins = int(np.clip(len(self.amounts) // 4, 2, BINS)), {}
        for name, axis in self.values.items():
            if name in self.levels:
                places = axis.astype(np.intp)
            else:  # a value that many rows share gets a bin of its own
                edges = np.quantile(axis[:SAMPLED], np.arange(1, most) / most)
                places = edges.searchsorted(axis) + edges.searchsorted(axis, "right")
            used = np.bincount(places) > 0
            codes = (used.cumsum() - 1)[places]
            if used.sum() > 1 and name in self.levels:
                bins[name] = Bins(codes, list(compress(self.levels[name], used)))
            elif used.sum() > 1:
                bins[name] = Bins(codes, np.bincount(codes, axis) / np.bincount(codes))
        return bins

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        """Weights (row, bin), with the axes side by side."""
        sizes = [len(each.places) for each in self.bins.values()]
        columns = np.column_stack([each.codes for each in self.bins.values()])
        columns = (columns + np.cumsum(sizes) - sizes).ravel()
        totals = np.bincount(columns, np.repeat(self.amounts, len(sizes))).clip(1e-300)
        starts = np.arange(0, len(columns) + 1, len(sizes))
        return sparse.csr_array((1 / totals[columns], columns, starts))

    def _shapes(self, aspect: Aspect) -> list[tuple[Axis, Floats]]:
        """A line and a parabola in the bins' ranks. For the mean, less what a line has taken up."""
        shapes = []
        for name, (codes, places) in self.bins.items():
            if name in self.levels or len(places) < 3:
                continue
            counts, x = np.bincount(codes), self.values[name]
            ranks = (counts.cumsum() - counts / 2) / len(x) - 0.5
            for power in (1, 2):
                shape = (ranks**power - np.average(ranks**power, weights=counts))[codes]
                if aspect is Aspect.MEAN:
                    line = (x - x.mean()) / x.std()
                    shape -= line * (line @ shape) / len(x)
                shapes += [(name, shape)] * bool(shape.std() > 1e-6)
        return shapes

    def check(self, aspect: Aspect, values: Pair, scores: Pair) -> list[Comparison]:
        """Along the axis on which the data stray most, or else the first.

        The averages of `values` in bins find a local fault, and `scores` find a gentle curve.
        """
        if not self.bins:
            return []
        owners = [name for name, each in self.bins.items() for _ in each.places]
        seen, score = (np.atleast_2d(pair[0]).mean(axis=0) for pair in (values, scores))
        curve, curves = seen @ self._averaging, weighted(values[1], self._averaging, self.rng)
        tests = [worst_gap(curve, curves)]
        if shapes := self._shapes(aspect):
            weights = np.array([shape for _, shape in shapes]).T
            bent = worst_gap(score @ weights, weighted(scores[1], weights, self.rng))
            tests.append(bent._replace(place=owners.index(shapes[bent.place][0])))
        p, side, place = rarest(*tests)
        name = owners[0 if Comparison(aspect, p).passed else place]
        shown = [owner == name for owner in owners]
        drawn = Curves(self.bins[name].places, curve[shown], curves[:, shown])
        x = self.values[name]
        details: dict[str, object] = {"factor": name in self.levels, "least": x.min()}
        details["skewed"] = x.min() >= 0 and np.mean((x - x.mean()) ** 3) > x.std() ** 3
        return [Comparison(aspect, p, side, drawn, name, details)]

    def spread(self, residuals: Pair) -> list[Comparison]:
        seen, others = (
            abs(r) / abs(r).mean(axis=-1, keepdims=True).clip(1e-300) for r in residuals
        )
        return self.check(Aspect.SPREAD, (seen, others), (seen, others))
