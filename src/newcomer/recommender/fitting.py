"""From data to a recommender."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Protocol, Self, Unpack, runtime_checkable

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.core.fingerprint import fingerprint
from newcomer.core.memory import MemoryEstimate
from newcomer.core.model import Model
from newcomer.core.scale import LIKE
from newcomer.core.scorer import Scorer
from newcomer.core.scratch import pieces
from newcomer.data.options import ReadOptions
from newcomer.data.sources import Source, Sources, as_list
from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text
from newcomer.data.vectors import DEFAULT_IMAGE_MODEL, with_vectors
from newcomer.models.spec import build_model
from newcomer.models.variants import fit_on_products
from newcomer.recommender.checkpoint import FileCheckpointer
from newcomer.recommender.large_jobs import dataset_of
from newcomer.recommender.recommender import Recommender, load
from newcomer.training.run import (
    CPU,
    Checkpointer,
    DeviceModel,
    ProcessGroup,
    Run,
    checked_device,
    joined_group,
)

# The least that a model takes for each event, if it works on all of them at once.
_EVENT_BYTES = 40


@runtime_checkable
class Federated(Protocol):
    """A model whose file holds no user. It decides what is read, and what of that is kept."""

    def read(self, sources: Sources, reading: ReadOptions) -> Dataset: ...

    def published(self, dataset: Dataset) -> Dataset: ...

    def summary(self, scorer: Scorer) -> str:
        """What the fit cost, and whom it protects."""


@runtime_checkable
class Continuable(Protocol):
    """A model whose training can go on from an earlier one."""

    def continuing(self, start_from: Recommender) -> Self:
        """The settings for that."""

    def fit(self, dataset: Dataset, run: Run, start_from: Recommender) -> Scorer: ...


def fit(
    *sources: Source,
    model: str | Model | None = None,
    task: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    settings_file: str | PathLike[str] | None = None,
    start_from: Recommender | str | PathLike[str] | None = None,
    text_model: str | PathLike[str] | None = DEFAULT_TEXT_MODEL,
    image_model: str | PathLike[str] | None = DEFAULT_IMAGE_MODEL,
    fast: bool = False,
    cluster: str | None = None,
    device: str = CPU,
    checkpoint: str | PathLike[str] | None = None,
    distributed: bool = False,
    **reading: Unpack[ReadOptions],
) -> Recommender:
    """Learn from data folders, exports, or what `from_frames` returns.

    `model` is a name, a spec such as `"ginrec:recipe=paper"`, or a `Model`. Without it, the `task`
    ("ranking" or "rating") gets its default. `text_model` is a sentence encoder's name or folder,
    or None, and `image_model` a picture encoder's. GInRec keeps its state in the file `checkpoint`,
    and goes on from there. If `distributed`, every process of a `torch.distributed` group makes
    this call, and gets the model. `start_from` is a model of fr-csu for this one to continue. The
    other arguments are the flags of `newcomer fit`.
    """
    earlier = start_from if isinstance(start_from, Recommender | None) else load(start_from)
    model = model or (earlier.model.name if earlier else None)
    chosen = build_model(
        model, task=task, seed=seed, settings=settings, settings_file=settings_file
    )
    if earlier:
        if not isinstance(chosen, Continuable):
            cure = "Only fr-csu can. Leave out --from."
            raise InputError(f"{chosen.name} cannot continue from an earlier model", cure)
        chosen = chosen.continuing(earlier)
    if fast and "fast" in type(chosen).model_fields:
        chosen = build_model(chosen, settings={"fast": True})
    elif fast:
        warn(f"The model {chosen.name} has no quicker way to be fitted, so fast changes nothing.")
    device = _device_for(chosen, device)
    if distributed and not supports_distributed(chosen):
        cure = "Choose the model ginrec, or run one process."
        raise InputError(f"{chosen.name} cannot be trained by several processes", cure)
    if cluster is not None and not chosen.sharded:
        cure = "Give --model blend, or leave out --cluster."
        raise InputError(f"{chosen.name} cannot be fitted on a cluster", cure)
    if checkpoint is not None and not supports_distributed(chosen):
        warn(f"The model {chosen.name} keeps no checkpoint.")
    federated = chosen if isinstance(chosen, Federated) else None
    train = partial(_fitted, chosen, device=device, checkpoint=checkpoint, distributed=distributed)
    if earlier and isinstance(chosen, Continuable):
        train = partial(chosen.fit, run=Run(device), start_from=earlier)
    with (
        nullcontext(federated.read(sources, reading))
        if federated
        else dataset_of(as_list(sources), reading, cluster)
    ) as dataset:
        check_enough(dataset, chosen)
        dataset = encoded_for(chosen, dataset, text_model, image_model)
        fitted = fit_dataset(chosen, dataset, train)
    if not federated:
        return fitted
    kept = federated.published(dataset)
    return replace(fitted, dataset=replace(kept, fitted_items=len(kept.catalog)))


def encoded_for(
    model: Model,
    dataset: Dataset,
    text_model: str | PathLike[str] | None,
    image_model: str | PathLike[str] | None,
) -> Dataset:
    """With the vectors that the model reads."""
    if model.reads_text and text_model is not None:
        dataset = with_text(dataset, str(text_model))
    return with_vectors(dataset, image_model) if model.reads_pictures else dataset


def fit_dataset(
    model: Model, dataset: Dataset, train: Callable[[Dataset], Scorer] | None = None
) -> Recommender:
    """For data that is read and encoded. `train` stands in for `model.fit`."""
    train = train or model.fit
    # A rating is for one variant, and a federated model's items are those that its clients name.
    by_product = model.task == "ranking" and not isinstance(model, Federated)
    scorer = fit_on_products(dataset, train) if by_product else train(dataset)
    return Recommender(model, replace(dataset, fitted_items=len(dataset.catalog)), scorer)


def supports_distributed(model: Model) -> bool:
    return isinstance(model, DeviceModel) and model.supports_distributed


def _device_for(model: Model, asked: str) -> str:
    device = checked_device(asked)
    if device != CPU and not isinstance(model, DeviceModel):
        warn(f"{model.name} trains on the processor. Only ginrec and federated models use a GPU.")
    return device


def _fitted(
    model: Model,
    dataset: Dataset,
    device: str,
    checkpoint: str | PathLike[str] | None,
    *,
    distributed: bool,
) -> Scorer:
    if not isinstance(model, DeviceModel):
        return model.fit(dataset)

    def job() -> str:
        return fingerprint([model.name, model.model_dump(), dataset, dataset.catalog.encoders()])

    checkpointer = Checkpointer() if checkpoint is None else FileCheckpointer(Path(checkpoint), job)
    with joined_group(device) if distributed else nullcontext(ProcessGroup()) as group:
        if group.size > 1 and not group.agrees_on(job()):
            cure = "Give each the same files and flags."
            raise InputError("the processes differ in their data or settings", cure)
        return model.fit(dataset, Run(device, group, checkpointer))


def check_enough(dataset: Dataset, model: Model) -> None:
    events = dataset.profiles
    if not len(dataset.catalog):
        raise InputError("the data has no items", "Give some interactions, or an items.csv.")
    job = f"fitting {model.name} on this data"
    if not model.sharded:
        cure = "Give --model blend, which need not hold the log, or fit on the latest events."
        MemoryEstimate(_EVENT_BYTES * len(events.items), cure).check(job)
    model.memory(dataset).check(job)
    if model.task == "rating":
        if np.isnan(events.ratings).all():
            cure = (
                "Add a `rating` column, name yours with --column rating=NAME, or leave out --task."
            )
            raise InputError("the data has no ratings to learn to predict from", cure)
    elif not any((some == LIKE).any() for some in pieces(events.opinions)):
        lack = "no likes (see --scale and --liked-from)" if len(events.items) else "no interactions"
        result = "what is known of the items" if model.places_new_items else "nothing"
        warn(f"The data has {lack}, so the lists of {model.name} rest on {result}.")
