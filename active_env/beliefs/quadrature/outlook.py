"""Each source's prediction and expected gain, as dot products with tabulated signals.

With finite outcomes, the signals are the outcomes' chances and the gain is exact. Otherwise they
are the first two moments of one statistic of the reading, and the gain is that of the best linear
estimate from it: cheap enough for an observation, though only a lower bound.
"""

from typing import NamedTuple

import numpy as np

from active_env.arrays import Bools, Floats, Ints, Singles
from active_env.beliefs.posterior import count_feature, gain_feature
from active_env.compiled import compiled_methods, inlined
from active_env.compiled.lanes import WIDTH, Lanes, aligned_zeros, load, single, total
from active_env.features import Feature
from active_env.models import FiniteModel, NormalModel
from active_env.problem import Problem

_FEW_SOURCES = 8


@inlined
def _keep(
    sums: Singles,
    column: int,
    mass: Lanes,
    first: Lanes,
    second: Lanes,
    per_mass: np.float32,
    shifts: tuple[float, float],
    parts: int,
) -> None:
    mean = sums[0, column] = total(mass) * per_mass
    sums[1, column] = total(first) * per_mass - mean * shifts[0]
    if parts == 2:
        sums[2, column] = total(second) * per_mass - mean * shifts[1]


@compiled_methods
class Outlook(NamedTuple):
    first_column: Ints
    is_finite: Bools
    # A reading's statistic is (reading − origin), squared or not, times per_unit.
    origin: Floats
    is_squared: Bools
    per_unit: Floats
    shows_average: bool
    lightest: float  # lanes whose every node holds less of the mass than this are left out
    # For one episode at a time: the other lanes; their weights, alone and times each part's
    # z-score; and the sums of each column against those.
    lanes: Ints
    factors: Singles
    sums: Singles

    def add_up(self, signals: Singles, count: int, parts: int) -> None:
        """Fill `sums` from the first `count` lanes. The number of columns must be even."""
        mass = first = second = single(0.0)
        for place in range(count):
            mass += load(self.factors, (place, 0, 0))
            first += load(self.factors, (place, 1, 0))
            second += load(self.factors, (place, 2, 0))
        # Make up for what is left out: the weights sum to 1 again, and the scores to 0.
        per_mass = np.float32(1) / total(mass)
        shifts = total(first) * per_mass, total(second) * per_mass
        for column in range(0, signals.shape[2], 2):
            mass = first = second = next_mass = next_first = next_second = single(0.0)
            for place in range(count):
                signal = load(signals, (0, self.lanes[place], column, 0))
                next_signal = load(signals, (0, self.lanes[place], column + 1, 0))
                factor = load(self.factors, (place, 0, 0))
                mass, next_mass = mass + signal * factor, next_mass + next_signal * factor
                factor = load(self.factors, (place, 1, 0))
                first, next_first = first + signal * factor, next_first + next_signal * factor
                if parts == 2:
                    factor = load(self.factors, (place, 2, 0))
                    second, next_second = (
                        second + signal * factor,
                        next_second + next_signal * factor,
                    )
            _keep(self.sums, column, mass, first, second, per_mass, shifts, parts)
            _keep(
                self.sums, column + 1, next_mass, next_first, next_second, per_mass, shifts, parts
            )

    def foresee(self, source: int, first_cost: float, second_cost: float) -> tuple[float, float]:
        """The prediction and the gain after `add_up`, given each part's share of the cost."""
        sums, first, end = self.sums, self.first_column[source], self.first_column[source + 1]
        if not self.is_finite[source]:
            explained = first_cost * sums[1, first] ** 2 + second_cost * sums[2, first] ** 2
            variance = max(
                sums[0, first + 1] - sums[0, first] ** 2, 1e-6 * sums[0, first + 1], 1e-37
            )
            return sums[0, first], min(explained / variance, first_cost + second_cost)
        # The lowest outcome has no column: it is what the others leave.
        prediction, gain, chance, along_first, along_second = 0.0, 0.0, 1.0, 0.0, 0.0
        for column in range(first, end):
            explained = first_cost * sums[1, column] ** 2 + second_cost * sums[2, column] ** 2
            gain += explained / (sums[0, column] + 1e-30)
            prediction += (column - first + 1) * sums[0, column]
            chance -= sums[0, column]
            along_first += sums[1, column]
            along_second += sums[2, column]
        explained = first_cost * along_first**2 + second_cost * along_second**2
        return prediction, gain + explained / max(chance, 1e-6)

    def statistic(self, source: int, reading: float) -> float:
        value = reading - self.origin[source]
        return float((value * value if self.is_squared[source] else value) * self.per_unit[source])


