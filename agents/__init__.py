"""Scripted and learned agents. An agent is any function from a State to actions."""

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
