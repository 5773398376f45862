"""Charts drawn with Matplotlib, as images that a page can hold inside itself."""

import logging
import textwrap
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from html import escape
from io import BytesIO
from typing import Any
from urllib.parse import quote

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import described
from bayescheck.report.exhibits import Chart, Layer, Values

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = {
    "prior": "#e69f00",
    "data": "#22272e",
    "posterior": "#0072b2",
    "reference": "#d55e00",
    "truth": "#009e73",
}
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#22272e")
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a user's $x$ is text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bayescheck",
    "font.family": "sans-serif",
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#6a737d",
    "xtick.color": "#57606a",
    "ytick.color": "#57606a",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.6,
}
WIDTH, HEIGHT = 4.6, 3.0  # inches
LONGEST_LABEL = 24
VAST = 20  # times the height of the data and the fit; a higher band runs off the chart
GAP = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="440" height="110" viewBox="0 0 440 110" '
    'font-family="sans-serif" font-size="13">'
    '<rect width="440" height="110" fill="#f6f8fa" stroke="#d55e00"/>{}</svg>'
)


@contextmanager
def styled() -> Iterator[None]:
    # A glyph that Matplotlib's font lacks is still shown by the browser's.
    with mpl.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        yield


def data_uri(figure: Figure) -> str:
    buffer, metadata = BytesIO(), dict.fromkeys(["Date", "Creator", "Type", "Format"])
    figure.savefig(buffer, format="svg", dpi=130, metadata=metadata)
    return f"data:image/svg+xml;base64,{b64encode(buffer.getvalue()).decode()}"


def chart_uri(chart: Chart) -> str:
    return drawn(chart.title, lambda: data_uri(draw(chart)))


def drawn(title: str, picture: Callable[[], str]) -> str:
    """The picture, in our style; or, if it fails, a box that says so, and the page goes on."""
    try:
        with styled():
            return picture()
    except Exception as error:
        lines = [shortened(title, 56), *textwrap.wrap(failure(title, error), 56)[:4]]
        texts = (
            f'<text x="12" y="{24 + 18 * row}">{escape(shortened(line, 56))}</text>'
            for row, line in enumerate(lines)
        )
        return "data:image/svg+xml;charset=utf-8," + quote(GAP.format("".join(texts)), safe=" ")


def failure(title: str, error: Exception) -> str:
    """Log that a chart is missing, and return the words that take its place."""
    logging.getLogger("bayescheck").warning(
        "The chart %r could not be drawn: %s", title, described(error)
    )
    return f"This chart could not be drawn: {described(error)}"


