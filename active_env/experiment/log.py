"""An experiment's log: JSON Lines that are only ever added to, by one writer at a time."""

import datetime
import json
import os
import weakref
from pathlib import Path
from typing import Any

import filelock

from active_env import checks
from active_env.problem import Problem

FORMAT, FORMAT_VERSION = "active-env log", 1
_OPENING = json.dumps({"format": FORMAT})[:-1].encode()
_LONGEST_HEADER = 2**16


class Log:
    """Opening locks and reads the file. Nothing in it changes before `begin`."""

    def __init__(self, path: str | os.PathLike[str], problem: Problem) -> None:
        self.path, self._problem = Path(path), problem
        self._description = str(problem)[: _LONGEST_HEADER // 16]
        self.seed: int | None = None  # None in a new log
        self.readings: list[tuple[int, float]] = []
        self._index_by_name = {name: index for index, name in enumerate(problem.source_names)}
        self._intact_bytes = 0
        self._file = self.path.open("a+b", buffering=0)
        self.close = weakref.finalize(self, self._file.close)  # which also frees the lock
        try:
            if not filelock.lock_descriptor(self._file.fileno(), blocking=False):
                raise BlockingIOError(
                    f"another experiment is writing {self.path}: close it, or choose another log"
                )
            self._read()
        except BaseException:
            self.close()
            raise

    def _read(self) -> None:
        self._file.seek(0)
        first, *_ = self._file.read(_LONGEST_HEADER).splitlines(keepends=True) or [b""]
        is_whole_file = self._file.seek(0, os.SEEK_END) == len(first)
        if is_whole_file and _is_torn(first) and _OPENING.startswith(first[: len(_OPENING)]):
            return
        self._check_header(_parsed(first))
        self._file.seek(len(first))
        lines = self._file.readall().splitlines(keepends=True)
        if lines and _is_torn(lines[-1]):
            lines.pop()  # its `tell` never returned
        self._intact_bytes = len(first) + sum(map(len, lines))
        for number, line in enumerate(lines, 2):
            try:
                if line.strip():
                    self._apply(_parsed(line))
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"{self.path}, line {number}: {error}. Mend or delete that line"
                ) from None

    def _check_header(self, header: dict[str, Any]) -> None:
        if header.get("format") != FORMAT:
            raise ValueError(f"{self.path} is not an experiment's log: choose another file")
        if (version := header.get("format_version")) != FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format version {version!r}, and this active-env reads "
                f"{FORMAT_VERSION}: upgrade it"
            )
        if header.get("fingerprint") != self._problem.fingerprint:
            theirs, ours = header.get("problem"), self._description
            detail = "with other sources or another prior" if theirs == ours else f"not {ours!r}"
            raise ValueError(
                f"{self.path} is the log of another problem, {theirs!r}, {detail}: "
                "give the same problem and options, or choose another log"
            )
        self.seed = checks.seed(header.get("seed"))

    def _apply(self, entry: dict[str, Any]) -> None:
        if entry.get("undo") is True:
            if not self.readings:
                raise ValueError("there is no reading to undo")
            self.readings.pop()
            return
        if "source" not in entry or "reading" not in entry:
            raise ValueError("it is not the JSON of a reading or an undo")
        source = self._problem.source_index(entry["source"])
        if self._index_by_name.get(entry.get("name", ""), source) != source:
            raise ValueError(f"{entry['name']!r} is not source {source}")
        self.readings.append((source, self._problem.check_reading(source, entry["reading"])))

    def begin(self, seed: int) -> None:
        """Drop a torn last line, and give a new log its header."""
        if self._file.seek(0, os.SEEK_END) > self._intact_bytes:
            self._file.truncate(self._intact_bytes)
        if self._intact_bytes:
            self._file.seek(self._intact_bytes - 1)
            if self._file.read(1) != b"\n":
                self._write(b"\n")
            return
        self._append(
            format=FORMAT,
            format_version=FORMAT_VERSION,
            problem=self._description,
            fingerprint=self._problem.fingerprint,
            seed=seed,
        )
        if os.name == "posix":  # there a new file outlasts a power cut once its folder is synced
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def add_reading(self, source: int, reading: float) -> None:
        self._append(source=source, name=self._problem.source_names[source], reading=reading)

    def add_undo(self) -> None:
        self._append(undo=True)

    def _append(self, **entry: object) -> None:
        entry["time"] = datetime.datetime.now().astimezone().isoformat(timespec="milliseconds")
        self._write(json.dumps(entry, ensure_ascii=False).encode() + b"\n")

    def _write(self, data: bytes) -> None:
        """All of it on the disk, or none."""
        if self._file.closed:
            raise RuntimeError(f"the log {self.path} is closed: open the experiment again")
        size = self._file.seek(0, os.SEEK_END)
        try:
            while data:
                data = data[self._file.write(data) :]
            os.fsync(self._file.fileno())
        except BaseException:
            self._file.truncate(size)
            raise


def _parsed(line: bytes) -> dict[str, Any]:
    """The line's object; an empty one if it holds none."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}


def _is_torn(line: bytes) -> bool:
    return not line.endswith((b"\n", b"\r")) and not _parsed(line)
