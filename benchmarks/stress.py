"""A hundred million random steps and more, with extreme c, β and θ. Needs Linux.

It fails on a value that is not finite or an observation outside its space. Each task runs in a new
process, and goes through all its settings in each round. The table has the memory after each.

    python benchmarks/stress.py [NAME ...] [--rounds 4]
"""

import timing  # noqa: F401  # isort: skip

import argparse
import itertools
import multiprocessing
from pathlib import Path

import gymnasium as gym
import numpy as np
from own_problems import OWN

import active_env as ae
from active_env.engine.play import effort

GOALS = [{}, {"c": 1e-9}, {"c": 1e15}, {"beta": 1e-15}, {"beta": 1e9}]
TAILS = np.array([1e-10, 1e-6, 1 - 1e-6, 1 - 1e-10])
ROUND_OF_THE_CHEAPEST = 6_000_000  # steps


def extreme_theta(problem, rng, count):
    """Far in the prior's tails; for a field, ten times as far from 0 as the prior puts it."""
    if isinstance(problem, ae.ModelSelection):
        return 10 * problem.draw_theta(rng.integers(2**63, size=count, dtype=np.uint64)).T
    return problem.prior.quantiles(rng.choice(TAILS, (problem.prior.size, count))).T


def check(envs, observations, *others):
    if not (envs.observation_space.contains(observations) and np.isfinite(others).all()):
        raise ValueError(f"{envs.problem} gave a value that is not finite or not in its space")


def run(envs, rng, steps, is_extreme):
    """Half of the envs never stop, so that their episodes reach the budget."""
    problem, count = envs.problem, envs.num_envs
    over, stop_chance = np.ones(count, bool), np.arange(count) % 2 * 0.05
    for _ in range(steps):
        if over.any():
            theta = {"theta": extreme_theta(problem, rng, count)} if is_extreme else {}
            check(envs, envs.reset(options={"reset_mask": over, **theta})[0])
        sources = rng.integers(problem.stop, size=count)
        actions = np.where(rng.random(count) < stop_chance, problem.stop, sources)
        observations, rewards, over, _, info = envs.step(actions)
        check(envs, observations, rewards, info["posterior_cost"], info["total_cost"], info["loss"])
    return steps * count


def megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


def stress(name, rounds):
    problem, rng = OWN[name]() if name in OWN else ae.task(name), np.random.default_rng(0)
    share = ROUND_OF_THE_CHEAPEST / effort(problem) / (10 if name in OWN else 1)
    steps = 2 * problem.budget
    count = max(2, int(share / (2 * len(GOALS) * steps)))
    all_envs = [
        gym.make_vec(
            "ActiveEnv/Custom-v0", count, problem=problem, autoreset_mode="Disabled", **goal
        )
        for goal in GOALS
    ]
    for seed, envs in enumerate(all_envs):
        envs.reset(seed=seed)
    done, memory = 0, []
    for _ in range(rounds):
        for envs, is_extreme in itertools.product(all_envs, (False, True)):
            done += run(envs, rng, steps, is_extreme)
        memory.append(f"{megabytes():,.0f}")
    print(f"| {name} | {done:,} | {', '.join(memory)} |", flush=True)
    return done


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=[*ae.task_ids(), *OWN])
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    print("| task | steps | MB after each round |\n| --- | --- | --- |", flush=True)
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
        done = pool.starmap(stress, [(name, arguments.rounds) for name in arguments.names], 1)
    print(f"{sum(done):,} steps in all")


if __name__ == "__main__":
    main()
