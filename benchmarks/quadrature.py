"""Time the problems with one or two unknowns beside another checkout, such as the last release.

    python benchmarks/quadrature.py PATH_OF_CHECKOUT [TASK ...] [--jobs JOB ...]

Each checkout runs in a process of its own, on one thread. They take turns, and each keeps its best
round. Times are processor microseconds. The jobs:

one env       a step, with actions drawn beforehand and 5% stops
cold env      the same, over the first 5,000 steps of a new env on a new problem, set-up included
1,024 envs    a step of one of them
Myopic        a decision in `evaluate`
Experiment    making one, on a problem that has had one
"""

import timing  # isort: skip

import argparse
import functools
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from envs import drawn_actions, for_a_round, single_env, vector_env
from own_problems import OWN

import active_env as ae

CUSTOM = "ActiveEnv/Custom-v0"
TASKS = "AdaptiveTest DoseResponse GaussianVariance PooledTesting Ramsey RamseyLong"
TASKS += " SourceLocation Threshold"


def cold_env(problem):
    def run():
        fresh = ae.Problem(list(problem.prior.parts), problem.sources, c=1, budget=problem.budget)
        env = gym.make(CUSTOM, problem=fresh)
        env.reset(seed=0)
        for action in drawn_actions(CUSTOM, env.action_space.n, 5000).tolist():
            if env.step(action)[2]:
                env.reset()
        return 5000

    return run


def myopic(problem):
    episodes = 200 if problem.prior.size > 1 else 2000

    def run():
        (result,) = ae.evaluate(problem, ae.agents.Myopic(), episodes, regret=False).values()
        return np.minimum(result.n_samples + 1, problem.budget).sum()

    return run


def experiments(problem):
    return for_a_round(lambda some: len([ae.Experiment(problem) for _ in some]), range(2), 2)


JOBS = {
    "one env": lambda problem: single_env(CUSTOM, problem=problem),
    "cold env": cold_env,
    "1,024 envs": lambda problem: vector_env(CUSTOM, 1024, problem=problem),
    "Myopic": myopic,
    "Experiment": experiments,
}


def serve():
    """For each line of a task and a job, run one round and print its rate."""

    @functools.lru_cache(1)
    def rival(name, job):
        return JOBS[job](OWN[name]() if name in OWN else ae.task(name))

    for line in sys.stdin:
        print(timing.rates(rival(*line.strip().split("\t")), rounds=0)[0], flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("tasks", nargs="*", default=TASKS.split())
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    servers = [
        subprocess.Popen(
            [sys.executable, "-c", "import quadrature; quadrature.serve()"],
            cwd=Path(__file__).parent,
            env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for checkout in (arguments.checkout, Path(__file__).parents[1])
    ]

    def rate(server, name, job):
        print(name, job, sep="\t", file=server.stdin, flush=True)
        return float(server.stdout.readline())

    print("| task | job | there | here | faster |\n|" + " --- |" * 5)
    for name in arguments.tasks:
        for job in arguments.jobs:
            if job != "cold env" or name == "SourceLocation":
                turns = range(arguments.rounds + 1)  # the first one compiles
                rounds = [[rate(one, name, job) for one in servers] for _ in turns]
                there, here = 1e6 / np.max(rounds, axis=0)
                cells = name, job, f"{there:.3g}", f"{here:.3g}", f"{there / here:.2f}×"
                print("|", " | ".join(cells), "|", flush=True)
    for server in servers:
        server.communicate()


if __name__ == "__main__":
    main()
