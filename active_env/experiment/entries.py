"""What the lines of a log say."""

import datetime
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from active_env import checks
from active_env.banks import BankProblem, question
from active_env.experiment.answers import Answer, Answers, Kept
from active_env.problem import Problem

FORMAT, FORMAT_VERSION = "active-env log", 1
SUFFIX = ".jsonl"
_OPENING = json.dumps({"format": FORMAT})[:-1].encode()
_LONGEST_HEADER = 2**16
Entry = dict[str, Any]


def line(entry: Entry) -> bytes:
    time = datetime.datetime.now().astimezone().isoformat(timespec="milliseconds")
    return json.dumps(entry | {"time": time}, ensure_ascii=False).encode() + b"\n"


def of_problem(problem: Problem) -> Entry:
    """The start of a header."""
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "problem": str(problem)[: _LONGEST_HEADER // 16],
        "fingerprint": problem.fingerprint,
        "model_fingerprint": problem.model_fingerprint,
    }


def of_answer(problem: Problem, answer: Answer) -> Entry:
    source, reading = answer
    said = {"skip": True} if reading is None else {"reading": reading}
    return {"source": source, "name": problem.source_names[source]} | said | marks(problem, source)


def marks(problem: Problem, source: int) -> Entry:
    """What an item can be recognised by, besides its name, once its bank has been edited."""
    if not isinstance(problem, BankProblem):
        return {}
    text = question(problem, source)
    return {"curve": list(problem.bank.items[source][1:])} | ({"text": text} if text else {})


def as_answer(problem: Problem, source: int, entry: Entry) -> Answer:
    return source, problem.check_reading(source, entry["reading"]) if "reading" in entry else None


def is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == SUFFIX or _OPENING in file.read(len(_OPENING) + 3)  # after a BOM


def read_header(file: BinaryIO, path: Path) -> Entry | None:
    """None for a log not yet begun. Otherwise the file is left at the second line."""
    file.seek(0)
    first, *others = file.read(_LONGEST_HEADER).splitlines(keepends=True) or [b""]
    if not others and _is_torn(first) and _OPENING.startswith(first[: len(_OPENING)]):
        return None
    header = _parsed(first)
    if header.get("format") != FORMAT:
        raise ValueError(f"{path} is not an experiment's log: choose another file")
    if (version := header.get("format_version")) != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version!r}, and this active-env reads "
            f"{FORMAT_VERSION}: upgrade it"
        )
    file.seek(len(first))
    return header


def read_answers(file: BinaryIO, path: Path, keep: Callable[[Entry], Kept]) -> Answers[Kept]:
    """The lines below the header. The file is left after the last whole one."""
    start, lines = file.tell(), file.read().splitlines(keepends=True)
    if lines and _is_torn(lines[-1]):
        lines.pop()  # its `tell` never returned
    file.seek(start + sum(map(len, lines)))
    answers = Answers[Kept]()
    for number, text in enumerate(lines, 2):
        try:
            if text.strip():
                _apply(_parsed(text), answers, keep)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}, line {number}: {error}. Mend or delete that line") from None
    return answers


def _apply(entry: Entry, answers: Answers[Kept], keep: Callable[[Entry], Kept]) -> None:
    if entry.get("undo") is True:
        answers.undo()
        return
    if "source" not in entry or ("reading" in entry) == (entry.get("skip") is True):
        raise ValueError("it is not the JSON of a reading, a skip or an undo")
    if (number := entry.get("corrects")) is not None:
        number = checks.whole("corrects", number, 1, len(answers.standing))
    answers.put(keep(entry), number)


def _parsed(text: bytes) -> Entry:
    """The line's object; an empty one if it holds none."""
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}


def _is_torn(text: bytes) -> bool:
    return not text.endswith((b"\n", b"\r")) and not _parsed(text)
