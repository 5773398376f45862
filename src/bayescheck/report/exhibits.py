"""What a report shows, as plain values. Problems and workflows make them; `report` draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import TYPE_CHECKING, Literal, Self

from numpy.typing import ArrayLike

from bayescheck.core.distributions import Distribution
from bayescheck.core.estimates import Estimate, significant

if TYPE_CHECKING:
    import pandas as pd

type Role = Literal["prior", "data", "posterior", "reference", "truth"]


@dataclass(frozen=True, eq=False)
class Layer:
    """One mark of a chart. The role picks its colour.

    line, steps, points, bars: `x` and `y`. band: `x`, with `y` to `upper`.
    intervals: a stroke from `x` to `upper` at each `y`, which may be text. rules: upright at `x`.
    """

    kind: Literal["line", "steps", "points", "bars", "band", "intervals", "rules"]
    role: Role
    x: ArrayLike
    y: ArrayLike = ()
    upper: ArrayLike = ()
    label: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    layers: Sequence[Layer]
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Exhibit:
    """A titled passage, with charts side by side and a table whose first row is its header."""

    title: str
    text: str = ""
    charts: Sequence[Chart] = ()
    table: Sequence[Sequence[str]] = ()
    numbers: Mapping[str, object] = field(default_factory=dict)  # more keys for summary.json

    @classmethod
    def of_frame(cls, title: str, text: str, frame: "pd.DataFrame", digits: int = 3) -> Self:
        """With the frame as its table, and numbers to so many significant digits."""
        flat = frame.reset_index(names=[name or "" for name in frame.index.names])
        cells = flat.map(lambda cell: cell if isinstance(cell, str) else significant(cell, digits))
        return cls(title, text, table=[list(map(str, flat.columns)), *cells.to_numpy().tolist()])


@dataclass(frozen=True)
class Check:
    """A predictive check: whether data simulated from the fit resemble the real data."""

    passed: bool
    sentence: str
    charts: Sequence[Chart] = ()


@dataclass(frozen=True)
class StatedPrior:
    """A prior as it was understood, with its mean, sd and 95% range where they are known."""

    name: str
    text: str
    default: bool = False
    mean: float = nan
    sd: float = nan
    lower: float = nan
    upper: float = nan

    @classmethod
    def of(cls, name: str, prior: Distribution, default: bool) -> Self:
        return cls(name, str(prior), default, prior.mean, prior.sd, *prior.interval(0.95))


@dataclass(frozen=True)
class Description:
    """A problem in words: what was read, and what was assumed."""

    title: str
    model: str  # a sentence for the methods paragraph
    facts: Sequence[str]  # about the data and its codings
    priors: Sequence[StatedPrior]
    rows_used: int | None = None
    rows_dropped: int = 0
    notes: Sequence[str] = ()  # things the reader should know, such as separation
    units: Mapping[str, str] = field(default_factory=dict)
    ratios: Mapping[str, str] = field(default_factory=dict)  # parameter: name of its exponential
    minor: Sequence[str] = ()  # parameters to leave out of short summaries, such as group effects
    steps: Mapping[str, float] = field(default_factory=dict)  # of predictors, in their own size

    def step(self, name: str, slope: Estimate) -> float:
        """The change in a predictor for which its ratio is quoted: 1, if that can be read."""
        step, size = self.steps.get(name, 1.0), max(abs(slope.lower), abs(slope.upper))
        return step if (size > 10 and step < 1) or (size < 0.005 and step > 1) else 1.0
