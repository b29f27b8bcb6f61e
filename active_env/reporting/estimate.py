"""A mean with its 95% interval."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from active_env.arrays import Bools, Floats, Ints, Singles


class Estimate(NamedTuple):
    """A mean, and half the width of its 95% interval (NaN for one episode)."""

    mean: float
    margin: float

    @classmethod
    def of(cls, values: Floats | Singles | Ints | Bools) -> "Estimate":
        """Student's interval, widened on both sides to the longer side of Hall's (1992) for skew.

        A sample seldom holds its share of a heavy tail, so it shows too little skew. The skew is
        therefore raised by as much as its standard error exceeds that of normal values.
        Bools get the longer side of the exact interval for a share.
        """
        count, mean = len(values), float(values.mean(dtype=float))
        if values.dtype == bool:
            low, high = stats.binomtest(np.count_nonzero(values), count).proportion_ci()
            return cls(mean, max(high - mean, mean - low))
        if count == 1 or not math.isfinite(mean):
            return cls(mean, math.nan)
        sd = float(values.std(ddof=1, dtype=float))
        z = np.subtract(values, mean, dtype=float) / (sd or 1.0)
        cubes = z * z * z
        doubt = max((cubes - 3 * z).std() - math.sqrt(6), 0) / math.sqrt(count)
        skew = (abs(cubes.mean()) + doubt) / math.sqrt(count)  # of the mean
        quantile = special.stdtrit(count - 1, 0.975) + skew / 6
        # Past this root, more skew would narrow the interval again.
        root = max(math.cbrt(1 - skew * quantile), -0.5)
        return cls(mean, float(3 * quantile / (1 + root + root**2) * sd / math.sqrt(count)))

    @classmethod
    def over_seeds(cls, seeds: Sequence["Estimate"]) -> "Estimate":
        """The mean of training seeds that played the same episodes, with both sources of error.

        That of `of` covers the seeds; a bootstrap of so few would be too narrow. Shared
        episodes do not average out over seeds, and the seeds' mean margin bounds their error.
        """
        if len(seeds) == 1:
            return seeds[0]
        means, margins = np.transpose(seeds)
        mean, margin = cls.of(means)
        return cls(mean, math.hypot(margin, margins.mean()))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Estimate":
        return cls(*(math.nan if stored[key] is None else stored[key] for key in cls._fields))

    def to_dict(self) -> dict[str, float | None]:
        return {key: x if math.isfinite(x) else None for key, x in self._asdict().items()}

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.mean * factor, self.margin * abs(factor))

    def __format__(self, sign: str) -> str:
        """To the two digits of the margin. The format may be "+"."""
        if math.isnan(self.mean):
            return "-"
        if not self.margin > 1e-9 * abs(self.mean):
            return f"{self.mean:{sign}z.6g}" + ("" if math.isnan(self.margin) else " ± 0")
        places = max(0, 1 - math.floor(math.log10(self.margin)))
        return f"{self.mean:{sign}.{places}f} ± {self.margin:.{places}f}"
