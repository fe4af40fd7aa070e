import numpy as np

from newcomer.core.profiles import Profiles
from newcomer.training.rehearsal import rehearse

LENGTHS = np.tile([1, 2, 5, 60], 200)
SHOWN, WANTED = rehearse(Profiles.liking(map(range, LENGTHS)), np.random.default_rng(0))


def histories(profiles):
    return [part.tolist() for part in np.split(profiles.items, profiles.starts[1:-1])]


def test_each_like_is_shown_or_wanted_and_something_is_always_wanted():
    assert WANTED.lengths.all()
    for shown, wanted, length in zip(histories(SHOWN), histories(WANTED), LENGTHS, strict=True):
        assert sorted(shown + wanted) == list(range(length))
        assert shown == sorted(shown)


def test_rehearsals_run_from_strangers_to_regulars_with_and_without_gaps():
    long = histories(SHOWN)[3::4]
    assert {0, 1, 2, 3, 59} <= set(map(len, long))
    assert {shown == list(range(len(shown))) for shown in long} == {True, False}
