"""Posteriors: exact where they can be, then quadrature, then sequential Monte Carlo."""

from active_env.beliefs.base import Belief
from active_env.beliefs.gamma import GammaBelief
from active_env.beliefs.gaussian import GaussianBelief
from active_env.beliefs.particles import ParticleBelief
from active_env.beliefs.quadrature.belief import QuadratureBelief
from active_env.beliefs.selection.belief import SelectionBelief
from active_env.problem import Problem

_BY_PREFERENCE: tuple[type[Belief], ...] = (
    SelectionBelief,
    GammaBelief,
    GaussianBelief,
    QuadratureBelief,
    ParticleBelief,
)


def belief_for(problem: Problem) -> type[Belief]:
    return next(kind for kind in _BY_PREFERENCE if kind.fits(problem))
