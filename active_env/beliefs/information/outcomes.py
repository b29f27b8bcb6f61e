"""The information in a reading with finite outcomes: H(reading) − E H(reading | θ)."""

from typing import Any

import numpy as np
from scipy import special

from active_env.arrays import Floats, Ints
from active_env.problem import Problem


class OutcomeTable:
    """Some sources' chances and entropies at N values of θ, for any masses on those values."""

    def __init__(self, problem: Problem, sources: Ints, theta: Floats) -> None:
        chances = [problem.likelihoods[source].parameters(theta) for source in sources]
        self.starts: Ints = np.cumsum([0, *map(len, chances[:-1])])
        self.chances = np.fmax(np.concatenate(chances), 0)  # NaN where a source is invalid
        self.entropies = np.add.reduceat(
            self.chances * -np.log(self.chances + 1e-300), self.starts, axis=0
        )

    def information(self, mass: Any) -> Floats:
        """n×K, from n×N masses, which may be sparse."""
        entropy = np.add.reduceat(special.entr(mass @ self.chances.T), self.starts, axis=1)
        return np.asarray(np.maximum(entropy - mass @ self.entropies.T, 0))
