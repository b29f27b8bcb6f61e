"""What each column of a bank holds, to judge by its heading."""

import difflib
import re
import string
import unicodedata

from active_env.sheets import cells
from active_env.sheets.table import ROW_NAMES, Table

# `d` is the upper asymptote to catR and the intercept to mirt, so the other columns decide.
_WORDS = {
    "slope": ("a", "a1", "slope", "discrimination", "discrim", "discr", "disc", "dscrmn"),
    "difficulty": ("b", "difficulty", "dffclt"),
    "intercept": ("intercept",),
    "lower": ("c", "g", "guess", "guessing", "gussng", "lower"),
    "upper": ("u", "upper"),
    "d": ("d",),
}
# French, German, Spanish, Italian, Dutch and Portuguese, without accents.
_TRANSLATED = {
    "slope": "pente trennscharfe diskrimination discriminacion discriminazione discriminatie "
    "discriminacao",
    "difficulty": "difficulte schwierigkeit dificultad difficolta moeilijkheid dificuldade",
    "lower": "hasard pseudochance ratewahrscheinlichkeit rateparameter azar adivinacion gokkans",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words}
_ROLES |= {word: role for role, words in _TRANSLATED.items() for word in words.split()}
# Too vague to read, and too like a parameter to pass over.
_HINTS = _ROLES | {"alpha": "slope", "chance": "lower", "gamma": "lower", "slip": "upper"}
_FILLERS = {"item", "irt", "parameter", "param", "par", "asymptote", "pseudo", "logit", "logits"}
_ABOUT_OPTIONS = {"option", "answer", "choice", "distractor"}
_NAMES = (
    *("item", "itemname", "name", "itemid", "id", "items", "label", "questionid", "code"),
    *(owner + end for owner in ("item", "question", "") for end in ("no", "number", "nr", "#")),
    *("itemcode", "question", *ROW_NAMES),
)
_TEXTS = ("questiontext", "itemtext", "text", "prompt", "stem", "question")
_KEYS = ("key", "answerkey", "answer", "correct", "correctanswer")


def _words(heading: str) -> list[str]:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", heading))
    words = re.split(r"[\s_.:()\[\]-]+", plain.casefold())
    return [word for word in words if word and word not in _FILLERS]


def _role(heading: str) -> str | None:
    """That of a heading such as `b` or `Item difficulty (b)`, all of whose words agree."""
    roles = {_ROLES.get(word) for word in _words(heading)}
    if roles in ({"d", "upper"}, {"d", "intercept"}):
        roles.remove("d")
    return roles.pop() if len(roles) == 1 else _ROLES.get(cells.heading(heading))


def symbol(heading: str) -> str:
    """A parameter's heading as one word for a formula."""
    return min((word for word in _words(heading) if word in _ROLES), key=len, default=heading)


def _resembled_roles(heading: str) -> set[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:80]).casefold())
    if _ABOUT_OPTIONS.intersection(words):
        return set()
    alike = (difflib.get_close_matches(word, _HINTS, 1, 0.85) for word in words[:6])
    return {_HINTS[word] for close in alike for word in close}


def likeness(row: list[str]) -> float:
    """How much a row looks like a bank's header."""
    roles = set(map(_role, row)) - {None}
    has_names = not set(map(cells.heading, filter(None, row))).isdisjoint(_NAMES)
    if not roles:  # enough to be told which heading is not known
        return has_names * any(map(_resembled_roles, row[:50])) / 4
    return len(roles) + has_names / 2


def parameter_places(table: Table) -> dict[str, int]:
    """Each role's column."""
    places: dict[str, int] = {}
    options = _option_places(table)
    for place, heading in enumerate(table.header):
        if place in options or (role := _role(heading)) is None:
            continue
        if places.setdefault(role, place) != place:
            raise table.error(
                table.header_number,
                f"the columns {table.header[places[role]]!r} and {heading!r} mean the same: keep "
                "one, or head an answer's column as in 'Option A'",
            )
    return places


def _option_places(table: Table) -> list[int]:
    """Columns A, B, C, … of answers to choose from, where the difficulty is spelt out."""
    headings = list(map(cells.heading, table.header))
    spelt_out = (_role(heading) for heading in table.header if len(heading) > 1)
    if "a" not in headings or "difficulty" not in spelt_out:
        return []
    first = last = headings.index("a")
    while last + 1 < len(headings) and headings[last + 1] == chr(ord("a") + last + 1 - first):
        last += 1
    places, letters = range(first, last + 1), set(string.ascii_lowercase[: last + 1 - first])
    filled = [cell for row in table.rows for cell in row[first : last + 1] if cell]
    numbers = [cells.number(cell) for cell in filled if cells.is_number(cell)]
    # Parameters beside a rating of difficulty are all fractions, and have no key.
    has_key = any(
        {cell.lower() for cell in table.column(at)} <= letters for at in table.places(_KEYS)
    )
    has_words = len(numbers) < sum(not cells.is_missing(cell) for cell in filled)
    are_options = has_key or has_words or all(number.is_integer() for number in numbers)
    return list(places) if len(places) > 1 and are_options else []


def choice_places(table: Table) -> tuple[dict[str, int], int | None]:
    """The columns of a question's options by their letters, and that of the right one's letter."""
    options = {cells.heading(table.header[place]).upper(): place for place in _option_places(table)}
    for place, heading in enumerate(table.header):
        if match := re.fullmatch("(?:option|choice|answer)([a-h])", cells.heading(heading)):
            options[match[1].upper()] = place
    return options, next(iter(table.places(_KEYS)), None) if options else None


def refuse_unread_parameters(table: Table, places: dict[str, int]) -> None:
    """A column of numbers must not be passed over if the curves may depend on it."""
    passed = {*places.values(), *_option_places(table)}
    read = {*places, "d"} if {"upper", "intercept"} & set(places) else set(places)
    if {"difficulty", "intercept"} & read:
        read |= {"difficulty", "intercept"}
    for place, heading in enumerate(table.header):
        if place in passed:
            continue
        is_of_other_model = re.fullmatch(r"[abd][2-9]", cells.heading(heading))
        if not (is_of_other_model or (roles := _resembled_roles(heading) - read)):
            continue
        texts = (cell.rstrip("% ") for cell in table.column(place))
        if not any(cells.is_number(text) and cells.number(text) for text in texts):
            continue
        if is_of_other_model:
            raise table.error(
                table.header_number,
                f"the column {heading!r} is of a model with several abilities or graded answers, "
                "but a bank has one ability and answers that are right or wrong",
            )
        name = {"lower": "guessing", "d": "upper or intercept"}.get(min(roles), min(roles))
        raise table.error(
            table.header_number,
            f"the column {heading!r} looks like a parameter, but its heading is not known: "
            f"head it {name} or, if it is something else, give it a heading unlike that",
        )


def text_place(table: Table) -> int | None:
    """The column of the questions' wording. One of numbers alone numbers them instead."""
    places = table.places(_TEXTS)
    return next((at for at in places if not all(map(cells.is_number, table.column(at)))), None)


def name_place(table: Table, parameters: set[int]) -> int | None:
    if places := table.places(_NAMES):
        return places[0]
    for place in range(len(table.header)):
        is_text = not any(map(cells.is_number, table.column(place)))
        if place not in parameters and is_text and table.labels_rows(place):
            return place
    return None
