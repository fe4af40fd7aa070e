"""Which of the users' columns hold personal details. No model needs them, so none gets them."""

import re
from collections.abc import Callable, Mapping, Sequence

from newcomer.data.vocabulary import VOCABULARY, is_one_of, mentions, words_of

_HEADINGS: dict[str, str] = {k: v for k, v in VOCABULARY["personal"].items() if k != "harmless"}
_CELLS = VOCABULARY["personal_cells"]
_SAMPLE = 500
_EMAIL = re.compile(r"[\w.+-]@[\w-]+\.\w")
_PHONE = re.compile(r"'?(\+|00?|\()\d[\d\s()./-]{6,}\d|\d{2,4}([\s.-]\d{2,5}){1,3}[\s-]\d{3,5}")
_DATE = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d(\d\d)?")
_NUMBER_OF_A_PERSON = re.compile(
    r"(\d{1,3}\.){3}\d{1,3}|[A-Z]{2}\d\d( ?[A-Z\d]{4}){3,7}[ A-Z\d]*|\d{3}\.\d{3}\.\d{3}-\d\d"
)
_ORDER_NUMBER = re.compile(r"(?i)#[a-z]*\d{3,}|(ord|order|inv|so|po)[-_ #]?\d[\d-]{2,}")


def personal_columns(columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The columns with contact details, names, notes or order numbers, each with what it holds.

    Judged by heading and by cells, of which one row is enough.
    """
    judged = {heading: _holds(heading, cells) for heading, cells in columns.items()}
    return {heading: why for heading, why in judged.items() if why}


def _holds(heading: str, given: Sequence[str]) -> str | None:
    filled = [cell for cell in given if cell]
    cells = [cell.strip()[:200] for cell in filled[:: 1 + len(filled) // _SAMPLE]]
    answers = f"{VOCABULARY['words']['yes']} {VOCABULARY['words']['no']}"
    if cells and all(is_one_of(cell, answers) for cell in cells):
        # Such as `Accepts Email Marketing`.
        return None
    if not mentions(heading, VOCABULARY["personal"]["harmless"]):
        for why, terms in _HEADINGS.items():
            if mentions(heading, terms):
                return why
    if any(map(_EMAIL.search, cells)):
        return "e-mail addresses"
    distinct = set(cells)
    for why, (looks, share) in _LOOKS.items():
        if cells and sum(map(looks, distinct)) >= share * len(distinct):
            return why
    return None


def _is_phone(cell: str) -> bool:
    is_long = sum(map(str.isdigit, cell)) >= 7
    return is_long and bool(_PHONE.fullmatch(cell)) and not _DATE.fullmatch(cell)


def _is_street(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and mentions(cell, _CELLS["streets"])


def _is_name(cell: str) -> bool:
    words = words_of(cell)
    return 0 < len(words) <= 4 and any(is_one_of(word, _CELLS["given_names"]) for word in words)


# How a cell looks, and the share of a column's distinct cells that gives it away.
_LOOKS: dict[str, tuple[Callable[[str], bool], float]] = {
    "phone numbers": (_is_phone, 0.3),
    "street addresses": (_is_street, 0.3),
    "names": (_is_name, 0.25),
    "private numbers": (lambda cell: bool(_NUMBER_OF_A_PERSON.fullmatch(cell)), 0.3),
    "order numbers": (lambda cell: bool(_ORDER_NUMBER.fullmatch(cell)), 0.5),
}
