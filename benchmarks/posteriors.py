"""Time a step of the vector env on posteriors of three and four unknowns, beside a release.

    python benchmarks/posteriors.py [RELEASED] [--blackjax PYTHON] [--envs 32] [--rounds 3]

RELEASED is the folder of another checkout, such as one from `git worktree add`, and PYTHON is an
interpreter that can run blackjax_smc.py. Each round runs whole episodes with random actions, in a
new process for each rival, in turns. The figures are microseconds of processor time for one step
of one env, in the best round. "new problem" is the seconds that a problem's first episode takes
beyond a later one, once the library itself is compiled and loaded.
"""

import argparse
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from timing import rates

# isort: split
import gymnasium as gym
import numpy as np
from scipy import special, stats

import active_env as ae


def psychometric():
    """A threshold, a slope and a lapse rate from 60 yes-or-no trials at 13 levels."""

    def trial(level):
        return ae.Source(
            stats.bernoulli,
            p=lambda t: t[2] / 2 + (1 - t[2]) * special.expit(t[1] * (level - t[0])),
        )

    prior = [stats.norm(0, 1), stats.lognorm(0.4, scale=2), stats.beta(2, 30)]
    trials = map(trial, np.linspace(-3, 3, 13))
    return ae.Problem(prior, trials, c=200, budget=60, weights=[1, 0.1, 0])


def two_emitters():
    """SourceLocation's 49 sites and 60 readings, with two emitters."""

    def site(east, north):
        def log_strength(theta):
            first = 1e-4 + (theta[0] - east) ** 2 + (theta[1] - north) ** 2
            second = 1e-4 + (theta[2] - east) ** 2 + (theta[3] - north) ** 2
            return np.log(0.1 + 1 / first + 1 / second)

        return ae.Source(stats.norm, loc=log_strength, scale=0.5)

    grid = 0.8 * np.arange(-3, 4)
    sites = [site(east, north) for east in grid for north in grid]
    return ae.Problem([stats.norm(0, 1)] * 4, sites, c=1000, budget=60)


PROBLEMS = {make.__name__: make for make in (psychometric, two_emitters)}


def episodes(envs, problem):
    envs.reset(seed=0)
    shape = problem.budget, envs.num_envs
    for actions in np.random.default_rng(0).integers(len(problem.sources), size=shape):
        envs.step(actions)
    return np.prod(shape)


def microseconds(name, count):
    problem = PROBLEMS[name]()
    envs = gym.make_vec("ActiveEnv/Custom-v0", count, problem=problem)
    return 1e6 / rates(lambda: episodes(envs, problem), rounds=1)[0]


def seconds_to_start(name):
    def seconds(make):
        start, problem = time.process_time(), make()
        episodes(gym.make_vec("ActiveEnv/Custom-v0", 1, problem=problem), problem)
        return time.process_time() - start, problem

    seconds(PROBLEMS[name])  # the engine compiles once for each number of unknowns
    first, problem = seconds(PROBLEMS[name])
    return first - seconds(lambda: problem)[0]


def in_checkout(folder, name, count):
    command = [sys.executable, __file__, "--envs", str(count), "--only", name]
    return float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(folder)}))


def in_blackjax(python):
    return float(subprocess.check_output([python, Path(__file__).with_name("blackjax_smc.py")]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("released", nargs="?", type=Path, metavar="RELEASED")
    parser.add_argument("--blackjax", metavar="PYTHON")
    parser.add_argument("--envs", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=PROBLEMS, help="print just this time, in this process")
    options = parser.parse_args()
    if options.only:
        return print(microseconds(options.only, options.envs))
    if options.released and not (options.released / "active_env").is_dir():
        parser.error(f"{options.released} is no checkout of active-env")
    for name in PROBLEMS:
        rivals = {"now": partial(in_checkout, Path(__file__).parents[1], name, options.envs)}
        if options.released:
            rivals["released"] = partial(in_checkout, options.released, name, options.envs)
        if options.blackjax and name == "psychometric":
            rivals["BlackJAX"] = partial(in_blackjax, options.blackjax)
        best = np.min([[rival() for rival in rivals.values()] for _ in range(options.rounds)], 0)
        print(name)
        for label, value in zip(rivals, best, strict=True):
            print(f"  {label:12}{value:9,.0f} µs{value / best[0]:7.1f}×")
        print(f"  {'new problem':12}{seconds_to_start(name):9.2f} s")


if __name__ == "__main__":
    main()
