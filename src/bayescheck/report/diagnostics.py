"""The pictures of the computation: chains against the reference, and ArviZ's diagnostic plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayescheck.inference.references.base import Reference
from bayescheck.report import wording
from bayescheck.report.drawing import data_uri, drawn, failure, shortened
from bayescheck.report.exhibits import Chart, Layer
from bayescheck.report.result import Result

MOST_PANELS, MOST_TRACES = 4, 40
MOST_TRACED = 10_000  # draws a chain


@dataclass(frozen=True)
class Picture:
    uri: str
    title: str
    reading: str  # how to read it


def featured(result: Result) -> list[str]:
    """The slowest parameter, and the first few of the others."""
    # A parameter and its reciprocal have the same ranks, so one picture does for both.
    by_ess = {
        round(result.mcmc[n].ess_bulk, 3): n for n in reversed(wording.main_names(result, 12))
    }
    names = list(reversed(by_ess.values()))
    slowest = min(result.mcmc, key=lambda name: np.nan_to_num(result.mcmc[name].ess_bulk))
    slowest = by_ess.get(round(result.mcmc[slowest].ess_bulk, 3), slowest)
    shown = {slowest, *[name for name in names if name != slowest][: MOST_PANELS - 1]}
    return [name for name in result.mcmc if name in shown]


def agreement_charts(result: Result, names: Sequence[str]) -> list[Chart]:
    if (reference := result.reference) is None:
        return []
    charts = []
    for name in [name for name in names if name in reference.names][:2]:
        try:
            charts += _against(result, reference, name)
        except Exception as error:
            charts.append(Chart(name, failure(name, error), "", []))
    return charts


def _against(result: Result, reference: Reference, name: str) -> list[Chart]:
    draws, label = np.sort(result.chains(name), axis=None), wording.reference_label(result, name)
    points, weights = reference.column(name), reference.weights
    shares = np.linspace(0, 1, 101)[1:-1]
    gaps = np.searchsorted(draws, reference.quantile(name, shares), "right") / len(draws) - shares
    noise = 3 * np.sqrt(shares * (1 - shares) / np.nan_to_num(result.mcmc[name].ess_bulk, nan=1))
    difference = [
        Layer("band", "reference", shares, -noise, noise, "±3 standard errors"),
        Layer("line", "posterior", shares, gaps, label=f"MCMC minus {label}"),
    ]
    charts = [Chart(name, f"{label} cumulative probability", "difference", difference)]
    ends = np.append(reference.quantile(name, [0.002, 0.998]), np.quantile(draws, [0.002, 0.998]))
    edges = np.linspace(ends.min(), min(ends.max(), 1e300), 41)
    if (np.diff(edges) > 1e-300).all():
        x, width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
        density = np.histogram(draws, edges)[0] / len(draws) / width
        other = np.histogram(points, edges, weights=weights)[0] / width
        layers = [
            Layer("bars", "posterior", x, density, label="MCMC"),
            Layer("line", "reference", x, other, label=label),
        ]
        charts.insert(0, Chart(name, name, "density", layers))
    return charts


def _arviz_plot(result: Result, names: Sequence[str], plot: str, **options: Any) -> str:
    """On a figure of our own: one from pyplot would load whatever backend the user has named."""
    import arviz_plots

    dims = ("chain", "draw")
    labels = [
        shortened(name).replace("/", " per ") + "\u200b" * (i + 1) for i, name in enumerate(names)
    ]
    chains = (result.chains(name)[:8, :MOST_TRACED].clip(-1e150, 1e150) for name in names)
    posterior = xr.Dataset({label: (dims, c) for label, c in zip(labels, chains, strict=True)})
    coords = {dim: range(size) for dim, size in posterior.sizes.items()}
    groups = {"posterior": posterior.assign_coords(coords)}
    if (diverging := result.draws.stats.get("diverging")) is not None and diverging.ndim == 2:
        groups["sample_stats"] = xr.Dataset(
            {"diverging": (dims, diverging[:8, :MOST_TRACED])}, coords
        )
    columns = min(len(names), 2 if len(names) <= 6 else 3)
    rows = -(-len(names) // columns)
    figure = Figure((7.6, height := 0.5 + 1.7 * rows))
    figure.subplots_adjust(0.09, 0.5 / height, 0.98, 1 - 0.3 / height, 0.24, 0.7)
    panels = {
        label: np.array(figure.add_subplot(rows, columns, place), object)
        for place, label in enumerate(labels, start=1)
    }
    viz = {"/": xr.Dataset({"figure": np.array(figure, object)}), "plot": xr.Dataset(panels)}
    collection = arviz_plots.PlotCollection(
        groups["posterior"],
        xr.DataTree.from_dict(viz),
        aes={"color": ["chain"], "overlay": ["chain"]},
        backend="matplotlib",
    )
    with np.errstate(all="ignore"):
        tree = xr.DataTree.from_dict(groups)
        getattr(arviz_plots, plot)(tree, plot_collection=collection, **options)
        return data_uri(figure)


def arviz_pictures(result: Result, names: Sequence[str]) -> list[Picture]:
    """Traces of every top-level parameter, and the autocorrelation of those named."""
    top = [n for n in wording.main_names(result, MOST_TRACES) if not result.layout.owners[n].lower]
    traced, plot = list(dict.fromkeys([*top, *names])), partial(_arviz_plot, result)
    thin = {"trace": {"width": 0.5, "alpha": 0.7, "rasterized": True}}
    traces = drawn("Traces", partial(plot, traced, "plot_trace", visuals=thin))
    # ArviZ sizes its band by the number of lags rather than of draws, so leave it out.
    most, bare = min(40, result.draws.values.shape[1] - 1), {"credible_interval": False}
    lags = drawn(
        "Autocorrelation", partial(plot, names, "plot_autocorr", max_lag=most, visuals=bare)
    )
    return [
        Picture(
            traces,
            "Traces",
            "Each colour is a chain. They should overlap in one level band, "
            "with no trend and no flat stretches.",
        ),
        Picture(
            lags,
            "Autocorrelation",
            "How much a draw resembles the one so many steps before it. "
            "The sooner it falls to 0, the more each draw is worth.",
        ),
    ]
