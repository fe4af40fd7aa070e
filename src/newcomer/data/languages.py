"""Which default text model suits a catalog. For English, the English one is clearly better."""

import re
from collections.abc import Iterable
from heapq import nsmallest
from zlib import crc32

from newcomer.data.bert import ENGLISH, MULTILINGUAL, english_tokenizer, multilingual_tokenizer
from newcomer.data.tokens import WordPieceTokenizer

_TEXTS, _CHARACTERS = 1000, 300
# English catalogs have foreign names, and films keep their titles. So it takes this share of texts.
_FOREIGN_SHARE = 0.2
# One or two may be misjudged, so a small catalog needs this many, or half of its texts.
_FEWEST_FOREIGN = 3
# In other scripts than Latin, the English model reads nothing, so such a text counts for several.
_OTHER_SCRIPT_WEIGHT = 4
_OTHER_SCRIPT = re.compile(r"[^\W\d\x00-\u036f\u1e00-\u2e7f\uff00-\uff65\U0001d400-\U0001d7ff]{2}")
_WORD = re.compile(r"[^\W\d_]{3,}")


def model_for(texts: Iterable[str]) -> str:
    """The order of the texts does not matter. A tokenizer is fetched only if the choice needs it.

    A text in Latin letters is foreign if much of it is not in the English vocabulary, and the
    multilingual one needs fewer tokens for it. A made-up name is as strange to both.
    """
    distinct = {text[:_CHARACTERS] for text in texts}
    sample = nsmallest(_TEXTS, distinct, key=lambda text: (crc32(text.encode()), text))
    latin = [_WORD.findall(text) for text in sample if is_in_latin_letters(text)]
    enough = max(_FOREIGN_SHARE * len(sample), min(_FEWEST_FOREIGN, len(sample) / 2))
    lacking = enough - _OTHER_SCRIPT_WEIGHT * (len(sample) - len(latin))
    if lacking <= 0:
        return MULTILINGUAL
    english = english_tokenizer()
    strange = [" ".join(words) for words in latin if _are_strange(words, english)]
    if len(strange) < lacking:
        return ENGLISH
    other = multilingual_tokenizer()
    foreign = sum(min(len(other(t)), len(other(t.lower()))) < len(english(t)) for t in strange)
    return ENGLISH if foreign < lacking else MULTILINGUAL


def is_in_latin_letters(text: str) -> bool:
    return not _OTHER_SCRIPT.search(text)


def _are_strange(words: list[str], english: WordPieceTokenizer) -> bool:
    return 3 * sum(len(word) for word in words if not english.knows(word)) > sum(map(len, words))
