"""Find the header and the rows in a CSV or tab-separated file."""

import csv
import dataclasses
import functools
import io
import itertools
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import ftfy

from active_env.sheets import cells
from active_env.sheets.text import from_cell, printable

# In order of preference. The semicolon leads so that a lone column may have decimal commas.
_DELIMITERS = ";\t,| "
_MOST_ROWS_ABOVE_HEADER = 50
_SUMMARIES = ("total", "totals", "grandtotal", "average")
# What R and pandas call a column of row names.
ROW_NAMES = ("", "x", "unnamed0", "1", "rowname", "rownames")
Row = tuple[int, list[str]]


@dataclasses.dataclass(frozen=True)
class Table:
    """Trimmed cells, in rows as long as the header. Empty rows are gone."""

    path: Path
    delimiter: str
    header_line: int
    header: list[str]
    lines: Sequence[int]  # where each row is in the file
    rows: Sequence[list[str]]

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

    def error(self, line: int, message: object) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {message}")


def read_table(
    path: str | os.PathLike[str],
    likeness: Callable[[list[str]], float],
    expected: str,
    max_bytes: int,
) -> Table:
    """The header is the first of the top rows with the highest `likeness` above 0."""
    path = Path(path)
    text = _read_text(path, max_bytes)
    best, delimiter, header_line = 0.0, "", 0
    for candidate in _DELIMITERS:
        try:
            for line, row in itertools.islice(_rows(text, candidate), _MOST_ROWS_ABOVE_HEADER + 1):
                if (score := likeness(row)) > best:
                    best, delimiter, header_line = score, candidate, line
        except csv.Error:  # under the wrong delimiter, a quote may never close
            continue
    if not best:
        start = printable(text[:200].strip().partition("\n")[0])[:60]
        found = f"starts with {start!r}" if start else "is empty"
        raise ValueError(f"{path} {found}, but needs a header with {expected}")
    try:
        (_, header), *body = (row for row in _rows(text, delimiter) if row[0] >= header_line)
    except csv.Error as error:
        raise ValueError(f"{path} has a quote that never closes ({error})") from None
    if not body:
        raise ValueError(f"{path} has no rows below its header")
    if _has_unheaded_row_names(header, body, delimiter):
        header = ["", *header]
    table = Table(path, delimiter, header_line, header, *zip(*body, strict=True))
    _square(table)
    return table


def _read_text(path: Path, max_bytes: int) -> str:
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise ValueError(f"{path} is over the limit of {max_bytes // 10**6} MB: use a part of it")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"{path} is a workbook or an archive: save the table as CSV")
    text, _ = ftfy.guess_bytes(data)  # UTF-8, UTF-16, or what Excel writes in Western Europe
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    trim, line = functools.cache(lambda cell: from_cell(printable(cell))), 1
    for raw in reader:
        if any(row := list(map(trim, raw))):
            yield line, row
        if reader.line_num > line and _holds_rows(raw, delimiter):
            raise csv.Error(f"line {line} takes in the rows below it")
        line = reader.line_num + 1


def _holds_rows(raw: list[str], delimiter: str) -> bool:
    """A stray quote swallows the rows after it, which a line break in a remark does not."""
    later_lines = [line for cell in raw for line in cell.splitlines()[1:]]
    return any(line.count(delimiter) >= max(len(raw) - 1, 1) for line in later_lines)


def _has_unheaded_row_names(header: list[str], body: list[Row], delimiter: str) -> bool:
    """R's write.table leaves the first column out of the header."""
    if any(len(row) != len(header) + 1 for _, row in body) or not any(row[-1] for _, row in body):
        return False
    names = [row[0] for _, row in body]
    if delimiter == "," and any(map(cells.is_number, names)):  # or else a split decimal comma
        return names == [str(number + 1) for number in range(len(names))] and len(names) > 1
    return len(set(names)) == len(names)


def _square(table: Table) -> None:
    width = len(table.header)
    named = max(place for place, name in enumerate(table.header) if name) + 1
    for line, row in zip(table.lines, table.rows, strict=True):
        if len(row) != width:
            if any(row[width:]):
                raise table.error(
                    line,
                    f"{len(row)} cells under a header of {width}: "
                    f"put quotes round a cell that holds {table.delimiter!r}",
                )
            if len(row) < named and table.delimiter == " ":
                raise table.error(line, "a cell is missing, and spaces do not show which")
            row[:] = row[:width] + [""] * (width - len(row))
    if cells.heading(first := table.rows[-1][0]) in _SUMMARIES:
        raise table.error(table.lines[-1], f"{first!r} looks like a summary: delete or rename it")
