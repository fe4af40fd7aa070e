"""Which of a catalog's words are forms of a sought word, in the catalog's languages."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import lru_cache

from newcomer.core.stop_words import STOP_WORDS, UNMISTAKABLE
from newcomer.core.words import words_in

# Chinese and Japanese words of grammar and of asking, which have no forms.
_STOP_NGRAMS = frozenset(words_in("的 了 我想要 一个 一些 请 给 和 关于 欲しい ください について"))
# A language counts if its stop words are this common, against those of the commonest one.
_LEAST_SHARE = 0.2
# These join nouns into one word, of which a part is sought if it has so many letters.
_COMPOUNDING, _SHORTEST_PART = {"german", "dutch"}, 4
_STEMS_KEPT = 200_000


class WordForms:
    """`uses` says how many items have each word of the catalog."""

    def __init__(self, uses: Mapping[str, int]) -> None:
        self._words = sorted(uses)
        evidence = {
            language: sum(uses.get(w, 0) for w in words & UNMISTAKABLE)
            for language, words in STOP_WORDS.items()
        }
        enough = max(_LEAST_SHARE * max(evidence.values()), 1)
        shown = {language for language, count in evidence.items() if count >= enough}
        # Names are English in every shop, and Russian's rules touch no other script.
        self._languages = shown | {"english", "russian"}
        self._possible = set() if shown else set(STOP_WORDS)
        self._stop_words = _STOP_NGRAMS.union(*(STOP_WORDS[each] for each in self._languages))

    def sought_in(self, text: str) -> list[frozenset[str]]:
        """For each different word that says something, its forms in the catalog, if any."""
        forms: list[frozenset[str]] = []
        for word in words_in(text, sought=True):
            if word not in self._stop_words:
                found = self._forms(word, self._languages) or self._forms(word, self._possible)
                forms += [] if found and found in forms else [found]
        return forms

    def _forms(self, word: str, languages: set[str]) -> frozenset[str]:
        found: set[str] = set()
        for language in languages:
            stem = _stem(word, language)
            # A stemmer takes an ending off, and may change the letter before it.
            start = stem[: max(len(stem) - 1, 2)]
            alike = *self._starting_with(start), *self._starting_with(word)
            found.update(each for each in alike if _stem(each, language) == stem)
        if languages & _COMPOUNDING and len(stem := _stem(word, "german")) >= _SHORTEST_PART:
            found.update(each for each in self._words if _is_part(stem, each))
        return frozenset(found)

    def _starting_with(self, start: str) -> list[str]:
        first, end = (bisect_left(self._words, each) for each in (start, start + "\U0010ffff"))
        return self._words[first:end]


def _is_part(stem: str, word: str) -> bool:
    """Of the first or the last noun of a compound."""
    if stem not in word or len(word) < len(stem) + _SHORTEST_PART - 1:
        return False
    return word.startswith(stem) or _stem(word, "german").endswith(stem)


@lru_cache(_STEMS_KEPT)
def _stem(word: str, language: str) -> str:
    """A stemmer has state, so threads cannot share one."""
    import snowballstemmer

    return str(snowballstemmer.stemmer(language).stemWord(word))
