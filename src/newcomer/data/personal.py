"""Which of the users' columns hold personal details. No model needs them, so none gets them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from newcomer.data.vocabulary import VOCABULARY, WORDS, is_one_of, mentions, words_of

_HEADINGS: dict[str, str] = {k: v for k, v in VOCABULARY["personal"].items() if k != "harmless"}
_CELLS = VOCABULARY["personal_cells"]
_SAMPLE = 500
_EMAIL = re.compile(r"[\w.+-]@[\w-]+\.\w")
_PHONE = re.compile(
    r"'?(\+|00?|\()\d[\d\s()./-]{6,}\d|\d{1,4}([\s.-]\d{2,5}){1,4}[\s.-]\d{2,5}|\d{3}[ -]\d{4}"
)
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?)([ T]\d\d?:.*)?")
_AMOUNT = re.compile(
    r"\W{0,2}(\d{1,8}|\d{1,3}([ ,.]\d{3})+)([.,]\d+)?\W{0,2}|1\d{9}(\d{3})?(\.\d+)?"
)
_NUMBER_OF_A_PERSON = re.compile(
    r"(\d{1,3}\.){3}\d{1,3}|[A-Z]{2}\d\d( ?[A-Z\d]{4}){3,7}[ A-Z\d]*|\d{3}\.\d{3}\.\d{3}-\d\d"
)
_ORDER_NUMBER = re.compile(r"(?i)#[a-z]*\d{3,}|(ord|order|inv|so|po)[-_ #]?\d[\d-]{2,}")


def personal_columns(
    columns: Mapping[str, Sequence[str]], known: Collection[str] = ()
) -> dict[str, str]:
    """The columns with contact details, names, notes or order numbers, each with what it holds.

    Judged by heading and by cells, of which one row is enough. A column that is `known` to a model
    has passed with all its rows, so only a sure sign counts against it.
    """
    passed = {name.casefold() for name in known}
    judged = {
        name: _holds(name, cells, name.casefold() in passed) for name, cells in columns.items()
    }
    return {heading: why for heading, why in judged.items() if why}


def by_heading(heading: str) -> str | None:
    """What the heading alone says that a column holds, if that is personal."""
    if mentions(heading, VOCABULARY["personal"]["harmless"]):
        return None
    return next((why for why, terms in _HEADINGS.items() if mentions(heading, terms)), None)


def in_words(personal: Mapping[str, str]) -> str:
    listed = ", ".join(f"{heading!r} ({why})" for heading, why in personal.items())
    return f"left out as personal details: {listed}"


def _holds(heading: str, given: Sequence[str], has_passed: bool) -> str | None:
    filled = [cell for cell in given if cell]
    cells = [cell.strip()[:200] for cell in filled[:: 1 + len(filled) // _SAMPLE]]
    if cells and all(is_one_of(cell, f"{WORDS['yes']} {WORDS['no']}") for cell in cells):
        # Such as `Accepts Email Marketing`.
        return None
    if why := by_heading(heading):
        return why
    if any(map(_EMAIL.search, set(filled))):
        return "e-mail addresses"
    distinct = set(cells)
    signs = dict(_SURE_SIGNS)
    if not (has_passed or mentions(heading, VOCABULARY["personal"]["harmless"])):
        signs["names"] = _is_name, 0.25
        # In a language that the vocabulary lacks, details still show by never repeating.
        if len(distinct) >= max(0.95 * len(cells), 3):
            signs["notes or addresses"] = _is_phrase, 0.5
            signs["a different value for everyone"] = _is_label, 0.9 if len(cells) >= 20 else 2
    shown = (why for why, (looks, share) in signs.items() if _share(looks, distinct) >= share)
    return next(shown, None)


def _share(looks: Callable[[str], object], cells: Collection[str]) -> float:
    return sum(bool(looks(cell)) for cell in cells) / max(len(cells), 1)


def _is_phone(cell: str) -> bool:
    is_long = sum(map(str.isdigit, cell)) >= 7
    is_other = _DATE.fullmatch(cell) or re.fullmatch(r"\d{4}.\d{4}|[1-9]\d?(\.\d{3})+|0\.\d+", cell)
    return is_long and bool(_PHONE.fullmatch(cell)) and not is_other


def _is_street(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and mentions(cell, _CELLS["streets"])


def _is_name(cell: str) -> bool:
    words = words_of(cell)
    return 0 < len(words) <= 4 and any(is_one_of(word, _CELLS["given_names"]) for word in words)


def _is_label(cell: str) -> bool:
    return not ("|" in cell or _AMOUNT.fullmatch(cell) or _DATE.fullmatch(cell))


def _is_phrase(cell: str) -> bool:
    return _is_label(cell) and len(cell.split()) >= 4


# How a cell looks, and the share of a column's distinct cells that gives it away.
_SURE_SIGNS: dict[str, tuple[Callable[[str], object], float]] = {
    "phone numbers": (_is_phone, 0.3),
    "street addresses": (_is_street, 0.3),
    "private numbers": (_NUMBER_OF_A_PERSON.fullmatch, 0.3),
    "order numbers": (_ORDER_NUMBER.fullmatch, 0.5),
}
