"""The prior of θ: what a user gave, checked once, behind one interface."""

from active_env.problem.priors.base import UNCHECKED_SHARE, Prior, as_prior

__all__ = ["UNCHECKED_SHARE", "Prior", "as_prior"]
