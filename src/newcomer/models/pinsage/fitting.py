"""A hinge loss that puts two items that one person likes closer than a random pair."""

import numpy as np
from torch import Tensor

from newcomer.core.dataset import Dataset
from newcomer.core.overlay import Overlay
from newcomer.core.scorer import Scorer
from newcomer.models.pinsage.model import PinSage
from newcomer.models.pinsage.scorer import PinSageScorer, features_of
from newcomer.models.sage.learner import Learner
from newcomer.models.sage.scorer import SageNetwork, like_shares
from newcomer.models.sage.walks import Walks, block_of
from newcomer.numeric.vocabulary import Vocabulary
from newcomer.training import losses
from newcomer.training.lesson import Lesson
from newcomer.training.tensors import batch_size, products

_MARGIN = 1.0
# Features are dense, so an attribute value that fewer of the items have is left out.
_SMALLEST_SHARE = 0.005


def fit(settings: PinSage, dataset: Dataset) -> Scorer:
    lesson, catalog = Lesson.of(dataset, settings.seed), dataset.catalog
    rng, likes, items = lesson.rng, lesson.dataset.profiles.likes, np.arange(len(catalog))
    fewest = max(2, int(len(items) * _SMALLEST_SHARE))
    vocabulary = Vocabulary.learn(catalog.attributes, fewest=fewest)
    features = features_of(catalog, vocabulary, items)
    walks = Walks(settings.walks, settings.neighbours, settings.seed)
    neighbours = walks.neighbours(lesson.dataset, items)
    learner = Learner.of(
        settings, features, lambda heads: block_of(heads, neighbours[heads]), rng, identities=True
    )
    everything, shares = block_of(items, neighbours), like_shares(dataset.like_counts())
    fans = np.flatnonzero(likes.lengths >= 2)
    batch = batch_size(settings.batch, len(likes.items))

    def loss() -> Tensor:
        people = rng.choice(fans, batch)
        lengths = likes.lengths[people]
        first = rng.integers(lengths)
        second = (first + rng.integers(1, lengths)) % lengths
        pairs = (likes.items[likes.starts[people] + places] for places in (first, second))
        vectors = learner.vectors(np.concatenate([*pairs, rng.choice(items, batch)]))
        sizes = vectors.square().sum() / batch
        return losses.hinge(*products(*vectors.chunk(3)), _MARGIN) + settings.penalty * sizes

    def scorer() -> Scorer:
        network, vectors = SageNetwork.of(learner.learned(), features, everything)
        return PinSageScorer(network, Overlay(vectors), shares, vocabulary, walks)

    if len(fans):
        lesson.train(settings, learner.parameters, loss, scorer)
    return scorer()
