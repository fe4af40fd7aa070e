"""Starting, guarding, watching and stopping."""

import json
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from command import run

ROUTES = [
    *(f"/v1/{r}" for r in ("recommend", "similar", "rank", "report", "events", "items", "users")),
    "/v1/tokens",
    *(f"/v1/users/{r}" for r in ("merge", "forget", "get")),
    "/v1/items/get",
    *(f"/page/{r}" for r in ("about", "search", "cards", "question", "place")),
]


def test_it_listens_on_loopback_and_needs_a_key_for_more(shop, model, monkeypatch):
    assert shop.url.startswith("http://127.0.0.1:")
    for key in ("", " "):
        monkeypatch.setenv("NEWCOMER_API_KEY", key)
        assert "NEWCOMER_API_KEY" in run("serve", model, "--host", "0.0.0.0", status=2).err


def test_with_a_key_all_that_touches_data_needs_it(launch, model):
    shop = launch("serve", model, key="s3cret")
    with httpx.Client(base_url=shop.url, trust_env=False) as stranger:
        for given in (b"", b"Bearer", b"Bearer s3cre", b"Basic s3cret", b"Bearer \xe9"):
            answers = [
                stranger.post(route, json={}, headers={"Authorization": given})
                for route in (*ROUTES, "/v1/recommend%0A")
            ]
            assert {answer.status_code for answer in answers} == {401}
        for route in ("/", "/health", "/metrics", "/openapi.json"):
            assert stranger.get(route, headers={"Host": "shop.example"}).status_code == 200
        spec = stranger.get("/openapi.json").json()
    assert len(shop.ids()) == 10
    guarded = {path for path, ways in spec["paths"].items() if "security" in ways.get("post", {})}
    assert guarded == {route for route in ROUTES if route.startswith("/v1")}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.example:8000", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
    ],
    ids=str,
)
def test_only_the_service_s_own_page_may_ask_through_a_browser(shop, headers, status):
    assert shop.http.post("/v1/recommend", json={}, headers=headers).status_code == status


def test_metrics_count_latency_impersonal_lists_and_clicks(shop):
    def read():
        families = text_string_to_metric_families(shop.http.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    shop.post("recommend")
    before = read()
    shop.post("recommend")
    lists = [shop.post("recommend", user="a1")["list"] for _ in range(2)]
    assert lists[0] != lists[1]
    for _ in range(2):
        shop.tell("fan", "s1", id="click", list=lists[0])
    shop.tell("fan", "s2", list="made up")
    gained = {key: value - before.get(key, 0) for key, value in read().items()}
    assert gained["newcomer_request_duration_seconds_count", "/v1/recommend"] == 3
    assert gained["newcomer_events_total",] == 2
    for kind, served, clicks in (("personal", 2, 1), ("impersonal", 1, 0)):
        assert gained["newcomer_lists_total", kind] == served
        assert gained["newcomer_list_clicks_total", kind] == clicks


@pytest.mark.parametrize("sign", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_finishes_the_request_under_way(launch, model, sign):
    shop = launch("serve", model)
    address = ("127.0.0.1", httpx.URL(shop.url).port)
    body = json.dumps({"events": [{"user": "last", "item": "s1"}]}).encode()

    def refuses():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    with socket.create_connection(address) as caller, caller.makefile("rb") as answer:
        caller.sendall(
            b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
        )
        assert b"100" in answer.readline()
        shop.process.send_signal(sign)
        shop.until(refuses)
        caller.sendall(body)
        assert b'"counted":1' in answer.read()
    assert shop.process.wait(60) == 0
    assert shop.log()[-1]["message"] == "stopped"


def test_a_start_that_cannot_work_says_why(shop, model, tmp_path):
    def refusal(*arguments):
        message = run("serve", "--port", 0, *arguments, status=2).err
        assert message.count("\n") == 1
        return message

    assert "cannot be read" in refusal(tmp_path / "absent")
    assert list(tmp_path.iterdir()) == [model]
    assert "--port" in refusal(model, "--port", httpx.URL(shop.url).port)
    whole = model.read_bytes()
    assert "not a database" in refusal(model, "--state", model)
    assert model.read_bytes() == whole
    assert "unable to open" in refusal(model, "--state", tmp_path / "no" / "folder")
    assert "not a URL of PostgreSQL" in refusal(model, "--state", "mysql://ann:secret@localhost/x")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://ann:secret@127.0.0.1:{deaf.getsockname()[1]}/x?password=secret"
        assert "secret" not in refusal(model, "--state", url)
    with closing(sqlite3.connect(later := Path(tmp_path, "later"))) as database:
        database.executescript("CREATE TABLE newcomer_version AS SELECT '999' AS version_num")
    assert "newer release" in refusal(model, "--state", later)