def draw(chart: Chart) -> Figure:
    """Margins are set by rule: Matplotlib's automatic layout would draw everything twice."""
    columns, rows = (_texts(getattr(layer, axis) for layer in chart.layers) for axis in "xy")
    height = max(1.4 + 0.2 * len(rows), 1.9) if rows else HEIGHT
    left = 0.25 + 0.075 * max(len(shortened(row)) for row in rows) if rows else 0.72
    labelled = {layer.label for layer in chart.layers if layer.label}
    legend_rows = -(-len(labelled) // 2) if sum(map(len, labelled)) > 42 else min(len(labelled), 1)
    top = 0.1 + 0.25 * bool(chart.title) + 0.2 * legend_rows
    figure = Figure((WIDTH, height))
    axes = figure.add_axes(
        (left / WIDTH, 0.5 / height, 1 - (left + 0.2) / WIDTH, 1 - (0.5 + top) / height)
    )
    for layer in chart.layers:
        _mark(axes, layer, columns, rows)
    axes.set(xlabel=shortened(chart.x_label, 60), ylabel=shortened(chart.y_label, 36))
    for axis, log in ((axes.xaxis, chart.log_x), (axes.yaxis, chart.log_y)):
        if log:
            axes.set(**{f"{axis.axis_name}scale": "log"})
            axis.set_major_locator(LogLocator(numticks=5))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        else:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if rows:
        axes.set_yticks(range(len(rows)), map(shortened, rows))
        axes.set_ylim(len(rows) - 0.4, -0.6)
    if columns:
        most = max(48 // len(columns), 4)
        axes.set_xticks(range(len(columns)), [shortened(text, most) for text in columns])
        axes.set_xlim(-0.5, len(columns) - 0.5)
    if chart.y_label == "density":
        axes.set_ylim(0, _ceiling(chart))
    elif not chart.log_y and 0 < (marks := _height_of_marks(chart)) < axes.get_ylim()[1] / VAST:
        axes.set_ylim(-marks / 10, 2 * marks)
    axes.yaxis.get_offset_text().set(x=0.02, va="top")  # below the legend
    figure.text(0.02, 1 - 0.08 / height, shortened(chart.title, 56), va="top", weight="bold")
    if labelled:
        handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
        figure.legend(
            *(handles.values(), [shortened(label, 30) for label in handles]),
            loc="upper left",
            bbox_to_anchor=(0, 1 - 0.25 * bool(chart.title) / height),
            ncols=2 if legend_rows > 1 else len(handles),
            handlelength=1.4,
            columnspacing=1.2,
        )
    return figure


def shortened(text: str, most: int = LONGEST_LABEL) -> str:
    """Cut from the middle, since labels often differ only at the end."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _texts(values: Iterable[Values]) -> list[str]:
    arrays = map(np.asarray, values)
    return list(dict.fromkeys(str(v) for each in arrays if each.dtype.kind in "UO" for v in each))


def _places(values: Values, texts: list[str], shift: float) -> Floats:
    if np.asarray(values).dtype.kind not in "UO":
        return np.asarray(values, float)
    return np.array([texts.index(str(text)) + shift for text in values])


def _ceiling(chart: Chart) -> float | None:
    """A prior's spike at the edge should not flatten the posterior."""
    others = [np.max(np.asarray(k.y, float), initial=0) for k in chart.layers if k.role != "prior"]
    priors = [
        np.median(np.asarray(k.y, float))
        for k in chart.layers
        if k.role == "prior" and np.size(k.y)
    ]
    top = 1.08 * max([*others, *priors], default=0)
    return float(top) if 0 < top < np.inf else None


def _height_of_marks(chart: Chart) -> float:
    """Of the data and the fit; 0 unless a band lies behind them, and nothing is negative."""
    kinds = {(layer.kind, layer.role) for layer in chart.layers}
    if not {("points", "data"), ("band", "posterior")} <= kinds:
        return 0.0
    ys = [(layer.kind, np.asarray(layer.y, float)) for layer in chart.layers]
    if any((y < 0).any() for _, y in ys):
        return 0.0
    return max(y[np.isfinite(y)].max(initial=0) for kind, y in ys if kind != "band")


def _mark(axes: Axes, layer: Layer, columns: list[str], rows: list[str]) -> None:
    x, y = _places(layer.x, columns, layer.shift), _places(layer.y, rows, layer.shift)
    upper = np.asarray(layer.upper, float)
    colour = COLOURS[layer.role] if layer.series is None else SERIES[layer.series % len(SERIES)]
    style: dict[str, Any] = {"color": colour, "label": layer.label}
    dense = len(x) > 1500
    match layer.kind:
        case "line" | "steps":
            dashes = "--" if layer.role in ("reference", "truth") else "-"
            drawstyle = "steps-post" if layer.kind == "steps" else "default"
            width = 0.4 if dense else 0.9 if layer.series is not None and not layer.label else 1.6
            axes.plot(x, y, dashes, drawstyle=drawstyle, lw=width, rasterized=dense, **style)
        case "points":
            size, alpha = (4, 1) if len(x) < 100 else (2.5, 0.35)
            axes.plot(x, y, "o", ms=size, alpha=alpha, mew=0, rasterized=len(x) > 300, **style)
        case "crosses":
            axes.plot(x, y, "x", ms=5, mew=1, **style)
        case "uprights":
            axes.vlines(x, y, upper, lw=2, **style)
        case "bars":
            half = (np.diff(np.sort(x)).min() if len(x) > 1 else 1) / 2
            outline = np.column_stack([x - half, x - half, x + half, x + half]).ravel()
            axes.fill_between(outline, np.outer(y, [0, 1, 1, 0]).ravel(), alpha=0.35, lw=0, **style)
        case "band":
            axes.fill_between(x, y, upper, alpha=0.2, lw=0, **style)
        case "intervals":
            axes.hlines(y, x, upper, lw=2 if len(x) < 60 else 0.5, **style)
        case "rules":
            for at in x:
                axes.axvline(at, lw=1.3, ls="-" if layer.role == "data" else "--", **style)
