"""Users' text on its way to a terminal or a spreadsheet, where it must stay text."""

import csv
import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def printable(text: str) -> str:
    """On one line, and without the codes that steer a terminal."""
    return " ".join(_CONTROLS.sub(" ", text).split())


def listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def to_width(value: float, width: float) -> str:
    """To three digits of an interval's width, however far from 0 it lies."""
    return f"{value:z.{max(0, 2 - math.floor(math.log10(max(width, 1e-15))))}f}"


def as_cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_cell(text: str) -> str:
    """The inverse of `as_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def _columns(block: Mapping[str, Any]) -> Iterator[Iterable[Any]]:
    """Each one's heading, then its plain values."""
    for name, values in block.items():
        if getattr(values, "ndim", 1) == 2:
            yield from _columns({f"{name}_{part}": one for part, one in enumerate(values.T)})
        else:
            plain = map(values.item, range(len(values))) if hasattr(values, "item") else values
            yield itertools.chain([name], plain)


def write_csv(path: str | os.PathLike[str], blocks: Iterable[Mapping[str, Any]]) -> None:
    """Write blocks of columns, one below the other. An n×m array gives `name_0`, `name_1`, …."""
    # Excel needs the byte-order mark for accents. The quotes keep a name in one cell even where
    # a spreadsheet splits at semicolons.
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for number, block in enumerate(blocks):
            rows = itertools.islice(zip(*_columns(block), strict=True), number > 0, None)
            writer.writerows(map(as_cell, row) for row in rows)
