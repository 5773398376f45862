"""The ranks of a simulation-based calibration."""

import numpy as np

from bayescheck.core.text import counted, percent, significant
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.report.findings.base import Finding
from bayescheck.workflow.calibrate import ALARM, CUTS, RANKS, Calibration, Failure

MOST_CHARTS = 6
FAILURES = {Failure.REFUSED: "could not be fitted", Failure.NOT_MIXED: "did not mix"}


def calibration_finding(ranks: Calibration) -> Finding:
    table, failures = ranks.table, {FAILURES[why]: count for why, count in ranks.failures.items()}
    failed, wrong = sum(failures.values()), ", ".join(table.index[~table["passed"]][:5])
    account = f"{ranks.fitted:,} of {ranks.fitted + failed:,} simulated data sets were fitted"
    account += "".join(f"; {count:,} {reason}" for reason, count in failures.items()) + ". "
    account += {
        "miscalibrated": f"The true values of {wrong} do not rank uniformly among the draws, so "
        "this procedure does not give the model's posterior.",
        "inconclusive": "That is too many failures to vouch for the procedure. Wide priors can "
        "simulate absurd data: give narrower ones, or try another sampler.",
        "calibrated": (
            f"The ranks of all {counted(len(table), 'quantity', 'quantities')} look uniform."
            + " So few simulations show only a gross fault." * (ranks.fitted < 100)
        ),
    }[ranks.verdict]
    worst = (
        [-1, *np.argsort(table["p_value"].to_numpy()[:-1], kind="stable")] if ranks.fitted else []
    )
    cells = [["", "mean rank", "in the 90% interval", "p-value"]] * bool(worst)
    cells += [
        [name, f"{rank:.2f}", f"{covered:.0%}", significant(p, 2)]
        for name, rank, covered, p, _ in table.iloc[worst[:21]].itertuples()
    ]
    text = (
        "The true value should have a mean rank of 0.5 among the draws, and each curve should stay "
        f"in its band. A right procedure fails at most {percent(ALARM)} "
        f"of the time; seed {ranks.seed}."
    )
    charts = [_chart(ranks, row) for row in worst[:MOST_CHARTS]]
    exhibit = Exhibit("Ranks of the true values", text, charts, cells)
    details = {
        "simulations": ranks.fitted + failed,
        "failed": failed,
        "failures": failures,
        "seed": ranks.seed,
    }
    return Finding("Calibration", table, [exhibit], ranks.verdict, account, details)


def _chart(ranks: Calibration, row: int) -> Chart:
    x, counts = np.pad(CUTS / RANKS, 1, constant_values=(0, 1)), (ranks.below[row], *ranks.band)
    seen, low, high = (np.pad(below / ranks.fitted - x[1:-1], 1) for below in counts)
    layers = [
        Layer("band", "posterior", x, low, high, "uniform ranks"),
        Layer("line", "data", x, seen, label="these ranks"),
    ]
    return Chart(ranks.table.index[row], "rank of the true value", "ECDF, less the uniform", layers)
