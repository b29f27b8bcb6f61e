"""Any continuous scipy distribution of one number, with the methods of a frozen one."""

from typing import Any

import numpy as np
from scipy import stats

from active_env.problem.snapshot import scipy_name


class Newer:
    """One of SciPy's newer objects, such as a `stats.Mixture`, under the older names."""

    def __init__(self, given: Any) -> None:
        self._given = given

    def __getattr__(self, name: str) -> Any:
        names = {"ppf": "icdf", "isf": "iccdf", "sf": "ccdf", "std": "standard_deviation"}
        if name not in (*names, "pdf", "logpdf", "cdf", "support", "mean"):
            raise AttributeError(name)
        return getattr(self._given, names.get(name, name))

    def var(self) -> float:
        """SciPy may integrate a heavy tail to some finite number, so x³ × density must fall."""
        low, high = self.ppf(np.array([0.25, 0.75]))
        reach = np.array([[1e20], [1e40]])
        near, far = 3 * np.log(reach) + self.logpdf(low + (high - low) * reach * [-1, 1])
        return np.inf if (far > near - 0.1).any() else float(self._given.variance())


def as_distribution(given: Any) -> Any:
    """Checked, and as one of scipy's older families if it is, which exact beliefs look for."""
    if isinstance(given, stats.Normal):
        given = stats.norm(given.mu, given.sigma)
    elif isinstance(given, stats.Uniform):
        given = stats.uniform(given.a, given.b - given.a)
    elif isinstance(given, stats.rv_continuous) and not given.numargs and not scipy_name(given):
        given = given()  # such as a histogram, which is whole without arguments
    family = getattr(given, "dist", None)
    if scipy_name(family) == "vonmises":  # SciPy repeats it on every turn; a prior is one turn
        given = stats.vonmises_line(*given.args, **given.kwds)
    elif isinstance(given, (stats.Mixture, *stats.Normal.__bases__)):
        given = Newer(given)
    elif not isinstance(family, stats.rv_continuous):
        raise TypeError(
            "a prior must be a continuous scipy.stats distribution with its arguments, such as "
            "stats.norm(0, 1), a list of them, a stats.multivariate_normal, ae.Discrete(values) or "
            f"ae.Samples(draws); not {given!r}"
        )
    with np.errstate(all="ignore"):
        ends = np.array(given.support())
    if ends.ndim > 1:
        raise ValueError("a prior's arguments must be numbers: for a vector θ, list its priors")
    if not ends[0] < ends[1]:
        name = "" if family is None else f"{family.name} "
        raise ValueError(f"the {name}prior's arguments are invalid")
    return given
