"""What a model file holds: the model's settings, the data and the scorer."""

from collections.abc import Callable
from importlib.metadata import version
from os import PathLike

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, note
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.storage.migrations import blend, format_1
from newcomer.storage.packing import Packer, embed_json, extract_json, unpack
from newcomer.storage.tensor_file import read_arrays, write_arrays


def write(path: str | PathLike[str], model: Model, dataset: Dataset, scorer: Scorer) -> None:
    packer = Packer(narrows=True)
    contents = {
        "release": version("newcomer"),
        "model": model.name,
        "settings": model.model_dump(mode="json"),
        "dataset": packer.pack(dataset, "dataset"),
        "scorer": packer.pack(scorer, "scorer"),
    }
    write_arrays(path, embed_json(contents, packer.arrays))


def read(
    path: str | PathLike[str], find_model: Callable[[str], type[Model] | None]
) -> tuple[Model, Dataset, Scorer]:
    file_format, arrays = read_arrays(path)
    contents, _ = extract_json(arrays)
    # Finding another package's model imports its module, which defines its scorer's classes.
    if (kind := find_model(name := contents["model"])) is None:
        cure = "Upgrade newcomer, install the package that has it, or import its class first."
        raise InputError(f"holds the model {name!r}, which is not installed", cure, path)
    try:
        if blend.is_first(contents):
            contents = blend.without_scorer(contents)
        if file_format == 1:
            contents = format_1.model_contents(contents)
        model = kind.model_validate(contents["settings"])
        dataset, scorer = unpack(contents["dataset"], arrays), unpack(contents["scorer"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"holds a version of the model {name} that is not the one installed"
        cause += f" (it has {error})" if isinstance(error, KeyError) else ""
        cure = f"Open it with newcomer {contents['release']}, which wrote it, or fit it again."
        raise InputError(cause, cure, path) from error
    if scorer is None:
        note(
            f"{path} holds an earlier blend, which is now fitted again from the data in the file. "
            "To spare this wait next time, save it: newcomer.load(FILE).save(FILE), in Python."
        )
        scorer = model.fit(dataset)
    return model, dataset, scorer
