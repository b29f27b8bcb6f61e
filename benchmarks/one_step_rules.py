"""How far above J* the one-step rules are on Repair, each at its best β.

python benchmarks/one_step_rules.py [--episodes 200000]
"""

import argparse

import numpy as np
from scipy import special

import active_env as ae
from active_env import agents
from active_env.agents import picks, stops, tuning

REPAIR = ae.task("Repair-v0")
# Outcome × check × fault, and repair × fault.
CHANCES = np.stack([one.parameters(REPAIR.prior.points) for one in REPAIR.likelihoods], axis=1)
MENDS = np.arange(12) % 3 == np.arange(3)[:, None]


def information_about_the_repair(state):
    joint = np.einsum("nh,ykh,rh->nkyr", state.probability, CHANCES, MENDS, optimize=True)
    apart = joint.sum(axis=2, keepdims=True) * joint.sum(axis=3, keepdims=True)
    return special.rel_entr(joint, apart).sum(axis=(2, 3)) / state.prices


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=200_000)
    episodes = parser.parse_args().episodes
    rules = {
        "gain": picks.most_gain,
        "information": agents.MaxInformation().pick,
        "information about the repair": information_about_the_repair,
    }
    tuned = {}
    for name, pick in rules.items():
        untuned = agents.Scripted(pick, stops.cost_below())
        beta = tuning.tune(REPAIR, untuned.choose, untuned.stop, episodes)
        tuned[f"{name}, β = {beta:.3g}"] = agents.Scripted(pick, stops.cost_below(beta))
    print(ae.evaluate(REPAIR, tuned | {"Myopic": agents.Myopic()}, episodes, regret=True))
