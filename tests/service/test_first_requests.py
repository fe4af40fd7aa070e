"""A service has every kernel ready before it listens."""

import json
import subprocess
import sys

import pytest

ASK = """
import json, sys
from pathlib import Path
from fastapi.testclient import TestClient
from numba.core import event
from newcomer.service.live.service import Service
from newcomer.service.web.app import app_for

http = TestClient(app_for(Service(Path(sys.argv[1]), sys.argv[2]), None), "http://localhost")
for route, body in json.load(sys.stdin):
    # Numba takes this lock both to compile and to load from its cache.
    with event.install_recorder("numba:compiler_lock") as taken:
        http.post(f"/v1/{route}", json=body).raise_for_status()
    if taken.buffer:
        print(route, body)
"""
OPTIONS = [
    {},
    {"user": "a1"},
    {"liked": ["s1", "c1"], "disliked": ["c2"]},
    {"attributes": {"team": "A"}},
    {"user": "a1", "diversity": 0.5},
    {"user": "a1", "fresh": 0.5},
    {"user": "a1", "explain": True},
    {"user": "a1", "interests": ["genre=scifi"], "explain": True},
    {"wish": "space"},
    {"user": "a1", "boost": [{"where": {"genre": "scifi"}, "by": 2}]},
    *({"user": user} for user in ("now", "then", "in order")),
]
EVENTS = [
    {"user": "now", "item": "s1", "event": "view"},
    {"user": "then", "item": "s2", "timestamp": "2001-01-01"},
    {"user": "in order", "item": "s2", "timestamp": 5},
    *({"user": user, "item": "c1", "timestamp": "2024-01-01"} for user in ("a2", "a3")),
]
REQUESTS = [
    ("events", {"events": EVENTS}),
    *(("recommend", options) for options in OPTIONS),
    ("recommend", {"user": "a2", "repeats": True, "at_most": {"genre": 1}}),
    ("recommend", {"where": {"genre": "scifi"}, "k": 1000}),
    *(("rank", {"items": ["s1", "c1", "c2"], **options}) for options in OPTIONS),
    *(("similar", {"item": "s1", "by": by}) for by in ("taste", "content")),
    ("similar", {"item": "s1", "user": "b1", "diversity": 0.5}),
    ("users/merge", {"from": "now", "into": "a1"}),
    ("items", {"items": [{"item": "s1", "hidden": True}]}),
    ("items", {"items": [{"item": "new", "genre": "scifi", "title": "A space story"}]}),
    ("recommend", {"liked": ["new"], "diversity": 0.5, "explain": True}),
]


@pytest.mark.parametrize("fitted", ["shop_model", "quick_model"])
def test_no_request_compiles_or_loads_a_kernel(fitted, request, tmp_path):
    command = [sys.executable, "-c", ASK, request.getfixturevalue(fitted), tmp_path / "state"]
    assert subprocess.check_output(command, input=json.dumps(REQUESTS), text=True) == ""
