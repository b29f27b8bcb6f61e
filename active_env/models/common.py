"""Models of the common families, which compiled code can draw from and learn from."""

import numpy as np
from scipy import special, stats

from active_env.arrays import Floats
from active_env.models import sensors
from active_env.models.base import Model, rounded_chance, stack
from active_env.models.sensors import IMPOSSIBLE

MAX_OUTCOMES = 64


class _CommonModel(Model):
    def __init__(self, general: Model) -> None:
        vars(self).update(vars(general))

    def terms(self, parameters: Floats) -> Floats:
        """A constant, and the factors of the reading's statistics, in its log-likelihood."""
        with np.errstate(all="ignore"):
            terms = np.array(self._terms(parameters))
        invalid = ~np.isfinite(terms).all(axis=0)
        terms[:, invalid] = 0
        terms[0, invalid] = IMPOSSIBLE
        return np.clip(terms, -1e100, 1e100)

    def _terms(self, parameters: Floats) -> list[Floats]:
        raise NotImplementedError

    def information(self, parameters: Floats, slopes: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scores = self._standardise(parameters, slopes)
        return np.asarray(np.einsum("ipn,jpn->ijn", scores, scores))

    def _standardise(self, parameters: Floats, slopes: Floats) -> Floats:
        """The slopes in coordinates where the parameters' Fisher information is the identity."""
        raise NotImplementedError


def _has_fixed_origin(general: Model) -> bool:
    return not general.support_moves and general.support[0] == 0


def _valid_where(parameters: Floats, positive: Floats) -> Floats:
    if not (positive.min(initial=1) > 0 and np.isfinite(parameters).all()):
        parameters[:, ~((positive > 0).all(axis=0) & np.isfinite(parameters).all(axis=0))] = np.nan
    return parameters


class FiniteModel(_CommonModel):
    """A few consecutive outcomes. The parameters are their chances."""

    code = sensors.FINITE

    @staticmethod
    def fits(general: Model) -> bool:
        low, high = general.support
        on_lattice = not hasattr(general.family, "xk") and not general.varies[-1]
        few = 1 <= high - low < MAX_OUTCOMES
        return general.is_discrete and on_lattice and few and not general.support_moves

    def __init__(self, general: Model) -> None:
        super().__init__(general)
        self.outcomes = np.arange(general.support[0], general.support[1] + 0.5)
        self.constant = general.support[0]

    def parameters(self, theta: Floats) -> Floats:
        if self.family.name == "bernoulli":  # thousands of these must not wait for scipy
            chance = rounded_chance(self.argument_values(theta)[0])
            return stack([1 - chance, chance], theta)
        with np.errstate(all="ignore"):
            return np.asarray(self.family.pmf(self.outcomes[:, None], *super().parameters(theta)))

    def terms(self, parameters: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.fmax(np.log(parameters), IMPOSSIBLE)

    def log_likelihood(self, reading: Floats, parameters: Floats) -> Floats:
        outcome = np.rint(reading - self.outcomes[0]).astype(int)
        return self.terms(parameters[outcome, np.arange(parameters.shape[1])])

    def quantile(self, level: Floats, parameters: Floats) -> Floats:
        return np.asarray(self.outcomes[0] + sum(level > below for below in parameters.cumsum(0)))

    def _standardise(self, parameters: Floats, slopes: Floats) -> Floats:
        return np.where(parameters > 0, slopes / np.sqrt(parameters), 0)


class NormalModel(_CommonModel):
    """The parameters are the mean and the SD."""

    @staticmethod
    def fits(general: Model) -> bool:
        return bool(general.family.name == "norm")

    def __init__(self, general: Model) -> None:
        super().__init__(general)
        self.code = sensors.NORMAL if callable(self.arguments["scale"]) else sensors.SHIFT
        self.constant = 1 / self.typical[1]

    def parameters(self, theta: Floats) -> Floats:
        parameters = stack(self.argument_values(theta), theta)
        return _valid_where(parameters, parameters[1:])

    def allows(self, readings: Floats, theta: Floats) -> bool:
        return True

    def log_likelihood(self, reading: Floats, parameters: Floats) -> Floats:
        mean, sd = parameters
        with np.errstate(all="ignore"):
            return np.asarray(np.fmax(-0.5 * ((reading - mean) / sd) ** 2 - np.log(sd), -1e200))

    def total_log_likelihood(self, readings: Floats, parameters: Floats) -> Floats:
        with np.errstate(all="ignore"):
            scatter = np.fmin(0.5 * readings.var() / parameters[1] ** 2, 1e200)
        at_mean = self.log_likelihood(readings.mean(), parameters)
        return np.asarray(len(readings) * (at_mean - scatter))

    def terms(self, parameters: Floats) -> Floats:
        if self.code == sensors.NORMAL:
            return super().terms(parameters)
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


class GammaModel(_CommonModel):
    """Exponential, Erlang and gamma readings. The parameters are shape, 0 and scale."""

    code = sensors.GAMMA

    @staticmethod
    def fits(general: Model) -> bool:
        return general.family.name in ("expon", "erlang", "gamma") and _has_fixed_origin(general)

    def __init__(self, general: Model) -> None:
        super().__init__(general)
        self.family = stats.gamma

    def parameters(self, theta: Floats) -> Floats:
        parameters = stack([1.0, *self.argument_values(theta)][-3:], theta)
        return _valid_where(parameters, parameters[::2])

    def _terms(self, parameters: Floats) -> list[Floats]:
        shape, _, scale = parameters
        return [-special.gammaln(shape) - shape * np.log(scale), -1 / scale, shape - 1]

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


class PoissonModel(_CommonModel):
    """The parameters are the mean and 0."""

    code = sensors.POISSON

    @staticmethod
    def fits(general: Model) -> bool:
        return general.family.name == "poisson" and _has_fixed_origin(general)

    def parameters(self, theta: Floats) -> Floats:
        parameters = stack(self.argument_values(theta), theta)
        return _valid_where(parameters, parameters[:1] + 1e-300)

    def cdf(self, reading: Floats, parameters: Floats) -> Floats:
        return np.asarray(special.pdtr(reading, parameters[0]))

    def _terms(self, parameters: Floats) -> list[Floats]:
        return [-parameters[0], np.maximum(np.log(parameters[0]), IMPOSSIBLE)]

    def signal(self, parameters: Floats) -> tuple[Floats, Floats]:
        return parameters[0], parameters[0]

    def _standardise(self, parameters: Floats, slopes: Floats) -> Floats:
        return np.where(parameters[0] > 0, slopes[:, :1] / np.sqrt(parameters[0]), 0)
