"""The recipe on a problem of your own.

The same from the command line: active-env train examples/train_own_problem.py:problem
"""

from scipy import stats

import active_env as ae
from active_env import agents

problem = ae.Problem(
    prior=stats.beta(1, 9),
    sources=[
        ae.Source(stats.bernoulli, p=lambda theta: theta, name="single"),
        ae.Source(stats.bernoulli, p=lambda theta: 1 - (1 - theta) ** 8, name="pool", price=2),
    ],
    c=1e4,
    budget=30,
    name="Prevalence",
)

if __name__ == "__main__":
    from active_env.train import train

    run = train(problem, "runs/prevalence", steps=300_000, resume=True)
    print(ae.evaluate(problem, {"PPO": run.policy, "Myopic": agents.Myopic()}))
