"""Scripted and learned agents. An agent is any function from a State to actions."""

from active_env.agents import picks, stops
from active_env.agents.baselines import (
    CAE,
    AtiaAeron,
    Chernoff,
    Fixed,
    Greedy,
    MaxInformation,
    Myopic,
    Random,
)
from active_env.agents.learned import load, pretrained
from active_env.agents.optimal import Optimal
from active_env.agents.planner import Planner
from active_env.agents.schedule import FixedSchedule
from active_env.agents.scripted import Scripted
from active_env.agents.selection import BoxHill, EvenlySpaced, TOptimal
from active_env.agents.thompson import Thompson

__all__ = [
    "CAE",
    "AtiaAeron",
    "BoxHill",
    "Chernoff",
    "EvenlySpaced",
    "Fixed",
    "FixedSchedule",
    "Greedy",
    "MaxInformation",
    "Myopic",
    "Optimal",
    "Planner",
    "Random",
    "Scripted",
    "TOptimal",
    "Thompson",
    "load",
    "picks",
    "pretrained",
    "stops",
]
