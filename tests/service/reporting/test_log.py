"""Two replicas' logs on one database, written and read at chosen moments."""

import time
from collections import defaultdict
from itertools import count

import numpy as np
import pytest
import sqlalchemy as sql

from newcomer.core.dataset import digest
from newcomer.core.errors import InputError
from newcomer.core.times import DAY
from newcomer.service.reporting import tables
from newcomer.service.reporting.ledger import MOST_PLACEMENTS
from newcomer.service.reporting.log import KEPT_DAYS, ListLog, Shown
from newcomer.service.reporting.report import report
from newcomer.service.reporting.statistics import boundary
from newcomer.service.store.changes import Event
from newcomer.service.store.store import Store

EVENT_IDS = count()


class Replica(ListLog):
    def show(self, user, items="xyz", placement="home", new="", after=None):
        (arm,) = self.arms([user])
        return self.record(Shown("personal", user, placement, arm, [*items], [*new], after))

    def send(self, user, item, key=None, event="click", **columns):
        sent = Event(str(next(EVENT_IDS)), item, user, list=key, event=event, **columns)
        return self.write(self.credit, [sent], {})

    def write(self, change, *arguments):
        with self.store.writing() as transaction:
            return change(transaction, *arguments)

    def report(self, start=0, end=1e12):
        self.flush()
        with self.store.reading() as connection:
            return report(connection, (start, end), self.test, str, KEPT_DAYS)

    def totals(self):
        names = ("people", "lists", "clicks", "purchases", "revenue")
        rows = self.report().totals
        return tuple(sum(getattr(row, name) for row in rows) for name in names)

    def cells(self):
        kept = (tables.lists, tables.credits, tables.inherited_arms)
        with self.store.reading() as connection:
            return {
                cell for table in kept for row in connection.execute(table.select()) for cell in row
            }


@pytest.fixture
def replica(state):
    stores = []

    def start(test=None):
        stores.append(Store(state))
        return Replica(stores[-1], test)

    yield start
    for store in stores:
        store.close()


@pytest.mark.parametrize("is_written", [True, False])
def test_only_interest_in_an_item_of_the_list_counts_and_each_item_has_one_click(
    replica, is_written
):
    one, two = replica(), replica()
    key = one.show("ann", "stuvwxyz", new="x")
    if is_written:
        one.flush()
    for kind in ("click", "view", "add_to_cart", None):
        two.send("ann", "x", key, kind)
    two.send("ann", "y", key, None, rating=5, scale=(1, 5))
    two.send("ann", "s", key, None, rating=1, scale=(1, 5))
    two.send("ann", "w", key, None, rating=2.5, scale=(0, 5))
    for item, kind in zip("tuvq", ("dislike", "impression", "return", "click"), strict=True):
        two.send("ann", item, key, kind, value=3)
    two.send("ann", "z", "no list's id")
    for value in (0.1, 0.2):
        two.send("ann", "x", key, "purchase", value=value)
    assert one.totals() == (1, 1, 2, 2, 0.3)
    (new,) = two.report().new_items
    assert (new.item, new.lists, new.clicks, new.purchases, new.revenue) == ("x", 1, 1, 2, 0.3)


def test_a_purchase_with_no_list_goes_to_the_week_s_last_click(replica):
    log, now = replica(), time.time()
    for placement, days_ago, item in (("old", 8, "z"), ("first", 3, "x"), ("last", 2, "x")):
        log.clock = lambda days_ago=days_ago: now - days_ago * DAY
        log.send("ann", item, log.show("ann", placement=placement))
    log.clock = time.time
    log.show("ann", placement="unclicked")
    for user, item in ("ann", "x"), ("ann", "y"), ("ann", "z"), ("bob", "x"):
        log.send(user, item, event="purchase", value=5)
    assert {row.placement: row.revenue for row in log.report().rows if row.purchases} == {"last": 5}


