"""Gymnasium environments for deciding what to measure next and when to stop."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

# Where `agents` is no folder, this is a checkout without symlinks, and it lies one level up.
if not (Path(__file__).parent / "agents").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

from active_env.envs import register_envs
from active_env.tasks import task, task_ids

if TYPE_CHECKING:
    from active_env import agents as agents
    from active_env.adapters import from_network as from_network
    from active_env.agents.curve import LearningCurve as LearningCurve
    from active_env.agents.suite import benchmark as benchmark
    from active_env.diagnosis import diagnose as diagnose
    from active_env.evaluation import evaluate as evaluate
    from active_env.experiment import Experiment as Experiment
    from active_env.one_episode import per_episode as per_episode
    from active_env.problem import Problem as Problem
    from active_env.recorded import replay as replay
    from active_env.recorded import score as score
    from active_env.report import Benchmark as Benchmark
    from active_env.results import Results as Results
    from active_env.selection import GaussianProcess as GaussianProcess
    from active_env.selection import LinearModel as LinearModel
    from active_env.selection import ModelSelection as ModelSelection
    from active_env.selection import NonlinearModel as NonlinearModel
    from active_env.selection import optimal_design as optimal_design
    from active_env.solvers import Unsolvable as Unsolvable
    from active_env.solvers import solve as solve
    from active_env.source import LinearSource as LinearSource
    from active_env.source import Source as Source
    from active_env.state import State as State

    __version__: str

# SciPy and Numba take a second to import, so they wait until something needs them.
_HOMES = {
    "Experiment": "experiment",
    "LinearSource": "source",
    "Problem": "problem",
    "Results": "results",
    "Source": "source",
    "State": "state",
    "evaluate": "evaluation",
    "diagnose": "diagnosis",
    "per_episode": "one_episode",
    "from_network": "adapters",
    "benchmark": "agents.suite",
    "Benchmark": "report",
    "LearningCurve": "agents.curve",
    "solve": "solvers",
    "Unsolvable": "solvers",
    "replay": "recorded",
    "score": "recorded",
    "ModelSelection": "selection",
    "LinearModel": "selection",
    "NonlinearModel": "selection",
    "GaussianProcess": "selection",
    "optimal_design": "selection",
}
__all__ = ["agents", "task", "task_ids", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib import metadata

        return metadata.version("active-env")
    if name == "agents":
        return importlib.import_module(f"{__name__}.agents")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


register_envs()
