"""What the models of the compiled families share."""

import numpy as np

from active_env.arrays import Floats
from active_env.problem.likelihoods.base import Likelihood
from active_env.problem.likelihoods.laws import IMPOSSIBLE


class CompiledLikelihood(Likelihood):
    preference = 0

    def __init__(self, general: Likelihood) -> None:
        vars(self).update(vars(general))

    def terms(self, theta: Floats, parameters: Floats) -> Floats:
        """A constant, and the factors of the reading's statistics, in its log-likelihood."""
        with np.errstate(all="ignore"):
            terms = np.array(self._terms(parameters))
        invalid = ~np.isfinite(terms).all(axis=0)
        terms[:, invalid] = 0
        terms[0, invalid] = IMPOSSIBLE
        return np.clip(terms, -1e100, 1e100)

    def _terms(self, parameters: Floats) -> list[Floats]:
        raise NotImplementedError

    def information(self, parameters: Floats, slopes: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scores = self._standardise(parameters, slopes)
        return np.asarray(np.einsum("ipn,jpn->ijn", scores, scores))

    def _standardise(self, parameters: Floats, slopes: Floats) -> Floats:
        """The slopes in coordinates where the parameters' Fisher information is the identity."""
        raise NotImplementedError


def has_fixed_origin(general: Likelihood) -> bool:
    return not general.support_moves and general.support[0] == 0


def valid_where(parameters: Floats, positive: Floats) -> Floats:
    if not (positive.min(initial=1) > 0 and np.isfinite(parameters).all()):
        parameters[:, ~((positive > 0).all(axis=0) & np.isfinite(parameters).all(axis=0))] = np.nan
    return parameters
