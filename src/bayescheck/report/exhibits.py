"""What a report shows, as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

from bayescheck.core.text import significant

if TYPE_CHECKING:
    import pandas as pd

type Values = Any  # numbers or labels, in an array or a list
type Role = Literal["prior", "data", "posterior", "reference", "truth"]

# Keys of summary.json, whose exhibits are part of the answer.
ESTIMATES, QUESTIONS = "estimates", "questions"


@dataclass(frozen=True, eq=False)
class Layer:
    """One mark of a chart. The role picks its colour.

    line, steps, points, crosses, bars: `x` and `y`. band: `x`, with `y` to `upper`.
    intervals: a stroke from `x` to `upper` at each `y`. uprights: from `y` to `upper` at each `x`.
    rules: upright at `x`. Either `x` or `y` may be text.
    """

    kind: Literal[
        "line", "steps", "points", "crosses", "bars", "band", "intervals", "uprights", "rules"
    ]
    role: Role
    x: Values
    y: Values = ()
    upper: Values = ()
    label: str = ""
    series: int | None = None  # picks the colour instead, where groups are compared
    shift: float = 0.0  # from its place on an axis of text, so that marks do not hide each other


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
    numbers: Mapping[str, Any] = field(default_factory=dict)  # more keys for summary.json

    @classmethod
    def of_frame(cls, title: str, text: str, frame: pd.DataFrame, digits: int = 3) -> Self:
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
class Review:
    """How the model suits the data."""

    checks: Sequence[Check] = ()
    not_checked: Sequence[str] = ()  # what, and why not
    dic: Mapping[str, float] | None = None
