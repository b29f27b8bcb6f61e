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
            elif len(same := _same_items(problem, entry)) == 1:
                (source,) = same
                recognised.append(True)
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


def origin_of(path: Path) -> str | None:
    """The name of the log that this one started from."""
    with path.open("rb") as file:
        return (entries.read_header(file, path) or {}).get("start_from")


def _same_items(problem: Problem, entry: Entry) -> list[int]:
    """Those with the logged text and parameters, whatever they are called now."""
    if not isinstance(problem, BankProblem) or "text" not in entry:
        return []
    worded = (index for index, text in enumerate(problem.bank.texts) if text == entry["text"])
    return [index for index in worded if entries.marks(problem, index)["curve"] == entry["curve"]]


def _is_recognised(problem: Problem, source: int, entry: Entry) -> bool:
    marks = entries.marks(problem, source)
    if isinstance(problem, BankProblem) and entry.get("text") in problem.bank.texts:
        return bool(entry["text"] == marks.get("text"))  # many items may share a curve
    return any(entry.get(key) == mark for key, mark in marks.items())


def _has_moved(problem: BankProblem, source: int, entry: Entry) -> bool:
    """Whether the logged text or, without one, the logged curve is only another item's now."""
    if "text" in entry:
        return entry["text"] in problem.bank.texts and not _is_recognised(problem, source, entry)
    if entry.get("curve") == list(problem.bank.items[source][1:]):
        return False
    curves = [list(item[1:]) for item in problem.bank.items]
    # Where items share curves, as under round difficulties, a shared one tells nothing.
    is_telling = len(set(map(tuple, curves))) == len(curves)
    return is_telling and entry.get("curve") in curves


def _may_be_another(problem: Problem, source: int, entry: Entry) -> bool:
    """Whether renumbered rows may have passed the logged name on to another source."""
    if isinstance(problem, BankProblem) and _has_moved(problem, source, entry):
        return True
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
        f"{name!r} may be another source now, as its row has changed and rows may have been "
        f"renumbered: put the rows back as they were, or {leave_out}"
    )
