"""The words of a text in any script, in the form in which they are compared.

A script without spaces cannot be cut into words without a dictionary. So, as in search engines,
each few characters in a row count as a word: character n-grams.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

# Korean has spaces, but its endings and compounds are joined to the word.
_IDEOGRAPHS = "々\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af\uac00-\ud7a3"
# Hiragana, katakana, Thai and Lao, Burmese, and Khmer. A change of script ends a word.
_UNSPACED = "ぁ-ゖ", "ァ-ヺー", "\u0e01-\u0edf", "\u1000-\u103f", "\u1780-\u17d3"
# Accents, but for that of й; the vowel signs of Hebrew and Arabic; and what cannot be seen.
_OPTIONAL = re.compile(
    "(?!(?<=и)\u0306)[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652"
    "\u00ad\u200d\ufe00-\ufe0f™℠]"
)
_ASCII_WORD = re.compile(r"\w+")


def words_in(text: str, *, sought: bool = False) -> list[str]:
    """The distinct words, in order, in lower case and without accents.

    Two letters say little, so words that are `sought` have them only if they stand alone.
    """
    if text.isascii():
        return list(dict.fromkeys(_ASCII_WORD.findall(text.lower())))
    words: list[str] = []
    for found in _word_pattern().finditer(_folded(text)):
        if found.lastgroup == "ideographs":
            words += _n_grams(found[0], 1, 2)
        elif found.lastgroup == "unspaced":
            words += _n_grams(found[0], 3 if sought and len(found[0]) > 2 else 2, 3)
        else:
            words.append(found[0])
    return list(dict.fromkeys(words))


def _folded(text: str) -> str:
    # The first pass is for ™, which would become letters of the word before it.
    apart = unicodedata.normalize("NFKD", _OPTIONAL.sub("", text)).casefold()
    return unicodedata.normalize("NFC", _OPTIONAL.sub("", apart))


def _n_grams(run: str, shortest: int, longest: int) -> Iterator[str]:
    for start in range(len(run)):
        for end in range(start + shortest, min(start + longest, len(run)) + 1):
            yield run[start:end]


@cache
def _word_pattern() -> re.Pattern[str]:
    """To `re`, the vowel signs of Indian scripts are no part of a word."""
    signs = "".join(c for c in map(chr, range(0x900, 0xE00)) if unicodedata.category(c)[0] == "M")
    unspaced = "|".join(f"[{script}]+" for script in _UNSPACED)
    spaced = rf"(?:[^\W{_IDEOGRAPHS}{''.join(_UNSPACED)}]|[{signs}])+"
    return re.compile(f"(?P<ideographs>[{_IDEOGRAPHS}]+)|(?P<unspaced>{unspaced})|{spaced}")