def test_forgetting_reaches_merged_people_and_lists_that_wait_anywhere(replica):
    one, two = replica("test"), replica("test")
    for user in ("ann", "visit", "bob"):
        key = one.show(user, new="x")
        one.send(user, "x", key)
        one.send(user, "x", key, "purchase", value=10)
    one.send("ann", "x", one.show(None, new="x"))
    one.flush()
    for log in (one, two):
        for user in ("ann", "visit", "bob"):
            one.send(user, "y", log.show(user))
    one.write(one.merge, {"visit": "ann"})
    one.write(one.forget, "ann")
    assert not one.cells() & {digest("ann"), digest("visit")}
    two.flush()
    assert one.totals() == (1, 4, 3, 1, 10)
    assert not one.cells() & {digest("ann"), digest("visit")}
    (new,) = one.report().new_items
    assert (new.lists, new.clicks, new.revenue) == (2, 1, 10)
    one.write(one.forget, "bob")
    one.show("bob")
    two.flush()
    two.show("bob")
    assert len(one.shown_to("bob")) == 1
    assert len(two.shown_to("bob")) == 2


def test_a_merge_makes_one_person_and_a_new_account_keeps_the_visit_s_arm(replica):
    one, two = replica("test"), replica("test")
    visits, new, old = ([f"{kind}{n}" for n in range(20)] for kind in ("visit", "new", "old"))
    before = one.arms(visits + new + old)
    assert before[:10] != before[20:30]
    assert before[10:20] != before[50:]
    for n, user in enumerate(old[10:] + visits):
        (one if n < 15 else two).show(user)
        if n == 4:
            one.flush()
    one.write(one.merge, dict(zip(visits, new[:10] + old[10:], strict=True)))
    kept = before[:10] + before[50:]
    assert replica("test").arms(new[:10] + old[10:]) == kept
    two.flush()
    assert one.totals()[:2] == (20, 30)
    assert [row.people for row in one.report().totals] == [kept.count("a"), kept.count("b")]
    assert replica("another test").arms(old) != before[40:]


def test_lists_from_before_a_test_or_of_nobody_are_in_no_comparison(replica):
    before, during = replica(), replica("test")
    for n in range(100):
        before.show(f"early{n}")
        during.show(None)
        during.show(f"user{n}")
    assert before.report().comparisons == []
    during.flush()
    for found in (during.report(), before.report()):
        overall = found.comparisons[0]
        assert (found.test, found.warnings) == ("test", [])
        assert (overall.a.people + overall.b.people, overall.a.anonymous_lists) == (100, 100)
    for n, arm in enumerate(during.arms([f"late{n}" for n in range(400)])):
        if arm == "a":
            during.show(f"late{n}")
    assert "The split is uneven" in during.report().warnings[0]


def test_the_figures_are_those_of_a_count_by_hand(replica):
    log, random, first = (
        replica("test"),
        np.random.default_rng(0),
        time.time() // DAY * DAY - 5 * DAY,
    )
    counted, events = defaultdict(lambda: defaultdict(lambda: np.zeros(5))), []
    for n in range(600):
        day, user, placement = n // 200, f"u{random.integers(150)}", str(random.choice(["p", "q"]))
        log.clock = lambda n=n: first + n * DAY / 200
        key, clicks, value = (
            log.show(user, placement=placement),
            random.integers(3),
            random.integers(-20, 9),
        )
        events += [Event("c", item, user, list=key) for item in "xy"[:clicks]]
        if value > 0:
            events.append(Event(str(n), "z", user, list=key, event="purchase", value=float(value)))
        for group in ((d, p, *log.arms([user])) for d in (day, None) for p in (placement, None)):
            counted[group][user] += 1, clicks > 0, clicks, value > 0, max(value, 0)
    log.write(log.credit, events, {})
    found = log.report()
    rows = {(None, r.placement, r.arm): r for r in found.rows + found.totals}
    rows |= {((r.day - found.days[0].day).days, r.placement, r.arm): r for r in found.days}
    assert rows.keys() == counted.keys()
    assert str(found.days[0].day) == time.strftime("%F", time.gmtime(first))
    for group, row in rows.items():
        lists, clicked, clicks, purchases, revenue = np.array([*counted[group].values()]).T
        totals = (len(lists), lists.sum(), clicks.sum(), purchases.sum(), revenue.sum())
        assert (row.people, row.lists, row.clicks, row.purchases, row.revenue) == totals
        rates = (row.click_rate.value, row.conversion.value, row.revenue_per_person.value)
        assert rates == pytest.approx(np.mean([clicked / lists, purchases > 0, revenue], axis=1))
    spent = [np.array([*counted[None, None, arm].values()])[:, 4] for arm in "ab"]
    gain = found.comparisons[0].differences["revenue_per_person"]
    error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in spent))
    assert gain.high - gain.value == pytest.approx(error * boundary(sum(map(len, spent)), 0.05 / 3))
    assert sum(row.lists for row in log.report(first + DAY, first + 2 * DAY).totals) == 200


