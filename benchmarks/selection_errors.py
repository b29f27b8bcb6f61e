"""Whether model selection's stated chances are true: of a wrong choice, and of a false alarm.

python benchmarks/selection_errors.py [--episodes 20000]
"""

import timing  # noqa: F401  # isort: skip

import argparse

import numpy as np
from selection_problems import PROBLEMS

import active_env as ae
from active_env import agents
from active_env.cli.figures.poster.runs import follow
from active_env.reporting.estimate import Estimate


def suite(episodes):
    rules = [agents.BoxHill, agents.TOptimal, agents.EvenlySpaced, agents.Random]
    named = {f"{rule.__name__}(0.2)": rule(0.2) for rule in rules}
    print(ae.evaluate("ModelSelection-v0", named, 5 * episodes), "\n")


def calibration(episodes):
    print("| BoxHill(0.05) on | episodes | readings | stated | wrong | wrong − stated |")
    print("| --- |" + " --- |" * 5)
    cases = {name: (problem, None) for name, problem in PROBLEMS.items()}
    cases["5% outliers, plain belief"] = "ModelSelection-v0", PROBLEMS["5% outliers"]
    for name, (problem, truth) in cases.items():
        count = episodes // 5 if name.startswith(("nonlinear", "all")) else episodes
        run = ae.evaluate(problem, agents.BoxHill(0.05), count, truth=truth)["BoxHill"]
        cells = (
            f"{run.n_samples.mean():.1f} | {run.posterior_cost.mean():.4f} | {run.loss.mean():.4f}"
        )
        print(f"| {name} | {count:,} | {cells} | {Estimate.of(run.loss - run.posterior_cost):+} |")


def alarms(episodes):
    """The share of episodes in which `none_fits(0.05)` is True after any of 100 readings."""
    default = PROBLEMS["ModelSelection-v0"]
    x = default.locations[:, 0]
    cases = {f"from the prior: {name}": (PROBLEMS[name], None) for name in list(PROBLEMS)[:2]}
    cases |= {f"2 + x + {a} sin(6x)": (default, 2 + x + a * np.sin(6 * x)) for a in (0.5, 1, 2)}
    rules = [agents.EvenlySpaced(), agents.BoxHill(), agents.TOptimal()]
    print("\n| truth |", *(f"{type(rule).__name__} |" for rule in rules))
    print("| --- |" + " --- |" * len(rules))
    for name, (problem, truth) in cases.items():
        runs = (follow(problem, rule, truth, episodes // 20, seed=0) for rule in rules)
        shares = [np.any([state.none_fits() for state in run], axis=0).mean() for run in runs]
        print(f"| {name} |", *(f"{share:.1%} |" for share in shares), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=20_000)
    episodes = parser.parse_args().episodes
    suite(episodes)
    calibration(episodes)
    alarms(episodes)
