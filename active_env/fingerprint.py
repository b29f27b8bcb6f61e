"""Functions cannot be compared, so a problem is known by its behaviour at fixed values of θ."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from active_env.arrays import Floats
from active_env.prior import Prior

# A model must be valid on all but this share of the prior. Past it, invalid means impossible.
UNCHECKED_SHARE = 1e-10


def probes_of(prior: Prior) -> Floats:
    """Points spread evenly over the prior, and far into each part's tails."""
    strides = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])[: prior.size, None]
    tails = np.geomspace(UNCHECKED_SHARE / 2, 1e-3, 8)
    levels = np.arange(1.0, 1025.0) * strides % 1.0
    for part in range(prior.size):
        levels[part, 512 + 16 * part : 528 + 16 * part] = [*tails, *(1 - tails)]
    return prior.sample(levels)


def digest_of(items: Iterable[ArrayLike | str]) -> str:
    """Hash values coarsely enough that another machine's last digits make no difference."""
    digest = hashlib.sha256()
    for item in items:
        if isinstance(item, str):
            digest.update(item.encode())
            continue
        values = np.clip(np.asarray(item, float).ravel(), -1e100, 1e100)
        # About the middle, so that neither a large offset nor a far tail hides a change.
        middle = np.median(values)
        unit = np.median(np.abs(values - middle)) + 1e-6 * abs(middle) + 1e-9 * np.ptp(values)
        steps = np.arcsinh((values - middle) / (unit or 1)) * 99_991.3
        digest.update(np.rint(steps).astype("<i8").tobytes())
        digest.update(f"{round(middle / (unit or 1), 4) + 0.0} {unit * np.pi:.7g}".encode())
    return digest.hexdigest()[:24]
