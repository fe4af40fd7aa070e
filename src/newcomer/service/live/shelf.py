"""The model with the store's items in it, as `add` would have them."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from newcomer.core.errors import collected_warnings
from newcomer.recommender.recommender import Recommender
from newcomer.service.live.edit import Edit
from newcomer.service.live.encoder import Encoder
from newcomer.service.store.changes import Description
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Entry

log = logging.getLogger(__name__)


class Shelf:
    """The `recommender` is replaced whole, so no list waits for a change or sees half of it."""

    def __init__(self, recommender: Recommender, encoder: Encoder) -> None:
        self.recommender, self._encoder = recommender, encoder

    def apply(self, entries: Sequence[Entry]) -> None:
        listings = [change for *_, change in entries if isinstance(change, Description)]
        vectors = {key: vector for each in listings for key, vector in each.vectors.items()}
        old = self.recommender
        # Whoever sent the items has had the warnings.
        with collected_warnings():
            edit = Edit.of(old.dataset.catalog, {each.name: each.given for each in listings})
            try:
                vectors |= edit.encoded(self._encoder, vectors)
            except UnavailableError as error:
                log.warning("items are placed without their text", extra={"cause": str(error)})
            dataset = replace(old.dataset, catalog=replace(edit.after, text=edit.text(vectors)))
            scorer = old.scorer.updated(dataset, edit.changed) if len(edit.changed) else old.scorer
        self.recommender = warmed(Recommender(old.model, dataset, scorer))


def warmed(recommender: Recommender) -> Recommender:
    """With the work done that the first list would have to do."""
    recommender.recommend(liked=recommender.dataset.catalog.items[0])
    return recommender
