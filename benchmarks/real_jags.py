"""Real JAGS, driven through its command line."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from bayescheck.jags.data import numeric


def dump(data):
    """Arrays in R's dump format."""
    lines = []
    for name, value in data.items():
        array = np.asarray(value, dtype=float)
        cells = ", ".join("NA" if np.isnan(x) else repr(x) for x in array.ravel("F").tolist())
        dimensions = ", ".join(map(str, array.shape))
        matrix = f"structure(c({cells}), .Dim = c({dimensions}))"
        lines.append(f'"{name}" <- ' + (matrix if array.ndim > 1 else f"c({cells})"))
    return "\n".join(lines) + "\n"


def run_jags(text, data, monitor, *, draws=1, warmup=20, inits=None, seed=1, glm=False):
    """One chain's draws by label, and the last value of every unknown."""
    generator = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\n'
    script = ["load dic", "load mix", *["load glm"] * glm, "model in model.bug"]
    script += [*["data in data.R"] * bool(data), "compile"]
    script += ["parameters in inits.R", "initialize", f"update {warmup}"]
    script += [f"monitor {name}" for name in monitor]
    script += [f"update {draws}", "coda *", "parameters to state.R", "exit", ""]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.bug").write_text(text + "\n")
        (folder / "data.R").write_text(dump(data))
        (folder / "inits.R").write_text(generator + dump(inits or {}))
        (folder / "script").write_text("\n".join(script))
        done = subprocess.run(["jags", "script"], cwd=folder, capture_output=True, timeout=300)
        assert (folder / "state.R").exists(), (done.stdout + done.stderr).decode()
        state = {k: v for k, v in numeric(folder / "state.R").items() if not k.startswith(".")}
        if not monitor:
            return {}, state
        labels = (folder / "CODAindex.txt").read_text().split()[::3]
        values = pd.read_csv(folder / "CODAchain1.txt", sep=r"\s+", header=None)[1].to_numpy()
    return dict(zip(labels, values.reshape(len(labels), -1), strict=True)), state
