"""One fit of the blend, for a log of any size.

The sources are sums over shards of people. The ranker has few weights, so a sample of people is
enough for it. A log that fits in memory is the same fit, with few shards and everyone sampled.
"""

from functools import partial
from importlib import import_module

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Ids
from newcomer.core.cpus import thread_count
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.shards import People, Shards, rejoined, shards_of
from newcomer.core.workers import Workers, current_workers
from newcomer.models.blend.content import ItemFeatures
from newcomer.models.blend.episodes import Past
from newcomer.models.blend.extractor import FeatureExtractor
from newcomer.models.blend.fitted import FittedSources
from newcomer.models.blend.likes import SAMPLED_EVENTS, Likes
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.training import train_ranker
from newcomer.models.live.history import learn_strengths
from newcomer.models.live.whole_log import whole_log
from newcomer.numeric.threads import one_blas_thread


def fit(
    dataset: Dataset, exact_items: int, seed: int, *, fast: bool
) -> tuple[FeatureExtractor, Ranker]:
    """The sources as they stand after all the data, and a ranker for them."""
    workers, catalog = current_workers() or Workers.threads(thread_count()), dataset.catalog
    # The stages have a thread each. SciPy's own BLAS must be loaded for the limit to reach it.
    import_module("scipy.linalg")
    with one_blas_thread():
        people = shards_of(dataset, workers)
        sample = _sample(dataset, people, seed)
        by_kind = learn_strengths(sample.profiles)
        content, likes = workers.together(
            partial(workers.run, ItemFeatures.fit, catalog, sample.profiles),
            partial(people.map, partial(Likes.of_people, by_kind, len(catalog))),
        )
        past, listed = (
            Past(sample, content, by_kind, exact_items, seed),
            np.ones(len(catalog), bool),
        )
        ranker, fitted, (log, ticks) = workers.together(
            partial(train_ranker, past, workers, fast=fast),
            partial(FittedSources.of_shards, likes, content, listed, seed),
            partial(whole_log, people, len(dataset.profiles.items), by_kind, len(catalog)),
        )
    return FeatureExtractor(
        content, fitted, log, catalog.listing_times(), exact_items, ticks
    ), ranker


def _sample(dataset: Dataset, people: Shards[People], seed: int) -> Dataset:
    """Whole histories, of about `SAMPLED_EVENTS` in all."""
    if len(dataset.profiles.items) <= SAMPLED_EVENTS:
        return dataset
    # A robot's history could fill the sample alone.
    lengths = dataset.profiles.lengths.clip(max=SAMPLED_EVENTS // 100)
    order = np.random.default_rng(seed).permutation(len(lengths))
    chosen = np.sort(order[lengths[order].cumsum() <= SAMPLED_EVENTS])
    profiles = rejoined(people.each(partial(_histories, chosen, int(lengths.max()))))
    return Dataset(dataset.catalog, profiles, Ids(tuple(dataset.users.take(chosen))), dataset.scale)


def _histories(chosen: Ints, longest: int, people: People) -> Profiles:
    profiles, own = people.dataset.profiles, chosen - people.first_person
    some = profiles.take(own[(own >= 0) & (own < len(profiles))])
    return some.where(some.ages < longest)
