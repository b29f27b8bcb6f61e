"""Banks of test items: 1PL to 4PL tables in the layouts of catR and mirt."""

import dataclasses
import os
import re
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from active_env.arrays import Floats
from active_env.models import FiniteModel, Model
from active_env.problem import MAX_SOURCES, Problem
from active_env.sheets import cells
from active_env.sheets.table import ROW_NAMES, Table, read_table
from active_env.source import Source

MAX_BYTES = 10_000_000
# `d` is the upper asymptote to catR and the intercept to mirt, so the other columns decide.
_HEADINGS = {
    "slope": ("a", "a1", "slope", "discrimination", "dscrmn"),
    "difficulty": ("b", "difficulty", "dffclt"),
    "intercept": ("intercept",),
    "lower": ("c", "g", "guess", "guessing", "gussng", "lower"),
    "upper": ("u", "upper"),
    "d": ("d",),
}
_NAMES = ("item", "itemname", "name", "itemid", "id", "items", "label", "question", *ROW_NAMES)
_EXPECTED = "the columns a, b, c, d (as in catR; b alone will do) or a1, d, g, u (as in mirt)"


class Item(NamedTuple):
    name: str
    slope: float
    intercept: float
    lower: float
    upper: float

    def right(self, theta: Floats) -> Floats:
        rise = special.expit(self.slope * theta + self.intercept)
        return np.asarray(self.lower + (self.upper - self.lower) * rise)

    def wrong(self, theta: Floats) -> Floats:
        fall = special.expit(-self.slope * theta - self.intercept)
        return np.asarray(1 - self.upper + (self.upper - self.lower) * fall)


@dataclasses.dataclass(frozen=True, repr=False)
class Bank:
    items: tuple[Item, ...]
    formula: str  # in the file's own column names
    ignored: tuple[str, ...]  # columns

    def __repr__(self) -> str:
        count = f"{len(self.items):,} item{'s' * (len(self.items) > 1)}"
        ignored = f"; columns not used: {', '.join(self.ignored)}" if self.ignored else ""
        return f"{count}, {self.formula}{ignored}"


class _ItemModel(FiniteModel):
    """Keeps the chance of a slip on a steep item, which 1 − P(right) would round to 0."""

    def __init__(self, model: Model, item: Item) -> None:
        vars(self).update(vars(model))
        self._item = item

    def parameters(self, theta: Floats) -> Floats:
        return np.array([self._item.wrong(theta[0]), self._item.right(theta[0])])


class BankProblem(Problem):
    """Estimate an ability with a bank's items, each asked at most once."""

    def __init__(self, prior: Any, bank: Bank, **goal: Any) -> None:
        items = [
            Source(stats.bernoulli, p=item.right, name=item.name, once=True) for item in bank.items
        ]
        super().__init__(prior, items, **goal)
        self.bank = bank
        self.models = tuple(map(_ItemModel, self.models, bank.items))

    def __str__(self) -> str:
        return f"{super().__str__()} with {self.bank}"


def read_bank(path: str | os.PathLike[str]) -> Bank:
    """The items of a CSV or tab-separated file. Print the result to see the formula."""
    known = {heading for headings in _HEADINGS.values() for heading in headings}
    table = read_table(
        path, lambda row: len(known & set(map(cells.heading, row))), _EXPECTED, MAX_BYTES
    )
    if len(table.rows) > MAX_SOURCES:
        raise ValueError(
            f"{table.path} has {len(table.rows):,} items, over the limit of {MAX_SOURCES:,}"
        )
    _refuse_other_models(table)
    places = _parameter_places(table)
    values = {role: _numbers(table, place) for role, place in places.items()}
    if "d" in places:
        role, place, column = _role_of_d(table, places, values), places.pop("d"), values.pop("d")
        places[role], values[role] = place, column
    if "difficulty" not in places and "intercept" not in places:
        raise table.error(table.header_line, f"no difficulty or intercept: use {_EXPECTED}")
    ones = np.ones(len(table.rows))
    slope, upper = values.get("slope", ones), values.get("upper", ones)
    lower = values.get("lower", 0 * ones)
    _check_asymptotes(table, lower, upper)
    intercept = -slope * values["difficulty"] if "difficulty" in values else values["intercept"]
    names, name_place = _item_names(table, set(places.values()))
    used = {name_place, *places.values()}
    return Bank(
        tuple(map(Item, names, *(each.tolist() for each in (slope, intercept, lower, upper)))),
        _formula({role: table.header[place].lower() for role, place in places.items()}),
        tuple(name for place, name in enumerate(table.header) if name and place not in used),
    )


