"""Sentences' vectors, kept on disk by model and text so that each is computed once."""

import os
import sqlite3
from collections.abc import Collection
from pathlib import Path

import diskcache
import numpy as np
import platformdirs
import xxhash

from newcomer.core.arrays import Floats
from newcomer.core.errors import InputError
from newcomer.data import encoder

_LARGEST_BYTES = 4 << 30


def sentence_vectors(model: str, sentences: Collection[str]) -> dict[str, Floats]:
    """In half precision, whether they come from the cache or from the encoder."""
    root = os.environ.get("NEWCOMER_CACHE") or platformdirs.user_cache_dir("newcomer")
    folder = Path(root).expanduser() / "text-1"
    identity = encoder.identity_of(model)
    keys = {s: xxhash.xxh3_128_hexdigest(f"{identity}\0{s}".encode()) for s in sentences}
    try:
        with diskcache.Cache(folder, size_limit=_LARGEST_BYTES) as cache:
            stored = {sentence: cache.get(key) for sentence, key in keys.items()}
            if missing := sorted(sentence for sentence, kept in stored.items() if kept is None):
                # Batch by batch, so that an interrupted run keeps what it has done.
                for batch, vectors in encoder.encode(model, missing):
                    with cache.transact(retry=True):
                        for sentence, vector in zip(batch, vectors, strict=True):
                            stored[sentence] = cache[keys[sentence]] = vector.tobytes()
    except (OSError, sqlite3.Error) as error:
        cure = "Delete this folder, or set NEWCOMER_CACHE to one that may be written to."
        raise InputError(
            f"the cache of text vectors is unusable ({error})", cure, folder
        ) from error
    return {sentence: np.frombuffer(kept, np.float16) for sentence, kept in stored.items()}
