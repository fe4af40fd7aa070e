"""The tokenizers of the default text models. Each gives a text's ids, `limit` of them at most."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, models

from newcomer.core.arrays import Ints

_START, _END, _UNKNOWN = 0, 2, 3
_MOSTLY = 0.7


class WordPieceTokenizer:
    """BERT's, for English in lower case."""

    def __init__(self, file: Path, limit: int) -> None:
        self._tokenizer = Tokenizer.from_file(str(file))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(limit)

    def __call__(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def knows(self, word: str) -> bool:
        return len(self._tokenizer.encode(word, add_special_tokens=False)) == 1


class UnigramTokenizer:
    """XLM-RoBERTa's, without the search tree of its 250,000 pieces.

    That tree takes more time and memory than the network. A text can only be cut into pieces that
    it contains, so a tokenizer with those alone gives the same tokens.
    """

    def __init__(self, file: Path, limit: int) -> None:
        described = json.loads(file.read_bytes())
        pieces = described["model"]["vocab"]
        described["model"]["vocab"] = pieces[: _UNKNOWN + 1]
        steps = Tokenizer.from_str(json.dumps(described))
        self._normalizer, self._splitter = steps.normalizer, steps.pre_tokenizer
        self._longest, self._limit = max(len(piece) for piece, _ in pieces), limit
        # As arrays, the vocabulary takes a tenth of the memory.
        self._scores = np.array([score for _, score in pieces])
        hashes = _hashes(piece for piece, _ in pieces)
        self._ids = np.argsort(hashes)
        self._hashes = hashes[self._ids]

    def __call__(self, text: str) -> list[int]:
        text = self._normalizer.normalize_str(_in_usual_case(text[: self._limit * self._longest]))
        words = [word for word, _ in self._splitter.pre_tokenize_str(text)]
        parts = {
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + self._longest, len(word)) + 1)
        }
        known = self._known(sorted(parts))
        ids, pieces = [_UNKNOWN, *known.values()], ["<unk>", *known]
        model = models.Unigram(list(zip(pieces, self._scores[ids].tolist(), strict=True)), 0, False)
        tokens = [ids[token.id] for word in words for token in model.tokenize(word)]
        return [_START, *tokens[: self._limit - 2], _END]

    def _known(self, parts: list[str]) -> dict[str, int]:
        """Those that are pieces, with their ids."""
        hashes = _hashes(parts)
        places = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        found = np.flatnonzero(self._hashes[places] == hashes).tolist()
        return {parts[n]: int(self._ids[places[n]]) for n in found}


def _hashes(texts: Iterable[str]) -> Ints:
    """Of bytes, because the hash of a Chinese character is that of two Latin letters."""
    return np.fromiter(map(hash, map(str.encode, texts)), np.int64)


def _in_usual_case(text: str) -> str:
    """Many shops write titles in capitals, and this vocabulary has few such words."""
    is_in_capitals = sum(map(str.isupper, text)) > _MOSTLY * sum(map(str.isalpha, text))
    return text.capitalize() if is_in_capitals else text
