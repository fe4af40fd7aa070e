"""The files of pretrained models: from the Hugging Face Hub the first time, and then from disk."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from newcomer.core.arrays import Floats, Ints
from newcomer.core.errors import InputError, note

_SECONDS_TO_CONNECT = 10


def model_file(model: str, name: str) -> Path:
    """A file of a model on the Hub. If it is on this machine, no request is made."""
    import huggingface_hub as hub

    if kept := kept_file(model, name):
        return kept
    if megabytes := round(size_on_hub(model, name) / 1e6):
        note(f"Downloading {name} of {model} ({megabytes} MB). This happens once.")
    return Path(hub.hf_hub_download(model, name))


def kept_file(model: str, name: str) -> Path | None:
    import huggingface_hub as hub

    return Path(kept) if isinstance(kept := hub.try_to_load_from_cache(model, name), str) else None


def size_on_hub(model: str, name: str) -> int:
    """One short request. Make it first: a download that cannot work is retried for minutes."""
    import huggingface_hub as hub

    url = hub.hf_hub_url(model, name)
    return hub.get_hf_file_metadata(url, timeout=_SECONDS_TO_CONNECT).size or 0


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

    The file is not kept open, or all that was read of it would stay in the process's memory.
    """

    def __init__(self, path: Path) -> None:
        self._open = partial(safe_open, path, "numpy")
        with self._open() as file:
            self._names: list[str] = file.keys()

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, name: str) -> Floats:
        if name not in self._names:
            raise KeyError(name)
        with self._open() as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def rows(self, name: str, rows: Ints) -> Floats:
        distinct, positions = np.unique(rows, return_inverse=True)
        with self._open() as file:
            table = file.get_slice(name)
            found = np.concatenate([table[row : row + 1] for row in distinct.tolist()], dtype="f4")
        return np.asarray(found[positions])
