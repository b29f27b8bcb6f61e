"""Each model's Gaussian posterior over the values at the locations, and its evidence.

A covariance is held as `root.T @ root`, with one row of `root` for each of the model's degrees of
freedom, so a reading costs rows × locations and no variance can turn negative. Drift has no cheap
update in that form, so under drift the covariance is `priors.root.T @ root` instead.

With outliers a model's posterior is a mixture, with one hypothesis for each way to call the
readings sound or wild. The likeliest few are kept, and one more slot holds their pooled moments.
"""

import math
from typing import NamedTuple

import numpy as np

from active_env import checks
from active_env._compiled import inlined, outlined
from active_env._compiled.lanes import (
    WIDTH,
    double,
    exp,
    largest,
    load,
    maximum,
    single,
    sqrt,
    store,
    total,
    where_positive,
)
from active_env.arrays import Floats
from active_env.beliefs import potter
from active_env.selection.sampler import Priors

HYPOTHESES = WIDTH  # one to a lane


class Fields(NamedTuple):
    """Evidence leaves out the factor 1/√(2π) of each reading, which all models share."""

    priors: Priors
    prior_variance: Floats
    per_noise: Floats  # 1 over the SD of a sound reading
    pooled: int  # the slot with each model's moments: 0, unless there are outliers
    log_evidence: Floats  # row × model
    weight: Floats  # row × model × hypothesis
    mean: Floats  # row × slot × model × location
    variance: Floats
    root: Floats  # row × hypothesis × all models' rows × location
    column: Floats  # scratch
    branches: Floats  # scratch: each hypothesis, continued as sound and as wild


def bytes_per_row(priors: Priors) -> int:
    return (priors.root.nbytes + 2 * priors.mean.nbytes) * (
        HYPOTHESES + 1 if priors.outliers else 1
    )


def new_fields(priors: Priors, rows: int) -> Fields:
    hypotheses, pooled = (HYPOTHESES, HYPOTHESES) if priors.outliers else (1, 0)
    models = len(priors.mean)
    checks.memory(rows, bytes_per_row(priors), "of these posteriors")
    return Fields(
        priors,
        np.array([(root**2).sum(axis=0) for root in np.split(priors.root, priors.first[1:-1])]),
        priors.noise[0] ** -0.5,
        pooled,
        log_evidence=np.zeros((rows, models)),
        weight=np.zeros((rows, models, hypotheses)),
        mean=np.zeros((rows, pooled + 1, *priors.mean.shape)),
        variance=np.zeros((rows, pooled + 1, *priors.mean.shape)),
        root=np.zeros((rows, hypotheses, *priors.root.shape)),
        column=np.zeros((2, len(priors.root))),
        branches=np.zeros((2, hypotheses)),
    )


@outlined
def forget(fields: Fields, row: int, model: int) -> None:
    priors = fields.priors
    fields.log_evidence[row, model] = 0.0
    for slot in range(fields.weight.shape[2]):
        fields.weight[row, model, slot] = slot == 0
    for start in range(0, priors.mean.shape[1], WIDTH):
        for slot in range(fields.pooled + 1):
            place = row, slot, model, start
            store(fields.mean, place, load(priors.mean, (model, start)))
            store(fields.variance, place, load(fields.prior_variance, (model, start)))
        for part in range(priors.first[model], priors.first[model + 1]):
            store(fields.root, (row, 0, part, start), load(priors.root, (part, start)))


@outlined
def learn(fields: Fields, row: int, model: int, source: int, reading: float) -> None:
    """Take in a reading, and drift on to the time of the next. NaN only lets that time pass."""
    if math.isnan(reading):
        for slot in range(fields.weight.shape[2]):
            if fields.weight[row, model, slot] > 0:
                _condition(fields, row, slot, model, source, math.inf, 0.0)
    elif fields.pooled:
        _branch(fields, row, model, source, reading)
    else:
        noise = fields.priors.noise[0, source]
        variance = fields.variance[row, 0, model, source] + noise
        error = reading - fields.mean[row, 0, model, source]
        fields.log_evidence[row, model] -= 0.5 * (error * error / variance + math.log(variance))
        _condition(fields, row, 0, model, source, noise, reading)
    if fields.pooled:
        _pool(fields, row, model)


