"""A model that a run continues from, with other users and another catalogue."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING, Catalog, Ids
from newcomer.core.errors import InputError, some_of
from newcomer.core.fingerprint import fingerprint
from newcomer.federated.models.base import FederatedModel
from newcomer.federated.models.fr_csu.cold import ColdClient, FromRatings
from newcomer.federated.models.fr_csu.download import (
    ITEM_TABLES,
    ItemTables,
    NewItemRidge,
    RidgeSettings,
)
from newcomer.federated.models.spending import NOTHING_SPENT, Spending

if TYPE_CHECKING:
    from newcomer.recommender.recommender import Recommender

_AFRESH = "leave out --from, to train afresh."


@dataclass(frozen=True, eq=False)
class EarlierModel:
    """`items` are those of its training. One that was added later is as new as any other."""

    settings: FederatedModel
    client: ColdClient
    items: Ids

    @classmethod
    def of(cls, earlier: "Recommender") -> "EarlierModel":
        model, client = earlier.model, earlier.scorer
        if not (isinstance(model, FederatedModel) and isinstance(client, ColdClient)):
            cure = f"Give a model file of fr-csu, or {_AFRESH}"
            raise InputError(f"a run cannot continue from a model of {model.name}", cure)
        if model.model_dump()["sends"] == "user":
            cure = f"It has no P to go on from, so {_AFRESH}"
            raise InputError("a run cannot continue from a model with sends=user", cure)
        items = earlier.dataset.catalog.items.names[: len(client.tables.items.base)]
        return cls(model, client, Ids(items))

    @property
    def spending(self) -> Spending | None:
        """None if no budget holds for it."""
        if self.settings.epsilon is None:
            return None
        return self.client.spending or NOTHING_SPENT.after_federation("", self.settings.epsilon)

    @property
    def fingerprint(self) -> str:
        return fingerprint([self.items, self.client.tables, self.spending])

    def budget(self) -> Spending:
        """For a run that is to claim an ε."""
        if not (spending := self.spending):
            cause = "the earlier model has no privacy budget, so none holds for what follows"
            raise InputError(cause, f"Leave out epsilon, or {_AFRESH}")
        return spending

    @property
    def trained(self) -> Mask:
        assert self.client.placing
        return self.client.placing.trained[:-1]

    def fixed_settings(self) -> dict[str, object]:
        """Those that give the parameters their shapes and their meaning."""
        given, width = self.settings.model_dump(), self.client.prototype.layers[-1].shape[1]
        fixed = {name: given[name] for name in ("task", "recipe", "sends")}
        if isinstance(self.client.local, FromRatings):
            return fixed | {"width": width - 2}  # Less the two biases.
        if given["recipe"] == "paper":
            return fixed | {"width": width}
        return fixed | {"width": width, "factors": self.client.tables.width - width}

    def rows_in(self, catalog: Catalog) -> Ints:
        """Each item's row in the earlier tables, or MISSING if it was not trained there."""
        rows = self.items.find(catalog.items)
        rows = np.where(self.trained[rows], rows, MISSING)
        if (rows == MISSING).all():
            cause = f"the catalogue has none of the earlier model's items {some_of([*self.items])}"
            raise InputError(cause, f"Use the same item ids, or {_AFRESH}")
        return rows

    def for_catalog(self, parameters: dict[str, Floats], catalog: Catalog) -> dict[str, Floats]:
        """Items keep their rows by id, and a new one starts where its content places it."""
        names, rows = [name for name in ITEM_TABLES if name in parameters], self.rows_in(catalog)
        kept = ItemTables.of(np.hstack([parameters[name] for name in names])[rows])
        is_known = (rows != MISSING).astype(np.float32)
        _, placed = NewItemRidge.learn(catalog, kept, is_known, RidgeSettings())
        ends = np.cumsum([parameters[name].shape[1] for name in names])
        return parameters | dict(zip(names, np.hsplit(placed.items.base, ends), strict=False))