class Signals:
    """Chooses each source's signals, scaled by what the prior predicts."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._is_finite = np.array([isinstance(model, FiniteModel) for model in problem.models])
        self._is_squared = np.array(
            [
                isinstance(model, NormalModel) and model.signal_is_positive
                for model in problem.models
            ]
        )
        self._origin, self._unit = np.zeros(problem.stop), np.ones(problem.stop)
        for source in np.flatnonzero(~self._is_finite):
            model = problem.models[source]
            centre, variance = model.signal(model.parameters(problem.probes[:, :128]))
            low, middle, high = np.quantile(centre, [0.16, 0.5, 0.84])
            if model.signal_is_positive:
                self._unit[source] = middle
                self._origin[source] = model.typical[0] if self._is_squared[source] else 0
            else:
                self._unit[source] = np.sqrt((high - low) ** 2 / 4 + np.median(variance)) or 1
                self._origin[source] = middle
        self.shows_average = not self._is_finite.all() and problem.stop <= _FEW_SOURCES
        # Finite outcomes' gains are promised exact. The others only feed the observation.
        plane = problem.prior.size == 2
        self._lightest = (1e-7 if self._is_finite.any() else 2e-4) if plane else 1e-9
        self._widths = [
            len(model.outcomes) - 1 if isinstance(model, FiniteModel) else 2
            for model in problem.models
        ]

    def table(self, parameters: list[Floats], tiles: int) -> Singles:
        """Tile × lane × column × node, from each source's parameters at the tiles' nodes."""
        columns = [self._columns(source, values) for source, values in enumerate(parameters)]
        spare = np.zeros((sum(self._widths) % 2, parameters[0].shape[1]))
        table = np.concatenate([*columns, spare], dtype=np.float32)
        return np.ascontiguousarray(
            table.reshape(len(table), tiles, -1, WIDTH).transpose(1, 2, 0, 3)
        )

    def _columns(self, source: int, parameters: Floats) -> Floats:
        if self._is_finite[source]:
            chances = parameters[1:]
            return np.where(chances > 1e-20, chances, 0)  # tinier ones slow the arithmetic down
        with np.errstate(all="ignore"):
            centre, variance = self._problem.models[source].signal(parameters)
            origin = 0 if self._is_squared[source] else self._origin[source]
            centre = (centre - origin) / self._unit[source]
            moments = np.array([centre, centre**2 + variance / self._unit[source] ** 2])
        return np.asarray(np.fmin(np.maximum(moments, -1e18), 1e18))

    def new_outlook(self, nodes: int) -> Outlook:
        return Outlook(
            first_column=np.cumsum([0, *self._widths]),
            is_finite=self._is_finite,
            origin=self._origin,
            is_squared=self._is_squared,
            per_unit=1 / self._unit,
            shows_average=self.shows_average,
            lightest=self._lightest,
            lanes=np.zeros(nodes // WIDTH, np.int64),
            factors=aligned_zeros((nodes // WIDTH, 3, WIDTH), np.float32),
            sums=np.zeros((3, sum(self._widths) + 1), np.float32),
        )

    def features(self, source: int) -> list[Feature]:
        if self._is_finite[source]:
            level = Feature("", scale=2 / self._widths[source], shift=-1.0, source=source)
        else:
            level = Feature("", log=self._problem.models[source].signal_is_positive, source=source)
        features = [level._replace(name=f"prediction[{source}]")]
        features += [gain_feature(source), count_feature(source)]
        if self.shows_average:
            features.append(level._replace(name=f"average[{source}]"))
        return features