@outlined
def _condition(
    fields: Fields, row: int, slot: int, model: int, source: int, noise: float, reading: float
) -> None:
    priors, root, column, drift = fields.priors, fields.root, fields.column, fields.priors.drift
    first, end = priors.first[model], priors.first[model + 1]
    spread = fields.variance[row, slot, model, source] + noise
    step = (reading - fields.mean[row, slot, model, source]) / spread
    # Kalman's update of one factor, or Potter's of both.
    shrink = 1 / spread if drift else potter.shrinkage(spread, noise)
    for part in range(first, end):
        value = root[row, slot, part, source]
        column[0, part] = priors.root[part, source] if drift else value
        column[1, part] = value * shrink
    kept = math.sqrt(1 - drift)
    for start in range(0, root.shape[3], WIDTH):
        covariance = potter.reduce_sixteen_columns(root, (row, slot), first, end, start, column)
        variance = double(0.0)
        for part in range(first, end):
            right = load(root, (row, slot, part, start))
            left = right
            if drift:
                left = load(priors.root, (part, start))
                right = right * (1 - drift) + left * drift
                store(root, (row, slot, part, start), right)
            variance += left * right
        mean = load(fields.mean, (row, slot, model, start)) + covariance * step
        if drift:
            mean = mean * kept + load(priors.mean, (model, start)) * (1 - kept)
        store(fields.mean, (row, slot, model, start), mean)
        store(fields.variance, (row, slot, model, start), maximum(variance, 0.0))


@outlined
def _branch(fields: Fields, row: int, model: int, source: int, reading: float) -> None:
    branches, noise = fields.branches, fields.priors.noise
    _weigh_branches(fields, row, model, source, reading)
    kept, free = _keep_likeliest(branches), 0
    for slot in range(HYPOTHESES):
        if branches[0, slot] > 0 and branches[1, slot] > 0:
            while branches[0, free] + branches[1, free] > 0:
                free += 1
            _copy(fields, row, model, slot, free)
            branches[1, free], branches[1, slot] = branches[1, slot], 0.0
    for slot in range(HYPOTHESES):
        wild = int(branches[1, slot] > 0)
        fields.weight[row, model, slot] = branches[wild, slot] / kept
        if branches[wild, slot] > 0:
            _condition(fields, row, slot, model, source, noise[wild, source], reading)


@inlined
def _weigh_branches(fields: Fields, row: int, model: int, source: int, reading: float) -> None:
    branches, priors = fields.branches, fields.priors
    for slot in range(HYPOTHESES):
        branches[0, slot] = reading - fields.mean[row, slot, model, source]
        branches[1, slot] = fields.variance[row, slot, model, source]
    weight, error = load(fields.weight, (row, model, 0)), load(branches, (0, 0))
    exponent = where_positive(weight, error * error * -0.5, -math.inf)
    sound = load(branches, (1, 0)) + priors.noise[0, source]
    wild = load(branches, (1, 0)) + priors.noise[1, source]
    top = largest(exponent / wild)
    for kind, variance, share in ((0, sound, 1 - priors.outliers), (1, wild, priors.outliers)):
        density = double(exp(single(exponent / variance - top))) / sqrt(variance)
        store(branches, (kind, 0), weight * density * share)
    mass = total(load(branches, (0, 0)) + load(branches, (1, 0)))
    fields.log_evidence[row, model] += top + math.log(mass)


@inlined
def _keep_likeliest(branches: Floats) -> float:
    """Set the lighter half to 0, and return the weight that is left."""
    sound, wild = load(branches, (0, 0)), load(branches, (1, 0))
    least, heavier = math.inf, 0.0  # the lightest weight to keep, and how many are above it
    for kind in range(2):
        for slot in range(HYPOTHESES):
            weight = branches[kind, slot]
            above = where_positive(sound - weight, 1.0, 0.0)
            count = total(above + where_positive(wild - weight, 1.0, 0.0))
            if count < HYPOTHESES and weight < least:
                least, heavier = weight, count
    for kind in range(2):
        for slot in range(HYPOTHESES):
            weight = branches[kind, slot]
            heavier += weight == least  # of tied ones, the first fill the places that are left
            branches[kind, slot] *= weight > least or (weight == least and heavier <= HYPOTHESES)
    return float(total(load(branches, (0, 0)) + load(branches, (1, 0))))


@inlined
def _copy(fields: Fields, row: int, model: int, slot: int, to: int) -> None:
    for start in range(0, fields.root.shape[3], WIDTH):
        for moments in (fields.mean, fields.variance):
            store(moments, (row, to, model, start), load(moments, (row, slot, model, start)))
        for part in range(fields.priors.first[model], fields.priors.first[model + 1]):
            store(fields.root, (row, to, part, start), load(fields.root, (row, slot, part, start)))


@outlined
def _pool(fields: Fields, row: int, model: int) -> None:
    for start in range(0, fields.root.shape[3], WIDTH):
        mean, variance = double(0.0), double(0.0)
        for slot in range(fields.pooled):
            mean += load(fields.mean, (row, slot, model, start)) * fields.weight[row, model, slot]
        for slot in range(fields.pooled):
            offset = load(fields.mean, (row, slot, model, start)) - mean
            spread = load(fields.variance, (row, slot, model, start)) + offset * offset
            variance += spread * fields.weight[row, model, slot]
        store(fields.mean, (row, fields.pooled, model, start), mean)
        store(fields.variance, (row, fields.pooled, model, start), variance)
