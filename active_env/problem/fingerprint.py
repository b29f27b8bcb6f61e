"""Functions cannot be compared, so a problem is known by its behaviour at fixed values of θ."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike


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
