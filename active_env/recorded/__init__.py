"""Score subjects, and judge agents, on readings that were really taken."""

from active_env.recorded.evaluation import replay
from active_env.recorded.results import Replayed, ReplayResults
from active_env.recorded.scores import Scores, score

__all__ = ["ReplayResults", "Replayed", "Scores", "replay", "score"]
