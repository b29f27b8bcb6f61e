"""The Planner's costs and times, and the time of a fork's step, on one thread.

    python benchmarks/planning.py solved [TASK ...] [--episodes 60] [--effort 1]
    python benchmarks/planning.py open [TASK ...] [--episodes 60] [--effort 1]
    python benchmarks/planning.py forks [TASK ...]

On a solved task, costs are exact regrets as shares of J*. The Planner plays one episode at a time.
"""

import timing  # isort: skip

import argparse
import time

import gymnasium as gym
import numpy as np

import active_env as ae
from active_env import agents
from active_env.reporting.estimate import Estimate

SOLVED = ["ExpErlang", "GaussianVariance", "PooledTesting", "Threshold", "Ramsey", "Calibration"]
SOLVED += ["Anomaly", "BestArm", "Repair"]
OPEN = ["RamseyLong", "AdaptiveTest", "DoseResponse", "SourceLocation", "ModelSelection"]


class Timed:
    def __init__(self, agent):
        self.agent, self.seconds = agent, []

    def __call__(self, state):
        start = time.process_time()
        actions = self.agent(state)
        self.seconds.append(time.process_time() - start)
        return actions

    def __str__(self):
        mean, high = np.mean(self.seconds), np.quantile(self.seconds, 0.95)
        return f"{1e3 * mean:.1f} | {1e3 * high:.1f}"


def planned(problem, arguments, regret):
    planner = agents.Planner(arguments.effort)
    planner(ae.Experiment(problem).state)  # compiles
    timed = Timed(planner)
    results = ae.evaluate(problem, {"": timed}, arguments.episodes, batch_size=1, regret=regret)
    return results[""], timed


def shown(values, scale=1.0):
    mean, margin = Estimate.of(values).times(scale)
    return f"{mean:.2f} ± {margin:.2f}"


def solved(arguments):
    print("| task | Planner, % | best one-step rule, % | ms a decision | 95% within |")
    print("| --- " * 5 + "|")
    for problem in map(ae.task, arguments.tasks or SOLVED):
        names = dict.fromkeys(["Myopic", "Greedy", *problem.aim.baselines])
        rules = ae.evaluate(problem, [getattr(agents, n)() for n in names], 2000, regret=True)
        best, scale = min(rules, key=lambda n: rules[n].regret.mean()), 100 / rules.solution.value
        own, timed = planned(problem, arguments, True)
        cells = shown(own.regret, scale), f"{shown(rules[best].regret, scale)} ({best})", timed
        print("|", problem.name, *(f"| {cell}" for cell in cells), "|", flush=True)


def open_tasks(arguments):
    print("| task | Planner | less Myopic | less the shipped policy | ms a decision | 95% within |")
    print("| --- " * 6 + "|")
    for problem in map(ae.task, arguments.tasks or OPEN):
        rivals = {"Myopic": agents.Myopic(), "PPO": agents.pretrained(problem)}
        rivals = ae.evaluate(problem, rivals, arguments.episodes, regret=False)
        own, timed = planned(problem, arguments, False)
        gaps = (shown(own.total_cost - rival.total_cost) for rival in rivals.values())
        cells = shown(own.total_cost), *gaps, timed
        print("|", problem.name, *(f"| {cell}" for cell in cells), "|", flush=True)


def step_ratio(name, rows=1024):
    """Both take the same six steps, in which a tenth of the episodes stop."""
    envs, rng = gym.make_vec(f"ActiveEnv/{name}", rows), np.random.default_rng(0)
    stop, best = envs.unwrapped.problem.stop, [np.inf, np.inf]
    actions = np.where(rng.random((6, rows)) < 0.02, stop, rng.integers(stop, size=(6, rows)))
    envs.reset(seed=0)
    for seed in range(9):
        envs.reset()
        for side, one in enumerate([envs.state.subset([0]).fork(rows, seed), envs]):
            start = time.process_time()
            for action in actions:
                one.step(action)
            best[side] = min(best[side], time.process_time() - start)
    (forks,) = timing.rates(lambda: bool(envs.state.subset([0]).fork(rows)), rounds=3)
    return f"| {name} | {best[0] / best[1]:.2f} | {1e3 / forks:.1f} |"


def forks(arguments):
    print("| task | a fork's step, in steps of the vector env | ms to make 1,024 copies |")
    print("| --- " * 3 + "|")
    for name in map(ae.tasks.task_id, arguments.tasks or SOLVED + OPEN):
        print(step_ratio(name), flush=True)


if __name__ == "__main__":
    parts = {"solved": solved, "open": open_tasks, "forks": forks}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--episodes", type=int, default=60)
    parser.add_argument("--effort", type=float, default=1.0)
    given = parser.parse_args()
    parts[given.part](given)
