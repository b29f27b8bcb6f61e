"""The law of each source's readings given θ: a `Source`, checked against a prior."""

from active_env.problem.likelihoods.base import Likelihood, make_likelihood
from active_env.problem.likelihoods.continuous import NormalLikelihood
from active_env.problem.likelihoods.discrete import FiniteLikelihood

__all__ = ["FiniteLikelihood", "Likelihood", "NormalLikelihood", "make_likelihood"]
