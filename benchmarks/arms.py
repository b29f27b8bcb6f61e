"""Microseconds a step in the vector env, for independent arms of several kinds, on one thread.

    python benchmarks/arms.py [RELEASED_CHECKOUT]

A checkout of an earlier commit is timed beside this one, in turns. Actions are as in envs.py.
"""

import timing  # isort: skip

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from envs import vector_env
from scipy import special, stats

import active_env as ae

NUM_ENVS, SLOW_ENVS = 1024, 32  # particles take as long for each env, however many there are
KINDS = {
    "Beta": (stats.beta(2, 3), stats.bernoulli, lambda k: {"p": lambda theta: theta[k]}),
    "normal": (stats.norm(), stats.norm, lambda k: {"loc": lambda theta: theta[k]}),
    "Poisson": (stats.lognorm(1), stats.poisson, lambda k: {"mu": lambda theta: theta[k]}),
    "logistic": (
        stats.norm(),
        stats.bernoulli,
        lambda k: {"p": lambda theta: special.expit(theta[k])},
    ),
}


def microseconds(kind, count, num_envs):
    prior, family, arguments = KINDS[kind]
    sources = [ae.Source(family, **arguments(k)) for k in range(count)]
    problem = ae.Problem([prior] * count, sources, c=1000)
    envs = vector_env("ActiveEnv/Custom-v0", num_envs, problem=problem)
    return 1e6 / timing.rates(envs, rounds=3)[0]


def microseconds_in(checkout, kind, count):
    code = f"import arms; print(arms.microseconds({kind!r}, {count}, {SLOW_ENVS}))"
    variables = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    command = [sys.executable, "-c", code]
    return float(subprocess.check_output(command, cwd=Path(__file__).parent, env=variables))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("released", nargs="?", type=Path)
    released, counts = parser.parse_args().released, (1, 5, 10, 64)
    columns = [*counts, *(["5, released", "ratio"] if released else [])]
    print("| arms |", *(f"{column} |" for column in columns))
    print("| --- |" + " --- |" * len(columns))
    for kind in KINDS:
        times = [microseconds(kind, count, NUM_ENVS) for count in counts]
        if released:
            before = microseconds_in(released, kind, 5)
            times += [before, before / times[1]]
        cells = (np.format_float_positional(t, 3, fractional=False, trim="-") for t in times)
        print(f"| {kind} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
