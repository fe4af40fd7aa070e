"""Hashes that show whether a rerun had the same data and the same split."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator

import numpy as np

from newcomer.core.catalog import Catalog, Ids, TextVectors
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles


def fingerprint(value: object) -> str:
    """SHA-256 of the content. Encoders' vectors are left out: their last digits vary by machine."""
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.hexdigest()


def _parts(value: object) -> Iterator[bytes]:
    if isinstance(value, np.ndarray):
        yield value.astype("<f8").tobytes()
    elif isinstance(value, Ids):
        yield json.dumps(value.names).encode()
    elif isinstance(value, TextVectors):
        yield from _parts(None)
    elif isinstance(value, Dataset):
        # Stored checkpoints hold this hash, so its last part stays though it says nothing.
        yield from _parts([value.catalog, value.profiles, value.users, value.scale, Ids()])
    elif isinstance(value, Catalog | Profiles):
        # Likewise, their later fields count only where they say something.
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        later = fields.pop("listed_at" if isinstance(value, Catalog) else "kinds")
        pictures, *_ = (fields.pop(name, None) for name in ("pictures", "image_model", "vectors"))
        yield from _parts([*fields.values(), *[later] * bool(np.nan_to_num(later).any())])
        yield from _parts([pictures] if pictures else [])
    elif dataclasses.is_dataclass(value):
        yield from _parts([getattr(value, field.name) for field in dataclasses.fields(value)])
    elif isinstance(value, dict | list | tuple):
        for member in value.items() if isinstance(value, dict) else value:
            yield from _parts(member)
    else:
        yield json.dumps(value).encode()
