"""Run agents through recorded readings."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from active_env import checks
from active_env.adapters import as_agent
from active_env.arrays import Floats, Ints
from active_env.chance import Stream
from active_env.evaluation import by_name
from active_env.play import default_batch_size, play
from active_env.problem import Problem
from active_env.recorded.episodes import RecordedEpisodes
from active_env.recorded.reader import read_recording
from active_env.recorded.recording import Recording, from_triples
from active_env.recorded.results import Replayed, ReplayResults
from active_env.state import Agent, State
from active_env.tasks import task


def replay(
    problem: Problem | str,
    agents: Any,
    readings: str | os.PathLike[str] | Iterable[Any],
    *,
    seed: int = 0,
    columns: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
) -> ReplayResults:
    """Run each agent on every subject, letting it read only what was recorded for that subject.

    Args:
        problem: a Problem or a task id.
        agents: a dict from names to agents, a list of agents, or one, as for `evaluate`.
        readings: a CSV or tab-separated file with one row a reading or one row a subject; or
            (subject, source, value) triples.
        seed: drives the agents' random choices.
        columns: the file's subject, source and value columns, where their names do not tell; or
            the subject's alone, for one row a subject.
        ignore: columns of the file to pass over.
    """
    problem, seed, named = task(problem), checks.seed(seed), by_name(agents)
    if getattr(problem, "drift", 0):
        raise ValueError(
            "a drifting field cannot be replayed, as agents change the readings' order"
        )
    if isinstance(readings, str | os.PathLike):
        recording = read_recording(problem, readings, _listed(columns), _listed(ignore))
    elif columns or ignore:
        raise TypeError("columns and ignore are for a file, not for triples")
    else:
        recording = from_triples(problem, readings)
    if not recording.subjects:
        raise ValueError("there is no reading to replay: every value is missing")
    longest = int(np.bincount(recording.sorted()[0] // problem.stop).max())
    everything = _play(problem.replace(budget=longest), _read_everything, recording, seed, None)
    by_agent = {}
    for name, agent in named.items():
        try:
            by_agent[name] = _play(problem, as_agent(agent, problem), recording, seed, everything)
        except Exception as error:
            error.add_note(f"while replaying the agent {name!r}")
            raise
    return ReplayResults(recording, seed, everything, by_agent)


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _read_everything(state: State) -> Ints:
    return np.asarray(state.mask.argmax(axis=1))


def _play(
    problem: Problem, agent: Agent, recording: Recording, seed: int, everything: Replayed | None
) -> Replayed:
    subjects = range(len(recording.subjects))
    episodes = RecordedEpisodes(problem, min(default_batch_size(problem), len(subjects)), recording)
    played = play(episodes, agent, Stream.EXPERIMENT.key(seed), subjects, None)
    estimate = np.array([episodes.estimates[subject] for subject in subjects])
    distance = np.zeros(len(subjects))
    if everything is not None:
        # The same readings in another order differ only by rounding.
        fewer = played.n_samples - episodes.wasted < everything.n_samples
        distance = fewer * _distance(
            problem, estimate - everything.estimate.reshape(estimate.shape)
        )
    return Replayed(
        n_samples=played.n_samples,
        distance=distance,
        total_cost=played.total_cost,
        posterior_cost=played.posterior_cost,
        wasted=episodes.wasted,
        estimate=estimate if problem.prior.is_vector else estimate[:, 0],
    )


def _distance(problem: Problem, offsets: Floats) -> Floats:
    if problem.model_names:  # the probability that would have to move from one model to another
        return np.asarray(np.abs(offsets).sum(axis=1) / 2)
    return np.asarray(np.sqrt(offsets**2 @ problem.weights))
