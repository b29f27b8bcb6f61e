"""Sequential Monte Carlo, for a θ of many parts and for nonlinear candidate models."""

from active_env.beliefs.particles.belief import ParticleBelief

__all__ = ["ParticleBelief"]
