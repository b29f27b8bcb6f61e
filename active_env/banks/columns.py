"""What each column of a bank holds, to judge by its heading."""

import re
import unicodedata

from active_env.sheets import cells
from active_env.sheets.sheet import ROW_NAMES, Sheet

# English, French, German, Spanish, Italian, Dutch and Portuguese, without accents.
_WORDS = {
    "slope": "a a1 z1 slope discrimination discrim discr disc dscrmn pente trennscharfe "
    "diskrimination discriminacion discriminazione discriminatie discriminacao",
    "difficulty": "b difficulty dffclt difficulte schwierigkeit dificultad difficolta "
    "moeilijkheid dificuldade",
    "intercept": "intercept",
    "lower": "c g guess guessing gussng lower hasard pseudochance ratewahrscheinlichkeit "
    "rateparameter azar adivinacion gokkans",
    "upper": "u upper",
    "d": "d",  # the upper asymptote to catR, but the intercept to mirt
}
ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_FILLERS = {"item", "irt", "parameter", "param", "par", "asymptote", "pseudo", "logit", "logits"}
NAMES = (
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
    roles = {ROLES.get(word) for word in _words(heading)}
    if roles in ({"d", "upper"}, {"d", "intercept"}):
        roles.remove("d")
    return roles.pop() if len(roles) == 1 else ROLES.get(cells.heading(heading))


def symbol(heading: str) -> str:
    """A parameter's heading as one word for a formula."""
    return min((word for word in _words(heading) if word in ROLES), key=len, default=heading)


def likeness(row: list[str]) -> float:
    """How much a row looks like a bank's header."""
    roles = set(map(_role, row)) - {None}
    has_names = not set(map(cells.heading, filter(None, row))).isdisjoint(NAMES)
    return len(roles) + has_names / 2 if roles else 0


def parameter_places(table: Sheet) -> dict[str, int]:
    """Each role's column."""
    places: dict[str, int] = {}
    options = _option_places(table)
    for place, heading in enumerate(table.header):
        if place in options or (role := _role(heading)) is None:
            continue
        if places.setdefault(role, place) != place:
            raise table.error(
                f"the columns {table.header[places[role]]!r} and {heading!r} mean the same: keep "
                "one, or head an answer's column as in 'Option A'"
            )
    return places


def _option_places(table: Sheet) -> list[int]:
    """Columns A, B, C, … of answers to choose from, where the difficulty is spelt out."""
    headings = list(map(cells.heading, table.header))
    spelt_out = (_role(heading) for heading in table.header if len(heading) > 1)
    if "a" not in headings or "difficulty" not in spelt_out:
        return []
    first = last = headings.index("a")
    while headings[last + 1 : last + 2] == [chr(ord(headings[last]) + 1)]:
        last += 1
    places, letters = range(first, last + 1), set(headings[first : last + 1])
    filled = [cell for row in table.rows for cell in row[first : last + 1] if cell]
    numbers = [cells.number(cell) for cell in filled if cells.is_number(cell)]
    # Parameters beside a rating of difficulty are all fractions, and have no key.
    has_key = any(set(map(str.lower, table.column(at))) <= letters for at in table.places(_KEYS))
    has_words = len(numbers) < sum(not cells.is_missing(cell) for cell in filled)
    are_options = has_key or has_words or all(number.is_integer() for number in numbers)
    return list(places) if len(places) > 1 and are_options else []


def choice_places(table: Sheet) -> tuple[dict[str, int], int | None]:
    """The columns of a question's options by their letters, and that of the right one's letter."""
    options = {cells.heading(table.header[place]).upper(): place for place in _option_places(table)}
    for place, heading in enumerate(table.header):
        if match := re.fullmatch("(?:option|choice|answer)([a-h])", cells.heading(heading)):
            options[match[1].upper()] = place
    return options, next(iter(table.places(_KEYS)), None) if options else None


def text_place(table: Sheet) -> int | None:
    """The column of the questions' wording. One of numbers alone numbers them instead."""
    places = table.places(_TEXTS)
    return next((at for at in places if not all(map(cells.is_number, table.column(at)))), None)


def name_place(table: Sheet, parameters: set[int]) -> int | None:
    others = (at for at in range(len(table.header)) if at not in parameters)
    texts = (at for at in others if not any(map(cells.is_number, table.column(at))))
    return next(iter(table.places(NAMES) or filter(table.labels_rows, texts)), None)
