"""How time and memory grow when one size grows tenfold. Needs Linux.

Each job runs in a new process, after a tiny run of it has loaded the compiled code. Memory is the
process's peak.

    python benchmarks/growth.py [JOB ...]
"""

import timing  # noqa: F401  # isort: skip

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from own_problems import OWN

import active_env as ae
from active_env import agents


def named(name, **goal):
    return ae.task(OWN[name]() if name in OWN else name, **goal)


def bank(items):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        table = np.transpose([rng.lognormal(0, 0.3, items), rng.normal(0, 1.5, items)])
        np.savetxt(path := Path(folder, "bank.csv"), table, "%.4f", ",", header="a,b", comments="")
        problem = ae.task("AdaptiveTest", bank=path, beta=1e-9, budget=30)
    ae.evaluate(problem, [agents.CAE(), agents.Myopic()], 5000)


def steps(problem, num_envs, count):
    envs = gym.make_vec("ActiveEnv/Custom-v0", num_envs, problem=problem)
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(count):
        envs.step(rng.integers(problem.stop, size=num_envs))


def logged(name):
    """Write a log, then resume it."""

    def job(readings):
        problem = named(name, budget=readings)
        env = gym.make("ActiveEnv/Custom-v0", problem=problem)
        env.reset(seed=0)
        for source in np.random.default_rng(0).integers(problem.stop, size=readings):
            env.step(source)
        with tempfile.TemporaryDirectory() as folder:
            with ae.Experiment(problem, log=Path(folder, "log")) as run:
                for source, reading in env.unwrapped.state.history[0]:
                    run.tell(source, reading)
            ae.Experiment(problem, log=Path(folder, "log")).close()

    return job


def used_budget(name, num_envs):
    return lambda budget: steps(named(name, budget=budget), num_envs, budget)


def unused_budget(budget):
    ae.evaluate(named("GaussianVariance", budget=budget), agents.AtiaAeron(), 200_000, regret=False)


def episodes(count):
    str(ae.evaluate("ExpErlang", agents.Myopic(), count, regret=True))


# By job: the smaller size, and a function of the size.
JOBS = {
    "sources: a bank, read and evaluated": (500, bank),
    "budget, all used: GaussianVariance": (10_000, used_budget("GaussianVariance", 64)),
    "budget, all used: background": (2000, used_budget("background", 16)),
    "budget, all used: psychometric": (1000, used_budget("psychometric", 2)),
    "budget, unused: evaluate": (10_000, unused_budget),
    "envs: ExpErlang": (50_000, lambda count: steps(named("ExpErlang"), count, 100)),
    "envs: Ramsey": (100_000, lambda count: steps(named("Ramsey"), count, 25)),
    "envs: DoseResponse": (2000, lambda count: steps(named("DoseResponse"), count, 40)),
    "episodes: ExpErlang, with regret": (1_000_000, episodes),
    "log: Threshold": (10_000, logged("Threshold")),
    "log: bearing": (2000, logged("bearing")),
    "log: psychometric": (2000, logged("psychometric")),
}


def measure(name, size):
    _, job = JOBS[name]
    job(40)
    start = time.process_time()
    job(size)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    print("| grown tenfold | from | seconds | ratio | MB |\n| --- | --- | --- | --- | --- |")
    for name, (size, _) in JOBS.items():
        if all(word in name for word in sys.argv[1:]):
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                sizes = [(name, size), (name, 10 * size)]
                (short, small), (long, large) = pool.starmap(measure, sizes, chunksize=1)
            times = f"{short:.2g} → {long:.2g} | {long / short:.1f}"
            print(f"| {name} | {size:,} | {times} | {small:.0f} → {large:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
