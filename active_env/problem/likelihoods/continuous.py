"""Compiled models of continuous readings."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from active_env.arrays import Floats
from active_env.problem.likelihoods import laws as laws
from active_env.problem.likelihoods.base import GammaOfRate, Likelihood, Linear, stack
from active_env.problem.likelihoods.compiled import (
    CompiledLikelihood,
    has_fixed_origin,
    valid_where,
)

# Past these degrees of freedom, single precision would not do for Student's log-density.
_FREEDOM = (0.5, 100)
# A function made of these alone is a power of θ, so nothing hides between the probes.
_POWERS = (np.multiply, np.divide, np.reciprocal, np.power, np.sqrt, np.square)
_EULER = 1 - np.euler_gamma
# By family: its code, its standard noise, and the Fisher information about a shift and a scale.
_NOISES: dict[str, tuple[int, Any, Any]] = {
    "logistic": (laws.LOGISTIC, stats.logistic, np.diag([1 / 3, (np.pi**2 + 3) / 9])),
    "laplace": (laws.LAPLACE, stats.laplace, np.eye(2)),
    "lognorm": (laws.LOGNORMAL, stats.norm, np.diag([1, 2])),
    "weibull_min": (
        laws.WEIBULL,
        stats.gumbel_l,
        [[1, _EULER], [_EULER, np.pi**2 / 6 + _EULER**2]],
    ),
}


class NormalLikelihood(CompiledLikelihood):
    """The parameters are the mean and the SD."""

    @staticmethod
    def fits(general: Likelihood) -> bool:
        return bool(general.scipy_name == "norm")

    def __init__(self, general: Likelihood) -> None:
        super().__init__(general)
        self.code = laws.NORMAL if callable(self.arguments["scale"]) else laws.SHIFT
        self.constant = 1 / self.typical[1]

    def parameters(self, theta: Floats) -> Floats:
        parameters = stack(self.argument_values(theta), theta)
        return valid_where(parameters, parameters[1:])

    @functools.cached_property
    def linear(self) -> Linear | None:
        if self.varies[1]:
            return None
        centre, steps = self.prior.mean[:, None], 1024 * self.prior.sd
        ends = self.parameters(centre + np.hstack([np.diag(steps), -np.diag(steps)]))[0]
        slopes, level = np.subtract(*np.split(ends, 2)) / (2 * steps), self.parameters(centre)[0, 0]
        for reach in (1, 1024):  # readings can take a posterior far outside the prior
            offsets = reach * (self.prior.probes - centre)
            mean = self.parameters(centre + offsets)[0]
            error = np.abs(level + slopes @ offsets - mean).max()
            if (
                not error
                <= min(1e-9 * np.ptp(mean), 1e-6 * self.typical[1]) + 1e-13 * abs(mean).max()
            ):
                return None
        # A narrow line can hide between the probes, but not in a trace.
        loc, scale = self.graphs.get("loc"), self.graphs.get("scale")
        if (scale and scale.parts) or (loc and not loc.linear()):
            return None
        return Linear(slopes, level - slopes @ centre[:, 0], self.typical[1])

    def allows(self, readings: Floats, theta: Floats) -> bool:
        return True

    def of_readings(self, readings: Floats) -> Callable[[Floats], Floats]:
        average, scatter = readings.mean(), readings.var()

        def log_likelihood(theta: Floats) -> Floats:
            mean, sd = self.parameters(theta)
            with np.errstate(all="ignore"):
                each = ((average - mean) ** 2 + scatter) / (-2 * sd**2) - np.log(sd)
            return np.asarray(len(readings) * np.fmax(each, -1e200))

        return log_likelihood

    def cdf(self, reading: Floats, parameters: Floats) -> Floats:
        return np.asarray(special.ndtr((reading - parameters[0]) / parameters[1]))

    def quantile(self, level: Floats, parameters: Floats) -> Floats:
        return np.asarray(parameters[0] + parameters[1] * special.ndtri(level))

    def terms(self, theta: Floats, parameters: Floats) -> Floats:
        if self.code == laws.NORMAL:
            return super().terms(theta, parameters)
        return np.asarray(np.fmin(np.maximum(parameters[:1], -1e100), 1e100))

    def _terms(self, parameters: Floats) -> list[Floats]:
        mean, sd = parameters
        return [-np.log(sd), mean, 1 / sd]

    @property
    def signal_is_positive(self) -> bool:
        return bool(self.varies[1] and not self.varies[0])

    def signal(self, parameters: Floats) -> tuple[Floats, Floats]:
        mean, sd = parameters
        return (sd**2, 2 * sd**4) if self.signal_is_positive else (mean, sd**2)

    def _standardise(self, parameters: Floats, slopes: Floats) -> Floats:
        return np.asarray(slopes * np.array([[1], [np.sqrt(2)]]) / parameters[1])


class GammaLikelihood(CompiledLikelihood):
    """Exponential, Erlang and gamma readings. The parameters are shape, 0 and scale."""

    code = laws.GAMMA

    @staticmethod
    def fits(general: Likelihood) -> bool:
        return general.scipy_name in ("expon", "erlang", "gamma") and has_fixed_origin(general)

    def __init__(self, general: Likelihood) -> None:
        super().__init__(general)
        self.family = stats.gamma

    def parameters(self, theta: Floats) -> Floats:
        parameters = stack([1.0, *self.argument_values(theta)][-3:], theta)
        return valid_where(parameters, parameters[::2])

    @functools.cached_property
    def gamma_of_rate(self) -> GammaOfRate | None:
        if self.prior.size > 1:
            return None
        mean = self.prior.mean
        theta = np.concatenate([mean, self.prior.probes[0], mean * np.geomspace(1e-9, 1e9, 19)])
        shape, _, scale = self.parameters(theta[None])
        constants = np.array([shape, 1 / (scale * theta)])
        is_constant = np.allclose(constants, constants[:, :1], rtol=1e-12, atol=0)
        graphs = filter(None, self.graphs.values() if is_constant else ())
        if not is_constant or any(
            s.operands and s.operation not in _POWERS for g in graphs for s in g.steps
        ):
            return None
        return GammaOfRate(*constants[:, 0])

    def _terms(self, parameters: Floats) -> list[Floats]:
        shape, _, scale = parameters
        return [-special.gammaln(shape) - shape * np.log(scale), -1 / scale, shape - 1]

    def of_readings(self, readings: Floats) -> Callable[[Floats], Floats]:
        sums = np.array([len(readings), readings.sum(), np.log(np.fmax(readings, 1e-300)).sum()])
        return lambda theta: sums @ self.terms(theta, self.parameters(theta))

    @property
    def signal_is_positive(self) -> bool:
        return True

    def signal(self, parameters: Floats) -> tuple[Floats, Floats]:
        shape, _, scale = parameters
        return shape * scale, shape * scale**2

    def _standardise(self, parameters: Floats, slopes: Floats) -> Floats:
        shape, _, scale = parameters
        in_mean = np.sqrt(shape) * (slopes[:, 0] / shape + slopes[:, 2] / scale)
        if not slopes[:, 0].any():
            return np.asarray(in_mean[:, None])
        in_shape = slopes[:, 0] * np.sqrt(special.polygamma(1, shape) - 1 / shape)
        return np.stack([in_mean, in_shape], axis=1)


class NoiseLikelihood(CompiledLikelihood):
    """A standard noise, shifted and scaled, in the reading or in its logarithm.

    The parameters are that shift, that scale, and Student's degrees of freedom or 1.
    """

    @staticmethod
    def fits(general: Likelihood) -> bool:
        name, freedom = general.scipy_name, general.arguments.get("df", 1)
        if name in ("t", "cauchy"):
            return not callable(freedom) and _FREEDOM[0] <= freedom <= _FREEDOM[1]
        return name in _NOISES and (general.support[0] == -np.inf or has_fixed_origin(general))

    def __init__(self, general: Likelihood) -> None:
        super().__init__(general)
        self.constant = freedom = float(self.arguments.get("df", 1))
        if self.scipy_name in _NOISES:
            self.code, self._noise, information = _NOISES[self.scipy_name]
        else:
            self.code, self._noise = laws.STUDENT, stats.t(freedom)
            information = np.diag([freedom + 1, 2 * freedom]) / (freedom + 3)
        self._information_root = np.linalg.cholesky(information)

    def parameters(self, theta: Floats) -> Floats:
        values = self.argument_values(theta)
        shift, scale = values[-2:]
        if self.signal_is_positive:
            with np.errstate(all="ignore"):
                shift = np.log(scale)
                scale = values[0] if self.code == laws.LOGNORMAL else np.reciprocal(values[0])
        parameters = stack([shift, scale, self.constant], theta)
        return valid_where(parameters, parameters[1:2])

    def can_give(self, reading: float) -> bool:
        return reading > self.support[0]

    def allows(self, readings: Floats, theta: Floats) -> bool:
        return True

    def log_likelihood(self, reading: Floats, parameters: Floats) -> Floats:
        """Up to a constant."""
        shift, scale, _ = parameters
        with np.errstate(all="ignore"):
            noise = ((np.log(reading) if self.signal_is_positive else reading) - shift) / scale
            return np.asarray(np.fmax(self._noise.logpdf(noise) - np.log(scale), -1e200))

    def cdf(self, reading: Floats, parameters: Floats) -> Floats:
        with np.errstate(all="ignore"):
            value = np.log(np.maximum(reading, 0)) if self.signal_is_positive else reading
            return np.asarray(self._noise.cdf((value - parameters[0]) / parameters[1]))

    def quantile(self, level: Floats, parameters: Floats) -> Floats:
        value = parameters[0] + parameters[1] * self._noise.ppf(level)
        return np.asarray(np.exp(np.minimum(value, 230)) if self.signal_is_positive else value)

    def _terms(self, parameters: Floats) -> list[Floats]:
        shift, scale, _ = parameters
        return [-np.log(scale), shift, 1 / scale]

    @property
    def signal_is_positive(self) -> bool:
        return self.code >= laws.LOGNORMAL

    def _standardise(self, parameters: Floats, slopes: Floats) -> Floats:
        return np.asarray(self._information_root.T @ slopes[:, :2] / parameters[1])
