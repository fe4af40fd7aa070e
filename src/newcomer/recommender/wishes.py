"""How well each item answers a wish in free text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, starts_of
from newcomer.core.catalog import Catalog
from newcomer.core.errors import InputError, warn
from newcomer.core.ids import MISSING, Ids
from newcomer.models.content import unit_text
from newcomer.recommender.neighbours import Neighbours

_WORD = re.compile(r"\w+")
# In a catalogue of short titles these are rare, and would pass for telling.
_SMALL_WORDS = re.compile(
    "a|about|an|and|any|anything|are|as|at|be|by|for|from|i|in|is|it|like|me|my|of|on|or|please|s"
    "|some|something|that|the|this|to|want|who|with|would"
)
# A word in a neighbour's name counts for less than one of the item's own.
_NEIGHBOURS_WEIGHT = 0.75
# Sentence vectors of unrelated texts often reach the first cosine, and seldom the second.
_UNRELATED, _CLOSE = 0.3, 0.5
# What a cosine above the first counts for, where having every word counts 1.
_MEANING_WEIGHT = 3.0
# An item matches if it fits this share as well as the best, and counts by a power of its share.
_NEAR_THE_BEST, _SHARPNESS = 0.6, 6


@dataclass(frozen=True, eq=False)
class WordIndex:
    """Which items have each word, in their texts, their categories or their neighbours' names."""

    catalog: Catalog
    words: Ids
    holders: sparse.csr_array

    @classmethod
    def of(cls, catalog: Catalog, neighbours: Neighbours) -> "WordIndex":
        texts, owners, owned = list(neighbours.entity_names), [], []
        for column in catalog.attributes.columns.values():
            if column.kind != "number":
                owners.append(filled := np.flatnonzero(column.codes != MISSING))
                owned.append(column.codes[filled] + len(texts))
                texts += column.cells
        words, uses = _uses(texts)

        def holders(texts: Ints, items: Ints) -> sparse.csr_array:
            shape = (uses.shape[0], len(catalog))
            has_text = sparse.csr_array((np.ones(len(items), bool), (texts, items)), shape)
            return sparse.csr_array(uses.T @ has_text, dtype=np.float32)

        links = (neighbours.nodes >= 0) & (neighbours.others < 0)
        found = _NEIGHBOURS_WEIGHT * holders(~neighbours.others[links], neighbours.nodes[links])
        if owners:
            found = found.maximum(holders(np.concatenate(owned), np.concatenate(owners)))
        return cls(catalog, words, found)

    def matches(self, wish: str) -> Floats:
        """From 1 for the items that fit best to 0 for most."""
        by_words, by_meaning = self._by_words(wish), self._by_meaning(wish)
        if not by_words.any() and 0 < by_meaning.max() < _CLOSE - _UNRELATED:
            warn(f"No item has a word of the wish {wish!r}, and none is close to it in meaning.")
        fit = by_words + _MEANING_WEIGHT * by_meaning
        shares = fit / (fit.max() or 1)
        return np.where(shares >= _NEAR_THE_BEST, shares**_SHARPNESS, 0)

    def _by_words(self, wish: str) -> Floats:
        """The share of the wish's words that each item has, with rare words counting most."""
        asked = self.words.find(_words_in(wish))
        holders = self.holders[asked[asked != MISSING]]
        rarity = np.log((len(self.catalog) + 1) / (np.diff(holders.indptr) + 0.5))
        unknown = np.count_nonzero(asked == MISSING) * np.log(len(self.catalog) + 1)
        shares: Floats = rarity @ holders / (rarity.sum() + unknown or 1)
        return shares

    def _by_meaning(self, wish: str) -> Floats:
        if (text := self.catalog.text) is None:
            return np.zeros(len(self.catalog))
        from newcomer.data import text_cache

        try:
            vector = text_cache.sentence_vectors(text.model, [wish])[wish].astype(np.float32)
            if len(vector) != text.items.shape[1]:
                raise InputError(f"the text model {text.model!r} has changed since the fit")
        except InputError as error:
            warn(f"The wish is matched by its words alone, because {error.cause}.")
            return np.zeros(len(self.catalog))
        items = unit_text(self.catalog, np.arange(len(self.catalog)))
        closeness: Floats = (items @ vector / (np.linalg.norm(vector) or 1) - _UNRELATED).clip(0)
        return closeness


def _uses(texts: Iterable[str]) -> tuple[Ids, sparse.csr_array]:
    """The words, and texts × words."""
    each = [_words_in(text) for text in texts]
    words = Ids().extended(chain.from_iterable(each))
    found = words.find(chain.from_iterable(each))
    starts = starts_of(np.array([len(some) for some in each], np.int64))
    uses = sparse.csr_array((np.ones(len(found), bool), found, starts), (len(each), len(words)))
    return words, uses


def _words_in(text: str) -> list[str]:
    words = (word for word in _WORD.findall(text.casefold()) if not _SMALL_WORDS.fullmatch(word))
    return list(dict.fromkeys(map(_stem, words)))


def _stem(word: str) -> str:
    """The same for most English singulars and their plurals: story, stories; box, boxes."""
    if len(word) > 3 and not word.endswith("ss"):
        word = word.removesuffix("s")
    return re.sub(r"(?<=..)(ie|y)$", "i", re.sub(r"(ss|x|ch|sh)e$", r"\1", word))
