"""The default model on a simulated shop that goes on after the fit."""

from collections import Counter

import pytest

import newcomer
from shop import write_folder
from store import DAY, NOW, SHELVES, write_store

HEADER = ("user", "item", "timestamp")
NEW = [("item", "title", "shelf"), ("new", "kettle x1", "kettle")]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return newcomer.fit(write_store(tmp_path_factory.mktemp("store")), text_model=None)


@pytest.fixture
def add(shop, tmp_path_factory):
    return lambda to=shop, **tables: to.add(write_folder(tmp_path_factory.mktemp("more"), **tables))


def ids(results):
    return [result.item for result in results]


def shelves(results):
    return Counter(item[0] for item in ids(results))


def rush(people, time=NOW):
    return [HEADER, *((f"v{n}", "new", time and time + 20 * n) for n in range(people))]


@pytest.mark.parametrize("time", [NOW, ""])
def test_a_new_hit_reaches_a_stranger_s_top_five_and_the_old_ones_stay(shop, add, time, tmp_path):
    add(items=NEW, interactions=rush(150, time)).save(tmp_path / "model")
    listed = ids(newcomer.load(tmp_path / "model").recommend(k=10))
    assert "new" in listed[:5]
    assert len(set(listed) & set(ids(shop.recommend(k=20)))) >= 7


def test_a_new_item_rises_as_its_likes_come(add):
    lists = (ids(add(items=NEW, interactions=rush(n)).recommend(k=200)) for n in (1, 8, 40))
    places = [listed.index("new") for listed in lists]
    assert places[0] > places[1] > places[2]


def test_a_flood_from_one_person_makes_no_hit(add):
    flood = [HEADER, *(("v", "new", NOW + 7200 * n) for n in range(500))]
    assert "new" not in ids(add(items=NEW, interactions=flood).recommend(k=20))


def test_a_new_pair_is_learned(shop, add):
    pairs = [
        (f"v{n}", item, NOW + 60 * n + k)
        for n in range(80)
        for k, item in enumerate(["a19", "b19"])
    ]
    assert "b19" not in ids(shop.recommend(liked="a19", k=15))
    assert "b19" in ids(add(interactions=[HEADER, *pairs]).recommend(liked="a19", k=5))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("column", "strong", "weak"), [("event", "purchase", "view"), ("weight", 5, 1)]
)
def test_a_purchase_counts_for_more_than_a_view(add, column, strong, weak, step):
    rows = [
        (user, f"{shelf}{n}", kind)
        for user, order in (("x", "ab"), ("y", "ba"))
        for shelf, kind in zip(order, (strong, weak), strict=True)
        for n in (3, 4, 5)
    ]
    grown = add(interactions=[("user", "item", column), *rows[::step]])
    x, y = (shelves(grown.recommend(user=user, k=10)) for user in "xy")
    assert x["a"] > x["b"]
    assert y["b"] > y["a"]


def test_five_dislikes_all_hold(shop):
    assert shelves(shop.recommend(disliked=[f"{shelf}0" for shelf in "abcde"], k=10))["f"] >= 8
    assert shelves(shop.adjusted(aversion=0).recommend(disliked="a0", k=20))["a"] >= 2


@pytest.mark.parametrize("who", [{}, {"user": "u7"}, {"liked": "a3", "disliked": "b0"}])
def test_a_list_is_the_start_of_every_longer_one_also_past_the_candidates(shop, who):
    narrow = shop.adjusted(candidates=16)
    longest = narrow.recommend(k=500, **who)
    assert len(longest) > 110
    assert [each.score for each in longest] == sorted(
        (each.score for each in longest), reverse=True
    )
    for k in 10, 16, 17, 100:
        assert ids(narrow.recommend(k=k, **who)) == ids(longest)[:k]


def test_words_that_the_fit_never_saw_match_each_other(add):
    rows = [("x", "quince jam", "jam"), ("y", "quince jelly", "jam"), ("z", "oak oar", "boat")]
    grown = add(items=[NEW[0], *rows])
    for by in "content", "taste":
        assert [ids(grown.similar(item, by=by, k=1)) for item in "xy"] == [["y"], ["x"]]
    assert ids(grown.recommend(liked="x", among=["y", "z"])) == ["y", "z"]


def test_an_item_with_few_sales_is_similar_by_its_content(add):
    item = [NEW[0], ("new", f"{SHELVES['a']} pot", SHELVES["a"])]
    sales = [HEADER, *((user, "new", NOW + DAY) for user in ("u1", "u7"))]
    assert shelves(add(items=item, interactions=sales).similar("new", k=5)) == {"a": 5}


def test_the_order_and_batches_of_adding_change_nothing(add):
    items, events = [*NEW, ("other", "kettle x2", "kettle")], rush(30)
    at_once = add(items=items, interactions=events)
    first = add(items=[items[0], items[2]])
    in_parts = add(
        add(first, items=NEW, interactions=events[:9]), interactions=[HEADER, *events[9:]]
    )
    for who in {}, {"user": "v3"}, {"liked": "other"}:
        one, other = (
            {r.item: r.score for r in each.recommend(k=200, **who)} for each in (at_once, in_parts)
        )
        assert one == pytest.approx(other, abs=1e-4)
