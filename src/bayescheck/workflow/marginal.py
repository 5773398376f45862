"""A regression's mean at chosen values of some predictors, with the others averaged over.

These are estimated marginal means (Searle, Speed and Milliken, 1980, The American Statistician 34),
as R's emmeans has them. The linear predictor is averaged over the levels of the other factors, all
weighted alike, with numbers at their means and group effects at 0, and then taken through the link.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import product
from math import log
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayescheck.core import limits
from bayescheck.core.arrays import Booleans, Floats, Integers, some_rows
from bayescheck.core.parallel import blocks
from bayescheck.data import read_table
from bayescheck.models.families.lifetime import Lifetime
from bayescheck.models.families.links import IDENTITY

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda x: 10**x,
    "log1p": np.expm1,
    "sqrt": lambda x: x.clip(0) ** 2,
}
STEP = 1e-5  # of a finite difference, as a share of the value or of its predictor's sd
SLOPE_ROWS = 500


class Setting(NamedTuple):
    """One value of a predictor."""

    label: str
    value: Any

    @classmethod
    def of(cls, number: float, digits: int = 10) -> Setting:
        return cls(f"{number:.{digits}g}", float(number))


class CodedCells(NamedTuple):
    """The linear predictor of each is `offset + matrix @ beta`."""

    matrix: Floats
    offset: Floats


@dataclass(frozen=True, eq=False)
class Marginal:
    """`at` gives predictors other values to be averaged over."""

    problem: Regression
    at: Mapping[str, Sequence[Setting]] = field(default_factory=dict)
    untransformed: bool = True  # whether a response such as log(y) is taken back to y
    proportional: bool = False  # whether levels are weighted by their shares of the data

    @cached_property
    def labelled(self) -> list[str]:
        """The predictors whose values are labels."""
        design = self.problem.design
        return [
            n for n in design.predictors if n in design.baselines or not design.table.is_numeric(n)
        ]

    @cached_property
    def frame(self) -> pd.DataFrame:
        table, names = self.problem.design.table, self.problem.design.covariates
        numbers = {name: table.numbers(name) for name in names if name not in self.labelled}
        return table.frame()[list(names)].assign(**numbers)

    @cached_property
    def factors(self) -> dict[str, list[Setting]]:
        """With their levels, the baseline first. A number that has two values is two groups."""
        design, factors = self.problem.design, {}
        for name in design.predictors:
            values = self.frame[name]
            if name in self.labelled:
                codes, labels = design.table.labels(name)
                levels = map(
                    Setting,
                    labels,
                    values.iloc[np.unique(codes, return_index=True)[1]],
                    strict=True,
                )
                baseline = design.baselines.get(name, labels[0])
                factors[name] = sorted(levels, key=lambda level: level.label != baseline)
            elif values[:50].nunique() <= 2 and values.nunique() == 2:
                factors[name] = list(map(Setting.of, np.unique(values)))
        return factors

    def codes(self, name: str) -> Integers:
        """Each row's place among a factor's levels."""
        levels = self.factors[name]
        if name not in self.labelled:
            return (self.frame[name] == levels[1].value).to_numpy(np.intp)
        codes, labels = self.problem.design.table.labels(name)
        return pd.Index([level.label for level in levels]).get_indexer(pd.Index(labels))[codes]

    @cached_property
    def settings(self) -> dict[str, Sequence[Setting]]:
        """The values over which each predictor is averaged."""
        numeric = (name for name in self.problem.design.covariates if name not in self.factors)
        means = {n: self.problem.model.outcome.mean(self.frame[n].to_numpy(float)) for n in numeric}
        at_means = {name: [Setting.of(mean, 4)] for name, mean in means.items()}
        return {**at_means, **self.factors, **self.at}

    @property
    def inverse(self) -> Callable[[Floats], Floats] | None:
        function, _ = self.problem.design.response_function or ("", "")
        direct = self.untransformed and self.problem.model.family.link is IDENTITY
        return INVERSES.get(function) if direct else None

    def crossed(self, names: Sequence[str]) -> pd.DataFrame:
        """Every combination of their values, with the last name changing fastest."""
        values = ([setting.value for setting in self.settings[name]] for name in names)
        return pd.DataFrame(list(product(*values)), columns=list(names))

    def cells(self, given: pd.DataFrame) -> CodedCells:
        """At these values of some predictors. A column needs only its own factors crossed."""
        design, varying = self.problem.design, {n for n, s in self.settings.items() if len(s) > 1}
        offsets = set(design.covariates) - set(design.predictors)
        alike: dict[tuple[frozenset[str], bool], list[int]] = {}
        for column, sources in enumerate([*design.sources, offsets | set(given)]):
            free = frozenset(varying.intersection(sources) - set(given))
            alike.setdefault((free, not set(given).isdisjoint(sources)), []).append(column)
        both = np.empty((len(given), len(design.names) + 1))
        for (free, differs), columns in alike.items():
            rows = given if differs else given[:1]
            grid = self._coded(rows.merge(self.crossed(sorted(free)), how="cross"))
            weights = reduce(np.multiply.outer, map(self._shares, sorted(free)), np.ones(1)).ravel()
            both[:, columns] = weights @ grid[:, columns].reshape(len(rows), -1, len(columns))
        return CodedCells(both[:, :-1], both[:, -1])

    def _shares(self, name: str) -> Floats:
        counts = np.ones(len(self.settings[name]))
        if self.proportional and name not in self.at:
            counts = np.bincount(self.codes(name), self.problem.outcome.weights).astype(float)
        return counts / counts.sum()

    def outside(self, name: str, values: Floats) -> Booleans:
        """Which values of a number lie beyond those that were fitted."""
        return (values < self.frame[name].min()) | (values > self.frame[name].max())

    def _coded(self, rows: pd.DataFrame) -> Floats:
        """The design matrix, and then the offset. Predictors that are left out do not matter."""
        design = self.problem.design
        rest = {name: each[0].value for name, each in self.settings.items() if name not in rows}
        table = read_table(rows.assign(**rest))
        return np.column_stack([design.apply(table), design.offset(table)])

    def estimable(self, matrix: Floats) -> Booleans:
        """Whether the data tell each row's combination of the coefficients."""
        model = self.problem.model
        if not len(model.prior.standard.collinear):
            return np.ones(len(matrix), bool)
        sizes = np.where((norms := np.linalg.norm(model.matrix, axis=0)) > 0, norms, 1)
        values, vectors = np.linalg.eigh(model.matrix.T @ model.matrix / np.outer(sizes, sizes))
        unseen = np.linalg.norm(matrix / sizes @ vectors[:, values < 1e-11], axis=1)
        return unseen <= 1e-5 * np.linalg.norm(matrix / sizes, axis=1)

    @np.errstate(all="ignore")
    def means(self, cells: CodedCells, draws: Floats) -> Floats:
        """An array (draw, cell), for one trial or one unit of exposure. Of a life, the median."""
        model = self.problem.model
        eta = cells.offset + model.coefficients(draws) @ cells.matrix.T
        scales = model.scales_of(draws)
        if isinstance(model.family, Lifetime):
            return model.family.age(eta, np.array(-log(2)), **scales)
        means = model.family.expected(eta, np.ones(eta.shape[1]), **scales)
        return self.inverse(means) if self.inverse else means

    def slope(
        self, name: str, rows: Integers, typical: Floats
    ) -> tuple[Callable[[Floats], Floats], Floats]:
        """The mean's derivative, averaged over these rows; and that of the design matrix.

        Each draw's is found on a sample of the rows, and corrected by how far that sample is from
        all of them at one `typical` draw.
        """
        some = rows[some_rows(len(rows), np.random.default_rng(0), SLOPE_ROWS)]
        (of_some, _), (of_all, direction) = (self._slope(name, each) for each in (some, rows))
        correction = of_all(typical) - of_some(typical)
        return lambda draws: of_some(draws) + correction, direction

    def _slope(self, name: str, rows: Integers) -> tuple[Callable[[Floats], Floats], Floats]:
        weights = self.problem.model.outcome[rows].weights
        held = {other: each[0].value for other, each in self.at.items()}
        frame = self.frame.iloc[rows].assign(**held)
        x, sd = frame[name].to_numpy(float), self.frame[name].std()
        steps = STEP * np.where(x == 0, sd, np.minimum(abs(x), sd))  # to stay on its side of 0
        ends = [self._coded(frame.assign(**{name: end})) for end in (x, x + steps)]
        lower, upper = (CodedCells(end[:, :-1], end[:, -1]) for end in ends)

        def slope(draws: Floats) -> Floats:
            pieces = (draws[s] for s in blocks(len(draws), limits.BLOCK_VALUES // len(rows)))
            rises = ((self.means(upper, some) - self.means(lower, some)) / steps for some in pieces)
            return np.concatenate([np.average(rise, 1, weights) for rise in rises])

        return slope, np.average((upper.matrix - lower.matrix) / steps[:, None], 0, weights)
