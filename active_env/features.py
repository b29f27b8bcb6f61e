"""The observation's layout, and the one vectorised pass that brings raw values to order 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from active_env.arrays import Singles
from active_env.compiled import compiled_methods
from active_env.compiled.lanes import (
    WIDTH,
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

BOUND = 10.0


class Feature(NamedTuple):
    """The observation shows `scale × raw + shift`, or that of log(raw), held within ±BOUND."""

    name: str
    log: bool = False
    scale: float = 1.0
    shift: float = 0.0
    # Features of single sources come last, in blocks of one length, in the order of the sources.
    source: int | None = None


@compiled_methods
class Screen(NamedTuple):
    summary: bool  # False for `observation="moments"`
    raw: Singles  # row × feature, written by the belief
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


def new_screen(features: Sequence[Feature], rows: int, summary: bool) -> Screen:
    columns = np.array([(f.log, f.scale, f.shift) for f in features], np.float32).T
    pattern = aligned_zeros((3, WIDTH * len(features)), np.float32)
    pattern[:] = np.tile(columns, WIDTH)
    return Screen(
        summary,
        raw=aligned_zeros((padded(rows), len(features)), np.float32),
        values=aligned_zeros((padded(rows * len(features)),), np.float32),
        length=rows * len(features),
        pattern=pattern,
    )
