"""No parameter takes its default while a column that could be it goes unused."""

import difflib
import re

import numpy as np

from active_env.banks.columns import NAMES, ROLES
from active_env.sheets import cells
from active_env.sheets.sheet import ROW_NAMES, Sheet

# Where the middle half of a parameter's values lies.
_USUAL_VALUES = {"slope": (0, 6), "lower": (0, 0.6), "upper": (0.6, 1)}
# Lower and upper are as often the ends of an interval, so their values decide.
_HINTS = {word: role for word, role in ROLES.items() if word not in ("lower", "upper")}
_HINTS |= {"alpha": "slope", "chance": "lower", "slip": "upper", "lapse": "upper"}
_HINTS |= {"gamma": "lower", "loading": "slope", "threshold": "difficulty"}
_OPTION = re.compile("option|answer|choice|distractor")
_STEP = re.compile(r"\b(tau|step|thresholds)|thresh\w* | thresh")
# A statistic that is not known here gets a refusal at worst, never a wrong score.
_STATISTIC = re.compile(
    r"\b(s ?e[abcdgm]?|sd|std\w*|\w*err(or)?|var(iance)?|ci|n|count|df|p|p?val(ue)?|prop\w*|pct"
    r"|percent\w*|correct|facility|mean|avg|average|median|\w*fit\w*|\w*msq|mnsq|zstd|zh|sig"
    r"|chi\w*|[xgh] 2|rms\w+|resid\w*|r|rit|rir|\w*bis(erial)?|r?pb|pt\w+|corr?|correlation"
    r"|total|info\w*|reliability|expos\w+|dif|displace\w*|time|rt|seconds|minutes|duration"
    r"|omit\w*|missing|score|points|marks|version|[tz](?! \d)|q 3|ma?d|(2|97) 5|significance"
    rf"|{_OPTION.pattern})\b"
)


def check_unused(table: Sheet, roles: set[str], used: set[int | None]) -> None:
    """Refuse a column of numbers that may hold a parameter which is not among the `roles` read."""
    read = {*roles, "difficulty", "intercept", "d" if roles & {"upper", "intercept"} else ""}
    # A column that names the items only for want of a better one is in doubt like any other.
    used = used | {*table.places(set(NAMES) - set(ROW_NAMES))} | ({0} & {*table.places(ROW_NAMES)})
    for place, heading in enumerate(table.header):
        if place not in used and (doubt := _doubt(table, place, read)):
            raise table.error(f"the column {heading!r} looks like {doubt}")


def _doubt(table: Sheet, place: int, read: set[str]) -> str | None:
    heading, column = table.header[place], table.column(place)
    # Cells such as 20%, 0.2** and 0.2 (0.05) count too.
    starts = ((re.split(r"[%*(\[±]", cell)[0], 100 if "%" in cell else 1) for cell in column)
    if not any(values := [cells.number(x) / unit for x, unit in starts if cells.is_number(x)]):
        return None
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:80]).lower())
    named = {_HINTS[x] for word in words for x in difflib.get_close_matches(word, _HINTS, 1, 0.8)}
    is_statistic = _STATISTIC.search(spaced := " ".join(words))
    is_estimate = not is_statistic and any(value % 1 or value < 0 for value in values)
    stems = [re.sub(r"(?<!\d)\d(?!\d)", "", each) for each in table.header]
    is_step = _STEP.search(spaced) or (stems[place] != heading and stems.count(stems[place]) > 1)
    if (is_estimate and is_step) or re.fullmatch(r"[abdz] [2-9]", spaced):
        return "part of a model with several abilities or graded answers, which a bank cannot hold"
    if is_estimate and "slope" in read and set(values) <= {1.7, 1.701, 1.702}:
        return "a scaling constant: multiply the slopes by it, and delete it"
    if is_estimate and not named:
        low, high = np.quantile(values, [0.25, 0.75])
        named = {role for role, ends in _USUAL_VALUES.items() if ends[0] <= low and high <= ends[1]}
    if _OPTION.search(spaced) or named <= read:
        return None
    names = sorted({"lower": "guessing", "d": "upper"}.get(role, role) for role in named - read)
    return f"a parameter: if it is one, head it {' or '.join(names)}; if not, delete it"
