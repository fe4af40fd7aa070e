from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from newcomer.core.profiles import Profiles
from newcomer.training.splits import ValidationSplit, cut_histories, sample_episodes
from planted import planted

LENGTHS = np.tile([1, 2, 5, 60], 200)
SHOWN, WANTED = sample_episodes(Profiles.liking(map(range, LENGTHS)), np.random.default_rng(0))


def histories(profiles):
    return [part.tolist() for part in np.split(profiles.items, profiles.starts[1:-1])]


@given(st.lists(st.lists(st.booleans(), max_size=9), max_size=5), st.sampled_from([0, 2, 0.8, 1.0]))
def test_a_history_is_shown_until_enough_of_its_events_have_counted(counted, size):
    expected = []
    for flags in counted:
        enough = int(size * sum(flags)) if isinstance(size, float) else size
        expected += [sum(flags[:place]) < enough for place in range(len(flags))]
    profiles = Profiles.liking(range(len(flags)) for flags in counted)
    flat = np.array([flag for flags in counted for flag in flags], bool)
    assert cut_histories(profiles, size, counted=flat).tolist() == expected


def test_a_shuffled_cut_shows_each_event_equally_often():
    profiles = Profiles.liking([range(5)] * 2000)
    shown = cut_histories(profiles, 0.5, rng=np.random.default_rng(0)).reshape(-1, 5)
    assert set(shown.sum(axis=1)) == {2}
    np.testing.assert_allclose(shown.mean(axis=0), 0.4, atol=0.04)


def test_each_like_is_shown_or_wanted_and_something_is_always_wanted():
    assert WANTED.lengths.all()
    for shown, wanted, length in zip(histories(SHOWN), histories(WANTED), LENGTHS, strict=True):
        assert sorted(shown + wanted) == list(range(length))
        assert shown == sorted(shown)


def test_episodes_run_from_strangers_to_regulars_with_and_without_gaps():
    long = histories(SHOWN)[3::4]
    assert {0, 1, 2, 3, 59} <= set(map(len, long))
    assert {shown == list(range(len(shown))) for shown in long} == {True, False}


def test_a_hidden_item_is_neither_an_answer_nor_on_offer_in_validation():
    data = planted(users=400, items=30, likes=4)
    hidden = np.arange(30) % 7 == 0
    data = replace(data, catalog=replace(data.catalog, hidden=hidden))
    split = ValidationSplit.of(data, np.random.default_rng(0))
    assert len(split.episodes) == 2
    for _, wanted, items in split.episodes:
        assert len(wanted) == len(data.users) - len(split.train.users)
        assert not hidden[wanted.items].any()
        assert items.tolist() == np.flatnonzero(~hidden).tolist()
