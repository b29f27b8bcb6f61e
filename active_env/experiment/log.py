"""An experiment's log: JSON Lines that are only ever added to, by one writer at a time."""

import os
import weakref
from pathlib import Path

import filelock

from active_env import checks
from active_env.experiment import entries
from active_env.experiment.answers import Answer, Answers
from active_env.experiment.entries import Entry
from active_env.problem import Problem

_START_FROM = "carry its answers over to a new log with start_from= or --start-from"


class Log:
    """Opening locks and reads the file. Nothing in it changes before `begin`."""

    def __init__(self, path: str | os.PathLike[str], problem: Problem) -> None:
        self.path, self._problem = Path(path), problem
        self.seed: int | None = None  # None in a new log
        self.origin: str | None = None  # the name of the log that it started from
        self.answers = Answers[Answer]()
        self._index_by_name = {name: index for index, name in enumerate(problem.source_names)}
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"the log needs the folder {self.path.parent}: make it first")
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
        if (header := entries.read_header(self._file, self.path)) is None:
            return
        if header.get("fingerprint") != self._problem.fingerprint:
            theirs, ours = header.get("problem"), entries.of_problem(self._problem)["problem"]
            detail = "with other sources or another prior" if theirs == ours else f"not {ours!r}"
            raise ValueError(
                f"{self.path} is the log of another problem, {theirs!r}, {detail}. Give the same "
                f"problem and options or, if the change is meant, {_START_FROM}"
            )
        self.seed, self.origin = checks.seed(header.get("seed")), header.get("start_from")
        self.answers = entries.read_answers(self._file, self.path, self._answer)
        self._intact_bytes = self._file.tell()

    def _answer(self, entry: Entry) -> Answer:
        source = self._problem.source_index(entry["source"])
        if self._index_by_name.get(entry.get("name", ""), source) != source:
            raise ValueError(
                f"{entry['name']!r} is not source {source} (if sources have moved, {_START_FROM})"
            )
        return entries.as_answer(self._problem, source, entry)

    def begin(self, seed: int) -> None:
        """Drop a torn last line, and give a new log its header and any answers carried over."""
        if self._file.seek(0, os.SEEK_END) > self._intact_bytes:
            self._file.truncate(self._intact_bytes)
        if self._intact_bytes:
            self._file.seek(self._intact_bytes - 1)
            if self._file.read(1) != b"\n":
                self._write(b"\n")
            return
        header = entries.of_problem(self._problem) | {"seed": seed}
        header |= {"start_from": self.origin} if self.origin else {}
        carried = [entries.of_answer(self._problem, answer) for answer in self.answers.standing]
        self._write(b"".join(map(entries.line, [header, *carried])))
        if os.name == "posix":  # there a new file outlasts a power cut once its folder is synced
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def add(self, answer: Answer, corrects: int | None) -> None:
        entry = entries.of_answer(self._problem, answer)
        self._write(entries.line(entry | ({"corrects": corrects} if corrects else {})))

    def add_undo(self) -> None:
        self._write(entries.line({"undo": True}))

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


def is_begun(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return entries.read_header(file, path) is not None
