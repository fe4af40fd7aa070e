"""Signals that follow an added item's likes, without reading everyone else's."""

from dataclasses import replace

import numpy as np
import pytest

from newcomer.models.blend.signals.popularity import Popularity
from newcomer.models.blend.signals.signal import Material
from newcomer.models.blend.signals.taste import Taste
from planted import planted

ARRIVAL = np.array([7])


def with_fans(data, count):
    events = data.profiles
    is_arrival = events.items == ARRIVAL
    return replace(data, profiles=events.where(~is_arrival | (is_arrival.cumsum() <= count)))


@pytest.mark.parametrize("fans", [0, 3])
def test_an_arrival_is_as_popular_as_a_fit_would_find_it(fans):
    before, after = (with_fans(planted(), count) for count in (0, fans))
    added = Popularity.learn(Material(before, 0)).updated(after, ARRIVAL)
    assert np.array_equal(added.table[ARRIVAL], Popularity.learn(Material(after, 0)).table[ARRIVAL])


@pytest.mark.parametrize("fans", [0, 3])
def test_an_arrival_s_fans_are_a_shrunken_mean_of_their_tastes(fans):
    before, after = (with_fans(planted(), count) for count in (0, fans))
    taste = Taste.learn(Material(before, 0)).updated(after, ARRIVAL)
    likes = after.profiles.likes.matrix(len(after.catalog)).toarray()
    tastes = likes[likes[:, ARRIVAL[0]] > 0] @ taste.vectors
    assert len(tastes) == fans
    expected = (tastes / np.linalg.norm(tastes, axis=1, keepdims=True)).sum(axis=0) / (fans + 3)
    np.testing.assert_allclose(taste.fans[ARRIVAL[0]], expected, atol=1e-6)
