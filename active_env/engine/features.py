"""The observation's layout, and the one vectorised pass that brings raw values to order 1."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from active_env._compiled import compiled_methods, inlined
from active_env._compiled.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    flat,
    load,
    log,
    maximum,
    minimum,
    padded,
    store,
    where_positive,
)
from active_env.arrays import Ints, Singles
from active_env.beliefs.ledger import Ledger
from active_env.engine.readings import BOUND
from active_env.problem import Problem
from active_env.problem.groups import MAX_LINKED

FEW_VALUES = 64  # of a Discrete prior: the observation shows each one's probability
# Added to c·gain/price before its logarithm: smaller gains are all equally useless.
GAIN_FLOOR = 0.02


class Feature(NamedTuple):
    """The observation shows `scale × raw + shift`, or that of log(raw), held within ±BOUND."""

    name: str
    log: bool = False
    scale: float = 1.0
    shift: float = 0.0
    # Features of single sources come last, in blocks of one length, in the order of the sources.
    source: int | None = None


@compiled_methods
class Observations(NamedTuple):
    is_fused: bool  # whether the kernel writes `raw`; if not, Python does
    summary: bool  # False for `observation="moments"`
    raw: Singles  # row × feature
    values: Singles  # the observations, end to end
    length: int  # of `values`, without its padding
    pattern: Singles  # `log`, `scale` and `shift`, repeated until they fill whole lanes

    def finish(self) -> None:
        phase = 0
        for start in range(0, self.length, WIDTH):
            value = load(flat(self.raw), (start,))
            value = where_positive(load(self.pattern, (0, phase)), log(maximum(value, 0.0)), value)
            value = value * load(self.pattern, (1, phase)) + load(self.pattern, (2, phase))
            store(self.values, (start,), minimum(maximum(value, -BOUND), BOUND))
            phase = 0 if phase + WIDTH == self.pattern.shape[1] else phase + WIDTH


def new_observations(
    features: Sequence[Feature], rows: int, is_fused: bool, summary: bool
) -> Observations:
    columns = np.array([(f.log, f.scale, f.shift) for f in features], np.float32).T
    pattern = aligned_zeros((3, WIDTH * len(features)), np.float32)
    pattern[:] = np.tile(columns, WIDTH)
    return Observations(
        is_fused,
        summary,
        raw=aligned_zeros((padded(rows), len(features)), np.float32),
        values=aligned_zeros((padded(rows * len(features)),), np.float32),
        length=rows * len(features),
        pattern=pattern,
    )


def correlated_pairs(problem: Problem) -> Ints:
    """p×2: the parts whose correlation is shown. Of many parts, only those within a group."""
    size = problem.prior.size
    linked = [range(size)] if size <= MAX_LINKED else [parts for parts, _ in problem.groups]
    pairs = [pair for parts in linked for pair in itertools.combinations(parts, 2)]
    return np.array(pairs, np.int64).reshape(-1, 2)


def moment_features(problem: Problem, summary: bool) -> list[Feature]:
    parts = range(problem.prior.size)
    features = []
    for part in parts:
        suffix = f"_{part}" if len(parts) > 1 else ""
        features += [Feature(f"mean{suffix}"), Feature(f"log_sd{suffix}", log=True, scale=0.5)]
    pairs = correlated_pairs(problem) if summary else ()
    correlations = [Feature(f"correlation_{i}_{j}") for i, j in pairs]
    return features + time_features(problem, summary) + correlations


def time_features(problem: Problem, summary: bool) -> list[Feature]:
    """Their raw values are the readings, the readings + 1, and C × `Problem.per_cost`."""
    features = [Feature("budget_left", scale=-1 / problem.budget, shift=1.0)]
    if summary:
        features.append(Feature("log_n_samples", log=True, scale=0.5, shift=-1.0))
        features.append(Feature("log_cost", log=True, scale=0.5, shift=-1.5 if problem.c else 0.0))
    return features


def probability_features(count: int) -> list[Feature]:
    """The raw values are the probabilities of a Discrete prior's values, twice over."""
    plain = [Feature(f"probability_{k}", scale=2.0) for k in range(count)]
    return plain + [Feature(f"log_probability_{k}", True, 0.25, 1.0) for k in range(count)]


def gain_feature(source: int) -> Feature:
    """log(c·gain/price), which is about 0 where one more reading just pays for itself."""
    return Feature(f"log_gain[{source}]", log=True, source=source)


@inlined
def raw_gain(ledger: Ledger, source: int, gain: Lanes) -> Lanes:
    """For one gain, or lanes of them."""
    return gain * ledger.per_cost_and_price[source] + GAIN_FLOOR


def context_features(problem: Problem) -> list[Feature]:
    """They come first, in every observation of a family's member."""
    return [Feature(f"context_{k}") for k in range(len(problem.typical.shown_context))]


def count_feature(source: int) -> Feature:
    """Its raw value is the source's count + 1."""
    return Feature(f"log_count[{source}]", log=True, scale=0.5, source=source)
