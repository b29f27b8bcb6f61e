"""The interface of an observer."""

from abc import ABC, abstractmethod

from active_env import checks
from active_env.arrays import Floats
from active_env.engine.features import Feature
from active_env.engine.kernels.base import Kernel, new_kernel
from active_env.engine.readings import NOT_SHOWN
from active_env.engine.state import State
from active_env.kinds import kinds
from active_env.problem import Problem


class Observer(ABC):
    """A subclass that has a `name` is chosen by `observation=name`."""

    name: str
    is_fused = False  # True if the kernel writes the values, so that `values` is never called
    last_reading = NOT_SHOWN  # or what the rules show by themselves, in place of `values`

    def __init__(self, kernel: Kernel) -> None:
        self.problem = kernel.problem

    @abstractmethod
    def features(self) -> list[Feature]:
        """The observation's layout. It may depend on `self.problem` alone."""

    @abstractmethod
    def values(self, state: State) -> Floats:
        """n×d: the features' raw values. The engine then scales them as each `Feature` says."""


def observer_named(name: str) -> type[Observer]:
    known = {kind.name: kind for kind in kinds(Observer, having="name")}
    if name not in known:
        raise ValueError(checks.unknown("observation", name, known))
    return known[name]


def feature_names(problem: Problem, observation: str = "summary") -> list[str]:
    return [one.name for one in observer_named(observation)(new_kernel(problem, 1)).features()]
