"""Measures the verdict's error rates: `make calibrate`, or `make calibrate ARGS="--share 0.1"`."""

import argparse
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import bayescheck as bc
from benchmarks import default_priors, misfits
from benchmarks.faults import FAULTS
from benchmarks.hard_models import HARD_MODELS
from benchmarks.latent_models import LATENT_MODELS
from benchmarks.outcomes import OUTCOMES
from benchmarks.random_problems import PROBLEMS
from benchmarks.running import header, row

SETTINGS = {
    "default": {},
    "multilevel": {},
    "families": {},
    "metropolis": {"sampler": "metropolis"},
    "random walk": {"proposal": "random-walk"},
    "Hamiltonian": {"proposal": "hamiltonian"},
    "NUTS": {"sampler": "nuts"},
}
# Runs of each problem under each setting.
RUNS = {
    "default": {
        **dict.fromkeys(["rate", "proportion", "linear", "logistic", "Poisson"], 1500),
        **dict.fromkeys(["Weibull", "linear, groups", "meta-analysis", "negative binomial"], 1000),
    },
    "multilevel": {
        **dict.fromkeys(["logistic, groups", "Poisson, groups"], 300),
        **{name: 50 for name in PROBLEMS if name.endswith(("slopes", "nested", "crossed"))},
    },
    "families": {
        **dict.fromkeys([*OUTCOMES, "any priors", "many rows"], 1000),
        **{f"{name}, groups": 50 for name in OUTCOMES},
    },
    "metropolis": {"linear": 500},
    "random walk": dict.fromkeys(["rate", "proportion", "logistic"], 30),
    "Hamiltonian": {
        **dict.fromkeys(["logistic", "Poisson"], 40),
        **dict.fromkeys(["logistic, slopes", "Poisson, nested", "logistic, crossed"], 10),
    },
    "NUTS": {
        **dict.fromkeys(["rate", "proportion"], 50),
        **dict.fromkeys(["linear", "logistic", "Poisson"], 25),
        **dict.fromkeys(["Weibull", "meta-analysis", "linear, groups"], 10),
        **dict.fromkeys(["negative binomial", "logistic, groups", "linear, slopes"], 5),
    },
}
FAULT_RUNS = 300
HARD_RUNS = 1000  # of each family
LATENT_RUNS = 200
RIGHT_RUNS, WRONG_RUNS = 200, 50  # of each kind, for the predictive checks
SEEDS = 3  # with which each of those fits is checked
PRIOR_RUNS = 20  # of each kind of predictor in each family
PARTS = ("hard", "latent", *SETTINGS, "faults", "priors", "checks")
VERDICTS = ("verified", "converged", "inconclusive", "mismatch")

# Calls a function of the seed and a run's number, for so many runs.
type Repeat = Callable[[Callable[[int, int], Any], int], list[Any]]


def generator(case: str, seed: int, number: int) -> np.random.Generator:
    """Of one run, which its arguments fix."""
    return np.random.default_rng([seed, zlib.crc32(case.encode()), number])


def explain(case: str, number: int, text: str) -> None:
    if os.environ.get("EXPLAIN"):
        print(f"{case}, run {number}: {text}", flush=True)


def verdict(case: str, setting: str, seed: int, number: int) -> str:
    rng = generator(f"{case} {setting}", seed, number)
    fit = bc.fit(PROBLEMS[case](rng), seed=int(rng.integers(2**31)), **SETTINGS[setting])
    if fit.verdict != "verified":
        explain(f"{case}, {setting}", number, fit.explanation)
    return fit.verdict


def caught(fault: str, seed: int, number: int) -> str:
    """The check that a planted fault fails. The audit is named only where the others pass."""
    with FAULTS[fault](rng := generator(f"{fault} default", seed, number)) as problem:
        fit = bc.fit(problem, seed=int(rng.integers(2**31)))
    if fit.judgement.sound:
        explain(fault, number, fit.explanation)
        return "missed"
    if fit.judgement.faults:
        return "mixing"
    return (
        "agreement" if fit.judgement.agreement and not fit.judgement.agreement.agrees else "audit"
    )


def judged(family: str, seed: int, number: int) -> tuple[str, bool]:
    """A hard model's verdict, and whether the grid finds its draws right."""
    rng = generator(family, seed, number)
    hard = (HARD_MODELS | LATENT_MODELS)[family](rng)
    fit = bc.fit(hard.model, seed=int(rng.integers(2**31)))
    if not (right := hard.is_right(fit)) or fit.verdict != "verified":
        explain(
            family, number, f"{'right' if right else 'wrong'}, {fit.verdict}. {fit.explanation}"
        )
    return fit.verdict, right