def test_pages_wait_for_another_replica_and_are_the_person_s_own(replica):
    one, two = replica(), replica()
    first = one.show("ann", "abc")
    assert two.pages(first, "ann") is None
    assert one.pages(first, "ann") == two.pages(first, "ann") == [*"abc"]
    assert two.pages(two.show("ann", "de", after=first), "ann") == [*"abcde"]
    with pytest.raises(InputError, match="no such list"):
        two.pages(first, "bob")
    two.clock = lambda: time.time() + 60
    with pytest.raises(InputError, match="no such list"):
        two.pages(one.show("ann"), "ann")
    two.clock = lambda: time.time() + DAY + 1
    with pytest.raises(InputError, match="more than a day old"):
        two.pages(first, "ann")


def test_placements_are_limited_over_all_replicas_and_old_lists_make_room(replica, monkeypatch):
    one, two = replica("test"), replica("test")
    one.clock = lambda: time.time() - (KEPT_DAYS + 2) * DAY
    for n in range(MOST_PLACEMENTS):
        one.send("old", "x", one.show("old", placement=f"one{n}"))
    one.write(one.merge, {"visit": "account"})
    two.show("ann", placement="late")
    one.flush()
    found = two.report()
    assert {row.placement for row in found.rows if "one" not in row.placement} == {"other"}
    assert "past the limit" in found.warnings[0]
    assert [two.has_room_for(name) for name in ("late", "one7", "similar")] == [False, True, True]
    monkeypatch.setattr("newcomer.service.reporting.log._LISTS_A_TURN", 60)
    two.expire()
    assert two.totals() == (1, 1, 0, 0, 0)
    assert not two.cells() & {digest("old"), digest("account")}
    assert two.has_room_for("late")


def test_lists_outlast_a_failed_write_and_are_written_once(replica):
    log = replica()
    log.show("ann", new="x")

    def lose_the_answer(connection):
        connection.connection.commit()
        raise sql.exc.OperationalError("COMMIT", None, OSError("connection lost"))

    sql.event.listen(log.store._engine, "commit", lose_the_answer, once=True)
    with pytest.raises(Exception, match="connection lost"):
        log.flush()
    assert log.totals()[1] == log.report().new_items[0].lists == 1


def test_draws_follow_what_other_replicas_count(replica):
    one, two = replica(), replica()
    keys = [one.show(f"u{n}", "gp", new="gp") for n in range(300)]
    one.write(
        one.credit, [Event("c", "g", f"u{n}", list=key) for n, key in enumerate(keys[:60])], {}
    )
    one.flush()
    two.flush()
    firsts = np.bincount([two.draws(["g", "p", "untried"]).argmax() for _ in range(400)])
    assert firsts[0] > firsts[2] > firsts[1] == 0
