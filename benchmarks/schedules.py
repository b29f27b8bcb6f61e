"""Find the best fixed schedule of each task on the memory track, and write those that ship.

python benchmarks/schedules.py

Readings are exchangeable, so a schedule is a count for each source. On the solved tasks every
schedule that could be the best is costed without sampling. RamseyLong has too many for that.
"""

import itertools
import json

import numpy as np
from scipy import special, stats

import active_env as ae
from active_env import agents
from active_env.agents.schedule import SHIPPED
from active_env.solvers import lattice


def by_outcomes(problem):
    """Each schedule's mean cost is a sum over the solver's states with its counts."""
    solution, base = ae.solve(problem), problem.budget + 1
    log_mass, cost = solution.tables["log_mass"], solution.tables["cost"]
    shape = np.where(problem.once, 2, base)
    sums = np.zeros((2, shape.prod()))
    for first, cells in lattice.blocks(solution._lattice, 2**18):
        counts, states = cells[:, ::2] + cells[:, 1::2], slice(first, first + len(cells))
        orders = special.binom(counts, cells[:, ::2]).prod(axis=1)
        chance = orders * np.exp(log_mass[states] - log_mass[0])
        total = counts @ problem.price_table[0] + problem.c * cost[states]
        places = np.ravel_multi_index(counts.T, shape)
        sums += [np.bincount(places, values, shape.prod()) for values in (chance, chance * total)]
    possible = np.flatnonzero(sums[0])
    assert np.allclose(sums[0, possible], 1)
    schedules = np.transpose(np.unravel_index(possible, shape))
    return dict(zip(map(tuple, schedules.tolist()), sums[1, possible], strict=True))


def exp_erlang(problem):
    """A gamma posterior of shape a has the mean variance E[θ²] / (a + 1), and E[θ²] = ½."""
    schedules = itertools.product(range(50), repeat=2)
    return {(m, n): m + n + problem.c * 0.5 / (2 + m + 2 * n) for m, n in schedules}


def gaussian_variance(problem):
    """By quadrature over θ and the logarithm of each source's sum of squares."""
    steps, logs = np.linspace(-16, 16, 321), np.linspace(-40, 6, 461)[:, None]
    theta = special.expit(steps)
    weights = theta * (1 - theta) / (theta * (1 - theta)).sum()

    def chances(count, variance):
        squares = np.exp(logs) / variance
        density = stats.chi2.pdf(squares, count) * squares if count else np.ones((1, len(theta)))
        return np.where(density > 1e-100, density / density.sum(axis=0), 0)

    first, second = ([chances(count, v) for count in range(40)] for v in (theta, 1 - theta))
    costs = {}
    for m, n in itertools.product(range(40), repeat=2):
        if m + n < 40 and m >= n:  # the sources are alike, and 40 readings cost more than the best
            mass, moment = ((first[m] * weights * theta**power) @ second[n].T for power in (0, 1))
            variance = weights @ theta**2 - (moment**2 / (mass + 1e-300)).sum()
            costs[m, n] = m + n + problem.c * variance
    return costs


def by_search(problem, episodes=20_000, nodes=256):
    """From several starts, add, drop or move one reading while that pays on simulated episodes."""
    random, theta = np.random.default_rng(0), (np.arange(nodes) + 0.5) / nodes
    chances = problem.parameters(theta[None]).astype(np.float32)  # of each source's two outcomes
    truth = problem.parameters(((np.arange(episodes) + 0.5) / episodes)[None])[1::2]
    ones = np.zeros((problem.budget + 1, *truth.shape), np.int8)
    for count in range(problem.budget):
        ones[count + 1] = ones[count] + (random.random(truth.shape) < truth)
    sources, centred = np.arange(problem.n_sources), (theta - 0.5).astype(np.float32)
    one_each = np.eye(problem.n_sources, dtype=int)

    def with_one_more(counts):
        """Of each source in turn. That last reading is integrated out."""
        hits = ones[counts, sources].T
        logs = np.dstack([counts - hits, hits]).reshape(episodes, -1).astype(np.float32)
        logs = logs @ np.log(chances)
        posterior = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -50))
        posterior /= posterior.sum(axis=1, keepdims=True)
        explained = (posterior @ (chances * centred).T) ** 2 / (posterior @ chances.T)
        variances = (posterior @ centred**2)[:, None] - explained[:, ::2] - explained[:, 1::2]
        costs = counts.sum() + 1 + problem.c * variances.mean(axis=0, dtype=float)
        return dict(zip(map(tuple, (counts + one_each).tolist()), costs, strict=True))

    costs = {}
    for start in [[4] * 12, [8, 0] * 6, [0, 8] * 6]:
        found, best = {}, None
        while best != (best := min(found, key=found.get, default=tuple(start))):
            counts = np.array(best)
            fewer = [counts - one for one in one_each if counts @ one]
            for base in [counts] * bool(counts.sum() < problem.budget) + fewer:
                found = with_one_more(base) | found
            for one in fewer:  # to drop a reading, drop another too and put that back
                if tuple(one) not in found:
                    found = with_one_more(one - one_each[one.argmax()]) | found
        costs |= found
    return costs


METHODS = {
    "BestArmRaw-v0": by_outcomes,
    "ExpErlangRaw-v0": exp_erlang,
    "GaussianVarianceRaw-v0": gaussian_variance,
    "RamseyLongRaw-v0": by_search,
    "RamseyRaw-v0": by_outcomes,
    "RepairRaw-v0": by_outcomes,
}

if __name__ == "__main__":
    shipped = {}
    for name, method in METHODS.items():
        problem, is_exact = ae.task(name), method is not by_search
        counts, cost = min(method(problem).items(), key=lambda item: round(item[1], 6))
        agent = {"it": agents.FixedSchedule(counts)}
        played = ae.evaluate(problem, agent, 20_000 if is_exact else 200_000, regret=False)
        simulated = played.summary()["it"]["total_cost"]
        cost = round(cost, 3) if is_exact else round(simulated.mean, 1)  # on episodes of its own
        above = f", {cost / ae.solve(problem).value - 1:.1%} above J*" if is_exact else ""
        print(f"{name}: {counts} costs {cost}{above}; simulated, {simulated}", flush=True)
        found = {"counts": counts, "cost": cost, "is_exact": is_exact}
        shipped[name] = {"fingerprint": problem.unmarked.fingerprint, **found}
    lines = (f"  {json.dumps(name)}: {json.dumps(found)}" for name, found in shipped.items())
    SHIPPED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
