"""From data to a recommender."""

from collections.abc import Mapping
from os import PathLike
from typing import Unpack

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.core.model import Model
from newcomer.core.scale import LIKE
from newcomer.data.doubts import fees_in_words, likely_fees
from newcomer.data.notes import note
from newcomer.data.options import Reading
from newcomer.data.reading import read
from newcomer.data.sources import Source
from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text
from newcomer.models.spec import choose
from newcomer.recommender.anonymity import by_item_id, without_people
from newcomer.recommender.recommender import Recommender


def fit(
    *sources: Source,
    model: str | Model | None = None,
    task: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    settings_file: str | PathLike[str] | None = None,
    text_model: str | PathLike[str] | None = DEFAULT_TEXT_MODEL,
    fast: bool = False,
    **reading: Unpack[Reading],
) -> Recommender:
    """Learn from data folders, exports, or what `from_frames` returns.

    `model` is a name, a spec such as `"ginrec:recipe=paper"`, or a `Model`. Without it, the `task`
    ("ranking" or "rating") gets its default. `text_model` is a sentence encoder's name or folder,
    or None. The other arguments are the flags of `newcomer fit`.
    """
    chosen = choose(model, task=task, seed=seed, settings=settings, settings_file=settings_file)
    if fast and "fast" in type(chosen).model_fields:
        chosen = choose(chosen, settings={"fast": True})
    elif fast:
        warn(f"The model {chosen.name} has no slow signals to leave out, so fast changes nothing.")
    dataset = read(sources, **reading)
    check_enough(dataset, chosen)
    if fees := likely_fees(dataset):
        note(fees_in_words(dataset, fees))
    if chosen.reads_text and text_model is not None:
        dataset = with_text(dataset, str(text_model))
    if not chosen.federated:
        return Recommender(chosen, dataset, chosen.fit(dataset))
    dataset = by_item_id(dataset)
    return Recommender(chosen, without_people(dataset), chosen.fit(dataset))


def check_enough(dataset: Dataset, model: Model) -> None:
    events = dataset.profiles
    if not len(dataset.catalog):
        raise InputError("the data has no items", "Give some interactions, or an items.csv.")
    if model.task == "rating":
        if np.isnan(events.ratings).all():
            cure = (
                "Add a `rating` column, name yours with --column rating=NAME, or leave out --task."
            )
            raise InputError("the data has no ratings to learn to predict from", cure)
    elif not (events.opinions == LIKE).any():
        lack = "no likes (see --scale and --liked-from)" if len(events.items) else "no interactions"
        result = "what is known of the items" if model.places_new_items else "nothing"
        warn(f"The data has {lack}, so the lists of {model.name} rest on {result}.")
