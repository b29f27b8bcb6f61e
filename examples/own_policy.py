"""A hand-designed policy for Ramsey's experiment, against the baselines.

Also: active-env evaluate Ramsey examples/own_policy.py:match_the_spread Myopic
"""

import numpy as np

import active_env as ae
from active_env import agents

TIMES = np.array([1, 2, 4, 8])


def match_the_spread(state):
    """Wait longer as the posterior narrows, but not so long that aliases form."""
    ideal_time = 0.18 / np.sqrt(state.cost)
    source = np.abs(np.log(TIMES / ideal_time[:, None])).argmin(axis=1)
    return np.where(state.cost <= 0.004, state.stop, source)


# The same picks as Myopic's, with a stop rule whose threshold is tuned for us.
patient = agents.Scripted(agents.picks.most_gain, agents.stops.cost_below())

if __name__ == "__main__":
    mine = {"match_the_spread": match_the_spread, "patient": patient}
    baselines = {"Myopic": agents.Myopic(), "CAE": agents.CAE(), "Random": agents.Random()}
    print(ae.evaluate("Ramsey-v0", mine | baselines, episodes=20_000))