def prior_shift(kind: str, family: str, seed: int, number: int) -> float:
    shift = default_priors.shift(kind, family, generator(f"{kind} {family}", seed, number))
    if shift > 0.5:
        explain(f"{kind}, {family}", number, f"moved by {shift:.2f} sd")
    return shift


def complaints(case: str, seed: int, number: int) -> list[bool]:
    """Whether a check fails, and names the fault if there is one, under each of a few seeds."""
    make, words = misfits.WRONG.get(case) or (misfits.RIGHT[case], "")
    rng = generator(f"{case} checks", seed, number)
    fit, found = bc.fit(make(rng), seed=int(rng.integers(2**31))), []
    for other in range(SEEDS if case in misfits.WRONG else 1):
        again = replace(fit, settings=replace(fit.settings, seed=fit.settings.seed + other))
        failed = [check.sentence for check in again.checks if not check.passed]
        found.append(any(words in sentence for sentence in failed))
        if found[-1] != (case in misfits.WRONG):
            explain(case, number, " ".join(failed) or "passed")
    return found


def check_tables(repeat: Repeat) -> None:
    header("Right model", "Runs", "Failed a check")
    for case in misfits.RIGHT:
        runs = WRONG_RUNS if case in misfits.SLOW else RIGHT_RUNS
        found = np.array(repeat(partial(complaints, case), runs))
        row(case, len(found), int(found.sum()))
    header("Planted misfit", "Runs", "Caught and named", f"The same under {SEEDS} seeds")
    for case in misfits.WRONG:
        found = np.array(repeat(partial(complaints, case), WRONG_RUNS))
        row(
            case, len(found), int(found[:, 0].sum()), int((found == found[:, :1]).all(axis=1).sum())
        )


def hard_table(repeat: Repeat, families: Iterable[str], runs: int) -> None:
    right = ("Right and verified", "Right and converged")
    header("Family", "Runs", *right, "Wrong with exit 0", "inconclusive", "mismatch")
    for family in families:
        found = Counter(repeat(partial(judged, family), runs))
        sound = [found[name, True] for name in VERDICTS[:2]]
        wrong = sum(found[name, False] for name in VERDICTS[:2])
        refused = [found[name, True] + found[name, False] for name in VERDICTS[2:]]
        row(family, found.total(), *sound, wrong, *refused)


def verdict_table(repeat: Repeat, settings: Iterable[str]) -> None:
    header("Problem", "Sampler", "Runs", *VERDICTS)
    for setting in settings:
        for case, runs in RUNS[setting].items():
            found = Counter(repeat(partial(verdict, case, setting), runs))
            row(case, setting, found.total(), *(found[name] for name in VERDICTS))


def fault_table(repeat: Repeat) -> None:
    header("Planted fault", "Runs", "Caught", "By R-hat and ESS", "By the audit alone")
    for fault in FAULTS:
        by = Counter(repeat(partial(caught, fault), FAULT_RUNS))
        row(fault, by.total(), by.total() - by["missed"], by["mixing"], by["audit"])


def prior_table(repeat: Repeat) -> None:
    header("Largest shift by a default prior", *default_priors.FAMILIES)
    for kind in default_priors.PREDICTORS:
        shifts = (
            repeat(partial(prior_shift, kind, f), PRIOR_RUNS) for f in default_priors.FAMILIES
        )
        row(kind, *(f"{np.nanmax(own):.2f}" for own in shifts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="EXPLAIN=1 prints each surprise.")
    parser.add_argument("--share", type=float, default=1, help="of the full number of runs")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=[1]) as pool:

        def repeat(one: Callable[[int, int], Any], runs: int) -> list[Any]:
            numbers = range(max(round(runs * arguments.share), 1))
            return list(pool.map(partial(one, arguments.seed), numbers))

        if "hard" in arguments.only:
            hard_table(repeat, HARD_MODELS, HARD_RUNS)
        if "latent" in arguments.only:
            hard_table(repeat, LATENT_MODELS, LATENT_RUNS)
        if settings := [name for name in SETTINGS if name in arguments.only]:
            verdict_table(repeat, settings)
        if "faults" in arguments.only:
            fault_table(repeat)
        if "priors" in arguments.only:
            prior_table(repeat)
        if "checks" in arguments.only:
            check_tables(repeat)


if __name__ == "__main__":
    main()
