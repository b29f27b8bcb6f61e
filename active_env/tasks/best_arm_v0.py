"""Find the best of three arms, each of which says yes with a chance of its own.

The loss is how far the chosen arm's chance falls short of the highest. One reading seldom changes
which arm leads, so an agent that looks one step ahead stops far too soon.

    θₖ ~ uniform(0, 1),  k = 0, 1, 2
    P(yes) = θₖ
"""

from scipy import stats

from active_env.problem import Problem
from active_env.problem.aims.best import Best
from active_env.problem.source import Source

TRACK = "decision"


def arm(k: int) -> Source:
    return Source(stats.bernoulli, p=lambda theta: theta[k], name=f"arm {k}")


def make() -> Problem:
    arms = [arm(k) for k in range(3)]
    return Problem([stats.uniform(0, 1)] * 3, arms, aim=Best(), c=1000, budget=30)
