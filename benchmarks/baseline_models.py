"""The Stable-Baselines3 models of benchmarks/baselines.py: one set of settings for every task."""

import warnings

import torch
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.type_aliases import RecurrentRolloutBufferSamples, RNNStates
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecFrameStack

from active_env.train.rewards import TrainingEnv

_ON_POLICY = {"envs": 500, "gae_lambda": 0.9, "ent_coef": 0.01, "learning_rate": 5e-3}
_PPO = {**_ON_POLICY, "n_steps": 16, "batch_size": 1000, "n_epochs": 3}
# Each learning rate falls to 0. A whole number of rollouts makes a million steps.
SETTINGS = {
    "PPO": _PPO,
    "A2C": {
        **_ON_POLICY,
        "envs": 125,
        "n_steps": 8,
        "normalize_advantage": True,
        # With no clipping, larger steps or less entropy can leave a policy that never stops.
        "learning_rate": 2e-3,
        "ent_coef": 0.05,
        "use_rms_prop": False,
    },
    "DQN": {
        "envs": 250,
        "learning_rate": 2e-3,
        "buffer_size": 200_000,
        "learning_starts": 5_000,
        "batch_size": 512,
        "train_freq": 1,
        "n_steps": 3,
        "target_update_interval": 10_000,
        "exploration_fraction": 0.3,
        "exploration_final_eps": 0.01,
    },
    "PPO, stacked": {**_PPO, "frames": 16},
    "PPO, recurrent": {**_PPO, "lstm": 64, "batch_size": 800, "n_epochs": 2},
}


class UnpaddedRecurrentPPO(RecurrentPPO):
    """A minibatch holds some envs' whole rollouts, which the policy resets where episodes start.

    The library pads each episode by itself. That gives the same gradients, and takes longer.
    """

    def _setup_model(self):
        super()._setup_model()
        self.rollout_buffer.get = self._minibatches

    def _minibatches(self, size):
        buffer, order = self.rollout_buffer, torch.randperm(self.n_envs).numpy()
        for envs in order.reshape(-1, size // self.n_steps):

            def by_env(name, envs=envs):
                return torch.as_tensor(getattr(buffer, name)[:, envs]).swapaxes(0, 1).flatten(0, 1)

            def first(part, envs=envs):
                states = (getattr(buffer, f"{kind}_states_{part}") for kind in ("hidden", "cell"))
                return tuple(torch.as_tensor(state[0][:, envs]) for state in states)

            names = "observations", "actions", "values", "log_probs", "advantages", "returns"
            memory = RNNStates(first("pi"), first("vf"))
            yield RecurrentRolloutBufferSamples(
                *map(by_env, names), memory, by_env("episode_starts"), torch.ones(size)
            )


def untrained(name, problem, seed, typical_cost):
    settings = dict(SETTINGS[name])
    env = TrainingEnv(problem, settings.pop("envs"), None, typical_cost)
    if frames := settings.pop("frames", None):
        # No episode is cut short, so nothing needs a final observation.
        warnings.filterwarnings("ignore", "VecFrameStack wrapping a VecEnv without")
        env = VecFrameStack(env, min(frames, problem.budget))
    network = {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU}
    network["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
    algorithm, policy = {"A2C": A2C, "DQN": DQN}.get(name, PPO), "MlpPolicy"
    if width := settings.pop("lstm", None):
        algorithm, policy = UnpaddedRecurrentPPO, "MlpLstmPolicy"
        network |= {"net_arch": [64], "lstm_hidden_size": width}
    settings["learning_rate"] = LinearSchedule(settings["learning_rate"], 0, end_fraction=1)
    model = algorithm(
        policy, env, gamma=1.0, policy_kwargs=network, seed=seed, device="cpu", **settings
    )
    model.set_logger(Logger(None, []))
    return model
