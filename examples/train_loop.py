"""PPO as one loop over `gym.make_vec`, in the style of CleanRL. It needs PyTorch alone."""

import gymnasium as gym
import torch
from torch import nn
from torch.distributions import Categorical

import active_env as ae
from active_env import agents

TASK, ENVS, STEPS, UPDATES = "ActiveEnv/ExpErlang-v0", 256, 16, 50
REWARD_SCALE, GAE_LAMBDA, CLIP = 0.02, 0.9, 0.2

torch.manual_seed(0)
# With SAME_STEP every transition is a real one: no step is spent on a reset.
envs = gym.make_vec(TASK, num_envs=ENVS, autoreset_mode="SameStep")
width, choices = envs.single_observation_space.shape[0], envs.single_action_space.n
actor = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, choices))
critic = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 1), nn.Flatten(0))
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-3)

observation = torch.from_numpy(envs.reset(seed=0)[0])
for _ in range(UPDATES):
    rollout = []
    with torch.no_grad():
        for _ in range(STEPS):
            action = Categorical(logits=actor(observation)).sample()
            following, reward, over, _, _ = envs.step(action.numpy())
            reward, goes_on = torch.tensor(reward).float() * REWARD_SCALE, torch.tensor(~over)
            rollout.append((observation, action, reward, goes_on))
            observation = torch.from_numpy(following)
        seen, actions, rewards, goes_on = map(torch.stack, zip(*rollout, strict=True))
        values = torch.stack([critic(row) for row in (*seen, observation)])
        # γ = 1, and no episode is truncated.
        advantages = rewards + goes_on * values[1:] - values[:-1]
        for step in reversed(range(STEPS - 1)):
            advantages[step] += GAE_LAMBDA * goes_on[step] * advantages[step + 1]
        returns = (advantages + values[:-1]).flatten()
        advantages = ((advantages - advantages.mean()) / advantages.std()).flatten()
        seen, actions = seen.flatten(0, 1), actions.flatten()
        old_log_chances = Categorical(logits=actor(seen)).log_prob(actions)
    for _ in range(4):
        for batch in torch.randperm(len(seen)).split(1024):
            policy = Categorical(logits=actor(seen[batch]))
            ratio = (policy.log_prob(actions[batch]) - old_log_chances[batch]).exp()
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            gain = torch.min(ratio * advantages[batch], clipped * advantages[batch])
            error = critic(seen[batch]) - returns[batch]
            optimizer.zero_grad()
            (0.5 * error**2 - gain - 0.02 * policy.entropy()).mean().backward()
            optimizer.step()

print(ae.evaluate(TASK, {"PPO": ae.from_network(actor), "Myopic": agents.Myopic()}))
