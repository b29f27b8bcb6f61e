"""MaskablePPO on a test whose items can each be asked once."""

from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

import active_env as ae
from active_env import agents
from active_env.train import make_vec_env

env = VecNormalize(make_vec_env("AdaptiveTest-v0", num_envs=128), norm_obs=False, gamma=1.0)
model = MaskablePPO(
    "MlpPolicy", env, n_steps=32, batch_size=1024, n_epochs=4, gamma=1.0, learning_rate=1e-3, seed=0
)
model.learn(100_000)
print(ae.evaluate("AdaptiveTest-v0", {"PPO": model, "Myopic": agents.Myopic()}, episodes=1000))
