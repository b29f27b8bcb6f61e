# Settings for RL Zoo:
# python -m rl_zoo3.train --algo ppo --env ActiveEnv/ExpErlang-v0 --gym-packages active_env --conf-file examples/zoo_ppo.yml
ActiveEnv/ExpErlang-v0:
  policy: MlpPolicy
  n_envs: 32
  n_timesteps: 100000
  normalize: "{'norm_obs': False, 'norm_reward': True}"
  n_steps: 64
  batch_size: 512
  n_epochs: 4
  gamma: 1.0
  gae_lambda: 0.9
  ent_coef: 0.02
  learning_rate: lin_0.003
