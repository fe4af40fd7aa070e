"""Equations 7 and 8: a cold client joins what it learned itself to what it downloaded."""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.models.federated.fr_csu.local import Fitted, LocalModel
from newcomer.models.federated.fr_csu.placing import Placing
from newcomer.models.federated.fr_csu.prototype import Prototype
from newcomer.models.federated.fr_csu.tables import Tables
from newcomer.models.federated.layers import dot
from newcomer.models.federated.scorer import FederatedScorer
from newcomer.numeric.ridge import ridge_stack


@dataclass(frozen=True, eq=False)
class ColdClient(FederatedScorer):
    """Algorithm 1, lines 11 to 15. It has no way to send anything."""

    tables: Tables
    prototype: Prototype
    local: LocalModel
    placing: Placing | None
    gamma: float = 1.0
    uses_mapping: bool = True
    uses_prototype: bool = True

    def predict(self, events: Profiles, items: Ints) -> Floats:
        """Equation 8: f2(uᵀV, γ·f1(P(attributes), M(V))). All of it is linear in an item's row."""
        prototype = self.prototype(events.attributes) if self.uses_prototype else None
        own = self.local.fit(self.feedback, events, self.tables, prototype, self.gamma)
        slope = self._mapped(own) if self.uses_mapping else own.slope
        of_local, of_transferred, bias = own.f2.T[..., np.newaxis]
        queries = of_local * own.user + of_transferred * self.gamma * slope
        levels = bias + of_transferred * self.gamma * own.offset[:, np.newaxis]
        scores: Floats = self.tables.items.dot(queries.astype(np.float32), items) + levels
        return scores

    def without_placing(self) -> "ColdClient":
        return replace(self, placing=None)

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        assert self.placing
        return replace(self, tables=self.placing.placed(self.tables, dataset.catalog, changed))

    def _mapped(self, own: Fitted) -> Floats:
        """Equation 7: M is the ridge from the downloaded rows to the client's own.

        f1 reads M(v) along its slope alone, so that is the only direction in which M is solved.
        """
        identity, penalty = self.local.mapping_prior()
        unexplained = dot(own.table - identity * own.downloaded, own.slope[:, np.newaxis])
        return identity * own.slope + ridge_stack(own.downloaded, unexplained[..., 0], penalty)
