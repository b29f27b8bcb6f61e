"""Microseconds a reading for each feature of model selection, on one thread.

The vector env runs 100-reading episodes with random picks. `Experiment` does an `ask` of BoxHill
and a `tell`, timed over readings 1 to 100 and over the 100 after the first 2,000.

    python benchmarks/selection_speed.py
"""

import timing  # isort: skip

import time

import gymnasium as gym
import numpy as np
from selection_problems import PROBLEMS

import active_env as ae
from active_env import agents

READINGS, LATE = 100, 2_000


def vector_env(problem, num_envs):
    envs = gym.make_vec("ActiveEnv/Custom-v0", num_envs, problem=problem)
    actions = np.random.default_rng(0).integers(problem.stop, size=(READINGS, num_envs))

    def run():
        envs.reset(seed=0)
        for action in actions:
            envs.step(action)
        return actions.size

    return 1e6 / timing.rates(run, rounds=2)[0]


def experiment(problem, with_verdict=False):
    """The best of three runs, early and late."""
    never_stops = agents.Scripted(agents.BoxHill().pick, lambda state, _: state.cost < 0)
    best = np.full(2, np.inf)
    for _ in range(3):
        run, times = ae.Experiment(problem.replace(budget=LATE + READINGS), never_stops), []
        run.state.none_fits()  # its set-up is no part of a step
        for noise in np.random.default_rng(0).normal(size=LATE + READINGS).tolist():
            times.append(time.process_time())
            source = run.ask()
            run.tell(source, 1 + problem.locations[source, 0] + noise)
            if with_verdict:
                run.state.none_fits()
        times.append(time.process_time())
        best = np.minimum(best, [times[READINGS] - times[0], times[-1] - times[LATE]])
    return 1e6 * best / READINGS


if __name__ == "__main__":
    print("| problem | envs | vector env | Experiment, early | late |")
    print("| --- |" + " --- |" * 4)
    for name, problem in PROBLEMS.items():
        num_envs = 64 if name.startswith(("nonlinear", "all")) else 1024
        cells = vector_env(problem, num_envs), *experiment(problem)
        print(f"| {name} | {num_envs:,} |", *(f"{cell:.3g} |" for cell in cells), flush=True)
    cells = experiment(PROBLEMS["ModelSelection-v0"], with_verdict=True)
    print("| ModelSelection-v0, asking `none_fits` | | |", *(f"{cell:.3g} |" for cell in cells))
