"""Users' NumPy functions as expression graphs, which can be inspected, bounded and compiled."""

from active_env.tracing.graph import Graph
from active_env.tracing.intervals import bounds
from active_env.tracing.logarithms import log_chances, logarithm
from active_env.tracing.tracer import trace

__all__ = ["Graph", "bounds", "log_chances", "logarithm", "trace"]
