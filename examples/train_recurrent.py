"""RecurrentPPO, which sees only the posterior's mean and spread and has to remember the rest."""

from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import VecNormalize

import active_env as ae
from active_env import agents
from active_env.train import make_vec_env

env = make_vec_env("Ramsey-v0", num_envs=128, observation="moments")
env = VecNormalize(env, norm_obs=False, gamma=1.0)
model = RecurrentPPO(
    "MlpLstmPolicy",
    env,
    n_steps=16,
    batch_size=1024,
    n_epochs=2,
    gamma=1.0,
    learning_rate=3e-3,
    policy_kwargs={"lstm_hidden_size": 32},
    seed=0,
)
model.learn(60_000)
print(ae.evaluate("Ramsey-v0", {"PPO": model, "Myopic": agents.Myopic()}, episodes=1000))
