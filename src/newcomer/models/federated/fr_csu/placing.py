"""A place for the items that no warm client met. The catalog is public, so the server finds it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.stored import Stored
from newcomer.models.content_ridge import MOST_OLD_ITEMS, ContentRidge
from newcomer.models.federated.fr_csu.tables import Tables


class ContentsSay(NamedTuple):
    """How far a recipe believes the ridge from content to rows."""

    penalty: float = 0.3
    # L2 pulls the row of an item with this many events halfway to zero. What the other items
    # predict for it is the better thing to be pulled to.
    shrunk_at: float = 0.0
    # For each column, the share of a predicted difference from the mean that is kept.
    belief: Floats | float = 1.0


@dataclass(frozen=True, eq=False)
class Placing(Stored):
    """`trained` flags the items whose rows clients shaped. Its last entry is for all later ones."""

    ridge: ContentRidge
    trained: Flags

    @classmethod
    def learn(
        cls, catalog: Catalog, tables: Tables, counts: Floats, say: ContentsSay
    ) -> tuple["Placing", Tables]:
        """Also gives the tables with content's say in them."""
        trained = counts > 0 if counts.any() else np.ones(len(counts), bool)
        old = np.random.default_rng(0).permutation(np.flatnonzero(trained))[:MOST_OLD_ITEMS]
        rows = tables.joined()
        ridge, left_out = ContentRidge.learn(catalog, old, rows[old], say.penalty)
        ridge = replace(ridge, duals=ridge.duals * say.belief)
        if counts.any():
            rows[old] += say.shrunk_at / (say.shrunk_at + counts[old, np.newaxis]) * left_out
        rows[~trained] = ridge.predict(catalog, np.flatnonzero(~trained))
        items, history = map(np.ascontiguousarray, np.hsplit(rows, [tables.width]))
        return cls(ridge, np.append(trained, False)), Tables.of(items, history)

    def placed(self, tables: Tables, catalog: Catalog, changed: Ints) -> Tables:
        new = changed[~self.trained.take(changed, mode="clip")]
        return tables.with_rows(new, self.ridge.predict(catalog, new)) if len(new) else tables
