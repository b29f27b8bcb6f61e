"""Estimate the dose that works for 90%, a function of a curve's midpoint and slope."""

import numpy as np
from scipy import special, stats

import active_env as ae
from active_env import agents

DOSES = [-2, -1, 0, 1, 2, 3, 4]
prior = [stats.norm(0, 1), stats.lognorm(0.4)]  # the midpoint and the slope
patients = [
    ae.Source(stats.bernoulli, p=lambda theta, x=x: special.expit(theta[1] * (x - theta[0])))
    for x in DOSES
]


def ed90(theta):
    return theta[0] + np.log(9) / theta[1]


problem = ae.Problem(prior, patients, aim=ae.Variance(of=ed90), readings=20, name="ED90")

if __name__ == "__main__":
    rules = [agents.Myopic(), agents.Random()]
    print(results := ae.evaluate(problem, rules, episodes=300, history=True))
    print(
        "Myopic's mean dose:", np.mean([DOSES[k] for h in results["Myopic"].history for k, _ in h])
    )
