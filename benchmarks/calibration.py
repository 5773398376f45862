"""Measures the verdict's error rates: `make calibrate`, or `make calibrate ARGS="--share 0.1"`."""

import argparse
import os
import zlib
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import bayescheck as bc
from benchmarks.faults import FAULTS
from benchmarks.random_problems import PROBLEMS
from benchmarks.running import header, row

SETTINGS = {
    "default": {},
    "metropolis": {"sampler": "metropolis"},
    "random walk": {"proposal": "random-walk"},
    "Hamiltonian": {"proposal": "hamiltonian"},
    "NUTS": {"sampler": "nuts"},
}
# Runs of each problem under each setting.
RUNS = {
    "default": {
        **dict.fromkeys(["rate", "proportion", "linear", "logistic", "Poisson"], 1500),
        **dict.fromkeys(["Weibull", "linear, groups", "meta-analysis", "negative binomial"], 500),
        **dict.fromkeys(["logistic, groups", "Poisson, groups"], 75),
    },
    "metropolis": {"linear": 500},
    "random walk": dict.fromkeys(["rate", "proportion", "logistic"], 30),
    "Hamiltonian": dict.fromkeys(["logistic", "Poisson"], 40),
    "NUTS": {
        **dict.fromkeys(["rate", "proportion"], 50),
        **dict.fromkeys(["linear", "logistic", "Poisson"], 25),
        **dict.fromkeys(["Weibull", "meta-analysis", "linear, groups"], 10),
        **dict.fromkeys(["negative binomial", "logistic, groups"], 5),
    },
}
FAULT_RUNS = 300
VERDICTS = ("verified", "converged", "inconclusive", "mismatch")


def verdict(case: str, setting: str, seed: int, number: int) -> str:
    """Of one run, which its arguments fix."""
    rng = np.random.default_rng([seed, zlib.crc32(f"{case} {setting}".encode()), number])
    problem = (PROBLEMS | FAULTS)[case](rng)
    fit = bc.fit(problem, seed=int(rng.integers(2**31)), **SETTINGS[setting])
    if os.environ.get("EXPLAIN") and fit.verdict != ("mismatch" if case in FAULTS else "verified"):
        print(f"{case}, {setting}, run {number}: {fit.explanation}", flush=True)
    return fit.verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="EXPLAIN=1 prints each surprise.")
    parser.add_argument("--share", type=float, default=1, help="of the full number of runs")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", nargs="+", default=[*SETTINGS, "faults"])
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:

        def count(case: str, setting: str, runs: int) -> Counter[str]:
            numbers: Iterable[int] = range(max(round(runs * arguments.share), 1))
            return Counter(pool.map(partial(verdict, case, setting, arguments.seed), numbers))

        header("Problem", "Sampler", "Runs", *VERDICTS)
        for setting in (name for name in RUNS if name in arguments.only):
            for case, runs in RUNS[setting].items():
                found = count(case, setting, runs)
                row(case, setting, found.total(), *(found[name] for name in VERDICTS))
        if "faults" in arguments.only:
            header("Planted fault", "Runs", "Caught", "Caught by R-hat and ESS alone")
            for case in FAULTS:
                found = count(case, "default", FAULT_RUNS)
                caught = found["mismatch"] + found["inconclusive"]
                row(case, found.total(), caught, found["inconclusive"])


if __name__ == "__main__":
    main()
