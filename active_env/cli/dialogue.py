"""How `active-env run` talks to a person."""

import sys

from active_env.banks import choices
from active_env.experiment import Experiment, StopReason
from active_env.problem.likelihoods import FiniteLikelihood
from active_env.recorded.recording import source_names
from active_env.reporting.views.base import view_of
from active_env.sheets import cells
from active_env.sheets.text import printable

_HELP = (
    "Type the value, or: skip, undo, list, quit, 'correct NAME: value' for an earlier answer, "
    "'NAME: value' for another source."
)
_PAUSED = "Paused. The same command goes on from here."
_REASONS = {
    StopReason.AGENT: "the agent chose to stop",
    StopReason.BUDGET: "the budget is used up",
    StopReason.NO_SOURCES: "no sources are left",
}


def talk_to_person(run: Experiment) -> None:
    print(printable(str(run.problem)))
    if run.problem.beta is not None:
        print(f"Target: {view_of(run.problem).precision(run.problem.beta)}")
    print(_HELP, _summary(run), sep="\n")
    count = 0
    while (source := run.ask()) is not None:
        count += 1
        try:
            typed = input(_prompt(run, source)).strip()
        except EOFError:
            typed = "quit"
            print()
        except KeyboardInterrupt:
            print(f"\n{_PAUSED}")
            raise
        if typed.lower() in ("quit", "q", "exit"):
            print(_PAUSED)
            return
        try:
            print(_obey(run, source, typed))
        except ValueError as error:
            if not sys.stdin.isatty():  # the lines to come would answer the wrong questions
                raise ValueError(
                    f"line {count} of the input: {printable(str(error))}. The lines before it are "
                    "logged: send the rest again, from that line on"
                ) from None
            print(f"  {printable(str(error))}. {_HELP}")
    print(f"Stopped: {_outcome(run)}.")
    if answers := run.answers:
        print(
            f"The last answer was {_shown(*answers[-1])}. To mend it, repeat the command with "
            f"--correct '#{len(answers)}: VALUE', or with --undo. --list shows all answers."
        )


def review(run: Experiment, correction: str | None) -> None:
    """Show the answers and the result, after a correction if there is one."""
    if correction is not None:
        print(_correct(run, correction))
    print(_listing(run), _summary(run), sep="\n")
    if run.stop_reason is None:
        print("The run has not ended. Leave out --correct and --list to go on.")


def _obey(run: Experiment, asked: int, typed: str) -> str:
    word, _, rest = typed.partition(" ")
    if typed.lower() == "list":
        return _listing(run)
    if typed.lower() in ("undo", "u"):
        return f"{take_back(run)}\n{_summary(run)}"
    names, (name, _, value) = source_names(run.problem), typed.rpartition(":")
    if word.lower() == "correct" and rest and names.get(name) is None:
        return f"{_correct(run, rest)}\n{_summary(run)}"
    source = names.index(name) if name else asked
    if (reading := _reading(run, source, value)) is None:
        run.skip(source)
    else:
        run.tell(source, reading)
    return _summary(run)


def _reading(run: Experiment, source: int, typed: str) -> float | None:
    (options, key), word = choices(run.problem, source), typed.strip().upper()
    if key and word in options:
        return float(word == key)
    if key and cells.is_number(word):  # it may be an option's text, or its place
        raise ValueError(f"{typed!r} is ambiguous: give the option's letter, or right or wrong")
    return None if word == "SKIP" else cells.reading(typed.strip())


def take_back(run: Experiment) -> str:
    count, (source, reading) = len(run.answers), run.undo()
    was_correction = len(run.answers) == count
    answer = _shown(run.problem.source_names[source], reading)
    return f"  Took back {'the correction ' * was_correction}{answer}"


def _correct(run: Experiment, typed: str) -> str:
    """Obey `NAME: value`, or `#3: value` for the third answer."""
    name, _, value = map(str.strip, typed.rpartition(":"))
    if not name:
        raise ValueError(f"a correction is 'NAME: value' or '#NUMBER: value', not {typed!r}")
    names, number = source_names(run.problem), None
    if names.get(name) is None and name[0] == "#" and name[1:].isdecimal():
        if not 1 <= (number := int(name[1:])) <= len(run.answers):
            raise ValueError(f"there is no answer {name}: the list has {len(run.answers)}")
        name = run.answers[number - 1][0]
    source = names.index(name)
    reading = _reading(run, source, value)
    run.correct(source, reading, number=number)
    return f"  Corrected to {_shown(run.problem.source_names[source], reading)}"


def _listing(run: Experiment) -> str:
    lines = (
        f"  #{number} {_shown(name, reading)}  {_text(run, name)}".rstrip()
        for number, (name, reading) in enumerate(run.answers, 1)
    )
    return "\n".join(lines) or "  No answers yet"


def _shown(name: str, reading: float | None) -> str:
    return f"{printable(name)}: {'skip' if reading is None else f'{reading:.15g}'}"


def _text(run: Experiment, name: str) -> str:
    return text if (text := run.text(name)) and text != name else ""


def _prompt(run: Experiment, source: int) -> str:
    likelihood, outcomes = run.problem.likelihoods[source], ""
    if isinstance(likelihood, FiniteLikelihood):
        low, high = likelihood.outcomes[[0, -1]]
        outcomes = f" ({low:g} {'or' if high - low == 1 else 'to'} {high:g})"
    name, number = run.problem.source_names[source], len(run.answers) + 1
    options, key = choices(run.problem, source)
    if run.text(source) or options:
        lines = [f"[{number}] {name}  {_text(run, name)}".rstrip()]
        lines += [f"{letter}) {text}" for letter, text in options.items()]
        return "\n    ".join([*lines, "the letter: " if key else "right or wrong: "])
    return f"[{number}] Measure {printable(name)}{outcomes}: "


def _summary(run: Experiment) -> str:
    view, count = view_of(run.problem), f"{run.n_samples} reading{'s' * (run.n_samples != 1)}"
    return f"  {count}: {view.summary(run.state)}, {view.standing(run.state)}"


def _outcome(run: Experiment) -> str:
    reason, beta = run.stop_reason, run.problem.beta
    assert reason is not None
    if reason == StopReason.BUDGET and run.problem.readings:
        return "all readings are taken"
    if beta is None:
        return _REASONS[reason]
    verdict = "the target was missed" if reason == StopReason.TARGET_MISSED else "target reached"
    precision = view_of(run.problem).precision
    return f"{verdict}, with {precision(run.cost)} against {precision(beta)}"
