"""QUEST+ with a threshold, a slope and a lapse rate, against a 3-down-1-up staircase."""

import itertools

import numpy as np
from scipy import stats

import active_env as ae

LEVELS = np.arange(-40, 1)  # contrast in dB
GRID = {"threshold": LEVELS, "slope": np.linspace(2, 5, 7), "lapse_rate": np.linspace(0, 0.04, 5)}


def correct(theta, x):
    threshold, slope, lapse = theta
    return 1 - lapse - (0.5 - lapse) * np.exp(-(10 ** (slope * (x - threshold) / 20)))


trials = [ae.Source(stats.bernoulli, p=correct, design=LEVELS)]
prior = ae.Discrete(list(itertools.product(*GRID.values())))
problem = ae.Problem(prior, trials, aim=ae.Information(), readings=64, name="QUEST+")


@ae.per_episode
def staircase(state):
    level, streak = 30, 0
    for _, was_right in state.history:
        streak = streak + 1 if was_right else 0
        level += 2 if streak == 0 else -2 if streak % 3 == 0 else 0
        level = min(max(level, 0), 40)
    return level


if __name__ == "__main__":
    print(
        results := ae.evaluate(problem, [ae.agents.MaxInformation(), staircase], 200, history=True)
    )
    for name, result in results.items():
        print(
            f"{name}: the threshold is off by {(result.estimate - result.theta)[:, 0].std():.2f} dB"
        )
