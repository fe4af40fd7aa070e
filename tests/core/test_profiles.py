"""Profiles against the same thing done with lists and dictionaries."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from newcomer.core.catalog import Table
from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE, LIKE, SEEN

PEOPLE = 4
events = st.lists(
    st.tuples(
        st.integers(0, PEOPLE - 1),
        st.integers(0, 5),
        st.sampled_from([LIKE, SEEN, DISLIKE]),
        st.integers(0, 3),
    ),
    max_size=30,
)


def profiles_of(rows):
    people, items, opinions, times = np.array(rows, np.int64).reshape(-1, 4).T
    return Profiles.from_events(
        Table(PEOPLE), people, items, opinions=opinions, times=times.astype(float)
    )


def histories(profiles):
    return [part.tolist() for part in np.split(profiles.items, profiles.starts[1:-1])]


def in_time_order(rows, person):
    return sorted((row for row in rows if row[0] == person), key=lambda row: row[3])


@given(events)
def test_events_are_in_time_order_and_ties_stay_as_given(rows):
    expected = [[row[1] for row in in_time_order(rows, person)] for person in range(PEOPLE)]
    assert histories(profiles_of(rows)) == expected


@given(events)
def test_the_latest_word_on_an_item_decides_whether_it_is_liked(rows):
    for person, liked in enumerate(histories(profiles_of(rows).likes)):
        latest = {}
        for _, item, opinion, _ in in_time_order(rows, person):
            latest.pop(item, None)
            latest[item] = opinion
        assert liked == [item for item, opinion in latest.items() if opinion == LIKE]


@given(events, events)
def test_added_events_take_their_place_in_time(old, new):
    assert histories(profiles_of(old).followed_by(profiles_of(new))) == histories(
        profiles_of(old + new)
    )


@given(events, st.lists(st.integers(0, PEOPLE - 1), min_size=1, max_size=6))
def test_people_can_be_taken_in_any_order_and_twice(rows, people):
    profiles = profiles_of(rows)
    assert histories(profiles.take(np.array(people))) == [histories(profiles)[p] for p in people]


def test_an_event_without_a_time_comes_after_those_before_it():
    (known,) = histories(
        profiles_of([(0, 1, LIKE, 3), (0, 2, LIKE, 1)]).followed_by(
            Profiles.liking([[5], [], [], []])
        )
    )[:1]
    assert known == [2, 1, 5]


def test_one_person_s_time_never_moves_another_s_untimed_event():
    people, times = np.array([0, 1, 1, 1]), np.array([4e9, 10, np.nan, 20])
    profiles = Profiles.from_events(Table(2), people, np.arange(4), times=times)
    assert profiles.items.tolist() == [0, 1, 2, 3]
