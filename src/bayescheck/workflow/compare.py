"""Which of several fits to the same outcomes would predict a new row best."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.core.estimates import counted
from bayescheck.inference.solution import Result
from bayescheck.report.forest import evenly, forest
from bayescheck.problems.generative import Observed, generative
from bayescheck.report.finding import Finding
from bayescheck.workflow.loo import Loo, loo
from bayescheck.workflow.runs import require_sound

SMALL = 4.0  # a difference in elpd below this matters little, whatever its standard error


def compare(fits: Mapping[str, Result] | Sequence[Result]) -> Finding:
    """Rank fits, given by name or in a list, by their expected log predictive density (elpd)."""
    if not isinstance(fits, Mapping):
        fits = {f"model {number}": fit for number, fit in enumerate(fits, start=1)}
    if len(fits) < 2:
        raise InputError("compare needs two or more different runs")
    _require_same_outcomes({n: generative(f.problem, "compare").observed for n, f in fits.items()})
    for name, fit in fits.items():
        require_sound(fit, name)
    scores = dict(sorted(((n, loo(f)) for n, f in fits.items()), key=lambda s: -s[1].elpd.sum()))
    best = next(iter(scores.values()))
    table = pd.DataFrame(
        [_row(own, best) for own in scores.values()], pd.Index(scores, name="model")
    )
    text = (
        "elpd is the log probability of each row given all the others, summed: higher is better. "
        "p_loo is the effective number of parameters."
    )
    cells = [["", "elpd", "se", "difference", "its se", "p_loo", "rows with high k"]]
    cells += [
        [name, *(f"{v:,.1f}" for v in row[:5]), f"{row[-1]:,}"] for name, *row in table.itertuples()
    ]
    gaps, margins = table["difference"].to_numpy(), 2 * table["difference_se"].to_numpy()
    label = "elpd, less the best (± 2 se)"
    charts = [forest("Difference", label, list(scores), gaps - margins, gaps, gaps + margins, 0)]
    exhibit = Exhibit("Leave-one-out comparison", text, [*charts, _by_row(scores)], cells)
    explanation = " ".join([_ranking(table), *_warnings(scores)])
    details = {"best": table.index[0], "rows": len(best.elpd)}
    return Finding("Model comparison", table, [exhibit], explanation=explanation, details=details)


def _require_same_outcomes(observed: Mapping[str, Observed]) -> None:
    (first, one), *others = observed.items()
    for name, other in observed.items():
        if len(other.values) < 2 or not other.independent:
            raise InputError(f"{name} has no independent rows to leave out")
    for name, other in others:
        if len(one.values) != len(other.values):
            why = f"they use {len(one.values):,} and {len(other.values):,} rows"
            why += "; drop the rows with missing values from the file, and fit both again"
        elif not np.allclose(one.values, other.values, rtol=1e-12, atol=0):
            why = f"the values of {one.name} and {other.name} differ; fit the same rows and outcome"
        elif np.any(one.censored != other.censored):
            why = "they censor different rows"
        elif one.discrete != other.discrete:
            why = "one gives probabilities of counts and the other densities"
        else:
            continue
        raise InputError(f"{first} and {name} cannot be compared: {why}")


def _standard_error(terms: Floats) -> float:
    return float(np.sqrt(len(terms) * terms.var()))


def _row(own: Loo, best: Loo) -> dict[str, float]:
    return {
        "elpd": own.elpd.sum(),
        "se": _standard_error(own.elpd),
        "difference": (own.elpd - best.elpd).sum(),
        "difference_se": _standard_error(own.elpd - best.elpd),
        "p_loo": own.penalty.sum(),
        "high_pareto_k": own.unreliable,
    }


def _ranking(table: pd.DataFrame) -> str:
    best, second = table.index[:2]
    gap, error = -table["difference"].iloc[1], table["difference_se"].iloc[1]
    lead = f"{gap:,.1f} (standard error {error:,.1f})"
    if gap < SMALL:
        return f"{best} and {second} predict about equally well: {best} leads by only {lead}."
    if gap < 2 * error:
        return f"{best} leads {second} by {lead}, which could be chance."
    return f"{best} predicts best: it leads {second} by {lead}."


def _warnings(scores: Mapping[str, Loo]) -> list[str]:
    return [
        f"In {name}, Pareto k is above {own.limit:.2g} for {counted(own.unreliable, 'row')} (the "
        f"worst is number {np.argmax(own.pareto_k) + 1:,} of those used). Such a row sways the fit "
        "too much to be left out by reweighting, so this elpd is probably too high."
        for name, own in scores.items()
        if own.unreliable
    ]


def _by_row(scores: Mapping[str, Loo]) -> Chart:
    (best, first), (second, other), *_ = scores.items()
    gaps = first.elpd - other.elpd
    rows = evenly(len(gaps))
    layers = [Layer("line", "posterior", rows + 1, gaps.cumsum()[rows])]
    return Chart(f"Lead of {best} over {second}", "row", "lead so far", layers)
