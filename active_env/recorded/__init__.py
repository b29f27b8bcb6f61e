"""Judge agents on readings that were really taken."""

from active_env.recorded.evaluation import replay
from active_env.recorded.results import Replayed, ReplayResults

__all__ = ["ReplayResults", "Replayed", "replay"]
