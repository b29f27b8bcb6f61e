"""Read a table of readings: one row a reading, or one row a subject."""

import functools
import math
import os
from collections.abc import Sequence

from active_env import checks
from active_env.problem import Problem
from active_env.recorded.recording import Recording, source_names
from active_env.sheets import cells
from active_env.sheets.table import ROW_NAMES, Table, read_table

MAX_BYTES = 30_000_000


def _with_ids(*headings: str) -> tuple[str, ...]:
    return tuple(heading + end for heading in headings for end in ("", "id", "name"))


_SUBJECT = _with_ids(
    "subject", "person", "participant", "respondent", "examinee", "student", "user"
)
_SOURCE = _with_ids("source", "item", "question", "sensor", "stimulus")
_VALUE = ("value", "reading", "response", "resp", "correct", "answer", "score", "outcome", "result")
_ANY_SUBJECT = ("id", "name", *ROW_NAMES)  # where no column is more plainly the subject's
_NAME_THEM = "name the columns, as in columns=('who', 'what', 'value') or --columns who,what,value"
_EXPECTED = f"subject, source and value, or with the sources' names; or else {_NAME_THEM}"


def read_recording(
    problem: Problem, path: str | os.PathLike[str], columns: Sequence[str], ignore: Sequence[str]
) -> Recording:
    if len(columns) not in (0, 1, 3):
        raise ValueError(
            "columns must name the subject, source and value, or the subject alone for a table "
            f"with one row a subject; not {list(columns)}"
        )
    return _Reader(problem, path, columns, ignore).read()


class _Reader:
    def __init__(
        self,
        problem: Problem,
        path: str | os.PathLike[str],
        columns: Sequence[str],
        ignore: Sequence[str],
    ) -> None:
        self._problem, self._names = problem, source_names(problem)
        self._columns, self._ignored = columns, set(map(cells.heading, ignore))
        self._table: Table = read_table(
            path,
            self._likeness,
            f"the columns {', '.join(columns)}" if len(columns) == 3 else _EXPECTED,
            MAX_BYTES,
        )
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
        table = self._table
        if len(places) > 1:
            both = " or ".join(repr(table.header[place]) for place in places)
            raise table.error(table.header_number, f"the {role} could be {both}: {_NAME_THEM}")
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
            groupings = {_grouping(self._table.column(place)) for place in places}
            return self._only(places[: 1 if len(groupings) == 1 else None], "subject")
        return next((place for place in self._places(_ANY_SUBJECT) if place in others), None)

    def _others(self, used: Sequence[int]) -> list[int]:
        return [
            place
            for place, name in enumerate(self._table.header)
            if place not in used
            and cells.heading(name) not in self._ignored
            and any(self._table.column(place))
        ]

    def _subjects(self, place: int) -> list[str]:
        subjects = list(map(functools.cache(cells.label), self._table.column(place)))
        if "" in subjects:
            raise self._table.error(
                self._table.numbers[subjects.index("")], "the subject is missing"
            )
        spellings: dict[str, str] = {}
        for name in () if self._columns else dict.fromkeys(subjects):
            if (first := spellings.setdefault(cells.loose(name), name)) != name:
                raise self._table.error(
                    self._table.numbers[subjects.index(name)],
                    f"{name!r} and {first!r} may be one subject: spell them alike or, "
                    f"if they are two, {_NAME_THEM}",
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
            raise table.error(
                table.header_number, f"no column is plainly the subject: {_NAME_THEM}"
            )
        subjects = ["1"] * len(table.rows) if subject is None else self._subjects(subject)
        used = ", ".join(
            table.header[each] for each in (subject, source, value) if each is not None
        )
        recording = Recording(self._problem, f"one row a reading ({used})")
        self._learn_marks([value])
        index_of, value_of = functools.cache(self._names.index), functools.cache(self._value)
        for number, who, row in zip(table.numbers, subjects, table.rows, strict=True):
            try:
                index = index_of(row[source])
                recording.add(who, index, value_of(index, row[value]))
            except ValueError as error:
                raise table.error(number, error) from None
        return recording

    def _read_wide(self) -> Recording:
        table = self._table
        sources = {
            place: index
            for place, name in enumerate(table.header)
            if (index := self._names.get(name)) is not None
            and cells.heading(name) not in self._ignored
        }
        others = self._others(list(sources))
        subject = self._subject_place(others)
        if subject is None:
            subject = next(filter(self._could_name_subjects, others), None)
        others = [place for place in others if place != subject]
        self._learn_marks(list(sources))
        for place in others:
            self._refuse_if_readings(place, next(iter(sources.values()), 0))
        numbered = [str(number + 1) for number in range(len(table.rows))]
        subjects = numbered if subject is None else self._subjects(subject)
        description = f"one row a subject ({len(sources)} sources"
        description += "" if subject is None else f", by {table.header[subject] or 'row name'}"
        if others:
            description += f"; not used: {', '.join(table.header[place] for place in others)}"
        recording, value_of = (
            Recording(self._problem, f"{description})"),
            functools.cache(self._value),
        )
        for number, who, row in zip(table.numbers, subjects, table.rows, strict=True):
            try:
                for place, index in sources.items():
                    recording.add(who, index, value_of(index, row[place]))
            except ValueError as error:
                raise table.error(number, f"{error}{self._doubt()}") from None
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

    def _refuse_if_readings(self, place: int, like: int) -> None:
        """A remark or an age can be passed over, but a misspelt source must not be."""
        table = self._table
        try:
            values = [self._value(like, cell) for cell in set(table.column(place))]
        except ValueError:
            return
        if any(value is not None for value in values):
            unknown = checks.unknown("source", table.header[place], self._problem.source_names)
            raise table.error(
                table.header_number,
                f"{unknown}. If the column holds no readings, list it in ignore= or --ignore"
                + self._doubt(),
            )

    def _learn_marks(self, places: list[int]) -> None:
        """Decide what 1,234 and 1.234 mean from the file's other numbers."""
        marks = cells.decimal_marks({row[place] for row in self._table.rows for place in places})
        self._marks = marks or ({".", ","} if self._table.delimiter == ";" else {"."})

    def _value(self, source: int, cell: str) -> float | None:
        if cells.is_missing(cell):
            return None
        return self._problem.check_reading(source, cells.reading(cell, self._marks))


def _grouping(column: list[str]) -> tuple[int, ...]:
    numbers: dict[str, int] = {}
    return tuple(numbers.setdefault(cell, len(numbers)) for cell in column)
