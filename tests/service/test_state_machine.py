"""Any order of writes, restarts, exports and fits leaves what a plain dictionary would have."""

import tempfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from fastapi.testclient import TestClient
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import newcomer
from command import run
from contents import events_of, rows_of
from newcomer.core.dataset import GUEST
from newcomer.service.live.service import Service
from newcomer.service.web.app import app_for
from shop import write_folder

USERS, GUESTS = ["user-a", "user-b", "user-c", "user-d"], ["visit-a", "visit-b"]
ITEMS = {name: {"title": f"Thing {name}", "shelf": "top"} for name in ("i1", "i2", "i3")}
ATTRIBUTES = {"user-a": {"team": "red"}, "user-b": {"team": "blue"}}
ORDERS = [
    ("user-a", "i1", 1_600_000_000),
    ("user-a", "i2", None),
    ("user-b", "i2", 1_600_000_100),
    ("visit-a", "i3", 1_600_000_200),
    *(("bystander", item, 1_600_000_300) for item in ITEMS),
]

people, users = st.sampled_from(USERS + GUESTS), st.sampled_from(USERS)
items = st.sampled_from([*ITEMS, "late"])
cells = st.sampled_from([None, "red", "green"])


class Shop(RuleBasedStateMachine):
    """The service runs in this process, so that a restart is quick."""

    def __init__(self, state):
        super().__init__()
        self.running, self.scratch = ExitStack(), tempfile.TemporaryDirectory()
        self.original, self.written = (Path(self.scratch.name, name) for name in ("shop", "out"))
        self.written.mkdir()
        self.model, self.live = self.written / "model", self.written / "live"
        self.state = state if "://" in state else str(self.written / "state")
        if self.state == state:
            with psycopg.connect(state) as database:
                database.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")

        self.histories, self.received, self.forgotten = defaultdict(Counter), set(), set()
        self.items = {name: dict(row) for name, row in ITEMS.items()}
        self.users = defaultdict(dict, {name: dict(row) for name, row in ATTRIBUTES.items()})
        for person, item, time in ORDERS:
            self.histories[person][item, None, time] += 1
        orders = [("", i, t, p) if p in GUESTS else (p, i, t, "") for p, i, t in ORDERS]
        write_folder(
            self.original,
            interactions=[("user", "item", "timestamp", "session"), *orders],
            items=[("item", "title", "shelf"), *((n, *row.values()) for n, row in ITEMS.items())],
            users=[("user", "team"), *((n, row["team"]) for n, row in ATTRIBUTES.items())],
        )
        self.fit()
        self.start()

    def fit(self, *more):
        quick = ["--model", "popular", "--text-model", "none"]
        run("fit", self.original, *more, *quick, "--out", self.model)

    def start(self):
        service = Service(self.model, self.state)
        self.running.enter_context(service.following())
        self.http = TestClient(app_for(service, None), base_url="http://localhost")

    def teardown(self):
        self.running.close()
        self.scratch.cleanup()

    def post(self, route, **body):
        answer = self.http.post(f"/v1/{route}", json=body)
        assert answer.status_code in (200, 404), answer.text
        return answer.json() if answer.status_code == 200 else {}

    @rule(
        person=people,
        item=items,
        rating=st.sampled_from([None, 1, 5]),
        time=st.sampled_from([None, 1_500_000_000, 1_700_000_000, 4_070_000_000]),
        number=st.sampled_from([None, 1, 2]),
    )
    def send_event(self, person, item, rating, time, number):
        who = {"session" if person in GUESTS else "user": person}
        event = {**who, "item": item, "rating": rating, "timestamp": time, "id": number}
        is_new = number is None or (number, person, item) not in self.received
        assert self.post("events", events=[event])["counted"] == is_new
        if is_new:
            self.received.add((number, person, item))
            self.histories[person][item, rating, None if time == 4_070_000_000 else time] += 1
            self.forgotten.discard(person)

    @rule(item=items, column=st.sampled_from(["title", "shelf", "name"]), cell=cells)
    def send_item(self, item, column, cell):
        self.post("items", items=[{"item": item, column: cell}])
        self.items.setdefault(item, {})[column] = cell

    @rule(item=items, hidden=st.booleans())
    def hide(self, item, hidden):
        self.post("items", items=[{"item": item, "hidden": hidden}])
        self.items.setdefault(item, {})["hidden"] = hidden

    @rule(user=users, column=st.sampled_from(["team", "tier"]), cell=cells)
    def send_user(self, user, column, cell):
        self.post("users", users=[{"user": user, column: cell, "email": "someone@example.com"}])
        self.users[user][column] = cell
        self.forgotten.discard(user)

    @rule(source=people, into=users)
    def merge(self, source, into):
        self.post("users/merge", **{"from": source, "into": into})
        if source != into:
            self.histories[into] += self.histories.pop(source, Counter())
            self.users[into] = filled(self.users.pop(source, {})) | filled(self.users[into])
            self.forgotten.discard(into)

    @rule(person=people)
    def forget(self, person):
        self.post("users/forget", user=person)
        self.histories.pop(person, None)
        self.users.pop(person, None)
        self.forgotten.add(person)

    @rule()
    def restart(self):
        self.running.close()
        self.assert_no_trace(file for file in self.written.iterdir() if file.is_file())
        self.start()

    @rule()
    def export(self):
        run("export", "--state", self.state, "--out", self.live)
        self.assert_no_trace(self.live.iterdir())

    @rule(way=st.sampled_from(["fit", "add", "add both"]), export=st.booleans())
    def train(self, way, export):
        """With a new export, the file alone is right. With an old one, the service makes it so."""
        if export := export or not self.live.exists():
            self.export()
        self.running.close()
        if way == "fit":
            self.fit(self.live)
        else:
            both = [self.original] * (way == "add both")
            run("add", self.model, *both, self.live, "--out", self.model)
        if export:
            self.assert_file_is_right()
        self.start()

    @invariant()
    def the_service_holds_the_same(self):
        shown = {result["item"] for result in self.post("recommend")["items"]}
        for person in USERS + GUESTS:
            row = self.post("users/get", user=person)
            events, _ = row.pop("events", []), row.pop("lists", [])
            held = Counter((e["item"], e.get("rating"), e.get("timestamp")) for e in events)
            assert held == self.histories[person], person
            seen = shown - {
                result["item"] for result in self.post("recommend", user=person)["items"]
            }
            # A guest in the model file gets no list by their session.
            assert seen == {item for item, *_ in held} & shown or person in GUESTS, person
            assert row | {"user": person} == filled(self.users[person]) | {"user": person}
        for item, row in self.items.items():
            assert filled(self.post("items/get", item=item)) == filled(row) | {"item": item}
        assert shown == {item for item, row in self.items.items() if not row.get("hidden")}

    def assert_file_is_right(self):
        self.assert_no_trace([self.model])
        data = newcomer.load(self.model).dataset
        events, rows = (
            events_of(data, "ratings", "times"),
            rows_of(data.users, data.profiles.attributes),
        )
        for person in USERS + GUESTS:
            name = GUEST + person if person in GUESTS else person
            known = {
                event: n for event, n in self.histories[person].items() if event[0] in self.items
            }
            assert Counter(events.get(name, [])) == known, person
            assert rows.get(name, {}) == filled(self.users[person]), person
        rows = rows_of(data.catalog.items, data.catalog.attributes)
        held = {
            n: filled(rows[n] | {"hidden": h})
            for n, h in zip(rows, data.catalog.hidden, strict=True)
        }
        assert held == {name: filled(row) for name, row in self.items.items()}

    def assert_no_trace(self, files):
        contents = {file.name: file.read_bytes() for file in files}
        if "://" in self.state:
            with psycopg.connect(self.state) as database:
                rows = database.execute("SELECT change FROM newcomer_people").fetchall()
            contents["the store"] = str(rows).encode()
        words = [*self.forgotten, "example.com"]
        assert [(n, w) for n in contents for w in words if w.encode() in contents[n]] == []


def filled(row):
    return {column: cell for column, cell in row.items() if cell}


@pytest.mark.slow
@pytest.mark.parametrize("memory", ["ample", "scarce"])
def test_the_service_and_its_files_agree_with_a_dictionary(state, memory, monkeypatch):
    if memory == "scarce":
        monkeypatch.setattr("newcomer.service.live.people.CACHED_EVENTS", 30)
        monkeypatch.setattr("newcomer.service.live.state.RECENT_ENTRIES", 3)
    chosen = settings(settings(), max_examples=6, stateful_step_count=40)
    run_state_machine_as_test(lambda: Shop(state), settings=chosen)
