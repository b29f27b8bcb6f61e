"""A real experiment: the user supplies the readings, and a log keeps them."""

from active_env.experiment.live import Experiment, StopReason

__all__ = ["Experiment", "StopReason"]
