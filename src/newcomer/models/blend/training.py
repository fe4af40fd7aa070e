"""From episodes to the ranker's examples, through the code that serves."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from newcomer.core.arrays import Floats, Mask
from newcomer.core.progress import progress
from newcomer.core.scale import LIKE
from newcomer.core.scratch import Kept, keep
from newcomer.core.workers import Workers
from newcomer.models.blend.candidates import candidates
from newcomer.models.blend.episodes import Episode, Past
from newcomer.models.blend.likes import LIST_LENGTH
from newcomer.models.blend.ranker import Ranker, RankingExamples
from newcomer.models.blend.schema import CONTEXT, FEATURES
from newcomer.models.live.history import History

# With fewer people who have two likes, nothing is trained.
_FEWEST_PEOPLE = 60
_QUESTIONS, _LIKES_A_QUESTION = (600, 20_000), 2
_WIDTH, _LISTS_A_STEP, _FEWEST_STEPS = 112, 10, 100
# How often an episode also gives a list among new items, under a filter, and with repeats.
_AMONG_NEW, _FILTERED, _PASSING, _REPEATING = 0.6, 0.1, 0.1, 0.3
_IDEAL = np.cumsum(1 / np.log2(np.arange(LIST_LENGTH) + 2))


def train_ranker(past: Past, workers: Workers, *, fast: bool) -> Ranker:
    if len(past.learners) < _FEWEST_PEOPLE:
        return Ranker.untrained()
    likes = int(past.dataset.profiles.likes.lengths[past.learners].sum())
    count = int(np.clip(likes // _LIKES_A_QUESTION, *_QUESTIONS)) // (4 if fast else 1)
    # The longest part comes first. Most of the work holds the GIL, so threads would gain nothing.
    parts = sorted(past.parts(count), key=lambda part: -part[1])
    rng, *others = np.random.default_rng(past.seed).spawn(1 + len(parts))
    jobs = [(*part, each) for part, each in zip(parts, others, strict=True)]
    task = partial(_kept_examples, workers.folder)
    found = (
        map(partial(workers.run, task), jobs) if workers.are_threads else workers.map(task, jobs)
    )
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

    def widened(array: Floats) -> Floats:
        more = width - array.shape[-1]
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, more)]) if more else array

    wide = [p._replace(features=widened(p.features), gains=widened(p.gains)) for p in parts]
    return RankingExamples._make(map(np.concatenate, zip(*wide, strict=True)))


def examples_of(
    episodes: Iterable[Episode], count: int, rng: np.random.Generator
) -> RankingExamples:
    """`count` is about how many episodes there are."""
    room, found = 2 * count, 0
    features = np.zeros((room, len(FEATURES), _WIDTH), np.float16)
    context, gains = np.zeros((room, len(CONTEXT)), "f4"), np.zeros((room, _WIDTH), "f4")
    sizes = np.zeros(room, np.int32)
    with progress("Replaying the past", count, "question") as bar:
        for episode in episodes:
            extractor, profile = episode.extractor, episode.person
            history = History.of(profile, 0, extractor.log.by_kind)
            person = extractor.person(
                history, extractor.fitted.segments.leanings(profile.attributes)[0]
            )
            for allowed, wants in _lists(episode, history, rng):
                items = candidates(person.retrieval, allowed, extractor.fitted.liked, _WIDTH)
                if found < room and wants[items].any():
                    total = min(int(np.count_nonzero(wants * allowed)), LIST_LENGTH)
                    features[found, :, : len(items)] = extractor.extract(person, items)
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
