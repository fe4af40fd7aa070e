"""What a browser can do with a token, and all that it cannot."""

import asyncio
import base64
import json
import shutil
import time

import httpx
import pytest
from fastapi import FastAPI

from newcomer.core.errors import InputError
from newcomer.service.live.service import Service
from newcomer.service.web import tokens
from newcomer.service.web.errors import RefusedError
from newcomer.service.web.middleware import AccessControl, origin_of

SITE = "https://shop.example"
ELSEWHERE = {"Origin": SITE, "Sec-Fetch-Site": "cross-site"}


@pytest.fixture(scope="module")
def shop(launch_for_module, quick_model, tmp_path_factory):
    state = tmp_path_factory.mktemp("tokens") / "state"
    allowed = "--allow-origin", "HTTPS://Shop.example:443/"
    return launch_for_module("serve", quick_model, "--state", state, *allowed, key="s3cret")


@pytest.fixture
def service(quick_model, tmp_path):
    service = Service(shutil.copy(quick_model, tmp_path / "shop.newcomer"), None)
    yield service
    service.store.close()


class Browser:
    def __init__(self, shop, **person):
        self.shop, self.token = shop, shop.post("tokens", **person)["token"]

    def send(self, route, body, **headers):
        headers = {"Authorization": f"Bearer {self.token}", **ELSEWHERE, **headers}
        return self.shop.http.post(route, json=body, headers=headers)

    def post(self, route, status=200, /, **body):
        answer = self.send(f"/v1/{route}", body)
        assert answer.status_code == status, answer.text
        return answer.json()


def test_a_token_gets_its_user_s_list_and_sends_their_click_and_no_more(shop):
    a1 = Browser(shop, user="a1")
    for named in ({}, {"user": "a1"}):
        answer = a1.post("recommend", k=1, placement="case", **named)
        assert [each["item"] for each in answer["items"]] == ["s1"]
    a1.post("events", events=[{"item": "s1", "event": "click", "list": answer["list"]}])
    assert shop.history("a1")[-1] == "s1"
    (row,) = [row for row in shop.post("report")["rows"] if row["placement"] == "case"]
    assert (row["people"], row["lists"], row["clicks"]) == (1, 2, 1)

    for route, body in {"recommend": {}, "similar": {"item": "c2"}, "rank": {"items": []}}.items():
        a1.post(route, **body)
        assert a1.post(route, 403, user="b1", **body)["field"] == "user"
    paths = {*shop.http.get("/openapi.json").json()["paths"], "/page/person", "/page/overview"}
    assert {"/v1/items", "/v1/report", "/v1/tokens", "/v1/users/get"} <= paths
    for path in paths - tokens.ROUTES:
        assert a1.send(path, {"user": "a1"}).status_code == 403, path


@pytest.mark.parametrize(
    "cells",
    [
        {"user": "b2"},
        {"session": "another's visit"},
        {"value": 0},
        {"weight": 1e6},
        {"timestamp": 1},
        {"event": "purchase"},
        {"event": "Order"},
        {"event": ["click"]},
        {"list": "made up"},
    ],
    ids=str,
)
def test_an_event_that_could_touch_others_is_refused_whole(shop, cells):
    refusal = Browser(shop, user="eve").post(
        "events", 403, events=[{"item": "s1"}, {"item": "s2", **cells}]
    )
    assert refusal["field"] == f"events.1.{next(iter(cells))}"
    assert shop.history("eve") == []


def test_another_person_s_list_can_be_neither_continued_nor_clicked(shop):
    eve, theirs = Browser(shop, user="eva"), shop.post("recommend", user="b3", k=1)["list"]
    assert eve.post("recommend", 422, after=theirs)["field"] == "after"
    eve.post("events", 403, events=[{"item": "c3", "event": "click", "list": theirs}])
    own = shop.post("recommend", user="eva", k=1)
    eve.post("events", events=[{"item": own["items"][0]["item"], "list": own["list"]}])
    eve.post("recommend", after=own["list"])


