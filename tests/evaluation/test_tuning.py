import json
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.core.fingerprint import fingerprint
from newcomer.core.model import Between
from newcomer.core.scorer import Scorer
from newcomer.evaluation import statistics, tuning
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import EvaluationConfig
from newcomer.evaluation.tuning import SearchSpace, validation_split
from newcomer.models import registry
from newcomer.models.spec import build_model
from newcomer.training.run import GradientModel
from planted import planted

DATA = planted(users=100, items=120, likes=12, rated=True)
FITS = []


class Dial(GradientModel):
    """It knows the clusters, and is the less noisy the nearer `dial` is to zero."""

    name = "dial"
    places_new_items = True
    search: ClassVar = {"dial": Between(0.0, 4.0, log=False), "idle": [1, 2, 3]}

    steps: int = 160
    dial: float = 3.0
    idle: int = 1
    fails_below: float = 0.0

    def fit(self, dataset):
        FITS.append((self, dataset))
        if self.dial < self.fails_below:
            raise InputError("training diverged")
        return DialScorer(self.dial, np.zeros(0)).updated(dataset, None)


@dataclass(frozen=True, eq=False)
class DialScorer(Scorer):
    noise: float
    clusters: np.ndarray

    def score(self, profiles, items):
        liked = profiles.likes.matrix(len(self.clusters)) @ self.clusters
        noise = np.random.default_rng(0).random(len(self.clusters))[items]
        return np.sign(liked) @ self.clusters[items].T + (1 + self.noise) * noise

    def updated(self, dataset, changed):
        return replace(self, clusters=np.eye(4)[[int(i[1:]) % 4 for i in dataset.catalog.items]])


@pytest.fixture
def tune(tmp_path, monkeypatch):
    # Tuning reads no intervals, and on data this small they take most of the time.
    monkeypatch.setattr(statistics, "RESAMPLES", 2)
    monkeypatch.setattr(statistics, "_RESAMPLES_OF_LISTS", 2)
    find = registry.find
    monkeypatch.setattr(registry, "find", lambda name: Dial if name == "dial" else find(name))

    def run(spec="dial", data=DATA, out="best.json", seconds=1e6, trials=3, **config):
        FITS.clear()
        space = SearchSpace.of(spec, EvaluationConfig(**config))
        return tuning.tune(space, data, tmp_path / out, seconds=seconds, trials=trials)

    return run


def dials():
    return list(dict.fromkeys(model.dial for model, _ in FITS))


def test_it_starts_from_the_defaults_halves_the_field_and_writes_the_best(tune, tmp_path):
    tuned = tune(trials=12)
    assert [model for model, _ in FITS[:3]] == [Dial(steps=steps) for steps in (10, 40, 160)]
    steps = [model.steps for model, _ in FITS]
    assert 12 == steps.count(10) > steps.count(160) == tuned.finished == 12 - tuned.pruned
    assert tuned.score > tuned.default_score
    assert tuned.model.dial == min(dials())
    assert build_model(None, settings_file=tmp_path / "best.json") == tuned.model
    assert tuned.model.steps == 160


def test_rungs_share_out_seconds_too():
    assert [model.seconds for _, model in tuning.rungs(Dial(seconds=32))] == [2, 8, 32]


def test_a_setting_in_the_spec_stays_fixed_even_at_its_default(tune):
    tune("dial:idle=1,steps=32", trials=6)
    assert {model.idle for model, _ in FITS} == {1}
    assert {model.steps for model, _ in FITS} == {2, 8, 32}


def test_a_recipe_s_own_defaults_are_still_searched():
    space = SearchSpace.of("ginrec:recipe=paper,dropout=0.1", EvaluationConfig())
    assert "learning_rate" in space.ranges
    assert "dropout" not in space.ranges


