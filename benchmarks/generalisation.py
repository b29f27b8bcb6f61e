"""Regret on training and test members, after training on 10 to 10,000 members of each family.

    python benchmarks/generalisation.py [--steps 400000] [--episodes 10000]

It writes docs/images/generalisation.png. Runs are kept under runs/generalisation/, and go on from
there. Each policy is scored on the first 100 test members, and on up to 50 of its own.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

import active_env as ae
from active_env.reporting.estimate import Estimate
from active_env.train import train

MEMBERS = (10, 100, 1000, 10_000)
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "generalisation.png"


def regrets(name, policies, episodes, **members):
    """Of each policy, in percent of J*."""
    results = ae.evaluate(name, policies, episodes, regret=True, **members)
    share = 100 / results.solution.value
    return [Estimate.of(result.regret).times(share) for result in results.values()]


def measure(name, steps, episodes):
    policies = {}
    for count in MEMBERS:
        folder = f"runs/generalisation/{name}-{count}-{steps}"
        policies[count] = train(
            ae.task(name, members=count), folder, steps=steps, resume=True
        ).policy
    tested = regrets(name, policies, episodes)
    trained = regrets(name, {10: policies.pop(10)}, episodes, split="train", members=10)
    trained += regrets(name, policies, episodes, split="train", members=50)
    for row in zip(MEMBERS, trained, tested, strict=True):
        print("| {} | {:,} | {} | {} |".format(name, *row), flush=True)
    return {"training members": trained, "test members": tested}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--episodes", type=int, default=10_000)
    arguments, names = parser.parse_args(), ae.task_ids("family")
    print("| family | members trained on | regret % on those | regret % on test members |")
    print("| --- | --- | --- | --- |")
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names)), names, strict=True):
        for label, found in measure(name, arguments.steps, arguments.episodes).items():
            means, margins = zip(*found, strict=True)
            axes.errorbar(MEMBERS, means, margins, marker="o", capsize=3, label=label)
        axes.set(title=name, xscale="log", xlabel="members trained on", ylim=0)
        axes.set_xticks(MEMBERS, [f"{count:,}" for count in MEMBERS])
        axes.set_ylabel("% above the optimum")
        axes.legend()
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    main()
