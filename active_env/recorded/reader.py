"""Read a table of readings: one row a reading, or one row a subject."""

import difflib
import functools
import math
from collections.abc import Sequence
from pathlib import Path

from active_env import checks
from active_env.problem import Problem
from active_env.recorded.recording import Recording, source_names
from active_env.sheets import cells
from active_env.sheets.sheet import ROW_NAMES, Sheet, read_sheet

MAX_BYTES = 30_000_000


def _with_ids(headings: str) -> tuple[str, ...]:
    return tuple(heading + end for heading in headings.split() for end in ("", "id", "name"))


_SUBJECT = _with_ids("subject person participant respondent examinee student user")
_SOURCE = _with_ids("source item question sensor stimulus")
_VALUE = ("value", "reading", "response", "resp", "correct", "answer", "score", "outcome", "result")
_ANY_SUBJECT = ("id", "name", *ROW_NAMES)  # where no column is more plainly the subject's
_NAME_THEM = "name the columns, as in columns=('who', 'what', 'value') or --columns who,what,value"
_EXPECTED = f"subject, source and value, or with the sources' names; or else {_NAME_THEM}"


class SheetReader:
    def __init__(
        self, problem: Problem, path: Path, columns: Sequence[str], ignore: Sequence[str]
    ) -> None:
        if len(columns) not in (0, 1, 3):
            raise ValueError(
                "columns must name the subject, source and value, or the subject alone for a table "
                f"with one row a subject; not {list(columns)}"
            )
        self._problem, self._names = problem, source_names(problem)
        self._columns, self._ignored = columns, set(map(cells.heading, ignore))
        expected = f"the columns {', '.join(columns)}" if len(columns) == 3 else _EXPECTED
        self._table: Sheet = read_sheet(path, self._likeness, expected, MAX_BYTES)
        self._marks = {"."}

    def _headings(self, row: list[str]) -> set[str]:
        return set(map(cells.heading, row)) - self._ignored

    def _is_long(self, row: list[str]) -> bool:
        headings = self._headings(row)
        if self._columns:
            return len(self._columns) == 3 and headings >= self._headings(list(self._columns))
        return not (headings.isdisjoint(_SOURCE) or headings.isdisjoint(_VALUE))

    def _likeness(self, row: list[str]) -> float:
        if self._is_long(row):
            return math.inf
        sources = set(map(self._names.get, row)) - {None}
        if len(self._columns) == 3 or not sources:
            return 0
        return len(sources) + (not self._headings(row).isdisjoint(_SUBJECT))

    def read(self) -> Recording:
        return self._read_long() if self._is_long(self._table.header) else self._read_wide()

    def _places(self, headings: Sequence[str]) -> list[int]:
        return self._table.places(heading for heading in headings if heading not in self._ignored)

    def _only(self, places: list[int], role: str) -> int:
        if len(places) > 1:
            both = " or ".join(repr(self._table.header[place]) for place in places)
            raise self._table.error(f"the {role} could be {both}: {_NAME_THEM}")
        return places[0]

    def _named(self, column: str) -> int:
        if not (places := self._table.places([cells.heading(column)])):
            raise ValueError(checks.unknown("column", column, self._table.header))
        return self._only(places, "column")

    def _subject_place(self, others: list[int]) -> int | None:
        if self._columns:
            return self._named(self._columns[0])
        if places := [place for place in self._places(_SUBJECT) if place in others]:
            # A name beside an id is no conflict if both group the rows alike.
            columns = list(map(self._table.column, places))
            are_alike = min(map(len, map(set, columns))) == len(set(zip(*columns, strict=True)))
            return self._only(places[:1] if are_alike else places, "subject")
        return next((place for place in self._places(_ANY_SUBJECT) if place in others), None)

    def _others(self, used: Sequence[int]) -> list[int]:
        kept = (at for at, name in enumerate(self._table.header) if self._headings([name]))
        return [place for place in kept if place not in used and any(self._table.column(place))]

    def _subjects(self, place: int) -> list[str]:
        table = self._table
        subjects = list(map(functools.cache(cells.label), table.column(place)))
        for blank in {*subjects} & ({""} if self._columns else {"", "NA", "NaN"}):
            raise table.error("the subject is missing", table.numbers[subjects.index(blank)])
        spellings: dict[str, str] = {}
        for name in () if self._columns else dict.fromkeys(subjects):
            if (first := spellings.setdefault(cells.loose(name), name)) != name:
                raise table.error(
                    f"{name!r} and {first!r} may be one subject: spell them alike or, "
                    f"if they are two, {_NAME_THEM}",
                    table.numbers[subjects.index(name)],
                )
        return subjects

    def _read_long(self) -> Recording:
        table = self._table
        if self._columns:
            source, value = map(self._named, self._columns[1:])
        else:
            source = self._only(self._places(_SOURCE[:1]) or self._places(_SOURCE), "source")
            value = self._only(self._places(_VALUE[:1]) or self._places(_VALUE), "value")
        others = self._others([source, value])
        subject = self._subject_place(others)
        # Row numbers would make a subject of every reading.
        if subject is not None and not self._columns and len(table.rows) > 1:
            is_vague = cells.heading(table.header[subject]) in _ANY_SUBJECT
            subject = None if is_vague and table.labels_rows(subject) else subject
        if subject is None and others:
            raise table.error(f"no column is plainly the subject: {_NAME_THEM}")
        subjects = ["1"] * len(table.rows) if subject is None else self._subjects(subject)
        used = ", ".join(table.header[at] for at in (subject, source, value) if at is not None)
        recording = Recording(self._problem, f"one row a reading ({used})")
        self._learn_marks([value])
        index_of, value_of = functools.cache(self._names.index), functools.cache(self._value)
        for number, who, row in zip(table.numbers, subjects, table.rows, strict=True):
            try:
                index = index_of(row[source])
                recording.add(who, index, value_of(index, row[value]))
            except ValueError as error:
                raise table.error(error, number) from None
        return recording

    def _read_wide(self) -> Recording:
        table = self._table
        found = enumerate(self._names.get(x) if self._headings([x]) else None for x in table.header)
        sources = {place: index for place, index in found if index is not None}
        others = self._others(list(sources))
        subject = self._subject_place(others)
        self._learn_marks(list(sources))
        names = {*self._problem.source_names}
        absent = names - {self._problem.source_names[index] for index in sources.values()}
        closest = {at: difflib.get_close_matches(table.header[at], names, 1, 0.8) for at in others}
        misspelt = [place for place in others if absent.intersection(closest[place])]
        if subject is None:
            subject = next(filter(self._could_name_subjects, sorted({*others} - {*misspelt})), None)
        others = [place for place in others if place != subject]
        for place in others:
            if place in misspelt or self._could_be_readings(place, next(iter(sources.values()), 0)):
                unknown = checks.unknown("source", table.header[place], self._problem.source_names)
                advice = "If the column holds no readings, list it in ignore= or --ignore"
                raise table.error(f"{unknown}. {advice}{self._doubt()}")
        subjects = list(map(str, table.positions)) if subject is None else self._subjects(subject)
        description = f"one row a subject ({len(sources)} sources"
        description += "" if subject is None else f", by {table.header[subject] or 'row name'}"
        if others:
            description += f"; not used: {', '.join(table.header[place] for place in others)}"
        recording = Recording(self._problem, f"{description})")
        for position in range(table.positions[-1] if subject is None else 0):
            recording.add(str(position + 1), 0, None)  # an empty row is a subject too
        value_of = functools.cache(self._value)
        for number, who, row in zip(table.numbers, subjects, table.rows, strict=True):
            try:
                for place, index in sources.items():
                    recording.add(who, index, value_of(index, row[place]))
            except ValueError as error:
                raise table.error(f"{error}{self._doubt()}", number) from None
        return recording

    def _doubt(self) -> str:
        """Where sources have numbers for names, a row of readings can pass for the header."""
        if not all(map(cells.is_number, self._table.header[1:])) or len(self._table.header) > 4:
            return ""
        return f" (row {self._table.header_number} was taken as the header; if not, {_NAME_THEM})"

    def _could_name_subjects(self, place: int) -> bool:
        names = map(cells.label, self._table.column(place))
        fractions = (cells.is_number(name) and not name.isdigit() for name in names)
        return self._table.labels_rows(place) and not any(fractions)

    def _could_be_readings(self, place: int, like: int) -> bool:
        try:
            return {self._value(like, cell) for cell in set(self._table.column(place))} != {None}
        except ValueError:
            return False

    def _learn_marks(self, places: list[int]) -> None:
        """Decide what 1,234 and 1.234 mean from the file's other numbers."""
        marks = cells.decimal_marks({row[place] for row in self._table.rows for place in places})
        self._marks = marks or ({".", ","} if self._table.delimiter == ";" else {"."})

    def _value(self, source: int, cell: str) -> float | None:
        if cells.is_missing(cell):
            return None
        return self._problem.check_reading(source, cells.reading(cell, self._marks))
