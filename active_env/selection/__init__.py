"""Model selection: where to read a field, so as to tell which candidate explains it."""

from active_env.selection import kernel, state, view  # noqa: F401  # for `kinds` to find
from active_env.selection.candidates import GaussianProcess, LinearModel, NonlinearModel
from active_env.selection.design import Design, optimal_design
from active_env.selection.problem import ModelSelection

__all__ = [
    "Design",
    "GaussianProcess",
    "LinearModel",
    "ModelSelection",
    "NonlinearModel",
    "optimal_design",
]
