"""What each of the blend's sources adds to NDCG@20, on questions that the ranker has not seen.

python benchmarks/blend_signals.py SOURCE... [--questions N]

The sources are fitted once. For each in turn, the ranker is trained again with its features at
zero. The candidates stay those of all the sources. The test is the last of the held-out people
and, if the data has dates, the last replay.
"""

import argparse
from pathlib import Path

import numpy as np

from newcomer.data.reading import read
from newcomer.data.text import with_text
from newcomer.models.blend.content import ItemFeatures
from newcomer.models.blend.episodes import Past
from newcomer.models.blend.ranker import PRECISION, Ranker, RankingExamples, logits_of
from newcomer.models.blend.schema import FEATURES
from newcomer.models.blend.training import examples_of
from newcomer.models.live.history import learn_strengths

STEPS, DISCOUNTS = 500, 1 / np.log2(np.arange(20) + 2)
# A source's features are those with one of these words in their names.
SOURCES = {
    "fading counts": {"trend"},
    "user knn": {"user", "item"},
    "session knn": {"session", "same"},
    "rules": {"rules", "rule"},
    "period": {"period"},
    "ease": {"ease"},
    "follows": {"follows"},
    "als": {"als", "angle", "predicted"},
    "segments": {"segment", "worth"},
    "attributes, graph": {"attributes", "graph"},
    "text": {"text"},
}


def questions(past: Past, count: int) -> tuple[RankingExamples, dict[str, RankingExamples]]:
    rng = np.random.default_rng(0)
    held_out = [*past.holdouts(count, rng)]
    # Each fold has its own people, and its own sources.
    last_fold = held_out[-1].extractor.fitted.segments.prior
    is_last = [episode.extractor.fitted.segments.prior is last_fold for episode in held_out]
    training = [episode for episode, last in zip(held_out, is_last, strict=True) if not last]
    tests = {"held out": held_out[len(training) :]}
    if past.is_dated:
        training += past.replay(0.5, 0.75, count // 2, rng)
        tests["replay"] = [*past.replay(0.75, 1, count // 2, rng)]
    asked = {name: examples_of(episodes, len(episodes), rng) for name, episodes in tests.items()}
    return examples_of(training, len(training), rng), asked


def ndcg(ranker: Ranker, test: RankingExamples) -> float:
    values = []
    for features, context, gains, size in zip(*test, strict=True):
        logits = logits_of(ranker.weights, features[:, :size] * PRECISION, context)
        best = np.argsort(-logits)[: len(DISCOUNTS)]
        values.append(gains[best] @ DISCOUNTS[: len(best)])
    return float(np.mean(values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE")
    parser.add_argument("--questions", type=int, default=6000)
    given = parser.parse_args()
    data = with_text(read(given.sources))
    past = Past(data, ItemFeatures.fit(data.catalog), learn_strengths(data.profiles), 20_000, 0)
    training, tests = questions(past, given.questions)

    def quality(words: set[str], seed: int = 0) -> np.ndarray:
        kept = np.array([[words.isdisjoint(name.split())] for name in FEATURES])
        train, *test = (e._replace(features=e.features * kept) for e in (training, *tests.values()))
        ranker = Ranker.trained(train, len(data.catalog), STEPS, np.random.default_rng(seed))
        return np.array([ndcg(ranker, each) for each in test])

    whole = quality(set())
    print(f"{'':18}", *(f"{name:>9}" for name in tests))
    print(f"{'another seed':18}", *(f"{gain:+9.1%}" for gain in whole / quality(set(), 1) - 1))
    for name, words in SOURCES.items():
        print(f"{name:18}", *(f"{gain:+9.1%}" for gain in whole / quality(words) - 1), flush=True)


if __name__ == "__main__":
    main()
