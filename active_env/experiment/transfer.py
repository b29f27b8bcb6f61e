"""Read a log's answers for a problem that may have been edited since: sources go by name."""

import os
from collections.abc import Collection
from pathlib import Path

from active_env.banks import BankProblem
from active_env.experiment import entries
from active_env.experiment.answers import Answer
from active_env.experiment.entries import Entry
from active_env.problem import Problem


def answers_by_name(
    path: str | os.PathLike[str], problem: Problem, ignore: Collection[str] = ()
) -> list[Answer]:
    """Those that stand, but for the sources in `ignore`. The log is neither locked nor changed."""
    path = Path(path)
    with path.open("rb") as file:
        if (header := entries.read_header(file, path)) is None:
            return []
        logged = entries.read_answers(file, path, dict).standing
    is_unchanged = header.get("model_fingerprint") == problem.model_fingerprint
    is_unchanged |= header.get("fingerprint") == problem.fingerprint
    by_name = {name: index for index, name in enumerate(problem.source_names)}
    answers, recognised = [], []
    try:
        for entry in logged:
            if (name := entry.get("name")) in ignore:
                continue
            source = by_name.get(entry.get("name", ""))
            if is_unchanged:  # so a name that is gone has only been changed
                source = problem.source_index(entry["source"]) if source is None else source
            elif source is None or _may_be_another(problem, source, entry):
                if "reading" not in entry:
                    continue  # at worst, a skipped question is asked again
                raise ValueError(_doubt(name, is_gone=source is None))
            elif "text" in entry and "text" in entries.marks(problem, source):
                recognised.append(_is_recognised(problem, source, entry))
            answers.append(entries.as_answer(problem, source, entry))
        if len(recognised) > 1 and not any(recognised):
            raise ValueError(
                "its items have these names, but other texts and parameters: give its own bank"
            )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} does not fit this problem: {error}") from None
    return answers


def _is_recognised(problem: Problem, source: int, entry: Entry) -> bool:
    marks = entries.marks(problem, source)
    if isinstance(problem, BankProblem) and entry.get("text") in problem.bank.texts:
        return bool(entry["text"] == marks.get("text"))  # many items may share a curve
    return any(entry.get(key) == mark for key, mark in marks.items())


def _may_be_another(problem: Problem, source: int, entry: Entry) -> bool:
    """A row's number passes to another source when rows are sorted, added or deleted."""
    numbers = {
        name
        for index in (source, entry["source"])
        for name in (f"{index}", f"{index + 1}", f"source {index}")
    }
    return entry["name"] in numbers and not _is_recognised(problem, source, entry)


def _doubt(name: object, is_gone: bool) -> str:
    leave_out = f"leave its reading out with ignore=[{name!r}] or --ignore {name!r}"
    if is_gone:
        return f"{name!r} was read, and is gone: put it back, or {leave_out}"
    return (
        f"{name!r} is only a row's number, and that row has changed, so it may be another source "
        f"now: put the rows back as they were, or {leave_out}"
    )
