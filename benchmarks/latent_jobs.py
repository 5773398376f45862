"""Hierarchical and latent-state JAGS models on simulated data: whole commands, beside JAGS."""

import json
import shutil
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import numpy as np
from arviz_stats.base import array_stats
from numpy.random import Generator

from benchmarks.commands import BAYESCHECK
from benchmarks.real_jags import dump, run_jags
from benchmarks.running import execute, header, row

WANTED_ESS = 2500
PILOT_ESS, PILOT_SECONDS = 400, 15  # either of which ends JAGS's runs


@dataclass(frozen=True)
class Job:
    text: str
    data: Mapping
    monitor: tuple[str, ...]
    inits: Mapping = field(default_factory=dict)  # which JAGS needs, and we are not given


def recapture(rng: Generator, animals: int) -> Job:
    text = """model {
      phi ~ dunif(0, 1); p ~ dunif(0, 1)
      for (i in 1:N) {
        z[i, first[i]] <- 1
        for (t in (first[i] + 1):T) {
          z[i, t] ~ dbern(phi * z[i, t - 1])
          y[i, t] ~ dbern(p * z[i, t])
        }
      }
    }"""
    first = rng.integers(6, size=(animals, 1))
    age = np.arange(7) - first
    alive = (age >= 0) & (age < rng.geometric(0.3, (animals, 1)))
    y = (alive & (rng.random(age.shape) < 0.5)) | (age == 0)
    data = {"y": y, "first": first[:, 0] + 1, "N": animals, "T": 7}
    return Job(text, data, ("phi", "p"), {"z": np.where(age > 0, 1, np.nan)})


def n_mixture(rng: Generator, sites: int) -> Job:
    text = """model {
      a ~ dnorm(0, 0.1); b ~ dnorm(0, 0.1); p ~ dunif(0, 1)
      for (i in 1:R) {
        N[i] ~ dpois(exp(a + b * x[i]))
        for (j in 1:3) { y[i, j] ~ dbin(p, N[i]) }
      }
    }"""
    x = rng.normal(size=sites)
    y = rng.binomial(rng.poisson(np.exp(1 + 0.4 * x))[:, None], 0.4, (sites, 3))
    return Job(text, {"y": y, "x": x, "R": sites}, ("a", "b", "p"), {"N": y.max(axis=1) + 1})


def occupancy(rng: Generator, sites: int) -> Job:
    text = """model {
      for (k in 1:2) { a[k] ~ dnorm(0, 0.4); b[k] ~ dnorm(0, 0.4) }
      for (i in 1:R) {
        z[i] ~ dbern(ilogit(a[1] + a[2] * x[i]))
        for (j in 1:3) { y[i, j] ~ dbern(z[i] * ilogit(b[1] + b[2] * wind[i, j])) }
      }
    }"""
    x, wind = rng.normal(size=sites), rng.normal(size=(sites, 3))
    y = (rng.logistic(size=sites) < 0.3 + x)[:, None] & (rng.logistic(size=wind.shape) < -wind)
    return Job(text, {"y": y, "x": x, "wind": wind, "R": sites}, ("a", "b"), {"z": np.ones(sites)})


def poisson_mixed(rng: Generator, groups: int) -> Job:
    text = """model {
      a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); sigma ~ dunif(0, 5)
      for (j in 1:G) { u[j] ~ dnorm(0, 1 / sigma^2) }
      for (i in 1:length(y)) { y[i] ~ dpois(m[i]); log(m[i]) <- a + b * x[i] + u[g[i]] }
    }"""
    g, x = np.arange(groups).repeat(8), rng.normal(size=8 * groups)
    y = rng.poisson(np.exp(1 + 0.3 * x + rng.normal(0, 0.6, groups)[g]))
    return Job(text, {"y": y, "x": x, "g": g + 1, "G": groups}, ("a", "b", "sigma"))


def state_space(rng: Generator, years: int) -> Job:
    text = """model {
      growth ~ dnorm(0, 1); process ~ dunif(0, 1); noise ~ dunif(0, 1)
      x[1] ~ dnorm(5, 0.01)
      for (t in 2:T) { x[t] ~ dnorm(x[t - 1] + growth, 1 / process^2) }
      for (t in 1:T) { y[t] ~ dnorm(x[t], 1 / noise^2) }
    }"""
    y = rng.normal(5 + rng.normal(0.01, 0.08, years).cumsum(), 0.15)
    return Job(text, {"y": y, "T": years}, ("growth", "process", "noise"))


# Each with its small size, and what that counts.
JOBS: dict[str, tuple[Callable[[Generator, int], Job], int, str]] = {
    "Capture-recapture": (recapture, 150, "animals"),
    "N-mixture": (n_mixture, 100, "sites"),
    "Occupancy": (occupancy, 150, "sites"),
    "Poisson mixed model": (poisson_mixed, 30, "groups"),
    "State-space model": (state_space, 50, "years"),
}


def by_jags(job: Job) -> tuple[float, dict[str, np.ndarray]]:
    """The seconds that two chains at once need for the wanted ESS, scaled from a shorter run."""

    def run(draws: int) -> tuple[float, dict[str, np.ndarray]]:
        def chain(seed: int) -> dict:
            options = {"draws": draws, "warmup": 500, "inits": job.inits, "seed": seed}
            return run_jags(job.text, job.data, job.monitor, glm=True, **options)[0]

        began = perf_counter()
        with ThreadPoolExecutor() as pool:
            one, other = pool.map(chain, (1, 2))
        return perf_counter() - began, {name: np.stack([one[name], other[name]]) for name in one}

    fixed, draws = run(1)[0], 2000
    while True:
        seconds, chains = run(draws)
        ess = min(float(array_stats.ess(each)) for each in chains.values())
        if ess > PILOT_ESS or seconds > PILOT_SECONDS:
            return fixed + (seconds - fixed) * WANTED_ESS / ess, chains
        draws *= 4


def command(job: Job, folder: Path) -> list[object]:
    (folder / "model.jags").write_text(job.text)
    (folder / "data.R").write_text(dump(job.data))
    files = [folder / "model.jags", "--data", folder / "data.R"]
    return [BAYESCHECK, "run", *files, "--monitor", ",".join(job.monitor), "--seed", 1, "--json"]


def latent(folder: Path) -> None:
    header("Seconds", "Verdict", "bayescheck", "JAGS", "JAGS ÷ bayescheck")
    for title, (simulate, small, things) in JOBS.items():
        for size in (small, 10 * small):
            job = simulate(np.random.default_rng(size), size)
            cold = f"base_compiledir={folder / simulate.__name__ / str(size)}"
            ours = execute(command(job, folder), PYTENSOR_FLAGS=cold)
            verdict = json.loads(ours.output[ours.output.index("{") :])["verdict"]
            theirs = by_jags(job)[0] if shutil.which("jags") else np.nan
            times = (f"{value:.1f}" for value in (ours.seconds, theirs, theirs / ours.seconds))
            row(f"{title}, {size:,} {things}", verdict, *times)
