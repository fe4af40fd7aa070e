"""The live statistics, beside plain sums over the same events."""

from dataclasses import replace

import numpy as np
import pytest

from newcomer.core.events import EventBatch
from newcomer.core.profiles import EventKind
from newcomer.core.scale import DISLIKE
from newcomer.models.live import log as module
from newcomer.models.live.log import COUNTS, PERSON, PLACE, EventLog

START, ITEMS = 1.7e9, np.arange(42)


def likes(people, items, times=np.nan, kinds=0):
    people, items, times, kinds = np.broadcast_arrays(np.atleast_1d(people), items, times, kinds)
    ones = np.ones(len(people), "f4")
    return EventBatch(
        people.astype("u8"), items, ones.astype("i1"), kinds, ones, times.astype("f8")
    )


def traffic(count=3000):
    """With repeats, and with late, untimed and viewed events."""
    rng = np.random.default_rng(0)
    times = START + 600.0 * np.arange(count) - 1e6 * (rng.random(count) < 0.05)
    times[rng.random(count) < 0.05] = np.nan
    return likes(
        rng.integers(1, 200, count),
        rng.integers(40, size=count),
        times,
        rng.choice([0, 1, 4], count),
    )


def state(log):
    """All that a reader can see, whatever the people's numbers and the lists' places."""
    index, fans = log.index, []
    for start, length in index.item_spans:
        for fan in index.fans[start : start + length]:
            first, size = index.person_spans[fan[PERSON]]
            own = slice(first, first + size)
            fans.append(
                (*fan[PLACE:].tolist(), index.items[own].tobytes(), index.visits[own].tobytes())
            )
    return [log.count(name, ITEMS).tolist() for name in COUNTS], log.now, fans


@pytest.mark.parametrize("window", [10**6, 500])
def test_the_state_does_not_depend_on_batches_or_restarts(window, monkeypatch):
    monkeypatch.setattr(module, "WINDOW", window)
    events, log = traffic(), EventLog()
    cuts = np.unique([0, 1, 2, 3, 3000, *np.random.default_rng(1).integers(3000, size=60)])
    for number, rows in enumerate(map(slice, cuts, cuts[1:])):
        log = (replace(log) if number % 20 == 7 else log).extended(events.take(rows))
    assert state(log) == state(EventLog().extended(events))
    assert len(log) < 2 * window


def test_a_log_stays_as_it_is_while_others_grow_from_it():
    first, rest = traffic().take(slice(2000)), traffic().take(slice(2000, None))
    log = EventLog().extended(first)
    before, one, other = state(log), log.extended(rest), log.extended(likes(1, 41))
    assert state(log) == before
    assert state(one) == state(EventLog().extended(traffic()))
    assert state(other) == state(EventLog().extended(first).extended(likes(1, 41)))


def test_counts_fade_by_half_in_each_half_life():
    items = np.random.default_rng(0).integers(40, size=10_000)
    log = EventLog().extended(likes(np.arange(len(items)), items))
    for half_life in 100, 1600, 25_600:
        expected = np.bincount(items, 0.5 ** (np.arange(len(items))[::-1] / half_life), len(ITEMS))
        np.testing.assert_allclose(log.count(f"trend {half_life}", ITEMS), expected, rtol=1e-4)


def test_a_person_counts_once_for_an_item():
    again = likes(1, [0] * 500, START + 86_400 * np.arange(500))
    viewed_then_bought = likes(2, 1, kinds=[EventKind.VIEW, EventKind.VIEW, EventKind.PURCHASE])
    disliked = likes(3, 2)._replace(opinions=np.array([DISLIKE]))
    log = EventLog().extended(again).extended(viewed_then_bought).extended(disliked)
    assert log.count("people", ITEMS[:3]).tolist() == [1, 1, 0]
    assert log.count("popularity", ITEMS[:3]) == pytest.approx([1, 1, 0], abs=0.05)


def test_a_crawler_neither_makes_trends_nor_wipes_them():
    log = EventLog().extended(traffic())
    crawled = log.extended(likes(999, 100 + np.arange(5000)))
    assert crawled.count("popularity", 100 + np.arange(5000)).sum() < 50
    assert (crawled.count("trend 400", ITEMS) >= 0.9 * log.count("trend 400", ITEMS)).all()


def test_one_wrong_clock_does_not_move_the_time():
    log = EventLog().extended(likes(np.arange(100), 0, START + np.arange(100)))
    for time in 0, START + 1e8:
        assert START + 98 <= log.extended(likes(999, [1, 2, 3], time)).now <= START + 99
    assert log.extended(likes([998, 999], 1, START + 1e8)).now == START + 1e8


def test_late_events_count_as_of_their_time_and_untimed_ones_as_the_latest():
    log = EventLog().extended(likes(np.arange(2000), 0, START + 600 * np.arange(2000)))
    late, untimed = (log.extended(likes(5000 + np.arange(50), 1, t)) for t in (START, np.nan))
    assert late.count("trend 100", ITEMS[:2]) == pytest.approx(
        log.count("trend 100", ITEMS[:2]), abs=1e-3
    )
    assert late.count("people", ITEMS[1:2]) == 50
    assert late.are_trending(ITEMS[:2]).tolist() == [False, False]
    assert untimed.are_trending(ITEMS[:2]).tolist() == [False, True]
    assert late.now == untimed.now == log.now


def test_the_forgotten_were_never_there_and_the_merged_were_always_one():
    events = traffic()
    log = EventLog().extended(events).reassigned({5: None, 6: 7})
    others = events.take(np.flatnonzero(events.people != 5))
    merged = others._replace(people=np.where(others.people == 6, np.uint64(7), others.people))
    assert state(log) == state(EventLog().extended(merged))
    assert not np.isin(log.people, [5, 6]).any()
