"""The files of pretrained models: from the Hugging Face Hub the first time, and then from disk."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.errors import InputError, note

_SECONDS_TO_CONNECT = 10
# NumPy has no bfloat16, which is the upper half of a float32.
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def model_file(model: str, name: str) -> Path:
    """A file of a model on the Hub. If it is on this machine, no request is made."""
    import huggingface_hub as hub

    if isinstance(kept := hub.try_to_load_from_cache(model, name), str):
        return Path(kept)
    # One short request first, because a download that cannot work is retried for minutes.
    size = hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=_SECONDS_TO_CONNECT).size
    if megabytes := round((size or 0) / 1e6):
        note(f"Downloading {name} of {model} ({megabytes} MB). This happens once.")
    return Path(hub.hf_hub_download(model, name))


@contextmanager
def loading(what: str, cure: str) -> Iterator[None]:
    """The libraries raise errors of many kinds for a model that is missing or damaged."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")[:160]
        raise InputError(f"{what} cannot be downloaded or loaded ({reason})", cure) from error


class Weights(Mapping[str, Floats]):
    """A safetensors file's weights as float32, each read when it is asked for.

    The safetensors library gives bfloat16 only to PyTorch, and a table's rows only in a range.
    """

    def __init__(self, path: Path) -> None:
        content = np.asarray(np.memmap(path, np.uint8, "r"))
        end_of_header = 8 + int.from_bytes(content[:8].tobytes(), "little")
        header, data = json.loads(content[8:end_of_header].tobytes()), content[end_of_header:]
        self._stored = {
            name: data[slice(*each["data_offsets"])].view(kind).reshape(each["shape"])
            for name, each in header.items()
            if (kind := _STORED_AS.get(each.get("dtype")))
        }

    def __len__(self) -> int:
        return len(self._stored)

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __getitem__(self, name: str) -> Floats:
        return self.rows(name, slice(None))

    def rows(self, name: str, rows: Ints | slice) -> Floats:
        stored = self._stored[name][rows]
        if stored.dtype.kind == "u":
            stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        return np.asarray(stored, np.float32)
