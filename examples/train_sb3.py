"""Stable-Baselines3's own PPO on the native vector env, compared with a scripted agent."""

from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import active_env as ae
from active_env import agents
from active_env.train import make_vec_env

env = VecNormalize(make_vec_env("ExpErlang-v0", num_envs=256), norm_obs=False, gamma=1.0)
model = PPO(
    "MlpPolicy", env, n_steps=16, batch_size=1024, n_epochs=4, gamma=1.0, learning_rate=3e-3, seed=0
)
model.learn(200_000)
print(ae.evaluate("ExpErlang-v0", {"PPO": model, "Myopic": agents.Myopic()}))
