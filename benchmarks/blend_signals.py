"""What each of the blend's signals adds, for people and items that it never saw.

python benchmarks/blend_signals.py SOURCE... [--fast] [--also ginrec]

The signals are fitted once. For each in turn, the ranker is taught again with its inputs at zero.
"""

import argparse
from pathlib import Path

import numpy as np

from newcomer import Profiles
from newcomer.data.reading import read
from newcomer.data.text import with_text
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import EvaluationConfig, Group
from newcomer.models.blend.columns import Columns
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.fitting import Study
from newcomer.models.blend.panel import Panel
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.shortlist import shortlist
from newcomer.models.blend.signals.registry import FAST, SOURCES
from newcomer.models.blend.teaching import seconded, taught
from newcomer.training.metrics import hits, ndcg

K, SHORTLIST, MOST_PEOPLE, STEPS = 20, 200, 1000, 700
GROUPS = {
    "old items": ("new-users-1", "new-users-5", "new-users-80%"),
    "new items": ("new-items",),
}


class Exam:
    """A group's shortlists from all the signals, kept so that each ranker need only order them."""

    def __init__(self, panel: Panel, group: Group) -> None:
        people = np.arange(min(len(group), MOST_PEOPLE))
        self.wanted, parts = group.wanted.take(people), []
        for rows in panel.batches(len(people)):
            shown = group.shown.take(rows)
            hearing = panel.hear(shown)
            rough = hearing.rough()
            rough[shown.people, shown.items] = -np.inf
            offered = group.items if group.arrivals else group.items[panel.placed[group.items]]
            items = offered[shortlist(rough[:, offered], panel.placed[offered], SHORTLIST)]
            parts.append((items, hearing.features(items), hearing.context))
        self.items, self.features, self.context = map(np.concatenate, zip(*parts, strict=True))

    def ndcg(self, ranker: Ranker, heard: np.ndarray) -> float:
        order = np.argsort(-ranker(self.features * heard, self.context))[:, :K]
        found = hits(np.take_along_axis(self.items, order, 1), self.wanted)
        return ndcg(found, self.wanted.lengths, K).mean()


def inputs_by_signal(panel: Panel) -> dict[str, set[str]]:
    evidence, inputs = Evidence(Profiles.liking([[]]), Columns(panel.item_count)), {}
    for name, signal in panel.signals.items():
        evidence.said.update(values := signal.values(evidence))
        inputs[name] = {*values, *signal.traits()}
    return inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE")
    parser.add_argument("--fast", action="store_true", help="leave out the slow signals")
    parser.add_argument("--also", nargs="+", default=[], help="signals to add")
    given = parser.parse_args()
    (split,) = make_splits(with_text(read(given.sources)), EvaluationConfig())
    study = Study([*(FAST if given.fast else SOURCES), *given.also], split.train, 0)
    lessons, layout = study.rehearsals(), study.panel.layout
    panel, groups = study.panel.updated(*split.arrivals()), {g.name: g for g in split.groups}
    exams = {kind: [Exam(panel, groups[name]) for name in names] for kind, names in GROUPS.items()}

    def quality(silenced: set[str], seed: int = 0) -> np.ndarray:
        rng = np.random.default_rng(seed)
        heard = np.array([name not in silenced for name in layout.names])
        slow = np.isin(layout.names, [signal.name for signal in study.slow.values()])
        ranker = taught(Ranker.fixed(layout, rng), layout, lessons, STEPS, rng, slow | ~heard)
        if (slow & heard).any():
            ranker = seconded(ranker, lessons, slow & heard)
        return np.array([np.mean([e.ndcg(ranker, heard) for e in kind]) for kind in exams.values()])

    whole = quality(set())
    print(f"{'':14}", *(f"{kind:>10}" for kind in GROUPS))
    print(f"{'NDCG@20':14}", *(f"{value:10.4f}" for value in whole))
    print(f"{'another seed':14}", *(f"{gain:+10.1%}" for gain in whole / quality(set(), 1) - 1))
    for name, inputs in inputs_by_signal(panel).items():
        print(f"{name:14}", *(f"{gain:+10.1%}" for gain in whole / quality(inputs) - 1), flush=True)


if __name__ == "__main__":
    main()
