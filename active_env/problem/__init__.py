"""What users declare, checked once: priors, sources with their likelihoods, and aims."""

from active_env.problem.base import MAX_SOURCES, Problem

__all__ = ["MAX_SOURCES", "Problem"]
