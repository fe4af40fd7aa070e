"""Durability, replicas and outages, on SQLite and on PostgreSQL."""

import itertools
import random
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import make_url

from command import rows_in, run
from newcomer.service.reporting import tables
from newcomer.service.store import schema
from newcomer.service.store.changes import Event
from newcomer.service.store.database import connect
from newcomer.service.store.store import Store

ODD = "\0'\"\\%s :x ?\n🧦"


def test_the_migrations_give_the_tables_that_the_code_expects(state):
    with connect(state, create=True).connect() as connection:
        options = {"version_table": schema.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert tables.lists.metadata is schema.metadata
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == "3"


def test_a_write_that_fails_midway_leaves_nothing(state):
    with closing(Store(state)) as store:
        events = [Event("1", "s1", "ann")]
        with suppress(ZeroDivisionError), store.writing() as transaction:
            transaction.add_events(transaction.receive(events))
            raise ZeroDivisionError
        assert list(store.since(schema.people, 0)) == []
        with store.writing() as transaction:
            assert transaction.receive(events) == events


def test_replicas_that_start_together_share_every_write(state, launch, model):
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda _: launch("serve", model, "--state", state), range(2))
        retried = pool.map(lambda shop: shop.tell(ODD, "s1", id=ODD)["counted"], (one, two))
        assert sum(retried) == 1
    one.post("items", items=[{"item": ODD, "title": f"a{ODD}", "genre": "scifi"}])
    two.tell(ODD, ODD)
    for shop in (one, two):
        shop.until(lambda shop=shop: shop.met(ODD) == {"s1", ODD})
        assert shop.post("recommend", among=[ODD])["items"][0]["title"] == f"a{ODD}"
    one.tell("anon", "c1")
    two.post("users/merge", **{"from": "anon", "into": "a1"})
    assert "c1" in two.met("a1")
    two.post("users/forget", user=ODD)
    one.until(lambda: "c1" in one.met("a1") and not one.met(ODD) | one.met("anon"))


def assert_writes_fail_and_lists_go_on(shop):
    for route, body in (
        ("events", {"events": [{"user": "ann", "item": "s2"}]}),
        ("items", {"items": [{"item": "s3", "hidden": True}]}),
    ):
        assert "database" in shop.post(route, 503, **body)["error"]
    assert shop.met("ann") == {"s1"}


def test_with_postgresql_away_writes_fail_and_lists_go_on(
    postgresql, postgresql_admin, launch, model
):
    shop, name = launch("serve", model, "--state", postgresql), make_url(postgresql).database
    shop.tell("ann", "s1")
    postgresql_admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    ending = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s"
    postgresql_admin.execute(ending, [name])
    shop.until(lambda: shop.health()["status"] == "degraded")
    assert_writes_fail_and_lists_go_on(shop)
    postgresql_admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    shop.until(lambda: shop.health()["status"] == "ok")
    shop.tell("ann", "s3")
    assert shop.met("ann") == {"s1", "s3"}


def test_a_full_disk_shows_in_health_and_in_the_log(launch, model):
    shop = launch("serve", model)
    shop.tell("ann", "s1")
    with shop.files_limited_to(20_000):
        assert_writes_fail_and_lists_go_on(shop)
        assert shop.health()["status"] == "degraded"
        assert [line["message"] for line in shop.log() if line["level"] == "error"] == [
            "writes fail"
        ]
    shop.tell("ann", "s2")
    assert shop.health()["status"] == "ok"


def test_a_merge_writes_as_little_for_a_long_history_as_for_a_short_one(launch, model):
    shop = launch("serve", model)
    shop.tell("crawler", *["s1", "c1"] * 2500)
    with closing(sqlite3.connect(f"{model}.state")) as database:
        before = set(database.execute("SELECT * FROM newcomer_people"))
        shop.post("users/merge", **{"from": "crawler", "into": "ann"})
        assert len(before ^ set(database.execute("SELECT * FROM newcomer_people"))) == 1
    assert len(shop.history("ann")) == 5000


@pytest.mark.slow
def test_with_postgresql_silent_writes_fail_and_lists_go_on(postgresql, launch, model):
    shop = launch("serve", model, "--state", postgresql)
    shop.tell("ann", "s1")
    with psycopg.connect(postgresql) as other:
        other.execute("LOCK TABLE newcomer_clock, newcomer_people")
        assert_writes_fail_and_lists_go_on(shop)
        shop.until(lambda: shop.health()["status"] == "degraded")
    shop.until(lambda: shop.health()["status"] == "ok")


@pytest.mark.slow
def test_with_sqlite_locked_writes_fail_and_lists_go_on(launch, model):
    shop = launch("serve", model)
    shop.tell("ann", "s1")
    with closing(sqlite3.connect(f"{model}.state")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert_writes_fail_and_lists_go_on(shop)
    shop.tell("ann", "s3")
    assert shop.met("ann") == {"s1", "s3"}


@pytest.mark.slow
def test_twenty_kills_lose_no_acknowledged_write(state, launch, model, tmp_path):
    numbers, dice = itertools.count(), random.Random(0)
    acknowledged, unanswered = [], []

    def write(shop, n):
        """Every kind of write, on a user and an item of its own."""
        if n % 10 == 0:
            shop.post("items", items=[{"item": f"i{n}", "genre": "scifi"}])
        elif n % 10 == 1:
            shop.post("users", users=[{"user": f"u{n}", "team": "A"}])
        else:
            user = f"v{n}" if n % 10 == 2 else f"u{n}"
            shop.post(
                "events",
                events=[{"user": user, "item": f"s{m}", "id": f"{n}-{m}"} for m in (1, 2, 3)],
            )
            if n % 10 == 2:
                shop.post("users/merge", **{"from": user, "into": f"u{n}"})
            if n % 10 == 3:
                shop.post("users/forget", user=user)
        acknowledged.append(n)

    def write_until_killed(shop, busy):
        for count, n in enumerate(numbers):
            try:
                write(shop, n)
            except httpx.TransportError:
                unanswered.append(n)
                return
            if count > 2:
                busy.set()

    def stored():
        run("export", "--state", state, "--out", tmp_path / "export")
        tables = (
            rows_in(tmp_path / "export" / f"{name}.csv")[1:]
            for name in ("interactions", "items", "users")
        )
        return Counter(row[0] for table in tables for row in table)

    def expected(ns):
        sizes = {0: 1, 1: 1, 3: 0}
        return Counter({f"{'u' if n % 10 else 'i'}{n}": sizes.get(n % 10, 3) for n in ns})

    for _ in range(20):
        shop, busy = launch("serve", model, "--state", state), threading.Event()
        with ThreadPoolExecutor(4) as pool:
            writers = [pool.submit(write_until_killed, shop, busy) for _ in range(4)]
            busy.wait(60)
            time.sleep(dice.uniform(0, 0.3))
            shop.kill()
        for writer in writers:
            writer.result()
    found = stored()
    assert all(found[name] == count for name, count in expected(acknowledged).items())
    assert all(found[f"u{n}"] + found[f"v{n}"] in (0, 3) for n in unanswered if n % 10 > 1)

    shop = launch("serve", model, "--state", state)
    for n in unanswered:
        write(shop, n)
    assert stored() == expected(acknowledged)
    assert all(shop.met(f"u{n}") == {"s1", "s2", "s3"} for n in acknowledged[::25] if n % 10 > 3)
