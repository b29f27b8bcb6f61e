"""Find the header and the rows in a workbook, or in a CSV or tab-separated file."""

import contextlib
import csv
import dataclasses
import functools
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import ftfy

from active_env.sheets import cells, workbook
from active_env.sheets.text import from_cell, printable

# In order of preference. The semicolon leads so that a lone column may have decimal commas.
_DELIMITERS = ";\t,| "
_MOST_ROWS_ABOVE_HEADER = 50
_SUMMARY = "(grand)?totaa?l[se]?|average|moyenne|mittelwert|durchschnitt|gesamt|promedio|gemiddelde"
# What R and pandas call a column of row names.
ROW_NAMES = ("", "x", "unnamed0", "1", "rowname", "rownames")
_SHEET = re.compile(rf"(.*(?:{'|'.join(map(re.escape, workbook.SUFFIXES))}))#(.+)", re.IGNORECASE)
NumberedRow = tuple[int, list[str]]  # with the number that a spreadsheet shows beside it
Likeness = Callable[[list[str]], float]


@dataclasses.dataclass(frozen=True)
class Sheet:
    """Trimmed cells, in rows as long as the header. Empty rows are gone."""

    origin: str  # the file, and a workbook's sheet
    delimiter: str  # empty in a workbook
    header_number: int
    header: list[str]
    numbers: Sequence[int]  # of the rows, as a spreadsheet shows them
    rows: Sequence[list[str]]
    positions: Sequence[int]  # from 1, counting rows of empty cells but not empty lines

    def column(self, place: int) -> list[str]:
        return [row[place] for row in self.rows]

    def places(self, headings: Iterable[str]) -> list[int]:
        """The columns with these headings, in that order. A nameless, empty one is none."""
        ours = [cells.heading(name) for name in self.header]
        found = [place for name in headings for place, our in enumerate(ours) if our == name]
        return [place for place in found if self.header[place] or any(self.column(place))]

    def labels_rows(self, place: int) -> bool:
        """Whether a column gives each row a name of its own."""
        names = self.column(place)
        return all(names) and len(set(names)) == len(names)

    def error(self, message: object, number: int | None = None) -> ValueError:
        """About the row with this number, or else the header."""
        return ValueError(f"{self.origin}, row {number or self.header_number}: {message}")


def file_and_sheet(path: str | os.PathLike[str]) -> tuple[Path, str]:
    """The parts of `book.xlsx#Sheet`. Any other path has no sheet."""
    match = _SHEET.fullmatch(os.fspath(path))
    return (Path(match[1]), match[2]) if match else (Path(path), "")


def read_sheet(
    path: str | os.PathLike[str], likeness: Likeness, expected: str, max_bytes: int
) -> Sheet:
    """The header is the first of the top rows with the highest `likeness` above 0."""
    path, sheet = file_and_sheet(path)
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise ValueError(f"{path} is over the limit of {max_bytes // 10**6} MB: use a part of it")
    if path.suffix.lower() in workbook.SUFFIXES:
        sheets = workbook.read_sheets(path, sheet, max_bytes)
        sheet = _choose_sheet(path, sheets, likeness, expected)
        origin, delimiter, rows = f"{path}#{sheet}", "", list(_trimmed(sheets[sheet]))
    else:
        origin, (delimiter, rows) = str(path), _split(path, data, likeness, expected)
    (header_number, header), *below = rows[_find_header(rows, likeness)[1] :]
    body = [
        (number, row, position if len(header) > 1 else number - header_number)
        for position, (number, row) in enumerate(below, 1)
        if any(row)
    ]
    if not body:
        raise ValueError(f"{origin} has no rows below its header")
    table = Sheet(origin, delimiter, header_number, header, *zip(*body, strict=True))
    if _has_unheaded_row_names(table):
        header.insert(0, "")
    _square(table)
    return table


