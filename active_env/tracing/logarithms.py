"""Logarithms of chances and rates that neither round nor underflow.

An expression is multiplied out into a polynomial. Some of its variables are curves S whose log S
and log(1 − S) have exact forms, such as `expit`. Where the polynomial vanishes at S = 0 or S = 1,
those forms replace the sum that would cancel.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np
from scipy import special

from active_env.arrays import Floats
from active_env.tracing.graph import CONSTANT, Graph, Node, as_node
from active_env.tracing.intervals import bounds

Polynomial = dict[tuple[int, ...], float]  # from the sorted variables of a term to its factor
_MOST_TERMS, _MOST_CURVES = 32, 4
_LOG_OF_CURVE = {special.expit: special.log_expit, special.ndtr: special.log_ndtr}
# f(x) = a + b S(kx), as (a, b, S, k).
_SHIFTED_CURVES = {
    np.tanh: (-1, 2, special.expit, 2),
    special.erf: (-1, 2, special.ndtr, math.sqrt(2)),
    special.erfc: (0, 2, special.ndtr, -math.sqrt(2)),
    np.expm1: (-1, 1, np.exp, 1),
    special.expm1: (-1, 1, np.exp, 1),
}


def logarithm(graph: Graph, low: Floats, high: Floats) -> Graph:
    """The log of a graph that is not negative, for inputs from `low` to `high`, such as ±∞."""
    with np.errstate(all="ignore"):
        try:
            return Graph.of(_Expansion(low, high).log(graph.node()), graph.size)
        except RecursionError:  # a sum of hundreds of terms
            return Graph.of(np.log(graph.node()), graph.size)


def log_chances(chance: Graph, low: Floats, high: Floats) -> tuple[Graph, Graph]:
    """log p and log(1 − p), as `logarithm` gives them."""
    complement = Graph.of(1 - chance.node(), chance.size)
    return logarithm(chance, low, high), logarithm(complement, low, high)


def _sum(*terms: tuple[tuple[int, ...], float]) -> Polynomial:
    """What cancels but for rounding, as in 1 − 0.2 − 0.8, is dropped."""
    total: Polynomial = {}
    for variables, factor in terms:
        value = total.get(variables, 0) + factor
        total[variables] = value if abs(value) > 1e-14 * abs(factor) else 0
    return {variables: factor for variables, factor in total.items() if factor}


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    pairs = itertools.product(left.items(), right.items())
    return _sum(*((tuple(sorted(u + v)), a * b) for (u, a), (v, b) in pairs))


def _at(polynomial: Polynomial, variable: int, value: int) -> Polynomial:
    kept = ((term, a) for term, a in polynomial.items() if value or variable not in term)
    return _sum(*((tuple(v for v in term if v != variable), a) for term, a in kept))


class _Expansion:
    def __init__(self, low: Floats, high: Floats) -> None:
        self._low, self._high = np.asarray(low, float), np.asarray(high, float)
        self._variables: list[Node] = []
        self._curves: dict[int, tuple[Any, Any]] = {}  # log |1 − S| and log |S|, by variable
        self.expand = functools.cache(self._expand)

    def _range(self, node: Any) -> tuple[Floats, Floats]:
        return bounds(Graph.of(node, len(self._low)), self._low, self._high)

    def _variable(self, node: Node, *logs: Any) -> Polynomial:
        if logs:
            self._curves[len(self._variables)] = logs
        self._variables.append(node)
        return {(len(self._variables) - 1,): 1.0}

    def _exponential(self, node: Node, power: Any) -> Polynomial:
        return self._variable(node, np.log(abs(np.expm1(power))), power)

    def _expand(self, node: Any) -> Polynomial:
        operation, operands = node.operation, node.operands
        if operation is CONSTANT:
            return _sum(((), node.value))
        if operation in (np.add, np.subtract):
            left, right = map(self.expand, operands)
            sign = 1 if operation is np.add else -1
            return _sum(*left.items(), *((term, sign * a) for term, a in right.items()))
        if operation is np.multiply:
            left, right = map(self.expand, operands)
            if len(left) * len(right) <= _MOST_TERMS:
                return _product(left, right)
        if operation is np.divide:
            return self._quotient(*operands)
        if operation in _SHIFTED_CURVES:
            a, b, curve, k = _SHIFTED_CURVES[operation]
            return self.expand(a + b * curve(k * operands[0]))
        if log := _LOG_OF_CURVE.get(operation):
            return self._variable(node, log(-operands[0]), log(operands[0]))
        if operation is np.exp:
            return self._exponential(node, operands[0])
        if operation in (np.power, np.square, np.sqrt) and self._range(operands[0])[0] >= 0:
            power = operands[1] if operation is np.power else 2 if operation is np.square else 0.5
            return self._exponential(node, power * self.log(operands[0]))
        if operation in (np.maximum, np.minimum):  # such as a clip that never acts
            for kept, other in (operands, operands[::-1]):
                below, above = (other, kept) if operation is np.maximum else (kept, other)
                if self._range(below)[1] <= self._range(above)[0]:
                    return self.expand(kept)
        return self._variable(node)

    def _quotient(self, numerator: Any, denominator: Any) -> Polynomial:
        """u / (u + v) is expit(log u − log v), as in logistic and Hill curves."""
        above, below = self.expand(numerator), self.expand(denominator)
        terms = [{term: below[term]} for term in sorted(below, key=len, reverse=True)]
        if len(terms) == 2 and all(self._range(self._node(term))[0] >= 0 for term in terms):
            for own, other in (terms, terms[::-1]):
                [(divisor, factor)] = own.items()
                if len(set(divisor)) == len(divisor) and all(
                    term.count(v) == 1 for term in above for v in divisor
                ):
                    rest = functools.reduce(lambda p, v: _at(p, v, 1), divisor, above)
                    curve = special.expit(as_node(self._log(own) - self._log(other)))
                    return _product(rest, self.expand(curve / factor))
        inverse = 1 / denominator
        is_constant = inverse.operation is CONSTANT
        return _product(above, self.expand(inverse) if is_constant else self._variable(inverse))

    def _node(self, polynomial: Polynomial) -> Node:
        terms = (math.prod((self._variables[v] for v in t), start=a) for t, a in polynomial.items())
        return as_node(sum(terms))

    def _curves_in(self, polynomial: Polynomial) -> list[int]:
        return [v for v in self._curves if max((t.count(v) for t in polynomial), default=0) == 1]

    def log(self, node: Node) -> Any:
        return self._log(self.expand(node), node)

    def _log(self, polynomial: Polynomial, whole: Node | None = None) -> Any:
        """log |polynomial|. `whole` is the same expression before it was multiplied out."""
        curves = self._curves_in(polynomial)
        for curve, end in itertools.product(curves, (0, 1)):
            if not _at(polynomial, curve, 1 - end):
                return self._log(_at(polynomial, curve, end)) + self._curves[curve][end]
        if curves and len(curves) <= _MOST_CURVES and self._is_mixture(polynomial, curves):
            logs = enumerate(self._curves[curves[0]])
            return np.logaddexp(*(self._log(_at(polynomial, curves[0], e)) + s for e, s in logs))
        if polynomial.get(()) == 1 and len(polynomial) == 2:
            rest = self._node({term: a for term, a in polynomial.items() if term})
            if self._range(rest)[0] >= -1:
                return np.log1p(rest)
        whole = self._node(polynomial) if whole is None else whole
        return np.log(whole if self._range(whole)[0] >= 0 else abs(whole))

    def _is_mixture(self, polynomial: Polynomial, curves: list[int]) -> bool:
        """Whether it averages values at S = 0 and S = 1, of which one is 0 and none negative."""
        corners = [polynomial]
        for curve in curves:
            corners = [_at(corner, curve, end) for corner in corners for end in (0, 1)]
        return (
            not all(corners)
            and all(self._range(self._variables[curve])[1] <= 1 for curve in curves)
            and all(self._range(self._node(corner))[0] >= 0 for corner in corners)
        )
