"""Every agent on every task, with PPO on `observation="moments"` beside the shipped policy.

python benchmarks/policies.py [--train-only] [TASK]...

Prints the tables of docs/results.md. The "moments" runs are kept under runs/moments/.
"""

import argparse

import timing  # noqa: F401  (one thread)

import active_env as ae
from active_env import agents, tables
from active_env.agents.suite import seed_of
from active_env.estimate import Estimate
from active_env.tasks import task_id
from active_env.train import train

MOMENTS = "PPO on moments"
# The steps of the "moments" run, and the episodes that every agent plays.
SIZES = {
    "ExpErlang-v0": (400_000, 50_000),
    "GaussianVariance-v0": (1_000_000, 20_000),
    "PooledTesting-v0": (400_000, 20_000),
    "Threshold-v0": (400_000, 20_000),
    "Ramsey-v0": (3_000_000, 20_000),
    "Calibration-v0": (1_000_000, 5_000),
    "RamseyLong-v0": (2_000_000, 20_000),
    "AdaptiveTest-v0": (500_000, 2_000),
    "DoseResponse-v0": (1_000_000, 10_000),
    "ModelSelection-v0": (1_000_000, 10_000),
    "SourceLocation-v0": (300_000, 500),
}


def on_moments(name):
    folder = f"runs/moments/{name}"
    return train(name, folder, steps=SIZES[name][0], observation="moments", resume=True).policy


def show(name):
    problem, episodes, policy = ae.task(name), SIZES[name][1], agents.pretrained(name)
    (record,) = ae.benchmark({MOMENTS: on_moments(name)}, name, episodes=episodes).to_dict()[
        "tasks"
    ]
    table = tables.of_task(record)
    print(f"### {name}\n\n{table.title}.\n")
    for row in (table.headings, ["---"] * len(table.headings), *table.rows):
        print("|", " | ".join(row), "|")

    rival = next(a for a in record["agents"] if a not in ("PPO", MOMENTS, "Optimal"))
    pair = {"PPO": policy, rival: getattr(agents, rival)()}
    results = ae.evaluate(problem, pair, episodes, seed_of(name), regret=False)
    surplus = Estimate.of(results["PPO"].loss - results["PPO"].posterior_cost)
    print(
        f"\nPPO (`{policy.training['command']}`) pays {results.difference('PPO', rival):+} beside "
        f"{rival}, the best scripted agent. Its real error less its posterior cost is {surplus:+}. "
        f"{MOMENTS} had {SIZES[name][0]:,} steps.\n",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(SIZES))
    parser.add_argument("--train-only", action="store_true", help='make the "moments" runs')
    chosen = parser.parse_args()
    for task in map(task_id, chosen.tasks):
        (on_moments if chosen.train_only else show)(task)
