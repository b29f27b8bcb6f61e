"""The particles of a batch of episodes."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.stats import qmc

from active_env import chance, checks
from active_env.arrays import Floats, Ints
from active_env.beliefs.base import NOT_STARTED
from active_env.beliefs.ledger import Ledger, history
from active_env.beliefs.particles.space import FreeCoordinates
from active_env.beliefs.particles.tempering import LogLikelihood, absorb
from active_env.problem.priors import Prior


class Particles:
    """`theta` is row × part × particle. `label` tells apart one episode's sets."""

    def __init__(self, prior: Prior, ledger: Ledger, particles: int, label: int = 0) -> None:
        rows = len(ledger.episode)
        checks.memory(rows, (prior.size + 1) * particles * 8, "sets of particles")
        self._space, self._ledger, self._label = FreeCoordinates(prior), ledger, label
        self._levels = qmc.Sobol(prior.size, seed=0).random(particles).T
        self.theta = np.zeros((rows, prior.size, particles))
        self.weights = np.zeros((rows, particles))

    def _generator(self, row: int) -> np.random.Generator:
        key, time = int(self._ledger.key[row]), int(self._ledger.n_samples[row])
        return np.random.default_rng([key, -chance.FOR_BELIEF, time, self._label])

    def learn(
        self, row: int, learned: int, likelihood: Callable[[Ints, Floats], LogLikelihood]
    ) -> float:
        """Take in a row's readings past the first `learned`; return their log predictive density.

        `likelihood(sources, readings)` gives the log-likelihood of some readings.
        """
        if learned == NOT_STARTED:
            # Shifting the even points anew keeps their small error from being one bias.
            levels = self._levels + self._generator(row).random((len(self._levels), 1))
            self.theta[row] = self._space.sample(np.maximum(levels - (levels >= 1), 1e-10))
            self.weights[row], learned = 1 / self.weights.shape[1], 0
        sources, readings = history(self._ledger, row, learned)
        if not len(sources):
            return 0.0
        # Only moves ask for it, and they grow rare, so a long episode's steps do not slow down.
        earlier = functools.cache(lambda: likelihood(*history(self._ledger, row, end=learned)))
        self.theta[row], self.weights[row], log_density = absorb(
            self._space,
            self.theta[row],
            self.weights[row],
            lambda theta: earlier()(theta),
            likelihood(sources, readings),
            functools.partial(self._generator, row),
        )
        return log_density
