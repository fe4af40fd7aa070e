import json
import math

import pytest

from newcomer.service.web import fields

JSON = {"Content-Type": "application/json"}


def event(**columns):
    return {"events": [{"user": "u", "item": "s1", **columns}]}


def item(**columns):
    return {"items": [{"item": "s1", **columns}]}


CASES = [
    *(("recommend", {"k": k}, "k") for k in (-1, 0, 10**30, 1.5, "3", True, None, math.nan)),
    ("recommend", {"liked": "s1"}, "liked"),
    ("recommend", {"liked": ["s1", None]}, "liked.1"),
    ("recommend", {"liked": ["s1"] * (fields.LONGEST_HISTORY + 1)}, "liked"),
    ("recommend", {"liked": ["s1"], "disliked": ["s1"]}, "disliked"),
    ("recommend", {"user": ["a1"]}, "user"),
    ("recommend", {"user": " "}, "user"),
    ("recommend", {"user": "\ud800"}, "user"),
    ("recommend", {"user": "u" * (fields.LONGEST_ID + 1)}, "user"),
    ("recommend", {"likes": ["s1"]}, "likes"),
    ("recommend", {"explain": "yes"}, "explain"),
    ("recommend", {"explain": True, "k": fields.LONGEST_SLOW_LIST + 1}, "k"),
    ("recommend", {"fresh": math.nan}, "fresh"),
    ("recommend", {"where": {"colour": "red"}}, "where"),
    ("recommend", {"where": {"genre": {"not": "scifi"}}}, "where.genre"),
    ("recommend", {"where": {"genre": "5..1"}}, "where"),
    ("recommend", {"at_most": {"colour": 1}}, "at_most"),
    ("recommend", {"interests": ["colour=red"]}, "interests"),
    ("recommend", {"attributes": {"team": math.inf}}, "attributes.team"),
    ("recommend", [], "body"),
    ("similar", {}, "item"),
    ("similar", {"item": "zz"}, "item"),
    ("similar", {"item": "s1", "by": "smell"}, "by"),
    ("events", event(rating=math.nan), "events.0.rating"),
    ("events", event(rating=6), "events.0.rating"),
    ("events", event(weight=10**400), "events.0.weight"),
    ("events", event(timestamp="yesterday"), "events.0.timestamp"),
    ("events", event(timestamp="nan"), "events.0.timestamp"),
    ("events", event(user=None), "events.0.user"),
    ("events", {"events": [{}] * (fields.MOST_EVENTS + 1)}, "events"),
    ("items", item(title="x" * (fields.LONGEST_TEXT + 1)), "items.0.title"),
    ("items", item(price=math.nan), "items.0.price"),
    ("items", item(hidden="maybe"), "items.0.hidden"),
    ("items", item(Hidden=True), "items.0"),
    ("items", item(**{"": 1}), "items.0"),
    ("items", {"items": [{"item": n, f"a{n}": 1, f"b{n}": 1} for n in range(600)]}, "items"),
    ("users", {"users": [{"team": "A"}]}, "users.0.user"),
    ("users/merge", {"into": "a1"}, "from"),
    ("users/forget", {"user": None}, "user"),
]


@pytest.mark.parametrize(("route", "body", "field"), CASES, ids=[field for *_, field in CASES])
def test_a_bad_field_is_named(shop, route, body, field):
    answer = shop.http.post(f"/v1/{route}", content=json.dumps(body), headers=JSON)
    assert answer.status_code == 422, answer.text
    assert answer.json()["field"].startswith(field)
    assert answer.json()["error"].startswith(field)


@pytest.mark.parametrize(
    "body", [b"{", b'{"k": }', b"\xff\xfe\xfd", b"[" * 100_000, b"1" * 9000], ids=range(5)
)
def test_what_is_not_json_is_refused(shop, body):
    answer = shop.http.post("/v1/recommend", content=body, headers=JSON)
    assert (answer.status_code, answer.json()["field"]) == (400, "body")


@pytest.mark.parametrize("framing", [bytes, lambda body: iter([body])], ids=["whole", "chunked"])
def test_a_body_past_the_limit_is_refused(shop, framing):
    body = framing(b" " * fields.MOST_BYTES + b"{}")
    assert shop.http.post("/v1/recommend", content=body, headers=JSON).status_code == 413


def test_a_whole_number_stands_for_its_digits(shop):
    shop.tell(42, "s1")
    assert (shop.met("42"), shop.met("042")) == ({"s1"}, set())


def test_every_line_of_the_log_is_json_and_quotes_no_caller(shop):
    shop.post("recommend", user='"}\n{"message": "forged"}', liked=["forged\n"])
    shop.post("items", items=[{"item": "odd", "forged": "1,5", "name": "forged"}])
    assert shop.http.get("/forged%0A").status_code == 404
    shop.until(lambda: shop.log()[-1].get("status") == 404)
    assert shop.log()[-2].keys() == {"time", "level", "message", "route", "status", "ms"}
    assert "forged" not in shop.log_file.read_text() + shop.http.get("/metrics").text
    assert {line["level"] for line in shop.log()} == {"info"}
