"""Sequential Monte Carlo, for a θ of many parts and for nonlinear candidate models."""

from active_env.beliefs.smc.swarm import Swarm
from active_env.beliefs.smc.tempering import LogLikelihood

__all__ = ["LogLikelihood", "Swarm"]