def _find_header(rows: Iterable[NumberedRow], likeness: Likeness) -> tuple[float, int]:
    """Its likeness and its place."""
    scores, filled = {0: 0.0}, ((place, row) for place, (_, row) in enumerate(rows) if any(row))
    with contextlib.suppress(csv.Error):  # under the wrong delimiter, a quote may never close
        for place, row in itertools.islice(filled, _MOST_ROWS_ABOVE_HEADER + 1):
            scores[place] = likeness(row)
    return max(scores.values()), max(scores, key=scores.__getitem__)


def _choose_sheet(
    path: Path, sheets: dict[str, list[list[str]]], likeness: Likeness, expected: str
) -> str:
    scores = {name: _find_header(_trimmed(rows), likeness)[0] for name, rows in sheets.items()}
    names = [name for name, score in scores.items() if score >= 1] or [*filter(scores.get, scores)]
    if not names:
        raise ValueError(f"{path} needs a sheet whose header has {expected}")
    if len(names) > 1:
        raise ValueError(
            f"the table could be on the sheet {' or '.join(map(repr, names))}: "
            f"say which, as in '{path}#{names[0]}'"
        )
    return names[0]


def _split(
    path: Path, data: bytes, likeness: Likeness, expected: str
) -> tuple[str, list[NumberedRow]]:
    """The delimiter that gives the likeliest header, and the rows."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(
            f"{path} is a workbook or an archive: end a workbook's name in .xlsx, .xls or .ods"
        )
    text, _ = ftfy.guess_bytes(data)  # UTF-8, UTF-16, or what Excel writes in Western Europe
    text = text.removeprefix("\ufeff")

    def score(delimiter: str) -> float:
        rows = _trimmed(_records(text, delimiter))
        if delimiter == " ":  # which also parts the words of any other file's headings
            rows = (row for row in rows if not re.search("[,;]", "".join(row[1])))
        return _find_header(rows, likeness)[0]

    if not score(delimiter := max(_DELIMITERS, key=score)):
        start = printable(text[:200].strip().partition("\n")[0])[:60]
        found = f"starts with {start!r}" if start else "is empty"
        raise ValueError(f"{path} {found}, but needs a header with {expected}")
    try:
        return delimiter, list(_trimmed(_records(text, delimiter)))
    except csv.Error as error:
        raise ValueError(f"{path} has a quote that never closes ({error})") from None


def _trimmed(records: Iterable[list[str]]) -> Iterator[NumberedRow]:
    trim = functools.cache(lambda cell: from_cell(printable(unicodedata.normalize("NFC", cell))))
    for number, record in enumerate(records, 1):
        if any(row := list(map(trim, record))) or len(row) > 1:
            yield number, row


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for number, record in enumerate(reader, 1):
        yield record
        # A stray quote swallows the rows after it, which a line break in a remark does not.
        for cell in record if reader.line_num > line else ():
            if any(x.count(delimiter) >= max(len(record) - 1, 1) for x in cell.splitlines()[1:]):
                raise csv.Error(f"row {number} takes in the rows below it")
        line = reader.line_num + 1


def _has_unheaded_row_names(table: Sheet) -> bool:
    """R's write.table leaves the first column out of the header."""
    if set(map(len, table.rows)) != {len(table.header) + 1} or not any(table.column(-1)):
        return False
    names = table.column(0)
    if table.delimiter == "," and any(map(cells.is_number, names)):  # or a split decimal comma
        return names == [str(number + 1) for number in range(len(names))] and len(names) > 1
    return len(set(names)) == len(names)


def _square(table: Sheet) -> None:
    width = len(table.header)
    named = max(place for place, name in enumerate(table.header) if name) + 1
    for number, row in zip(table.numbers, table.rows, strict=True):
        if any(row[width:]):
            advice = f"put quotes round a cell that holds {table.delimiter!r}"
            raise table.error(f"{len(row)} cells under a header of {width}: {advice}", number)
        if len(row) < named and table.delimiter == " ":
            raise table.error("a cell is missing, and spaces do not show which", number)
        row[width:] = [""] * (width - len(row))
    if re.fullmatch(_SUMMARY, cells.heading(first := next(filter(None, table.rows[-1])))):
        raise table.error(f"{first!r} looks like a summary: delete or rename it", table.numbers[-1])
