"""MaxInformation beside the questplus package, on the model of examples/quest_plus.py.

    pip install questplus
    python benchmarks/quest_plus.py

Both get the same answers, at the levels that we pick. Our pick agrees if the package's own expected
entropy for it is within 1% of the best level's information. Times are CPU times of `ask` + `tell`.
The error is that of the posterior means, in posterior SDs, against a far finer grid.
"""

import timing  # isort: skip  # noqa: F401

import itertools
import runpy
import time
from pathlib import Path

import numpy as np
from questplus import QuestPlus
from scipy import special, stats

import active_env as ae

EXAMPLE = runpy.run_path(Path(__file__).parents[1] / "examples" / "quest_plus.py")
LEVELS, correct = EXAMPLE["LEVELS"], EXAMPLE["correct"]
RANGES = {name: (axis[0], axis[-1]) for name, axis in EXAMPLE["GRID"].items()}
RUNS, TRIALS = 10, 64


def midpoints(sizes):
    pairs = zip(RANGES.items(), sizes, strict=True)
    return {name: np.linspace(*ends, 2 * size + 1)[1::2] for (name, ends), size in pairs}


def package(grid):
    return QuestPlus(
        stim_domain={"intensity": LEVELS},
        param_domain=grid | {"lower_asymptote": 0.5},
        outcome_domain={"response": [1, 0]},
        func="weibull",
        stim_scale="dB",
    )


def information(peer):
    """By level, from the package's own posterior and likelihoods."""
    joint = (peer.likelihoods * peer.posterior).transpose("intensity", "response", ...).values
    joint = joint.reshape(len(LEVELS), 2, -1)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
    return special.rel_entr(joint, apart).sum(axis=(1, 2))


def exact_moments(history):
    theta = np.array(list(itertools.product(*midpoints((400, 16, 12)).values()))).T
    mass = np.ones(theta.shape[1])
    for level, answer in history:
        mass *= abs(1 - answer - correct(theta, level))
    mean = theta @ mass / mass.sum()
    return mean, np.sqrt((theta - mean[:, None]) ** 2 @ mass / mass.sum())


def compare(label, prior, grid):
    problem = ae.Problem(prior, EXAMPLE["trials"], aim=ae.Information(), readings=TRIALS)
    seconds, errors, same, near = np.zeros((RUNS + 1, 2)), [], [], []
    for seed in range(RUNS + 1):  # the first run compiles
        random, history = np.random.default_rng(seed), []
        truth = [random.uniform(*ends) for ends in RANGES.values()]
        run, peer = ae.Experiment(problem, ae.agents.MaxInformation(), seed=seed), package(grid)
        for chance in random.random(TRIALS):
            gains, start = information(peer), time.process_time()
            pick = run.ask()
            run.tell(pick, answer := int(chance < correct(truth, LEVELS[pick])))
            middle, theirs = time.process_time(), peer.next_stim["intensity"]
            peer.update(stim={"intensity": LEVELS[pick]}, outcome={"response": answer})
            seconds[seed] += middle - start, time.process_time() - middle
            history.append((LEVELS[pick], answer))
            same.append(theirs == LEVELS[pick])
            near.append(gains[pick] >= 0.99 * gains.max())
        mean, sd = exact_moments(history)
        estimates = [run.estimate, [peer.param_estimate[name] for name in RANGES]]
        errors.append((estimates - mean) / sd)
    ours, theirs = 1e6 * seconds[1:].mean(axis=0) / TRIALS
    error = np.sqrt(np.square(errors).mean(axis=(0, 2)))
    sizes = "×".join(str(len(axis)) for axis in grid.values())
    print(
        f"| {label} | {sizes} | {error[0]:.3f}, {error[1]:.3f} | {np.mean(same):.1%} | "
        f"{np.mean(near):.1%} | {ours:,.0f}, {theirs:,.0f} | {theirs / ours:.1f}× |",
        flush=True,
    )


if __name__ == "__main__":
    print("| our prior | its grid | errors | same pick | or a near-tie | µs | ratio |")
    print("| --- " * 7 + "|")
    for grid in EXAMPLE["GRID"], midpoints((81, 15, 11)):
        compare("the same grid", ae.Discrete(list(itertools.product(*grid.values()))), grid)
    uniforms = [stats.uniform(low, high - low) for low, high in RANGES.values()]
    compare("continuous", uniforms, midpoints((41, 7, 5)))
