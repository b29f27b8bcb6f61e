"""Sweeps, on local processes and on a Dask cluster."""

import os
import shutil
import signal
import threading
import time

import pytest
from distributed import Client, LocalCluster
from scipy import stats

import active_env as ae
from active_env.reporting.estimate import Estimate
from active_env.train import sweep
from active_env.train.sweeps import Row, SweepResults

PROBLEM = ae.task("ExpErlang", budget=20)
GRID = {"algorithms": ["PPO", "A2C"], "seeds": 1, "steps": 50_000, "episodes": 200}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    out = tmp_path_factory.mktemp("local")
    return out, sweep(PROBLEM, out=out, workers=2, **GRID)


def test_a_cluster_gives_the_same_figures_though_a_worker_is_killed(local, tmp_path):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        victim, pid = client.run(os.getpid).popitem()
        killed, over = threading.Event(), threading.Event()

        def kill_when_busy():
            while not over.wait(0.05):
                if client.processing().get(victim):
                    time.sleep(0.3)
                    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                    return killed.set()

        killer = threading.Thread(target=kill_when_busy)
        killer.start()
        try:
            results = sweep(PROBLEM, out=tmp_path, scheduler=cluster.scheduler_address, **GRID)
        finally:
            over.set()
            killer.join()
    assert killed.is_set()
    assert results == local[1]
    assert [row.algorithm for row in results.rows] == ["PPO", "A2C"] and not results.failures


def test_a_lost_scheduler_is_named(tmp_path):
    here = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, **here) as cluster:

        def close_when_busy():
            for _ in range(600):
                if not cluster.scheduler.tasks:
                    time.sleep(0.05)
            cluster.close()

        closer = threading.Thread(target=close_when_busy)
        closer.start()
        with pytest.raises(ConnectionError, match=r"scheduler at \S+ was lost"):
            sweep(PROBLEM, out=tmp_path, scheduler=cluster.scheduler_address, **GRID)
        closer.join()


def test_finished_runs_are_skipped_and_outlive_one_that_crashes(local, tmp_path):
    home = os.getpid()

    def chance(theta):
        return theta if os.getpid() == home else os._exit(1)

    crashing = ae.Problem(stats.uniform(), [ae.Source(stats.bernoulli, p=chance)], c=9, name="Bad")
    out = shutil.copytree(local[0], tmp_path / "sweep")
    kept = out / "ExpErlang-v0-PPO-summary-0" / "policy.npz"
    written = kept.stat().st_mtime_ns
    results = sweep([crashing, PROBLEM], out=out, **{**GRID, "algorithms": "PPO"})
    assert results.rows == local[1].rows[:1]
    assert kept.stat().st_mtime_ns == written
    assert list(results.failures) == ["Bad-PPO-summary-0"]
    assert "failed: Bad-PPO-summary-0" in str(results)


def test_runs_with_other_settings_are_not_mixed_in(local):
    with pytest.raises(ValueError, match="differs in steps"):
        sweep(PROBLEM, out=local[0], **{**GRID, "steps": 9})
    with pytest.raises(ValueError, match="none twice"):
        sweep(["ExpErlang", "ExpErlang-v0"], out=local[0], **GRID)


def test_a_row_has_students_interval_over_its_seeds():
    row = Row("task", "PPO", {seed: Estimate(cost, 0) for seed, cost in enumerate([20, 21, 22])})
    assert str(SweepResults([row], {})).count(" 21.0 ± 2.5 ") == 1  # 4.303 / √3


def test_the_interquartile_mean_ignores_a_wild_seed():
    costs = [Estimate(cost, 0) for cost in (5, 1, 2, 3, 4, 6, 7, 1000)]
    row = Row("task", "PPO", dict(enumerate(costs)))
    assert row.interquartile_mean == 4.5
    assert 1 <= row.interval[0] < 4.5 < row.interval[1]
    assert Row("task", "PPO", {0: costs[0]}).interval is None
