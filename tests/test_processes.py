"""A fit in the surroundings that users give it: other processes, threads, caches and settings."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
from threadpoolctl import threadpool_info

import bayescheck as bc
from bayescheck.core import parallel


def python(*words, **environment):
    command = [sys.executable, *map(str, words)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_nuts_draws_the_same_whether_or_not_its_code_was_cached(tmp_path):
    """With fast math, this model's draws differ between the two."""
    script = """
import numpy as np, bayescheck as bc
from bayescheck.inference.samplers.base import Plan
from bayescheck.inference.samplers.nuts import sample_model
from bayescheck.models.program import ProgramModel
text = '''model { s ~ dexp(1); x[1] ~ dnorm(0, 1); for (t in 2:30) { x[t] ~ dnorm(x[t - 1], s) }
for (t in 1:30) { y[t] ~ dnorm(x[t], 4) } }'''
model = bc.from_jags(text, {"y": np.sin(np.arange(30) / 3)})
started, rng = ProgramModel(model).started, np.random.default_rng(1)
print(sample_model(started, ["s"], model.bayescheck, Plan(1, 20, 60), rng).values.tolist())
"""
    flags = f"base_compiledir={tmp_path}"
    cold, warm = (python("-c", script, PYTENSOR_FLAGS=flags, PYTHONHASHSEED=h) for h in "12")
    assert cold == warm


@pytest.mark.slow
def test_a_script_without_a_main_guard_runs_once_under_spawn(tmp_path):
    (tmp_path / "script.py").write_text("""
import multiprocessing
import bayescheck as bc
from bayescheck.inference.samplers import engines
from bayescheck.workflow import cluster

print("began", flush=True)
multiprocessing.set_start_method("spawn", force=True)
engines.cores = cluster.cores = lambda: 2
cluster.WORTH_A_POOL = 0
rate = bc.Rate({"g": list("abcd"), "wait": [1, 2, 3, 4]}, waits="wait", prior="halfnormal(1)")
print(bc.fit(rate, sampler="nuts", chains=2, draws=100, warmup=100, seed=1).draws.values.shape)
print(len(bc.fit_groups(rate, "g", seed=1).table))
print(bc.fit(rate, seed=1).calibrate(20).details["simulations"])
""")
    assert python(tmp_path / "script.py").splitlines() == ["began", "(2, 100, 3)", "4", "20"]


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_work_that_fails_in_a_fork_is_done_again_here(monkeypatch):
    here = os.getpid()
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    with parallel.meanwhile(os.getpid, worth_it=True) as result:
        assert result() != here
    with parallel.meanwhile(lambda: 1 / (os.getpid() == here), worth_it=True) as result:
        assert result() == 1


def test_overlapping_fits_hold_blas_to_one_thread_until_the_last_ends():
    class Waiting(dict):
        """Closed forms that hold the fit up when it asks for them."""

        def values(self):
            self.inside.set()
            assert self.may_end.wait(60)
            return super().values()

    problems = [bc.Proportion(successes=3, out_of=9) for _ in range(2)]
    before, fits, seen = blas_threads(), [], []
    with ThreadPoolExecutor(2) as pool:
        for problem in problems:
            problem.exact = Waiting(problem.exact)
            problem.exact.inside, problem.exact.may_end = Event(), Event()
            fits.append(pool.submit(bc.fit, problem, seed=1))
            assert problem.exact.inside.wait(60)
        for problem, fit in zip(problems, fits, strict=True):
            problem.exact.may_end.set()
            fit.result()
            seen.append(blas_threads())
    assert seen == [{1}, before]


@pytest.mark.parametrize("backend", ["module://absent.backend_inline", "nonsense"])
def test_an_inherited_backend_and_an_unwritable_home_do_no_harm(tmp_path, backend):
    script = f"""
import bayescheck as bc
bc.fit(bc.Proportion(successes=3, out_of=9), draws=200, seed=1).save({str(tmp_path)!r})
import nutpie, pytensor
print(pytensor.config.base_compiledir)
"""
    cache = python("-c", script, MPLBACKEND=backend, HOME=os.devnull, PYTENSOR_FLAGS="").strip()
    page = (tmp_path / "report.html").read_text()
    assert ('alt="Traces"' in page, "could not be drawn" in page) == (True, False)
    assert not Path(cache).exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks")
def test_a_library_that_settles_the_default_start_method_does_not_stop_the_fork():
    script = """
import multiprocessing, os
from bayescheck.core import parallel

multiprocessing.RLock()  # as tqdm does
parallel.cores = lambda: 2
with parallel.meanwhile(os.getpid, worth_it=True) as result:
    print(result() != os.getpid(), parallel.process_context().get_start_method())
"""
    assert python("-c", script).split() == ["True", "fork"]
