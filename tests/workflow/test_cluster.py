"""Where the work runs changes no number. The Dask cluster is started here, on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import bayescheck as bc
from bayescheck.core.parallel import cores
from bayescheck.workflow import cluster


@pytest.fixture(scope="module")
def dask():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as started,
        distributed.Client(started, set_as_default=False) as client,
    ):
        yield client


def by_site(rows, **options):
    return bc.fit_groups(bc.Rate(rows, waits="wait"), "site", seed=1, **options).json()


def test_a_pool_of_processes_gives_the_same_groups(rows, monkeypatch):
    here = by_site(rows)
    monkeypatch.setattr(cluster, "cores", lambda: 2)
    monkeypatch.setattr(cluster, "WORTH_A_POOL", 0)
    assert os.getpid() not in cluster.distribute(lambda _: os.getpid(), range(6), None)[2:]
    assert by_site(rows) == here


def test_workers_start_no_processes_of_their_own(dask, monkeypatch):
    """PyMC would, for parallel chains, and neither kind of worker allows it."""
    monkeypatch.setattr(cluster, "cores", lambda: 2)
    monkeypatch.setattr(cluster, "WORTH_A_POOL", 0)
    for scheduler in (None, dask.scheduler.address):
        assert cluster.distribute(lambda _: cores(), range(4), scheduler)[2:] == [1, 1]


def test_dask_gives_the_same_groups(dask, rows):
    assert by_site(rows, scheduler=dask.scheduler.address) == by_site(rows)


@pytest.mark.slow
def test_dask_gives_the_same_calibration_though_a_worker_is_killed(dask, fits):
    fit = fits["proportion"]

    def tasks(dask_scheduler):
        return dask_scheduler.n_tasks

    before = dask.run_on_scheduler(tasks)
    victim = next(iter(dask.run(os.getpid).values()))
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(fit.calibrate, 200, scheduler=dask.scheduler.address)
        while dask.run_on_scheduler(tasks) < before + 8 and not running.done():
            time.sleep(0.01)
        os.kill(victim, signal.SIGKILL)
        assert not running.done()
        assert running.result(timeout=120).json() == fit.calibrate(200).json()
    assert victim not in dask.run(os.getpid).values()


def test_an_address_that_is_not_one():
    pytest.importorskip("distributed")
    with pytest.raises(bc.InputError, match="check scheduler="):
        cluster.distribute(abs, [1], "nonsense://")
