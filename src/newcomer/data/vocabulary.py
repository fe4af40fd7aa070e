"""Finding the terms of `vocabulary.toml` in headings and cells."""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product
from typing import Any

VOCABULARY: dict[str, Any] = tomllib.loads(
    files("newcomer.data").joinpath("vocabulary.toml").read_text("utf-8")
)
WORDS: dict[str, str] = VOCABULARY["words"]
HEADINGS: dict[str, str] = VOCABULARY["headings"]
# What exports and spreadsheets write for nothing.
NO_VALUE = ("na", "n/a", "#n/a", "nan", "null", "none", r"\n", "<na>", "nat", "-", "?")
# Letters whose stroke is no accent to Unicode.
_STROKES = str.maketrans("łøđıæœ", "lodiao")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Thai, Korean, Japanese and Chinese.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u1100-\u11ff\u3040-\u9fff]")


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    """In lower case and without accents. `OrderID2` is `order`, `id` and `2`."""
    letters = unicodedata.normalize("NFKD", text[:200])
    if not letters.isascii():
        letters = "".join(c for c in letters if unicodedata.category(c)[0] != "M")
    spaced = _CAMEL_CASE.sub(" ", letters).casefold().translate(_STROKES)
    return tuple(re.findall(r"[^\W\d_]+|\d+|#", spaced))


def plain(text: str) -> str:
    """`Customer ID`, `customer_id` and `CustomerID` are one name."""
    return "".join(words_of(text))


def spelled_out(terms: str) -> list[str]:
    return [
        "".join(parts)
        for term in terms.split()
        for parts in product(*(part.split("/") for part in term.split("+")))
    ]


@cache
def names_in(terms: str) -> frozenset[str]:
    return frozenset(map(plain, spelled_out(terms)))


def is_one_of(text: str, terms: str) -> bool:
    return plain(text) in names_in(terms)


def is_named(heading: str, terms: str) -> bool:
    """As `is_one_of`, but for words such as "of" and "de"."""
    linking = names_in(WORDS["linking"])
    return "".join(word for word in words_of(heading) if word not in linking) in names_in(terms)


def mentions(text: str, terms: str) -> bool:
    """Is one of the terms among the text's words?"""
    return _pattern(terms).search(" ".join(words_of(text))) is not None


def without(text: str, terms: str) -> str:
    """The text's other words."""
    return _pattern(terms).sub(" ", " ".join(words_of(text))).strip()


@cache
def _pattern(terms: str) -> re.Pattern[str]:
    """Terms with the same ends share them, which keeps a search of many titles quick."""
    groups: dict[tuple[str, str], list[str]] = {}
    for term in sorted(spelled_out(terms), key=len, reverse=True):
        if term.startswith("="):
            ends = "^", "$"
        elif _UNSPACED.search(plain(term)):
            ends = "", ""
        else:
            ends = r"\b" + r"\w*" * term.startswith("*"), r"\w*" * term.endswith("*") + r"\b"
        groups.setdefault(ends, []).append(" ?".join(words_of(term)))
    return re.compile(
        "|".join(f"{a}(?:{'|'.join(bodies)}){z}" for (a, z), bodies in groups.items())
    )
