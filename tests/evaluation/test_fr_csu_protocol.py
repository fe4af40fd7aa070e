from dataclasses import dataclass

import ir_measures
import numpy as np
import pytest

from newcomer.core.scorer import Scorer
from newcomer.evaluation.measures import measure
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import EvaluationConfig
from planted import planted

DATA = planted(users=60, items=200, likes=10, rated=True)
CONFIG = EvaluationConfig(protocol="fr-csu", k=(10, 50))


@dataclass(frozen=True, eq=False)
class Fixed(Scorer):
    values: np.ndarray

    def score(self, profiles, items):
        return np.tile(self.values[items], (len(profiles), 1))


def rows(profiles):
    return np.split(profiles.items, profiles.starts[1:-1])


@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_cold_users_know_a_fifth_of_every_rating_and_bring_unseen_items(task):
    (split,) = make_splits(DATA, EvaluationConfig(protocol="fr-csu", task=task))
    (group,), warm_items = split.groups, len(split.train.catalog)
    assert (len(split.train.users), len(group), warm_items) == (50, 10, 150)
    assert not set(split.train.users) & set(group.users)
    assert (group.shown.lengths.tolist(), group.wanted.lengths.tolist()) == ([4] * 10, [16] * 10)
    assert split.train.profiles.items.max() < warm_items
    assert min(group.shown.items.max(), group.wanted.items.max()) >= warm_items
    assert (group.shown.opinions == 1).all() == (task == "ranking")


def test_sampled_figures_are_those_of_ir_measures_among_99_unseen_items():
    (split,) = make_splits(DATA, CONFIG)
    (group,), values = split.groups, np.random.default_rng(0).random(200)
    qrels, scored = {}, {}
    parts = zip(*map(rows, (group.shown, group.wanted, group.negatives)), strict=True)
    for person, (shown, wanted, negatives) in enumerate(parts):
        assert len(set(negatives) - set(shown) - set(wanted)) == 99
        for item in wanted:
            qrels[f"{person} {item}"] = {str(item): 1}
            scored[f"{person} {item}"] = {str(i): float(values[i]) for i in (item, *negatives)}
    ours = measure(Fixed(values), group, CONFIG).estimates
    for name, theirs in (("hit_rate@10", ir_measures.R @ 10), ("ndcg@50", ir_measures.nDCG @ 50)):
        expected = theirs.calc_aggregate(qrels, scored)
        assert ours[f"sampled-{name} (unreliable)"].value == pytest.approx(expected)


def test_equal_scores_win_no_sampled_hit():
    (split,) = make_splits(DATA, CONFIG)
    ours = measure(Fixed(np.zeros(200)), split.groups[0], CONFIG).estimates
    assert ours["sampled-hit_rate@10 (unreliable)"].value == 0
