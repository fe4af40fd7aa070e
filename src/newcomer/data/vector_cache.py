"""An encoder's vectors, kept on disk by model and input so that each is computed once."""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

import diskcache
import numpy as np
import platformdirs
import xxhash

from newcomer.core.arrays import Floats
from newcomer.core.errors import InputError

_LARGEST_BYTES = 4 << 30

# Gives batches of the inputs with their vectors, in half precision.
Encode = Callable[[Sequence[str]], Iterable[tuple[Sequence[str], Floats]]]


def cached_vectors(
    name: str, identity: str, inputs: Collection[str], encode: Encode
) -> dict[str, Floats]:
    """`name` is the cache's folder, and `identity` tells one model from another."""
    root = os.environ.get("NEWCOMER_CACHE") or platformdirs.user_cache_dir("newcomer")
    folder = Path(root).expanduser() / name
    keys = {each: xxhash.xxh3_128_hexdigest(f"{identity}\0{each}".encode()) for each in inputs}
    try:
        with diskcache.Cache(folder, size_limit=_LARGEST_BYTES) as cache:
            stored = {each: cache.get(key) for each, key in keys.items()}
            if missing := sorted(each for each, kept in stored.items() if kept is None):
                # Batch by batch, so that an interrupted run keeps what it has done.
                for batch, vectors in encode(missing):
                    with cache.transact(retry=True):
                        for each, vector in zip(batch, vectors, strict=True):
                            stored[each] = cache[keys[each]] = vector.tobytes()
    except (OSError, sqlite3.Error) as error:
        cure = "Delete this folder, or set NEWCOMER_CACHE to one that may be written to."
        raise InputError(f"the cache of vectors is unusable ({error})", cure, folder) from error
    return {each: np.frombuffer(kept, np.float16) for each, kept in stored.items()}