def _refuse_other_models(table: Table) -> None:
    for place, name in enumerate(table.header):
        if re.fullmatch(r"[abd][2-9]", cells.heading(name)) and any(
            cells.is_number(cell) and cells.number(cell) for cell in table.column(place)
        ):
            raise table.error(
                table.header_line,
                f"the column {name!r} is of a model with several abilities or graded answers, "
                "but a bank has one ability and answers that are right or wrong",
            )


def _parameter_places(table: Table) -> dict[str, int]:
    places = {}
    for role, headings in _HEADINGS.items():
        found = table.places(headings)
        if len(found) > 1:
            both = " and ".join(repr(table.header[place]) for place in found)
            raise table.error(table.header_line, f"the columns {both} mean the same: keep one")
        if found:
            places[role] = found[0]
    return places


def _numbers(table: Table, place: int) -> Floats:
    values = []
    for line, cell in zip(table.lines, table.column(place), strict=True):
        if not cells.is_number(cell) or not abs(value := cells.number(cell)) < 1e100:
            found = repr(cell[:40]) if cell else "empty"
            raise table.error(
                line, f"{table.header[place]} is {found}: give a number, or delete the row"
            )
        values.append(value)
    return np.array(values)


def _role_of_d(table: Table, places: dict[str, int], values: dict[str, Floats]) -> str:
    headings = {cells.heading(table.header[place]) for place in places.values()}
    if "difficulty" in places:
        implied = -values.get("slope", 1.0) * values["difficulty"]
        could_be_upper = "upper" not in places and "a1" not in headings
        # Both ways of giving the same curves may stand side by side.
        could_be_intercept = np.allclose(values["d"], implied, rtol=0.01, atol=0.01)
        if could_be_upper and (not could_be_intercept or (values["d"] == 1).all()):
            return "upper"
        if could_be_intercept and not (could_be_upper and (abs(values["d"] - 0.5) <= 0.5).all()):
            return "intercept"
    elif "intercept" not in places and headings & {"a1", "g", "u"}:
        return "intercept"
    raise table.error(
        table.header_line,
        "the column d is ambiguous, as it is the upper asymptote in catR and the intercept in "
        "mirt: name it intercept, difficulty or upper",
    )


def _check_asymptotes(table: Table, lower: Floats, upper: Floats) -> None:
    for line, low, high in zip(table.lines, lower, upper, strict=True):
        if not 0 <= low < high <= 1:
            raise table.error(
                line,
                f"the asymptotes are {low:g} and {high:g}, but must be chances from 0 to 1 with "
                "the lower below the upper (a scaling constant belongs in the slopes)",
            )


def _item_names(table: Table, parameters: set[int]) -> tuple[list[str], int | None]:
    """The names and their column. Without one, items are numbered from 1."""
    texts = [
        place
        for place in range(len(table.header))
        if place not in parameters
        and table.labels_rows(place)
        and not any(map(cells.is_number, table.column(place)))
    ]
    place = next(iter(table.places(_NAMES) or texts), None)
    if place is None:
        return [str(number + 1) for number in range(len(table.rows))], None
    lines: dict[str, int] = {}
    for line, name in zip(table.lines, map(cells.label, table.column(place)), strict=True):
        if not name:
            raise table.error(line, "the item has no name: give it one")
        if lines.setdefault(name, line) != line:
            raise table.error(line, f"{name!r} is on line {lines[name]} too: rename one of them")
    return list(lines), place


def _formula(names: dict[str, str]) -> str:
    slope, lower, upper = names.get("slope"), names.get("lower"), names.get("upper")
    if difficulty := names.get("difficulty"):
        curve = f"σ({slope} (θ − {difficulty}))" if slope else f"σ(θ − {difficulty})"
    else:
        curve = f"σ({slope} θ + {names['intercept']})" if slope else f"σ(θ + {names['intercept']})"
    if lower:
        return f"P(right) = {lower} + ({upper or 1} − {lower}) {curve}"
    return f"P(right) = {upper} {curve}" if upper else f"P(right) = {curve}"
