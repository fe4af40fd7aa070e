"""Retries, guests, times and merging."""

from concurrent.futures import ThreadPoolExecutor

import newcomer
from command import rows_in, run
from contents import events_of
from shop import SOUP, SPACE


def exported(shop, folder):
    run("export", "--state", shop.arguments[-1], "--out", folder)
    header, *rows = rows_in(folder / "interactions.csv")
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_an_id_counts_once_however_it_is_retried(shop, tmp_path):
    event = {"user": "retrier", "item": "s1", "id": "once"}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: shop.post("events", events=[event, event]), range(8)))
    assert sum(answer["counted"] for answer in answers) == 1
    assert shop.tell("retrier", "s2", "s2")["counted"] == 2
    theirs = [row["item"] for row in exported(shop, tmp_path) if row["user"] == "retrier"]
    assert theirs == ["s1", "s2", "s2"]


def test_an_id_marks_a_retry_only_with_the_same_user_and_item(shop):
    sent = [("one", "s1"), ("one", "s2"), ("two", "s1"), ("one", "s1")]
    assert [shop.tell(user, item, id=1)["counted"] for user, item in sent] == [1, 1, 1, 0]


def test_an_event_from_the_future_does_not_outrank_later_ones(shop):
    assert "future" in shop.tell("hasty", "s1", timestamp="2099-01-01")["warnings"][0]
    shop.tell("hasty", "s1", rating=1, timestamp="2024-01-01")
    assert shop.scores(user="hasty") == shop.scores(disliked=["s1"])


def test_kinds_of_event_mean_what_they_do_in_a_file(shop, tmp_path):
    for item, kinds in {
        "s1": ["like", "unlike"],
        "s2": ["thumbs down"],
        "s3": ["impression"],
    }.items():
        for kind in kinds:
            assert shop.tell("kinds", item, event=kind)["warnings"] == []
    assert shop.scores(user="kinds") == shop.scores(disliked=["s2"])
    assert "'wobble'" in shop.tell("kinds", "c1", event="wobble", value=2.5)["warnings"][0]
    rows = [row for row in exported(shop, tmp_path) if row["user"] == "kinds"]
    assert (rows[-1]["event"], rows[-1]["value"]) == ("wobble", "2.5")
    added = newcomer.load(shop.arguments[1]).add(tmp_path)
    assert events_of(added.dataset, "opinions")["kinds"] == [("s2", -1), ("c1", 1)]


def test_an_event_with_a_session_and_a_user_joins_the_visit_to_the_account(shop):
    guest = {"session": "before-login", "item": "s1"}
    shop.post("events", events=[guest, guest | {"item": "s2"}])
    for _ in range(2):
        shop.tell("logged-in", "s3", session="before-login", id="order")
    assert (shop.history("logged-in"), shop.history("before-login")) == (["s1", "s2", "s3"], [])


def test_personal_details_are_not_stored_and_a_new_column_is(shop, tmp_path):
    row = {"user": "open", "team": "A", "email": "a@example.com", "x": "b@example.com", "tier": "2"}
    warnings = shop.post("users", users=[row])["warnings"]
    assert ["Skipped" in warning for warning in warnings] == [True, True, False]
    held = {"user": "open", "team": "A", "tier": "2", "events": []}
    assert shop.post("users/get", user="open") == held
    exported(shop, tmp_path)
    assert "example" not in (tmp_path / "users.csv").read_text()


def test_a_batch_with_one_bad_event_stores_none(shop):
    good = {"user": "batcher", "item": "s1", "id": "first"}
    shop.post("events", 422, events=[good, {"user": "batcher", "item": "s2", "rating": 11}])
    assert shop.met("batcher") == set()
    assert shop.post("events", events=[good])["counted"] == 1


def test_a_low_rating_is_a_dislike_though_the_model_had_none(shop):
    shop.tell("critic", "s1", rating=1)
    assert shop.scores(user="critic") == shop.scores(disliked=["s1"])


def test_a_session_stands_in_for_a_user_but_never_for_a_known_one(shop):
    shop.post(
        "events", events=[{"session": "visit", "item": "s1"}, {"session": "b5", "item": "s1"}]
    )
    assert shop.met("visit") == {"s1"}
    assert "s1" not in shop.met("b5")
    shop.post("users/merge", **{"from": "visit", "into": "member"})
    assert (shop.met("visit"), shop.met("member")) == (set(), {"s1"})


def test_a_merge_moves_events_with_their_ids_and_fills_in_attributes(shop, tmp_path):
    shop.tell("anon", "c1", id="moved")
    shop.post("users", users=[{"user": "anon", "team": "B"}])
    for _ in range(2):
        shop.post("users/merge", **{"from": "anon", "into": "account"})
    shop.post("users/merge", **{"from": "account", "into": "account"})
    assert shop.tell("anon", "c1", id="moved")["counted"] == 0
    assert shop.scores(user="account") == shop.scores(liked=["c1"], attributes={"team": "B"})
    assert not shop.post("recommend", user="anon")["personal"]
    rows = [row for row in exported(shop, tmp_path) if row["user"] in ("anon", "account")]
    assert [(row["user"], row["item"], row["id"]) for row in rows] == [("account", "c1", "moved")]


def test_merged_events_keep_the_order_in_which_they_came(shop):
    shop.tell("earlier", "s1")
    shop.tell("later", "s1", rating=1)
    shop.post("users/merge", **{"from": "earlier", "into": "later"})
    assert shop.scores(user="later") == shop.scores(disliked=["s1"])


def test_a_merge_moves_a_history_from_the_model_file_and_keeps_the_account_s_attributes(shop):
    shop.post("users/merge", **{"from": "b1", "into": "a1"})
    assert shop.met("b1") == set()
    assert shop.met("a1") == {*SPACE[1:], *SOUP[1:]}
    expected = shop.scores(liked=SPACE[1:] + SOUP[1:], attributes={"team": "A"})
    assert shop.scores(user="a1") == expected
