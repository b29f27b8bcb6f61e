"""Chernoff's 1959 rule for telling finitely many hypotheses apart."""

import weakref

import numpy as np
from scipy import optimize

from active_env.arrays import Bools, Floats
from active_env.engine.state import State, on_each_member
from active_env.problem import Problem
from active_env.problem.aims.decision import Decision, Identification
from active_env.problem.likelihoods import FiniteLikelihood, Likelihood

_CERTAIN = 100.0  # nats: the divergence from a rival that one reading rules out
_LEVELS = (np.arange(128) + 0.5) / 128
_RIVALS_AT_A_TIME = 50
_mixes: weakref.WeakKeyDictionary[Problem, dict[tuple[int, bytes], Floats]] = (
    weakref.WeakKeyDictionary()
)


def _divergences(likelihood: Likelihood, points: Floats, value: int) -> Floats:
    """Of a reading under one value of θ from that under each value: Kullback and Leibler's."""
    parameters = likelihood.parameters(points)
    if isinstance(likelihood, FiniteLikelihood):
        chances, logs = parameters[:, value], np.log(np.maximum(parameters, 1e-300))
    else:
        readings, counts = np.unique(
            likelihood.quantile(_LEVELS, parameters[:, [value]]), return_counts=True
        )
        chances = counts / counts.sum()
        logs = np.array([likelihood.of_readings(one[None])(points) for one in readings])
    return np.asarray(np.clip(chances @ (logs[:, [value]] - logs), 0, _CERTAIN))


def _rivals(problem: Problem, value: int) -> Bools:
    """Whether each value is possible and, under a Decision, calls for another choice."""
    aim, points = problem.aim, problem.probes
    choices = np.arange(points.shape[1])
    if isinstance(aim, Decision) and not isinstance(aim, Identification):
        choices = aim.decide(aim.statistics(points).T)
    return np.asarray((choices != choices[value]) & ~problem.prior.is_in_gap(points))


def best_mix(problem: Problem, value: int, sources: Bools) -> Floats:
    """The chances of reading `sources` that most raise the nearest rival's divergence per price."""
    read, mix = np.flatnonzero(sources), np.zeros(len(sources))
    rates = np.array([_divergences(problem.likelihoods[k], problem.probes, value) for k in read])
    rates = (rates / problem.price_table[0, read, None])[:, _rivals(problem, value)]
    rates, shares = rates[:, rates.any(axis=0)], np.ones(len(read)) / len(read)
    least, nearest = np.inf, np.zeros(0, int)
    # The nearest rivals join the linear programme until none is nearer than its answer.
    while rates.size and (reached := shares @ rates).min() < least * (1 - 1e-6):
        joined = np.union1d(nearest, reached.argsort()[:_RIVALS_AT_A_TIME])
        if len(joined) == len(nearest):
            break
        nearest, unit = joined, rates[:, joined].max()
        bounds = -rates[:, nearest].T / unit, -np.ones(len(nearest))
        spending = optimize.linprog(np.ones(len(read)), *bounds).x
        shares, least = spending / spending.sum(), unit / spending.sum()
    mix[read] = shares / problem.price_table[0, read]
    return np.asarray(mix / mix.sum())


@on_each_member
def against_the_nearest_rival(state: State) -> Floats:
    """Draws a source from the mix that best tells the likeliest value from its nearest rival."""
    known, mixes = _mixes.setdefault(state.problem, {}), np.empty((len(state), state.stop))
    leaders, masks = state.probability.argmax(axis=1), state.mask[:, :-1]
    keys = np.column_stack([leaders, masks]) if state.is_masked else leaders[:, None]
    _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    for group, row in enumerate(first):
        if (key := (leaders[row], masks[row].tobytes())) not in known:
            known[key] = best_mix(state.problem, leaders[row], masks[row])
        mixes[which.ravel() == group] = known[key]
    drawn = (mixes.cumsum(axis=1) < state.uniform()[:, None]).sum(axis=1, keepdims=True)
    return np.asarray(np.arange(state.stop) == drawn, float)
