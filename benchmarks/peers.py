"""`evaluate` beside other ways to simulate adaptive designs, on one thread. Needs catsim.

python benchmarks/peers.py
"""

import timing  # isort: skip

import envs
import numpy as np
from catsim.estimation import NumericalSearchEstimator
from catsim.initialization import FixedPointInitializer
from catsim.item_bank import ItemBank
from catsim.selection import MaxInfoSelector
from catsim.simulation import Simulator
from catsim.stopping import TestLengthStopper
from scipy import special, stats

import active_env as ae
from active_env import agents

READINGS = 30
LEVELS = np.linspace(-3, 3, 21)


def to_the_budget(problem, agent, episodes):
    """A target that is never met makes a scripted agent take every reading."""
    problem = ae.task(problem, beta=1e-12, budget=READINGS)

    def run():
        result = ae.evaluate(problem, {"": agent}, episodes, regret=False)[""]
        assert result.n_samples.min() == READINGS
        run.loss = result.loss.mean()
        return episodes

    return run


def numpy_loop(batch, batches):
    """Myopic on a 256-point grid in single precision."""
    rng = np.random.default_rng(0)
    grid = ((np.arange(256) + 0.5) / 256 * 6 - 3).astype(np.float32)
    yes = special.expit(2.5 * (LEVELS[:, None] - grid)).astype(np.float32)
    likelihood = np.concatenate([1 - yes, yes])
    columns = np.concatenate([yes, yes * grid, [grid]]).T.copy()

    def run():
        for _ in range(batches):
            theta, mass = rng.uniform(-3, 3, batch), np.full((batch, 256), 1 / 256, np.float32)
            for _ in range(READINGS):
                sums = mass @ columns
                chance, moment, mean = sums[:, :21], sums[:, 21:42], sums[:, 42:]
                level = ((moment - chance * mean) ** 2 / (chance * (1 - chance) + 1e-7)).argmax(
                    axis=1
                )
                answer = rng.random(batch) < special.expit(2.5 * (LEVELS[level] - theta))
                mass *= likelihood[level + 21 * answer]
                mass /= mass.sum(axis=1, keepdims=True)
        run.loss = ((mass @ grid - theta) ** 2).mean()
        return batch * batches

    return run


def bank_and_catsim(simulees):
    rng = np.random.default_rng(0)
    items = np.transpose(
        [rng.lognormal(0.2, 0.3, 500), rng.normal(size=500), [0.2] * 500, [1] * 500]
    )
    sources = [
        ae.Source(
            stats.bernoulli, p=lambda t, a=a, b=b: 0.2 + 0.8 * special.expit(a * (t - b)), once=True
        )
        for a, b, _, _ in items
    ]

    def run():
        parts = FixedPointInitializer(0), MaxInfoSelector(), NumericalSearchEstimator()
        simulator = Simulator(ItemBank(items.copy()), rng.normal(size=simulees))
        simulator.simulate(*parts, TestLengthStopper(max_items=READINGS))
        return simulees

    return ae.Problem(stats.norm(), sources, c=1), run


def own_copies():
    shots = [
        ae.Source(
            stats.bernoulli, p=lambda x, t=t: 0.5 + 0.5 * np.exp(-t / 30) * np.cos(np.pi * x * t)
        )
        for t in (1, 2, 4, 8)
    ]
    yield "Ramsey-v0", ae.Problem(stats.uniform(), shots, c=3000, budget=20)
    noises = [
        ae.Source(stats.norm, loc=0, scale=lambda theta: theta**0.5),
        ae.Source(stats.norm, loc=0, scale=lambda theta: (1 - theta) ** 0.5),
    ]
    yield "GaussianVariance-v0", ae.Problem(stats.uniform(), noises, c=1000, budget=400)


def main():
    ours = to_the_budget(ae.task("Threshold-v0", levels=LEVELS), agents.Myopic(), 100_000)
    loops = [numpy_loop(256, 16), numpy_loop(1024, 4), numpy_loop(20_000, 1)]
    rate, *loop_rates = timing.rates(ours, *loops, rounds=3)
    print(
        f"Myopic on Threshold, 21 levels: {rate:,.0f} episodes/s, {rate / loop_rates[-1]:.2f}× the "
        f"NumPy loop with all episodes in one batch and {rate / max(loop_rates):.2f}× that loop in "
        f"batches that fit the cache (squared errors {ours.loss:.4f} and {loops[-1].loss:.4f})"
    )
    bank, catsim = bank_and_catsim(20)
    rate, peer = timing.rates(to_the_budget(bank, agents.CAE(), 100_000), catsim, rounds=2)
    print(f"CAE on 500 items: {rate:,.0f} simulees/s, {rate / peer:.0f}× catsim's {peer:.1f}")
    for name, problem in own_copies():
        built_in, own = timing.rates(
            envs.vector_env(f"ActiveEnv/{name}", 1024),
            envs.vector_env("ActiveEnv/Custom-v0", 1024, problem=problem),
        )
        print(f"A user's own {name} takes {built_in / own:.2f}× the built-in task's time")


if __name__ == "__main__":
    main()
