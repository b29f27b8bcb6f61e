"""PPO in Tianshou 2, on copies of the single env."""

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import DiscreteActor, DiscreteCritic

import active_env as ae
from active_env import agents

TASK, ENVS = "ActiveEnv/ExpErlang-v0", 32


def make():
    return gym.wrappers.TransformReward(gym.make(TASK), lambda reward: 0.02 * reward)


def body():
    return Net(state_shape=sample.observation_space.shape, hidden_sizes=[64])


torch.manual_seed(0)
np.random.seed(0)  # noqa: NPY002  (Tianshou shuffles with the global generator)
sample, envs = make(), DummyVectorEnv([make] * ENVS)
envs.seed(0)
actor = DiscreteActor(
    preprocess_net=body(), action_shape=int(sample.action_space.n), softmax_output=False
)
algorithm = PPO(
    policy=DiscreteActorPolicy(actor=actor, action_space=sample.action_space),
    critic=DiscreteCritic(preprocess_net=body()),
    optim=AdamOptimizerFactory(lr=3e-3),
    gamma=1.0,
    gae_lambda=0.9,
    ent_coef=0.02,
)
algorithm.run_training(
    OnPolicyTrainerParams(
        training_collector=Collector(algorithm, envs, VectorReplayBuffer(2048, ENVS)),
        max_epochs=1,
        epoch_num_steps=60_000,
        collection_step_num_env_steps=2048,
        update_step_num_repetitions=4,
        batch_size=256,
        show_progress=False,
    )
)


def learned(state):
    logits, _ = actor(state.observation.copy())
    return logits.argmax(dim=1).numpy()


print(ae.evaluate(TASK, {"PPO": learned, "Myopic": agents.Myopic()}))