@pytest.mark.parametrize(
    "asked",
    [
        {"columns": ["title", "Genre"]},
        {"where": {"genre": "scifi"}},
        {"where_not": {"genre": "scifi"}},
        {"at_most": {"genre": 1}},
        {"boost": [{"where": {"genre": "scifi"}, "by": 2}]},
        {"interests": [" genre = scifi"]},
    ],
    ids=str,
)
def test_a_token_reads_and_probes_only_the_columns_that_it_names(shop, asked):
    assert Browser(shop, user="spy").post("recommend", 403, **asked)["field"] == next(iter(asked))
    assert Browser(shop, user="spy", columns=["genre"]).post("recommend", **asked)["items"]


def test_only_a_token_for_both_joins_a_visit_to_an_account(shop):
    Browser(shop, session="visit-1").post("events", events=[{"item": "c1"}])
    Browser(shop, session="visit-1").post("events", 403, events=[{"item": "c2", "user": "ann"}])
    Browser(shop, user="ann").post("events", events=[{"item": "c2"}])
    assert (shop.history("visit-1"), shop.history("ann")) == (["c1"], ["c2"])
    Browser(shop, user="ann", session="visit-1").post("events", events=[{"item": "c3"}])
    assert (shop.history("visit-1"), sorted(shop.history("ann"))) == ([], ["c1", "c2", "c3"])


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("recommend", b'{"user": 7}', 200),
        ("recommend", b'{"user": "7", "user": "b1"}', 403),
        ("recommend", b'{"user": ["7"]}', 403),
        ("recommend", b'{"attributes": {"team": "A"}}', 403),
        ("recommend", b'{"k": 101}', 403),
        ("recommend", b'{"k": NaN, "placement": {}}', 422),
        ("recommend", b'{"\\ud800": 1}', 403),
        ("recommend", b"[]", 422),
        ("recommend", b"\xff", 400),
        pytest.param("recommend", b"[" * 50_000, 400, id="deep"),
        pytest.param("recommend", b"{}".rjust(tokens.MOST_BYTES + 1), 413, id="large"),
        ("events", b"{}", 422),
        ("events", b'{"events": [7]}', 422),
        ("events", b'{"events": [{"item": "s1", "list": 7}]}', 422),
        pytest.param("events", json.dumps({"events": [{"item": "s1"}] * 21}), 403, id="many"),
    ],
)
def test_odd_bodies(shop, route, body, status):
    headers = {"Authorization": f"Bearer {Browser(shop, user=7).token}"}
    headers["Content-Type"] = "application/json"
    assert shop.http.post(f"/v1/{route}", content=body, headers=headers).status_code == status


def test_a_token_cannot_be_altered(shop):
    browser = Browser(shop, user="a2")
    _, claims, _ = (token := browser.token).split(".")
    other = base64.urlsafe_b64encode(base64.urlsafe_b64decode(claims).replace(b"a2", b"b2"))
    for browser.token in (token.replace(claims, other.decode()), token[:-1], tokens.PREFIX):
        answer = browser.send("/v1/recommend", {})
        # The page must be able to read it, to get another token.
        assert (answer.status_code, answer.headers["Access-Control-Allow-Origin"]) == (401, SITE)


def test_only_allowed_sites_are_answered_and_never_with_the_key(shop):
    def may_call(path, origin):
        asked = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        asked["Access-Control-Request-Headers"] = "authorization,content-type"
        answer = httpx.options(shop.url + path, headers=asked, trust_env=False)
        return answer.is_success and answer.headers["Access-Control-Allow-Origin"] == origin

    assert may_call("/v1/events", SITE)
    assert not may_call("/v1/items", SITE)
    for origin in (f"{SITE}.other.example", "http://shop.example", "null"):
        assert not may_call("/v1/events", origin)
        assert Browser(shop, user="a3").send("/v1/recommend", {}, Origin=origin).status_code == 403
    assert shop.http.post("/v1/recommend", json={}, headers=ELSEWHERE).status_code == 403


