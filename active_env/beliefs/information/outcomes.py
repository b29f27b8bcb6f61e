"""The information in a reading with finite outcomes: H(reading) − E H(reading | θ)."""

from typing import Any

import numpy as np
from scipy import sparse

from active_env.arrays import Floats, Ints
from active_env.problem import Problem


class OutcomeTable:
    """Some sources' chances and entropies at N values of θ, for any masses on those values."""

    def __init__(self, problem: Problem, sources: Ints, theta: Floats) -> None:
        chances = [problem.likelihoods[source].parameters(theta) for source in sources]
        ends = np.cumsum([0, *map(len, chances)])
        self.starts: Ints = ends[:-1]
        self._by_source = sparse.csr_array((np.ones(ends[-1]), np.arange(ends[-1]), ends))
        self.chances = np.fmax(np.concatenate(chances), 0)  # NaN where a source is invalid
        self.entropies = self._entropies(self.chances)

    def _entropies(self, chances: Floats) -> Floats:
        """From outcomes × n to sources × n."""
        return np.asarray(self._by_source @ (chances * -np.log(chances + 1e-300)))

    def information(self, mass: Any) -> Floats:
        """n×K, from n×N masses, which may be sparse."""
        entropy = self._entropies(self.chances @ mass.T).T
        return np.asarray(np.maximum(entropy - mass @ self.entropies.T, 0))
