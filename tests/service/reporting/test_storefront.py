"""The cases of a storefront that need the log of lists, on real services."""

import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

import newcomer
from newcomer.service.reporting.list_ids import first_key


def items_of(answer):
    return [each["item"] for each in answer["items"]]


def counts_at(shop, placement):
    names = ("arm", "people", "lists", "clicks", "purchases", "revenue")
    rows = shop.post("report")["rows"]
    return [tuple(row[name] for name in names) for row in rows if row["placement"] == placement]


def clicks_in_metrics(shop):
    families = text_string_to_metric_families(shop.http.get("/metrics").text)
    return sum(s.value for f in families if f.name == "newcomer_list_clicks" for s in f.samples)


@pytest.mark.parametrize(
    ("route", "asked", "sizes"),
    [
        ("recommend", {}, [5, 5, 2, 0]),
        ("recommend", {"user": "a1", "pin": [{"item": "c4", "rank": 2}]}, [5, 2, 0]),
        ("similar", {"item": "s1"}, [5, 5, 1]),
    ],
)
def test_pages_repeat_nothing(shop, route, asked, sizes):
    pages = [shop.post(route, k=5, **asked)]
    for _ in sizes[1:]:
        pages.append(shop.post(route, k=5, after=pages[-1]["list"], **asked))
    assert [len(page["items"]) for page in pages] == sizes
    shown = [item for page in pages for item in items_of(page)]
    assert shown == items_of(shop.post(route, k=100, **asked))
    assert "arm" not in pages[0]


@pytest.mark.parametrize(
    ("age", "cause"), [(None, "no such list"), (60, "no such list"), (90_000, "a day old")]
)
def test_an_old_or_unknown_page_is_refused(shop, age, cause):
    after = "made up" if age is None else first_key(time.time() - age).hex() + 20 * "0"
    refusal = shop.post("recommend", 422, after=after)
    assert refusal["field"] == "after"
    assert cause in refusal["error"]


@pytest.mark.parametrize("placement", ["", " ", "a\0b", "x" * 65, 7])
def test_a_placement_is_a_short_name(shop, placement):
    assert shop.post("recommend", 422, placement=placement)["field"] == "placement"


def test_one_sale(shop):
    before = clicks_in_metrics(shop)
    shown = shop.post("recommend", user="buyer", placement="home")
    item = items_of(shown)[0]
    for event in 2 * [{"id": "c", "event": "click"}, {"id": "p", "event": "purchase", "value": 20}]:
        shop.tell("buyer", item, list=shown["list"], **event)
    assert counts_at(shop, "home") == [("a", 1, 1, 1, 1, 20)]
    assert clicks_in_metrics(shop) == before + 1
    assert shop.post("report", **{"from": time.time()})["rows"] == []
    assert shop.post("report", 422, to="2024-01-01", **{"from": "2025-01-01"})["field"] == "to"


def test_a_visit_joins_its_account_in_the_report_and_is_forgotten_with_it(shop):
    for user in ("visit-1", "visit-2", "eve"):
        shown = shop.post("recommend", user=user, placement="joined")
    shop.post("users/merge", **{"from": "visit-1", "into": "eve"})
    shop.tell("eve", items_of(shown)[0], session="visit-2", list=shown["list"])
    assert counts_at(shop, "joined") == [("a", 1, 3, 1, 0, 0)]
    latest = shop.post("recommend", user="eve", placement="joined")
    held = shop.post("users/get", user="eve")["lists"]
    assert (len(held), held[0]["list"], held[0]["items"]) == (4, latest["list"], items_of(latest))
    shop.post("users/forget", user="eve")
    assert counts_at(shop, "joined") == []


def test_people_keep_their_arms_on_every_replica_and_after_a_restart(
    launch, model, shop_folder, state, tmp_path
):
    newcomer.fit(shop_folder, model="popular").save(versus := tmp_path / "challenger")
    command = ("serve", model, "--versus", versus, "--state", state)
    people = [f"person{n}" for n in range(200)]

    def arms(shop, users):
        return [shop.post("recommend", user=user, k=1)["arm"] for user in users]

    one, two = launch(*command), launch(*command)
    first = arms(one, people)
    assert 80 <= first.count("a") <= 120
    assert arms(two, people) == first
    for visit in people[:12]:
        one.post("users/merge", **{"from": visit, "into": f"account of {visit}"})
    people[:12] = [f"account of {visit}" for visit in people[:12]]

    models = {"a": newcomer.load(model), "b": newcomer.load(versus)}
    for arm, fitted in models.items():
        asked = {"user": people[first.index(arm, 12)], "liked": ["s2"], "k": 3, "placement": "p"}
        page = one.post("recommend", **asked)
        pages = items_of(page) + items_of(two.post("recommend", after=page["list"], **asked))
        assert pages == [each.item for each in fitted.recommend(liked=["s2"], k=6)]

    one.process.terminate()
    one.process.wait()
    again = launch(*command)
    assert arms(again, people) == first
    sizes = [(arm, first.count(arm)) for arm in "ab"]
    assert counts_at(two, "recommend") == [(arm, n, 3 * n, 0, 0, 0) for arm, n in sizes]
    report = two.post("report")
    assert (report["ahead"], report["warnings"], report["test"]) == (None, [], "challenger")
    assert "too early" in report["verdict"]


def test_the_places_for_new_items_go_to_the_one_that_is_clicked(launch, model):
    shop, new = launch("serve", model), [f"s{n}" for n in range(7, 11)]
    shop.post("items", items=[{"item": item, "genre": "scifi"} for item in new])

    def shown_to(visitors):
        answers = {user: shop.post("recommend", user=user, k=1, fresh=1) for user in visitors}
        clicks = [
            {"user": user, "item": "s9", "event": "click", "list": answer["list"]}
            for user, answer in answers.items()
            if items_of(answer) == ["s9"]
        ]
        shop.post("events", events=clicks[::2])
        return [item for answer in answers.values() for item in items_of(answer)], len(clicks[::2])

    tried, clicks = shown_to(f"early{n}" for n in range(100))
    assert set(tried) == set(new)
    fared = {row["item"]: (row["lists"], row["clicks"]) for row in shop.post("report")["new_items"]}
    assert fared == {item: (tried.count(item), clicks * (item == "s9")) for item in new}
    assert shown_to(f"late{n}" for n in range(30))[0].count("s9") >= 25


@pytest.mark.slow
def test_workers_share_pages_clicks_and_metrics(launch, shop_folder, tmp_path):
    newcomer.fit(shop_folder, model="popular").save(model := tmp_path / "model")
    shop = launch("serve", model, "--workers", "2")
    # A new connection for each request, so that both workers answer.
    shop.http = httpx.Client(base_url=shop.url, headers={"Connection": "close"}, trust_env=False)
    shop.http.timeout = 120
    for user in (f"user{n}" for n in range(12)):
        first = shop.post("recommend", user=user, k=6)
        second = shop.post("recommend", user=user, k=6, after=first["list"])
        assert len({*items_of(first), *items_of(second)}) == 12
        for kind in ("click", "view", "purchase"):
            shop.tell(user, items_of(second)[0], event=kind, value=5, list=second["list"])
        shop.post("recommend", user=f"forgotten {user}")
        shop.post("users/forget", user=f"forgotten {user}")
    assert counts_at(shop, "recommend") == [("a", 12, 24, 12, 12, 60)]
    assert {clicks_in_metrics(shop) for _ in range(6)} == {12}