@pytest.mark.parametrize("seed", [0, 5])
def test_nothing_that_evaluate_holds_out_reaches_tuning(tune, seed):
    [test] = make_splits(DATA, EvaluationConfig(seed=seed))
    split = validation_split(DATA, EvaluationConfig(seed=seed), Dial())
    assert set(split.catalog.items) <= set(test.train.catalog.items) < set(DATA.catalog.items)
    asked = {user for group in split.groups for user in group.users}
    assert asked | set(split.train.users) <= set(test.train.users) < set(DATA.users)
    first = tune(seed=seed)
    assert {fingerprint(dataset) for _, dataset in FITS} == {fingerprint(split.train)}

    # Give the test users each other's histories: tuning must not be able to tell.
    people = np.arange(len(DATA.users))
    tested = DATA.users.find(sorted(set(DATA.users) - set(test.train.users)))
    people[tested] = np.roll(tested, 1)
    changed = replace(DATA, profiles=DATA.profiles.take(people))
    assert fingerprint(make_splits(changed, EvaluationConfig(seed=seed))) != fingerprint([test])
    assert tune(data=changed, out="again.json", seed=seed) == first


def test_no_answer_of_evaluate_s_is_shown_asked_or_trained_on():
    def pairs(users, events, catalog):
        return set(zip(users.take(events.people), catalog.items.take(events.items), strict=True))

    [test], split = (
        make_splits(DATA, EvaluationConfig()),
        validation_split(DATA, EvaluationConfig(), Dial()),
    )
    seen = pairs(split.train.users, split.train.profiles, split.catalog)
    for group in split.groups:
        for events in group.shown, group.wanted:
            seen |= pairs(group.users, events, split.catalog)
    answers = [pairs(group.users, group.wanted, test.catalog) for group in test.groups if group]
    assert len(answers) > 6
    assert seen.isdisjoint(set().union(*answers))


def test_a_resumed_search_is_the_same_as_an_unbroken_one(tune, tmp_path):
    whole, tried = tune(out="whole.json", trials=5), dials()
    tune(trials=2)
    with (tmp_path / "best.json.journal").open("ab") as journal:
        journal.write(b'{"op_code":4,"work')
    assert tune(trials=5) == whole
    assert dials() == tried[2:]
    assert tune(trials=5) == whole
    assert not FITS


def test_an_interrupted_search_leaves_its_best_and_goes_on(tune, tmp_path, monkeypatch):
    def interrupted(self, dataset, fit=Dial.fit):
        if self.dial != 3:
            raise KeyboardInterrupt
        return fit(self, dataset)

    with monkeypatch.context() as patch:
        patch.setattr(Dial, "fit", interrupted)
        with pytest.raises(KeyboardInterrupt):
            tune()
    assert json.loads((tmp_path / "best.json").read_text())["notes"]["finished"] == 1
    tuned = tune()
    assert (tuned.finished + tuned.pruned, len(dials())) == (3, 2)


@pytest.mark.parametrize(
    "other", [{"spec": "dial:idle=2"}, {"seed": 1}, {"data": planted(100, 120, 12, seed=1)}]
)
def test_a_journal_keeps_other_searches_apart(tune, other):
    first = tune(trials=1)
    tune(trials=1, **other)
    assert FITS
    assert tune(trials=1) == first
    assert not FITS


def test_no_fit_starts_once_the_time_is_up(tune, monkeypatch):
    monkeypatch.setattr(tuning.time, "monotonic", lambda: len(FITS))
    assert tune(seconds=1, trials=50).finished == 1
    assert len(FITS) == 3
    tune(seconds=5, trials=50)
    assert len(FITS) == 5


def test_a_failed_trial_is_reported_and_the_search_goes_on(tune):
    with pytest.warns(NewcomerWarning, match="trials failed.*training diverged"):
        tuned = tune("dial:fails_below=2.5", trials=5)
    assert tuned.failed == sum(dial < 2.5 for dial in dials()) > 0
    assert len(dials()) == 5


def test_defaults_that_fail_end_the_search(tune, tmp_path):
    with pytest.raises(InputError, match="training diverged"):
        tune("dial:fails_below=9")
    assert not (tmp_path / "best.json").exists()


def test_for_ratings_a_lower_error_is_better(tune):
    tuned = tune("als:factors=4,iterations=3", task="rating", trials=5)
    assert (tuned.metric, tuned.model.task) == ("rmse", "rating")
    assert tuned.score < tuned.default_score
