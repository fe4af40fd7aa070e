"""What PinSAGE reads of an item, in training and when one is added."""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.scorer import Scorer
from newcomer.models.sage.scorer import SageScorer
from newcomer.models.sage.walks import Walks, block_of
from newcomer.numeric.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class PinSageScorer(SageScorer):
    vocabulary: Vocabulary
    walks: Walks

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        network, vectors = self.network.refreshed(
            features_of(dataset.catalog, self.vocabulary, changed),
            block_of(changed, self.walks.neighbours(dataset, changed)),
        )
        return replace(self, network=network, vectors=self.vectors.with_rows(changed, vectors))


def features_of(catalog: Catalog, vocabulary: Vocabulary, items: Ints) -> Floats:
    """Each item's attribute values, and its sentence vector."""
    values = vocabulary.matrix(catalog.attributes.take(items)).toarray()
    text = [] if catalog.text is None else [catalog.text.items[items]]
    return np.hstack([values, *text], dtype=np.float32)
