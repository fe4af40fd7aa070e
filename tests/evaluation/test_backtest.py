"""The test that a new fit must pass, with scorers whose worth is known."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import newcomer
from newcomer.data.events import EventRows
from newcomer.evaluation.backtest import Backtest
from newcomer.models.als import Als
from planted import planted

ITEMS, USERS = 60, 40
TRAIN = planted(users=USERS, items=ITEMS, likes=2, rated=True)
APPEAL = 1 / np.arange(3, ITEMS + 3)


@dataclass(frozen=True)
class Fixed(newcomer.Scorer):
    scores: np.ndarray

    def score(self, profiles, items):
        return np.tile(self.scores[items], (len(profiles), 1))


def backtest(task, rng, times=None):
    people = rng.integers(USERS, size=200)
    items = rng.choice(ITEMS, len(people), p=APPEAL / APPEAL.sum())
    ratings = (5 - items / 20 + rng.normal(0, 0.5, len(items))).astype("f4")
    rows = EventRows(people, items, np.ones(len(items), np.int8), ratings, None, times)
    return Backtest.of(Als(task=task), TRAIN, TRAIN, rows)


@pytest.mark.parametrize("task", ["ranking", "rating"])
@pytest.mark.parametrize("times", [None, np.full(200, 1.7e9), np.linspace(1.8e9, 1.7e9, 200)])
def test_only_a_worse_fit_is_worse_whatever_the_times(task, times):
    test = backtest(task, np.random.default_rng(0), times)
    right = Fixed(5 - np.arange(ITEMS) / 20)
    wrong = replace(right, scores=right.scores[::-1])
    assert test.user_count > 0.9 * USERS
    assert test.compare(right, wrong).is_worse
    assert not test.compare(wrong, right).is_worse
    assert not test.compare(right, right).is_worse


def test_noise_seldom_holds_a_fit_back():
    """A rule of "scores at least as well" would refuse half of these."""
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(20):
        old, new = (Fixed(np.log(APPEAL) + rng.normal(0, 0.05, ITEMS)) for _ in "12")
        outcomes.append(backtest("ranking", rng).compare(old, new))
    assert sum(each.new < each.old for each in outcomes) >= 6
    assert sum(each.is_worse for each in outcomes) <= 2
