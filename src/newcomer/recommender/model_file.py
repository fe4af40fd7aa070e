"""What a model file holds: the model's settings, the data and the scorer."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from os import PathLike

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.models import registry
from newcomer.recommender.envelope import read_arrays, write_arrays
from newcomer.recommender.packing import Packer, unpack

# The JSON is an array of bytes, because safetensors limits the size of its header.
_CONTENTS = "contents.json"


def write(path: str | PathLike[str], model: Model, dataset: Dataset, scorer: Scorer) -> None:
    packer = Packer()
    contents = {
        "release": version("newcomer"),
        "model": model.name,
        "settings": model.model_dump(mode="json"),
        "dataset": packer.pack(dataset, "dataset"),
        "scorer": packer.pack(scorer, "scorer"),
    }
    text = json.dumps(contents, ensure_ascii=False, separators=(",", ":"))
    encoded = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    write_arrays(path, {_CONTENTS: encoded, **packer.arrays})


def read(path: str | PathLike[str], *, mapped: bool) -> tuple[Model, Dataset, Scorer]:
    arrays = read_arrays(path, mapped=mapped)
    contents = json.loads(arrays[_CONTENTS].tobytes())
    # Finding the model imports its module, which defines its scorer's classes.
    kind = _find_model(contents["model"], path)
    try:
        model = kind.model_validate(contents["settings"])
        return model, unpack(contents["dataset"], arrays), unpack(contents["scorer"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"holds a version of the model {kind.name} that is not the one installed"
        cause += f" (it has {error})" if isinstance(error, KeyError) else ""
        cure = f"Open it with newcomer {contents['release']}, which wrote it, or fit it again."
        raise InputError(cause, cure, path) from error


def _find_model(name: str, path: str | PathLike[str]) -> type[Model]:
    """A registered model, or else one that the running program has defined."""
    if name in registry.BUILT_IN or name in registry.names():
        return registry.find(name)
    if own := [
        kind for kind in _with_descendants(Model.__subclasses__()) if vars(kind).get("name") == name
    ]:
        return own[-1]
    cure = "Upgrade newcomer, install the package that has this model, or import its class first."
    raise InputError(f"holds the model {name!r}, which is not installed", cure, path)


def _with_descendants(kinds: list[type[Model]]) -> Iterator[type[Model]]:
    for kind in kinds:
        yield kind
        yield from _with_descendants(kind.__subclasses__())
