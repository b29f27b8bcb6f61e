"""A real experiment: the user supplies the readings."""

import numpy as np

from active_env import chance, checks, rules
from active_env.arrays import Floats
from active_env.episodes import Episodes
from active_env.ledger import history
from active_env.problem import Problem
from active_env.state import State
from active_env.tasks import task


class Experiment:
    """Takes readings and reports the posterior."""

    def __init__(self, problem: Problem | str, *, seed: int = 0) -> None:
        self.problem = task(problem)
        self._stream_key = chance.Stream.EXPERIMENT.key(checks.seed(seed))
        self._episodes = Episodes(self.problem, 1)
        self._replay([])

    def _replay(self, readings: list[tuple[int, float]]) -> None:
        self._episodes.seed(self._stream_key)
        self._episodes.start()
        for source, reading in readings:
            self._learn(source, reading)

    def _learn(self, source: int, reading: float) -> None:
        self._episodes.actions[0], self._episodes.given[0] = source, reading
        self._episodes.run(rules.ACT)

    def tell(self, source: int | str, reading: float) -> None:
        """Learn from a reading of a source, by index or name. A refused one changes nothing."""
        index, ledger = self.problem.source_index(source), self._episodes.ledger
        label = self.problem.models[index].label
        if not ledger.available[0, index]:
            raise ValueError(f"{label} can be read only once, and has been")
        if self._episodes.over[0]:
            raise RuntimeError(f"the budget of {self.problem.budget} readings is used up")
        value, taken = self.problem.check_reading(index, reading), ledger.n_samples[0]
        try:
            self._learn(index, value)
            if not self._is_possible():
                raise ValueError(
                    f"{label} cannot give the reading {reading}: "
                    "no θ explains it together with the prior and the earlier readings"
                )
        except BaseException:
            self._replay(self.state.history[0][:taken])
            raise

    def _is_possible(self) -> bool:
        theta = self._episodes.belief.best_guess(0)
        if theta is None:
            return True
        sources, readings = history(self._episodes.ledger, 0)
        return all(
            self.problem.models[source].allows(readings[sources == source], theta[:, None])
            for source in np.unique(sources)
        )

    @property
    def state(self) -> State:
        return self._episodes.state()

    @property
    def estimate(self) -> float | Floats:
        """The posterior mean: a number, or an array for a vector θ."""
        mean = self.state.mean[0]
        return np.array(mean) if self.problem.prior.is_vector else float(mean[0])

    @property
    def cost(self) -> float:
        """The posterior cost C."""
        return float(self.state.cost[0])

    def interval(self, level: float = 0.95) -> Floats:
        """The central credible interval: (low, high), or one for each part of a vector θ."""
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}")
        bounds = self.state.quantile([(1 - level) / 2, (1 + level) / 2])[0]
        return np.array(bounds if self.problem.prior.is_vector else bounds[0])
