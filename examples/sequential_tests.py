"""Wald's test of two chances, and an A/B test that may stop early, each beside its optimum."""

import numpy as np
from scipy import stats

import active_env as ae
from active_env import agents

coin = ae.Source(stats.bernoulli, p=lambda theta: theta)
wald = ae.Problem(
    ae.Discrete([0.4, 0.6]), [coin], aim=ae.Decision(), c=200, budget=400, name="Wald"
)

# Shipping the worse of two variants loses the difference between their conversion rates.
variants = [ae.Source(stats.bernoulli, p=lambda theta, k=k: theta[k], name="AB"[k]) for k in (0, 1)]
ab = ae.Problem([stats.uniform()] * 2, variants, aim=ae.Best(), c=500, budget=30, name="A/B")


def sprt(state):
    """Read until the posterior odds are 19 to 1, either way."""
    return np.where(state.probability.max(axis=1) >= 0.95, state.stop, 0)


def fixed_size(state):
    """Five visitors for each variant."""
    return np.where(state.n_samples < 10, state.n_samples % 2, state.stop)


if __name__ == "__main__":
    print(tests := ae.evaluate(wald, [sprt, agents.Optimal()]), end="\n\n")
    print(trials := ae.evaluate(ab, [fixed_size, agents.Optimal()]))
