"""Read a bank from a table."""

import os

import numpy as np
from scipy import special

from active_env.arrays import Floats
from active_env.banks import columns
from active_env.banks.items import Bank, Choices, Item
from active_env.banks.unused import check_unused
from active_env.problem import MAX_SOURCES
from active_env.sheets import cells
from active_env.sheets.sheet import Sheet, read_sheet

MAX_BYTES = 10_000_000
_EXPECTED = (
    "a column headed difficulty (and optionally discrimination and guessing), "
    "or a, b, c, d as in catR, or a1, d, g, u as in mirt"
)


def read_bank(path: str | os.PathLike[str]) -> Bank:
    """The items of a workbook or a CSV file. Print the result to see the formula."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"bank must be a file's path, not a {type(path).__name__}: save the table first, "
            "as with frame.to_csv('bank.csv', index=False)"
        )
    table = read_sheet(path, columns.likeness, _EXPECTED, MAX_BYTES)
    if (count := len(table.rows)) > MAX_SOURCES:
        raise ValueError(f"{table.origin} has {count:,} items, over the limit of {MAX_SOURCES:,}")
    places = columns.parameter_places(table)
    values = {role: _numbers(table, place, role) for role, place in places.items()}
    if "d" in places:
        role, place, column = _role_of_d(table, places, values), places.pop("d"), values.pop("d")
        places[role], values[role] = place, column
    name_place = columns.name_place(table, set(places.values()))
    text_place, names = columns.text_place(table), _item_names(table, name_place)
    options, key_place = columns.choice_places(table)
    used = {text_place, key_place, *options.values(), *places.values()}
    check_unused(table, set(places), used)
    if "difficulty" not in places and "intercept" not in places:
        raise table.error(f"no difficulty or intercept: give it {_EXPECTED}")
    slope, upper = (values.get(role, np.ones(count)) for role in ("slope", "upper"))
    _check_asymptotes(table, lower := values.get("lower", np.zeros(count)), upper)
    intercept = -slope * values["difficulty"] if "difficulty" in values else values["intercept"]
    if count > 1 and lower.all() and np.allclose(lower, intercept, atol=0.015):  # as in IRTPRO
        raise table.error(f"{table.header[places['lower']]} equals the intercept: head it so")
    if "slope" not in places and abs(values.get("intercept", intercept) - intercept).max() > 0.02:
        raise table.error("the intercepts and difficulties imply a slope: give it a column")
    return Bank(
        tuple(map(Item, names, *(each.tolist() for each in (slope, intercept, lower, upper)))),
        ("",) * len(names) if text_place is None else tuple(table.column(text_place)),
        tuple(_choices(row, options, key_place) for row in table.rows),
        _formula({role: columns.symbol(table.header[place]) for role, place in places.items()}),
        tuple(x for at, x in enumerate(table.header) if x and at not in {*used, name_place}),
    )


def _choices(row: list[str], places: dict[str, int], key_place: int | None) -> Choices:
    options = {letter: row[place] for letter, place in places.items() if row[place]}
    key = None if key_place is None else row[key_place].upper()
    # An option that is itself a letter leaves in doubt which of the two a key means.
    is_clear = key in options and key not in map(str.upper, options.values())
    return Choices(options, key if is_clear else None)


def _numbers(table: Sheet, place: int, role: str) -> Floats:
    values, heading, is_chance = [], table.header[place], role in ("lower", "upper")
    for number, cell in zip(table.numbers, table.column(place), strict=True):
        text = cell.removesuffix("%") if is_chance else cell
        if role == "lower" and not cell:  # an open question cannot be guessed
            values.append(0.0)
        elif not cells.is_number(text) or not abs(value := cells.number(text)) < 1e100:
            found = repr(cell[:40]) if cell else "empty"
            raise table.error(f"{heading} is {found}: give a number, or delete the row", number)
        elif is_chance and "logit" in heading.lower():
            values.append(special.expit(value))
        else:
            values.append(value if text == cell else value / 100)
    return np.array(values)


def _role_of_d(table: Sheet, places: dict[str, int], values: dict[str, Floats]) -> str:
    headings = {columns.symbol(table.header[place]) for place in places.values()}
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
        "the column d is ambiguous, as it is the upper asymptote in catR and the intercept in "
        "mirt: name it intercept, difficulty or upper"
    )


def _check_asymptotes(table: Sheet, lower: Floats, upper: Floats) -> None:
    for number, low, high in zip(table.numbers, lower, upper, strict=True):
        if not 0 <= low < high <= 1:
            raise table.error(
                f"the asymptotes are {low:g} and {high:g}, but must be chances from 0 to 1 with "
                "the lower below the upper (a scaling constant belongs in the slopes)",
                number,
            )


def _item_names(table: Sheet, place: int | None) -> list[str]:
    """Without a column of names, items are numbered from 1."""
    if place is None:
        if table.positions[-1] > len(table.rows):
            raise table.error("an empty row below may be an item: delete it, or name the items")
        return list(map(str, table.positions))
    rows: dict[str, int] = {}
    for number, name in zip(table.numbers, map(cells.label, table.column(place)), strict=True):
        if not name:
            raise table.error("the item has no name: give it one", number)
        if rows.setdefault(name, number) != number:
            raise table.error(
                f"{name!r} is in row {rows[name]} too: rename one of them, or tell them apart in "
                "a column headed item",
                number,
            )
    return list(rows)


def _formula(names: dict[str, str]) -> str:
    slope, lower, upper = names.get("slope"), names.get("lower"), names.get("upper")
    if difficulty := names.get("difficulty"):
        curve = f"σ({slope} (θ − {difficulty}))" if slope else f"σ(θ − {difficulty})"
    else:
        curve = f"σ({slope} θ + {names['intercept']})" if slope else f"σ(θ + {names['intercept']})"
    if lower:
        return f"P(right) = {lower} + ({upper or 1} − {lower}) {curve}"
    return f"P(right) = {upper} {curve}" if upper else f"P(right) = {curve}"
