"""What the Python contenders share: read the job, time some runs, leave the draws."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

MOST_RUNS = 5
ENOUGH_SECONDS = 8  # after which no further run starts

type Job = dict[str, Any]


def contend(sample: Callable[[Job, pd.DataFrame, int], tuple[float, np.ndarray]]) -> None:
    """`sample` returns its seconds, and its draws as an array (chain, draw, parameter)."""
    folder = Path(sys.argv[-1])
    job = json.loads((folder / "job.json").read_text())
    if job.get("from_jags"):
        job["jags"] = (folder / "model.jags").read_text()
    table, spent = pd.read_csv(folder / "data.csv"), 0.0
    for run in range(1, MOST_RUNS + 1):
        seconds, draws = sample(job, table, run)
        np.ascontiguousarray(draws, float).tofile(folder / f"draws-{run}")
        print("RUN", run, seconds, draws.shape[1], flush=True)
        if (spent := spent + seconds) > ENOUGH_SECONDS:
            break
