"""Time and peak memory of the solvers and of a long evaluation, each in a new process.

    python benchmarks/solvers.py

Solutions are never cached; compiled code is. It needs the `resource` module, which Windows lacks.
"""

import timing  # noqa: F401  # isort: skip

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import active_env as ae
from active_env import agents


def solve(name):
    try:
        solution = ae.solve(name)
    except ae.Unsolvable:
        return "refused"
    return f"J* = {solution.value:.6g} ± {solution.error:.1g}, {solution.states:,} states"


def evaluate_ten_million(name):
    results = ae.evaluate(name, agents.Myopic(), 10_000_000)
    return f"Myopic on ten million episodes: regret {results.summary()['Myopic']['regret']}"


def measure(job, name):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ACTIVE_ENV_CACHE_DIR"] = folder
        ae.solve(ae.task("Threshold", budget=1))  # loads the compiled code
        start = time.process_time()
        outcome = job(name)
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return f"{name:20} {seconds:6.2f} s {megabytes:5.0f} MB  {outcome}"


if __name__ == "__main__":
    jobs = [
        *((solve, name) for name in [*ae.task_ids(), *ae.task_ids("decision")]),
        (evaluate_ten_million, "ExpErlang-v0"),
    ]
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for job, name in jobs:
            print(pool.submit(measure, job, name).result(), flush=True)
