"""From episodes to the ranker's examples, through the code that serves."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newcomer.core.arrays import Floats, Mask
from newcomer.core.progress import progress
from newcomer.core.scale import LIKE
from newcomer.core.scratch import Kept, keep
from newcomer.core.workers import Workers
from newcomer.models.blend.candidates import candidates, person_votes
from newcomer.models.blend.episodes import Episode, Past
from newcomer.models.blend.features import extract
from newcomer.models.blend.likes import LIST_LENGTH
from newcomer.models.blend.ranker import PRECISION, Ranker, RankingExamples
from newcomer.models.blend.schema import CONTEXT, FEATURES
from newcomer.models.live.history import History

# With fewer people who have two likes, nothing is trained.
_FEWEST_PEOPLE = 60
_QUESTIONS, _LIKES_A_QUESTION = (600, 20_000), 2
_WIDTH, _LISTS_A_STEP, _FEWEST_STEPS = 112, 10, 100
# How often an episode also gives a list among new items, under a filter, and with repeats.
_AMONG_NEW, _FILTERED, _PASSING, _REPEATING = 0.6, 0.1, 0.1, 0.3
_LARGEST = np.iinfo(np.int16).max
_IDEAL = np.cumsum(1 / np.log2(np.arange(LIST_LENGTH) + 2))


def train_ranker(past: Past, workers: Workers, *, fast: bool) -> Ranker:
    if len(past.learners) < _FEWEST_PEOPLE:
        return Ranker.untrained()
    likes = int(past.dataset.profiles.likes.lengths[past.learners].sum())
    count = int(np.clip(likes // _LIKES_A_QUESTION, *_QUESTIONS)) // (4 if fast else 1)
    # The longest part comes first.
    parts = sorted(past.parts(count), key=lambda part: -part[1])
    rng, *others = np.random.default_rng(past.seed).spawn(1 + len(parts))
    jobs = [(*part, each) for part, each in zip(parts, others, strict=True)]
    found = workers.map(partial(_kept_examples, workers.folder), jobs)
    return workers.run(_trained, [*found], len(past.content), rng)


def _kept_examples(
    folder: Path | None, job: tuple[Callable[..., Iterator[Episode]], int, np.random.Generator]
) -> Kept[RankingExamples]:
    episodes, count, rng = job
    return keep(examples_of(episodes(count, rng), count, rng), folder)


def _trained(
    parts: list[Kept[RankingExamples]], item_count: int, rng: np.random.Generator
) -> Ranker:
    examples = _joined([part.get() for part in parts])
    if not (lists := len(examples.sizes)):
        return Ranker.untrained()
    return Ranker.trained(examples, item_count, max(lists // _LISTS_A_STEP, _FEWEST_STEPS), rng)


def _joined(parts: list[RankingExamples]) -> RankingExamples:
    """A part whose lists are all short has fewer places."""
    width = max(part.gains.shape[1] for part in parts)

    def widened(array: NDArray[Any]) -> NDArray[Any]:
        more = width - array.shape[-1]
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, more)]) if more else array

    wide = [p._replace(features=widened(p.features), gains=widened(p.gains)) for p in parts]
    return RankingExamples._make(map(np.concatenate, zip(*wide, strict=True)))


def examples_of(
    episodes: Iterable[Episode], count: int, rng: np.random.Generator
) -> RankingExamples:
    """`count` is about how many episodes there are."""
    room, found = 2 * count, 0
    features = np.zeros((room, len(FEATURES), _WIDTH), np.int16)
    context, gains = np.zeros((room, len(CONTEXT)), "f4"), np.zeros((room, _WIDTH), "f4")
    sizes = np.zeros(room, np.int32)
    with progress("Replaying the past", count, "question") as bar:
        for episode in episodes:
            sources = episode.extractor.sources
            events, segment_weights = episode.extractor.evidence(episode.person)
            person = person_votes(sources, events, 0, segment_weights[0])
            for allowed, wants in _lists(episode, person.history, rng):
                items = candidates(person.retrieval, allowed, sources.fitted.liked, _WIDTH)
                if found < room and wants[items].any():
                    total = min(int(np.count_nonzero(wants * allowed)), LIST_LENGTH)
                    extracted = extract(sources, person, items) / PRECISION
                    features[found, :, : len(items)] = extracted.clip(-_LARGEST, _LARGEST)
                    gains[found, : len(items)] = wants[items] / _IDEAL[total - 1]
                    context[found], sizes[found], found = person.context, len(items), found + 1
            bar.update()
    width = sizes.max()
    return RankingExamples(
        features[:found, :, :width], context[:found], gains[:found, :width], sizes[:found]
    )


def _lists(
    episode: Episode, history: History, rng: np.random.Generator
) -> Iterator[tuple[Mask, Floats]]:
    """The items that a list may hold, and how much each is wanted."""
    person, offered, fitted = episode.person, episode.offered, episode.extractor.fitted
    wants = np.zeros(len(offered), np.float32)
    np.maximum.at(wants, episode.wanted, episode.strengths.clip(max=1))
    unseen, by_kind = offered.copy(), episode.extractor.log.by_kind
    unseen[person.items[(by_kind[person.kinds] == 1) | (person.opinions != LIKE)]] = False
    lists = [unseen]
    if rng.random() < _AMONG_NEW:
        lists.append(unseen & ~fitted.listed)
    if rng.random() < _FILTERED:
        lists.append(unseen & (rng.random(len(unseen)) < _PASSING))
    if rng.random() < _REPEATING and wants[history.items].any():
        lists.append(offered)
    return ((allowed, wants) for allowed in lists if allowed[episode.wanted].any())
