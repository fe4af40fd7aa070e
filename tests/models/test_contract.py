"""What every registered model promises, as far as it says it can."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from newcomer.core.catalog import Ids, Table
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.models import registry
from newcomer.numeric.topk import rank
from newcomer.recommender.recommender import Recommender
from newcomer.training.run import GradientModel
from planted import CLUSTERS, cluster_of, planted, planted_catalog

ITEMS = np.arange(60)
DATA = planted(items=len(ITEMS), rated=True)
VISITORS = planted(users=20, items=len(ITEMS), likes=4, rated=True, seed=1).profiles
VISITORS = replace(VISITORS, attributes=Table(len(VISITORS)))
STRANGERS = DATA.profiles.where(DATA.profiles.items < 0)
GROWN = replace(DATA, catalog=planted_catalog(len(ITEMS) + CLUSTERS))
NEW = np.arange(len(ITEMS), len(GROWN.catalog))


def settings_of(name, task, **more):
    kind = registry.find(name)
    brief = {"steps": 150} if issubclass(kind, GradientModel) else {}
    brief |= {"rounds": 60, "epsilon": None} if kind.federated else {}
    return kind(task=task, **(brief | more))


def every(able=lambda model: True):
    models = [(name, task) for name in registry.BUILT_IN for task in registry.find(name).tasks]
    chosen = [pair for pair in models if able(registry.find(pair[0]))]
    return pytest.mark.parametrize(("name", "task"), chosen)


@cache
def fitted(name, task):
    return settings_of(name, task).fit(DATA)


def share_in_own_cluster(scorer, profiles, items, k):
    lists, _ = rank(scorer, profiles, items, k)
    return np.mean(cluster_of(lists) == cluster_of(range(len(profiles)))[:, np.newaxis])


@every(lambda model: model.personal)
def test_a_history_finds_its_cluster(name, task):
    assert share_in_own_cluster(fitted(name, task), VISITORS, ITEMS, k=5) > 0.9


@every(lambda model: model.reads_user_attributes)
def test_attributes_alone_find_their_cluster(name, task):
    assert share_in_own_cluster(fitted(name, task), STRANGERS, ITEMS, k=5) > 0.9


@every(lambda model: model.places_new_items)
def test_a_new_item_finds_its_cluster(name, task):
    scorer = fitted(name, task).updated(GROWN, NEW)
    people = VISITORS if registry.find(name).personal else STRANGERS
    assert share_in_own_cluster(scorer, people, NEW, k=1) > 0.9


@every(lambda model: not model.places_new_items)
def test_a_new_item_that_cannot_be_placed_is_last(name, task):
    scorer = fitted(name, task).updated(GROWN, NEW)
    if task == "ranking":
        worst_old = scorer.score(VISITORS, ITEMS).min(axis=1)
        assert (scorer.score(VISITORS, NEW).max(axis=1) <= worst_old).all()
    else:
        assert ((scorer.score(VISITORS, NEW) >= 1) & (scorer.score(VISITORS, NEW) <= 5)).all()


@every()
def test_a_score_depends_on_no_other_person_or_candidate(name, task):
    scorer, some = fitted(name, task), np.array([41, 3, 17])
    together = scorer.score(VISITORS, ITEMS)
    for person in (0, 7):
        alone = scorer.score(VISITORS.take(np.array([person])), some)
        np.testing.assert_allclose(alone[0], together[person, some], rtol=1e-3, atol=1e-4)


@every()
def test_the_same_seed_gives_the_same_scores(name, task):
    again = settings_of(name, task).fit(DATA)
    assert np.array_equal(again.score(VISITORS, ITEMS), fitted(name, task).score(VISITORS, ITEMS))


@every()
def test_adding_items_changes_no_old_score(name, task):
    before = fitted(name, task).score(VISITORS, ITEMS)
    grown = fitted(name, task).updated(GROWN, NEW)
    after = grown.score(VISITORS, np.arange(len(GROWN.catalog)))
    np.testing.assert_allclose(after[:, ITEMS], before, rtol=1e-5, atol=1e-5)
    assert np.array_equal(fitted(name, task).score(VISITORS, ITEMS), before)


@every()
def test_scores_are_finite_for_a_stranger_and_for_a_fan_of_a_new_item(name, task):
    scorer, everything = fitted(name, task).updated(GROWN, NEW), np.arange(len(GROWN.catalog))
    scores = scorer.score(Profiles.liking([[], NEW[:1]]), everything)
    assert scores.shape == (2, len(everything))
    assert np.isfinite(scores).all()
    assert np.isfinite(scorer.similar(np.array([0, NEW[0]]), everything)).all()
    assert scorer.score(Profiles.liking([]), everything).shape == (0, len(everything))
    assert scorer.score(VISITORS, ITEMS[:0]).shape == (len(VISITORS), 0)


@every()
def test_one_row_of_data_gives_finite_scores(name, task):
    first = np.array([0])
    profiles = Profiles.from_events(Table(1), first, first, ratings=np.array([5.0]))
    data = Dataset(planted_catalog(1), profiles, Ids(("u",)), DATA.scale)
    scorer = settings_of(name, task).fit(data)
    assert np.isfinite(scorer.score(Profiles.liking([[], [0]]), first)).all()


LOAD_AND_RECOMMEND = """
import sys, newcomer
for result in newcomer.load(sys.argv[1]).recommend(user="u3", k=10):
    print(result.item, result.score)
assert "torch" not in sys.modules
"""


@every()
def test_a_saved_model_scores_the_same_in_a_new_process_without_pytorch(name, task, tmp_path):
    recommender = Recommender(settings_of(name, task), DATA, fitted(name, task))
    recommender.save(tmp_path / "model")
    command = [sys.executable, "-c", LOAD_AND_RECOMMEND, "model"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    items, scores = zip(*map(str.split, printed.stdout.splitlines()), strict=True)
    expected = recommender.recommend(user="u3", k=10)
    assert list(items) == [result.item for result in expected]
    assert list(map(float, scores)) == pytest.approx([result.score for result in expected])
