"""Start-up time, memory, and the time of a step late in a long episode. Needs Linux or macOS.

python benchmarks/scaling.py [TASK ...]
"""

import timing  # noqa: F401  # isort: skip

import os
import subprocess
import sys
import tempfile
import time

import gymnasium as gym
import numpy as np

import active_env as ae

FIRST_STEP = (
    "import gymnasium as gym; e = gym.make('active_env:ActiveEnv/{}'); e.reset(); e.step(0)"
)
PEAK_MEMORY = """
import resource, sys, gymnasium as gym, numpy as np
envs, rng = gym.make_vec('active_env:ActiveEnv/{}', 1024), np.random.default_rng(0)
envs.reset(seed=0)
for _ in range(min(2 * envs.problem.budget, 130)):
    envs.step(rng.integers(envs.problem.stop, size=1024))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak / (2**20 if sys.platform == 'darwin' else 2**10))
"""


def in_new_process(code, cache):
    start, variables = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
    output = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    return time.perf_counter() - start, output


def late_over_early(name, num_envs=16):
    """The mean time of readings 4,001 to 5,000 over that of the first 50, with tables built."""
    envs = gym.make_vec(f"ActiveEnv/{name}", num_envs, budget=5000)
    actions = np.random.default_rng(0).integers(envs.problem.stop, size=(5000, num_envs))
    ratios = []
    for _ in range(2):
        envs.reset(seed=0)
        times = [time.process_time()]
        for action in actions:
            envs.step(action)
            times.append(time.process_time())
        ratios.append(np.diff(times)[4000:].mean() / np.diff(times)[:50].mean())
    return ratios[-1]


def main():
    print("| task | first step, compiling | first step, cached | 1,024 envs | late step ÷ early |")
    print("| --- | --- | --- | --- | --- |")
    names, cells = list(map(ae.tasks.task_id, sys.argv[1:] or ae.task_ids())), {}
    for name in names:  # first, as a new process inherits this one's peak memory
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (in_new_process(FIRST_STEP.format(name), cache)[0] for _ in range(2))
            megabytes = float(in_new_process(PEAK_MEMORY.format(name), cache)[1])
        cells[name] = f"{cold:.1f} s | {warm:.1f} s | {megabytes:.0f} MB"
    for name in names:
        late = "" if ae.task(name).once.all() else f"{late_over_early(name):.1f}"
        print(f"| {name} | {cells[name]} | {late} |", flush=True)


if __name__ == "__main__":
    main()
