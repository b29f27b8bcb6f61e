"""Pose a problem of one's own: how radioactive is a sample, given an unknown background?"""

import gymnasium as gym
from scipy import stats

import active_env as ae
from active_env import agents

# theta[0] is the sample's rate and theta[1] the background's, which matters only as a nuisance.
problem = ae.Problem(
    prior=[stats.gamma(2), stats.gamma(4)],
    weights=[1, 0],
    sources=[
        ae.Source(stats.poisson, mu=lambda theta: theta[0] + theta[1], name="sample"),
        ae.Source(stats.poisson, mu=lambda theta: theta[1], name="background"),
        ae.Source(
            stats.poisson, mu=lambda theta: theta[0] + theta[1] / 10, name="shielded", price=4
        ),
    ],
    c=60,
    budget=40,
    name="Radioactivity",
)

if __name__ == "__main__":
    print(ae.evaluate(problem, [agents.AtiaAeron(), agents.Random()], episodes=1000))

    env = gym.make("ActiveEnv/Custom-v0", problem=problem, render_mode="ansi")
    env.reset(seed=0)
    agent, over = agents.Myopic(), False
    while not over:
        _, _, over, _, _ = env.step(agent(env.unwrapped.state))
    print(env.render())
