"""Steps a second of each task, as a ratio to CartPole-v1 in the same run, on one thread.

Actions are drawn beforehand, with 5% stops. The time of resets is counted, and in the vector envs
of both sides an autoreset counts as a step.

    python benchmarks/envs.py [TASK ...] [--num-envs 8 1024]
"""

import timing  # isort: skip

import argparse
import itertools
import time

import gymnasium as gym
import numpy as np

import active_env as ae

ROUND_SECONDS = 0.15


def drawn_actions(env_id, n_actions, shape):
    rng = np.random.default_rng(0)
    if env_id == "CartPole-v1":
        return rng.integers(n_actions, size=shape)
    stop = n_actions - 1
    return np.where(rng.random(shape) < 0.05, stop, rng.integers(stop, size=shape))


def for_a_round(step_through, actions, block):
    blocks = itertools.cycle([actions[at : at + block] for at in range(0, len(actions), block)])

    def run():
        steps, end = 0, time.process_time() + ROUND_SECONDS
        while time.process_time() < end:
            steps += step_through(next(blocks))
        return steps

    return run


def single_env(env_id, **options):
    env = gym.make(env_id, **options)
    env.reset(seed=0)

    def step_through(actions):
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(actions)

    return for_a_round(
        step_through, drawn_actions(env_id, env.action_space.n, 50_000).tolist(), 250
    )


def vector_env(env_id, num_envs, **options):
    envs = gym.make_vec(env_id, num_envs, **options)
    envs.reset(seed=0)

    def step_through(actions):
        for action in actions:
            envs.step(action)
        return actions.size

    actions = drawn_actions(env_id, envs.single_action_space.n, (500, num_envs))
    step_through(actions[:40])  # until episodes are of all ages
    return for_a_round(step_through, actions, 20)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=ae.task_ids())
    parser.add_argument("--num-envs", type=int, nargs="+", default=[1024])
    arguments = parser.parse_args()
    print("| task | one env |", *(f"{n:,} envs |" for n in arguments.num_envs))
    print("| --- |" + " --- |" * (1 + len(arguments.num_envs)))
    for name in map(ae.tasks.task_id, arguments.tasks):
        pair = f"ActiveEnv/{name}", "CartPole-v1"
        cells = [timing.rates(*map(single_env, pair))]
        cells += [timing.rates(*(vector_env(i, n) for i in pair)) for n in arguments.num_envs]
        print(f"| {name} |", *(f"{a / b:.3g}× ({a / 1e6:.3g}M/s) |" for a, b in cells), flush=True)


if __name__ == "__main__":
    main()
