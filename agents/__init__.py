"""Scripted and learned agents. An agent is any function from a State to actions."""

import importlib.util
from typing import Any

from active_env.agents import picks, stops
from active_env.agents.baselines import CAE, AtiaAeron, Chernoff, Fixed, Greedy, Myopic, Random
from active_env.agents.scripted import Scripted

__all__ = [
    "CAE",
    "AtiaAeron",
    "Chernoff",
    "Fixed",
    "Greedy",
    "Myopic",
    "Random",
    "Scripted",
    "picks",
    "stops",
]

_HOMES = {
    "Optimal": "optimal",
    "TOptimal": "selection",
    "BoxHill": "selection",
    "EvenlySpaced": "selection",
    "load": "learned",
    "pretrained": "learned",
}
__all__ += [n for n, home in _HOMES.items() if importlib.util.find_spec(f"{__name__}.{home}")]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
