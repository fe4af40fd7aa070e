"""What a person's attributes say about their vector."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.ids import MISSING
from newcomer.core.stored import Stored
from newcomer.core.table import Table
from newcomer.numeric.ridge import ridge
from newcomer.numeric.vocabulary import Vocabulary

# A value that fewer people have is left out, which also bounds the size of the ridge.
_FEWEST_PEOPLE, _SMALLEST_SHARE = 2, 0.003


@dataclass(frozen=True, eq=False)
class AttributePrior(Stored):
    """A ridge from attribute values to vectors. Someone with none gets the `mean`."""

    vocabulary: Vocabulary
    weights: Floats
    intercept: Floats
    mean: Floats

    @classmethod
    def learn(cls, people: Table, vectors: Floats) -> "AttributePrior":
        if not people.size:
            zero = np.zeros(vectors.shape[1], np.float32)
            return cls(Vocabulary({}), vectors, zero, zero)
        fewest = max(_FEWEST_PEOPLE, int(people.size * _SMALLEST_SHARE))
        vocabulary = Vocabulary.learn(people, fewest=fewest)
        return cls(vocabulary, *ridge(vocabulary.matrix(people), vectors), vectors.mean(axis=0))

    def predict(self, people: Table) -> Floats:
        """Without a sparse matrix, which takes longer to build than a few people's sums do."""
        sums = np.zeros((people.size, len(self.mean)), self.weights.dtype)
        described = np.zeros((people.size, 1), bool)
        for _, rows, terms in self.vocabulary.find(people):
            known = terms != MISSING
            np.add.at(sums, rows[known], self.weights[terms[known]])
            described[rows[known]] = True
        return np.where(described, sums + self.intercept, self.mean)
