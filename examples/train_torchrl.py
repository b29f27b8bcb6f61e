"""PPO in TorchRL, on the native vector env."""

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper, RewardScaling, TransformedEnv
from torchrl.modules import ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import active_env as ae
from active_env import agents

TASK = "ActiveEnv/ExpErlang-v0"

torch.manual_seed(0)
native = gym.make_vec(TASK, num_envs=256, autoreset_mode="Disabled")  # TorchRL resets them
env = GymWrapper(native, categorical_action_encoding=True)
env = TransformedEnv(env, RewardScaling(loc=0.0, scale=0.02))
env.set_seed(0)
width, choices = native.single_observation_space.shape[0], int(native.single_action_space.n)
network = nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, choices))
actor = ProbabilisticActor(
    TensorDictModule(network, ["observation"], ["logits"]),
    in_keys=["logits"],
    distribution_class=torch.distributions.Categorical,
    return_log_prob=True,
)
critic = ValueOperator(nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 1)))
advantage = GAE(gamma=1.0, lmbda=0.9, value_network=critic, average_gae=True)
objective = ClipPPOLoss(actor, critic, entropy_coeff=0.02)
optimizer = torch.optim.Adam(objective.parameters(), lr=3e-3)

for collected in Collector(env, actor, frames_per_batch=4096, total_frames=40 * 4096):
    with torch.no_grad():
        rollout = advantage(collected).reshape(-1)
    for _ in range(4):
        for batch in torch.randperm(len(rollout)).split(1024):
            losses = objective(rollout[batch])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()


def learned(state):
    return network(torch.tensor(state.observation)).argmax(dim=1).numpy()


print(ae.evaluate(TASK, {"PPO": learned, "Myopic": agents.Myopic()}))
