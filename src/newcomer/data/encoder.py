"""Sentences to vectors: on ONNX Runtime for the default models, and on PyTorch for any other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from logging import LogRecord, getLogger
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.extras import require
from newcomer.core.progress import progress
from newcomer.data.bert import LAYERS, BertEncoder
from newcomer.data.languages import model_for
from newcomer.data.pretrained import kept_file, loading, size_on_hub

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_TOKENS_A_BATCH = 384
# Threads share the loaded model, and its tokenizer may have state.
_IN_USE = Lock()
_CURE = (
    "Check its name and the connection, give a model's folder with --text-model, "
    "or fit with --text-model none to go without."
)


def default_model(texts: Iterable[str]) -> str:
    with loading("the default text model", _CURE):
        return model_for(texts)


def full_name(model: str) -> str:
    """A folder's absolute path, or a name on the Hugging Face Hub with its owner."""
    folder = Path(model).expanduser()
    if model and folder.is_dir():
        return str(folder.resolve())
    return model if "/" in model else f"sentence-transformers/{model}"


def identity_of(model: str) -> str:
    """A folder's model may be trained further, and is then another one."""
    if not Path(model).is_absolute():
        return model
    files = {path: path.stat() for path in sorted(Path(model).rglob("*")) if path.is_file()}
    return repr([model, *((str(p), s.st_size, s.st_mtime_ns) for p, s in files.items())])


def encode(model: str, sentences: Sequence[str]) -> Iterator[tuple[list[str], Floats]]:
    """Batches of the sentences with their vectors, in half precision.

    Sentences of one length go together. So no work is spent on padding, and a vector does not
    depend on what else was encoded.
    """
    by_length = defaultdict(list)
    with _IN_USE:
        encoder = _load(model, identity_of(model))
        for sentence in sentences:
            by_length[encoder.length(sentence)].append(sentence)
    with progress("Reading text", len(sentences), "sentence") as bar:
        for length, alike in by_length.items():
            size = max(1, _TOKENS_A_BATCH // max(length, 8))
            for start in range(0, len(alike), size):
                batch = alike[start : start + size]
                with _IN_USE:
                    vectors = encoder.vectors(batch, size)
                yield batch, np.asarray(vectors, np.float16)
                bar.update(len(batch))


@lru_cache(maxsize=1)
def _load(model: str, _identity: str) -> "BertEncoder | TorchEncoder":
    """It is kept, because loading takes many times as long as reading one new item."""
    with loading(f"the text model {model!r}", _CURE):
        if model in LAYERS:
            return BertEncoder(model)
        if (Path(model).is_absolute() or model.startswith((".", "~"))) and not Path(model).is_dir():
            raise FileNotFoundError("there is no such folder")
        require(f"the text model {model!r}", "torch", "sentence_transformers")
        return TorchEncoder(model)


class TorchEncoder:
    """Any model of sentence-transformers. If it is on this machine, no request is made."""

    def __init__(self, model: str) -> None:
        if Path(model).is_dir():
            self._network = _sentence_transformer(model, download=False)
            return
        with suppress(OSError, ValueError):
            if kept_file(model, "config.json"):
                self._network = _sentence_transformer(model, download=False)
                return
        size_on_hub(model, "config.json")
        self._network = _sentence_transformer(model, download=True)

    def length(self, sentence: str) -> int:
        return int(self._network.preprocess([sentence])["input_ids"].numel())

    def vectors(self, sentences: Sequence[str], batch_size: int) -> Floats:
        """PyTorch's rounding depends on a batch's shape, so every batch is filled up."""
        full = [*sentences, *[sentences[0]] * (batch_size - len(sentences))]
        vectors = self._network.encode(full, batch_size=batch_size, show_progress_bar=False)
        return np.asarray(vectors[: len(sentences)])


def _sentence_transformer(model: str, *, download: bool) -> "SentenceTransformer":
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    for handler in getLogger("transformers").handlers:
        handler.addFilter(_without_colours)
    network: SentenceTransformer = SentenceTransformer(model, local_files_only=not download)
    return network


def _without_colours(record: LogRecord) -> bool:
    """Transformers colours its report on a model's weights, even in a file."""
    record.msg = re.sub(r"\x1b\[[\d;]*m", "", str(record.msg))
    return True
