"""Record a scripted agent's episodes as a Minari dataset, for offline learning.

The dataset goes to ~/.minari/datasets, or to the folder in MINARI_DATASETS_PATH.
"""

import gymnasium as gym
import minari

from active_env import agents

env = minari.DataCollector(gym.make("active_env:ActiveEnv/Ramsey-v0"), record_infos=True)
agent = agents.Myopic()
for seed in range(100):
    env.reset(seed=seed)
    over = False
    while not over:
        _, _, over, _, _ = env.step(agent(env.unwrapped.state)[0])
dataset = env.create_dataset(
    "active-env/ramsey/myopic-v0", algorithm_name="Myopic", description="Myopic on Ramsey-v0"
)
costs = [-episode.rewards.sum() for episode in dataset]
print(f"{dataset.total_episodes} episodes, mean total cost {sum(costs) / len(costs):.2f}")
