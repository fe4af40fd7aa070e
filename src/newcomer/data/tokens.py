"""The tokenizers of the default text models. Each gives a text's ids, `limit` of them at most."""

import json
from pathlib import Path

from tokenizers import Tokenizer, models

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
        self._pieces: list[tuple[str, float]] = described["model"]["vocab"]
        described["model"]["vocab"] = self._pieces[: _UNKNOWN + 1]
        steps = Tokenizer.from_str(json.dumps(described))
        self._normalizer, self._splitter = steps.normalizer, steps.pre_tokenizer
        self._ids = {piece: n for n, (piece, _) in enumerate(self._pieces)}
        self._longest, self._limit = max(map(len, self._ids)), limit

    def __call__(self, text: str) -> list[int]:
        text = self._normalizer.normalize_str(_in_usual_case(text[: self._limit * self._longest]))
        words = [word for word, _ in self._splitter.pre_tokenize_str(text)]
        parts = {
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + self._longest, len(word)) + 1)
        }
        ids = [_UNKNOWN, *sorted(self._ids[part] for part in self._ids.keys() & parts)]
        model = models.Unigram([tuple(self._pieces[n]) for n in ids], 0, False)
        tokens = [ids[token.id] for word in words for token in model.tokenize(word)]
        return [_START, *tokens[: self._limit - 2], _END]


def _in_usual_case(text: str) -> str:
    """Many shops write titles in capitals, and this vocabulary has few such words."""
    is_in_capitals = sum(map(str.isupper, text)) > _MOSTLY * sum(map(str.isalpha, text))
    return text.capitalize() if is_in_capitals else text
