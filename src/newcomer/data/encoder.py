"""The Sentence-BERT model. Only this file imports it, and PyTorch with it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from logging import LogRecord, getLogger
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.errors import InputError
from newcomer.core.progress import progress

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

_TOKENS_A_BATCH = 384
_SECONDS_TO_CONNECT = 10
# Threads share the loaded model, and its tokenizer has state.
_IN_USE = Lock()
_CURE = (
    "Check its name and the connection, give a model's folder with --text-model, "
    "or fit with --text-model none to go without."
)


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

    Rounding depends on a batch's shape. So sentences of one length go together, in batches that
    are always filled to the same size, and a vector does not depend on what else was encoded.
    """
    by_length = defaultdict(list)
    with _IN_USE:
        network = _load(model, identity_of(model))
        for sentence in sentences:
            by_length[network.preprocess([sentence])["input_ids"].numel()].append(sentence)
    with progress("Reading text", len(sentences), "sentence") as bar:
        for length, alike in by_length.items():
            size = max(1, _TOKENS_A_BATCH // max(length, 8))
            for start in range(0, len(alike), size):
                batch = alike[start : start + size]
                full = batch + batch[:1] * (size - len(batch))
                with _IN_USE:
                    vectors = network.encode(full, batch_size=size, show_progress_bar=False)
                yield batch, np.asarray(vectors[: len(batch)], np.float16)
                bar.update(len(batch))


@lru_cache(maxsize=1)
def _load(model: str, _identity: str) -> "SentenceTransformer":
    """From this machine if it is here, with no request to the Hub.

    It is kept, because loading takes many times as long as reading one new item.
    """
    import huggingface_hub as hub

    # The libraries raise errors of many kinds for a model that is missing or damaged.
    try:
        if Path(model).is_dir():
            return _network(model, download=False)
        if Path(model).is_absolute() or model.startswith((".", "~")):
            raise FileNotFoundError("there is no such folder")
        with suppress(OSError, ValueError):
            if isinstance(hub.try_to_load_from_cache(model, "config.json"), str):
                return _network(model, download=False)
        # One short request first, because a download that cannot work is retried for minutes.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, "config.json"), timeout=_SECONDS_TO_CONNECT)
        return _network(model, download=True)
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")[:160]
        cause = f"the text model {model!r} cannot be downloaded or loaded ({reason})"
        raise InputError(cause, _CURE) from error


def _network(model: str, *, download: bool) -> "SentenceTransformer":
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
