"""Rewards made easier to learn from. They serve training only: every score uses the true ones."""

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from active_env.agents.tallies import Tallies
from active_env.arrays import Ints, Singles
from active_env.engine import rules
from active_env.engine.readings import BOUND
from active_env.problem import Problem
from active_env.train.vec_env import ActiveVecEnv, Infos

# In units of a typical episode's total cost. Sensible agents almost never pay more at one step.
_COMPRESS_ABOVE = 4.0


class TrainingEnv(ActiveVecEnv):
    """Divides rewards by a typical total cost, compresses huge ones, and gives no infos."""

    def __init__(self, problem: Problem, num_envs: int, observation: str, typical_cost: float):
        super().__init__(problem, num_envs, observation)
        self._typical_cost = typical_cost
        self._no_infos: Infos = [{} for _ in range(self.num_envs)]

    def _outcome(self, finished: Ints) -> tuple[Singles, Infos]:
        costs = -self._episodes.report[rules.REWARD] / self._typical_cost
        # One early stop can cost hundreds of episodes, and would drown a whole batch's gradient.
        excess = np.maximum(costs / _COMPRESS_ABOVE, 1)
        costs = np.minimum(costs, _COMPRESS_ABOVE) + _COMPRESS_ABOVE * np.log(excess)
        return -costs.astype(np.float32), self._no_infos

    def _note_starts(self, rows: Ints) -> None:
        return


class TalliedEnv(TrainingEnv):
    """Shows the running sums of the raw observations, as a policy keeps them when it plays."""

    def __init__(self, problem: Problem, num_envs: int, observation: str, typical_cost: float):
        super().__init__(problem, num_envs, observation, typical_cost)
        self._tallies = Tallies(problem)
        self._sums = np.repeat(self._tallies.empty[None], num_envs, axis=0)
        self.features = self._tallies.features
        self.feature_names = [feature.name for feature in self.features]
        self.observation_space = spaces.Box(-BOUND, BOUND, (len(self.features),), np.float32)

    def reset(self) -> Singles:
        self._sums[:] = 0
        return self._tallies.add(self._sums, super().reset())

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = super().step_wait()
        self._sums[dones] = 0
        return self._tallies.add(self._sums, np.asarray(observations)), rewards, dones, infos