@pytest.mark.parametrize("address", ["*", "https://*.example", "shop.example", f"{SITE}/cart", ""])
def test_an_origin_is_one_site(address):
    with pytest.raises(InputError, match="--allow-origin"):
        origin_of(address)


def test_a_person_is_slowed_down_whatever_token_they_use(shop):
    full = {"events": [{"item": "s1", "event": "view"}] * tokens.MOST_EVENTS}
    answers = [Browser(shop, user="busy").send("/v1/events", full) for _ in range(6)]
    assert [answer.status_code for answer in answers[:3]] == [200] * 3
    assert 0 < next(int(a.headers["Retry-After"]) for a in answers if a.status_code == 429) <= 21
    Browser(shop, user="calm").post("recommend")
    shop.post("recommend", user="busy")


def test_the_rate_limit_refills_and_forgets_idle_people():
    now = 0
    limit = tokens.RateLimit(3, lambda: now)
    assert [limit.take("ann", 1) for _ in range(5)] == [0, 0, 0, 1, 1]
    now = 2
    assert [limit.take("ann", 3), limit.take("ann", 2), limit.take("bob", 3)] == [1, 0, 0]
    now = 100
    assert [limit.take("cy", 3), limit.take("cy", 1)] == [0, 1]
    assert [*limit._empty_at] == ["cy"]


def test_visitors_cannot_use_up_the_placements(service):
    signer = tokens.Tokens(service, None)

    def ask(n):
        body = json.dumps({"placement": f"made up {n}"}).encode()
        asyncio.run(signer.confine(tokens.Visitor(f"guest {n}", None), "/v1/recommend", body))

    for n in range(50):
        ask(n)
    with pytest.raises(RefusedError):
        ask(50)
    ask(0)


def test_a_token_ends_with_its_time_or_with_the_key(service, monkeypatch):
    ann = tokens.Visitor("ann", None)
    token, now = tokens.Tokens(service, "one").issue(ann), time.time()
    with pytest.raises(RefusedError):
        tokens.Tokens(service, "another").verify(token)
    monkeypatch.setattr(time, "time", lambda: now + 14 * 60)
    assert tokens.Tokens(service, "one").verify(token) == ann
    monkeypatch.setattr(time, "time", lambda: now + 15 * 60)
    with pytest.raises(RefusedError):
        tokens.Tokens(service, "one").verify(token)


def test_with_no_key_a_token_is_as_limited_and_works_on_another_replica(
    launch, shop, quick_model, tmp_path
):
    arguments = "serve", quick_model, "--state", tmp_path / "state", "--allow-origin", SITE
    one, two = launch(*arguments), launch(*arguments)
    browser = Browser(one, user="a1")
    listed = browser.post("recommend", k=1)["list"]
    browser.shop = two
    browser.post("events", events=[{"item": "s1", "event": "click", "list": listed}])
    browser.post("recommend", 403, user="b1")
    for route in ("recommend", "tokens"):
        assert two.http.post(f"/v1/{route}", json={}, headers=ELSEWHERE).status_code == 403
    browser.shop = shop
    browser.post("recommend", 401)


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
def test_a_route_that_is_added_later_needs_the_key(service, method):
    app = FastAPI()
    for path in ("/v1/later", "/dashboard"):
        app.add_api_route(path, lambda: "data", methods=[method])
    transport = httpx.ASGITransport(AccessControl(app, "key", tokens.Tokens(service, "key"), []))

    async def status(path, **headers):
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return (await http.request(method, path, json={}, headers=headers)).status_code

    assert asyncio.run(status("/v1/later")) == 401
    assert asyncio.run(status("/v1/later", Authorization="Bearer key")) == 200
    assert asyncio.run(status("/dashboard")) == (200 if method == "GET" else 401)
