"""Train your own algorithm over five seeds, and write a paper's table and figures into paper/."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import active_env as ae

TASKS = ["PooledTesting-v0", "Threshold-v0"]  # ae.task_ids() is the whole suite
SEEDS, STEPS, POINTS, ENVS = 5, 60_000, 6, 128


def reinforce(task, seed, curve):
    torch.manual_seed(seed)
    envs = gym.make_vec(f"ActiveEnv/{task}", num_envs=ENVS, autoreset_mode="SameStep")
    envs.reset(seed=seed)
    width, choices = envs.single_observation_space.shape[0], envs.single_action_space.n
    network = nn.Sequential(nn.Linear(width, 32), nn.Tanh(), nn.Linear(32, choices))
    network[-1].bias.data[-1] = -2  # stop rarely at first
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    agent, steps = ae.from_network(network, trained_on=task), 0
    for point in range(POINTS + 1):
        while steps < STEPS * point / POINTS:
            (observation, info), live = envs.reset(), np.ones(ENVS, bool)
            log_chances, costs = 0, 0
            while live.any():
                allowed = torch.tensor(info.get("action_mask", True)).bool()
                logits = network(torch.tensor(observation)).where(allowed, -1e9)
                action = (policy := Categorical(logits=logits)).sample()
                observation, reward, over, _, info = envs.step(action.numpy())
                log_chances += policy.log_prob(action) * torch.tensor(live)
                costs, steps, live = costs - reward * live, steps + live.sum(), live & ~over
            optimizer.zero_grad()
            (log_chances * torch.tensor(costs / costs.mean() - 1)).mean().backward()
            optimizer.step()
        curve.record(agent, steps, seed=seed, label="REINFORCE")
    return agent


curves = {task: ae.LearningCurve(task, episodes=1000) for task in TASKS}
trained = {task: [reinforce(task, seed, curves[task]) for seed in range(SEEDS)] for task in TASKS}

results = ae.benchmark({"REINFORCE": trained}, TASKS)  # full=True for the final figures
print(results)
results.save("paper")  # table.tex, figure.pdf, index.html, results.csv and results.json
ae.LearningCurve.plot_all(curves.values()).savefig("paper/curves.pdf")
