"""Places for new items, diversity, caps, pins and boosts, and that all of them make one ranking."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import newcomer
from newcomer import InputError, NewcomerWarning, Recommender
from newcomer.models.spec import build_model
from planted import cluster_of, planted

pytestmark = pytest.mark.filterwarnings("error::newcomer.NewcomerWarning")


def chart(genres, new=0, **columns):
    """A shop whose list is the items 0, 1, 2 and so on. Nobody has seen the last `new`."""
    old = len(genres) - new
    likes = [(f"u{user}", str(item)) for item in range(old) for user in range(max(20 - item, 3))]
    items = pl.DataFrame({"item": map(str, range(len(genres))), "genre": genres, **columns})
    data = newcomer.from_frames(pl.DataFrame(likes, ["user", "item"], orient="row"), items=items)
    return newcomer.fit(data, model="popular")


def numbers(results):
    return [int(result.item.removeprefix("i")) for result in results]


@pytest.fixture(scope="module")
def clusters():
    model, data = build_model("content"), planted(likes=3)
    return Recommender(model, data, model.fit(data))


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        (0, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]),
        (0.01, [0, 300, 1, 2, 3, 4, 5, 6, 7, 8]),
        (0.3, [0, 300, 1, 301, 2, 3, 302, 4, 5, 6]),
        (1, [300, 301, 302, 303, 0, 1, 2, 3, 4, 5]),
    ],
)
def test_new_items_are_spread_through_a_list_and_old_ones_fill_in(share, expected):
    assert numbers(chart(["g"] * 304, new=4).recommend(fresh=share)) == expected


def test_draws_decide_which_new_items_get_the_places():
    draws = {"10": 0.1, "11": 0, "12": 0.7, "13": 0.1}
    found = chart(["g"] * 14, new=4).recommend(
        fresh=1, k=4, draws=lambda ids: [*map(draws.get, ids)]
    )
    assert numbers(found) == [12, 10, 13, 0]


def test_a_cap_looks_as_far_down_as_it_must():
    shop = chart(["a"] * 900 + ["b", "b", "b", ""] + ["a", "c"], new=2)
    assert numbers(shop.recommend(at_most={"genre": 2})) == [0, 1, 900, 901, 903, 905]
    assert numbers(shop.recommend(at_most={"genre": 1}, fresh=0.3, k=3)) == [0, 905, 900]


def test_an_item_counts_for_each_of_its_values():
    assert numbers(chart(["a|b", "a", "b", "c"]).recommend(at_most={"genre": 1})) == [0, 3]


@pytest.fixture(scope="module", params=["ease", "blend:fast=true"])
def mixed(request):
    """More items than are fetched at first, with variants, several genres each, and new ones."""
    rng, size = np.random.default_rng(0), 400
    genres = ["|".join(rng.choice([*"abcdefghijklmnop"], n)) for n in rng.integers(0, 3, size)]
    groups = [f"p{n}" if n < 60 else None for n in rng.integers(0, 150, size)]
    items = pl.DataFrame({"item": map(str, range(size)), "genre": genres, "variant_of": groups})
    events = {
        "user": rng.integers(0, 80, 3000),
        "item": (380 * rng.random(3000) ** 2).astype(int),
        "timestamp": 1.7e9 + 86_400 * rng.integers(0, 90, 3000),
    }
    return newcomer.fit(
        newcomer.from_frames(pl.DataFrame(events), items=items), model=request.param
    )


ITEM, GENRE = st.integers(0, 399), st.sampled_from("abcd")
PINS = st.lists(
    st.fixed_dictionaries({"item": ITEM, "rank": st.integers(1, 40)}),
    max_size=3,
    unique_by=(lambda pin: pin["item"], lambda pin: pin["rank"]),
)
BOOST = {"where": st.fixed_dictionaries({"genre": GENRE}), "by": st.sampled_from([0.01, 2, 30])}
RULES = {
    "user": st.integers(0, 79),
    "fresh": st.sampled_from([0.1, 0.35, 1]),
    "diversity": st.sampled_from([0.3, 1]),
    "at_most": st.fixed_dictionaries({"genre": st.integers(1, 8)}),
    "pin": PINS,
    "boost": st.lists(st.fixed_dictionaries(BOOST), max_size=2),
    "repeats": st.booleans(),
}


@settings(max_examples=80)
@given(st.fixed_dictionaries({}, optional=RULES), st.integers(1, 30))
def test_a_list_is_the_start_of_every_longer_one_and_pages_make_up_the_same(mixed, asked, k):
    whole = [result.item for result in mixed.recommend(k=400, **asked)]
    pages = []
    for _ in range(3):
        pages += [result.item for result in mixed.recommend(k=k, after=pages, **asked)]
    assert pages == whole[: 3 * k]

    catalog = mixed.dataset.catalog
    rows = [catalog.attributes.row(item) for item in catalog.items.find(whole)]
    products = [row.get("variant_of", item) for item, row in zip(whole, rows, strict=True)]
    assert len(set(products)) == len(products)
    genres = Counter(g for row in rows for g in set(row.get("genre", "").split("|")) - {""})
    assert max(genres.values()) <= asked.get("at_most", {"genre": 400})["genre"]


def test_a_pin_takes_its_rank_and_its_share_of_a_cap():
    shop, pin = chart([*"aabbcc"]), [{"item": 1, "rank": 3}]
    assert numbers(shop.recommend(pin=pin, k=4)) == [0, 2, 1, 3]
    assert numbers(shop.recommend(pin=pin, at_most={"genre": 1})) == [2, 4, 1]
    assert numbers(shop.recommend(pin=[{"item": 0, "rank": 99}])) == [1, 2, 3, 4, 5, 0]
    assert numbers(shop.recommend(pin=pin, liked=1)) == [0, 2, 3, 4, 5]
    assert shop.recommend(pin=pin, explain=True)[2].reason == "Promoted by the shop."


@pytest.mark.parametrize(
    "asked",
    [{"exclude": 5}, {"among": [0, 1]}, {"where": {"genre": "a"}}, {"where_not": {"genre": "c"}}],
)
def test_a_pin_never_shows_a_filtered_item(asked):
    with pytest.warns(NewcomerWarning, match="Skipped pinned items.*'5'"):
        found = chart([*"aabbcc"]).recommend(pin=[{"item": 5, "rank": 1}], k=2, **asked)
    assert numbers(found) == [0, 1]


@pytest.mark.parametrize(("by", "place"), [(1, 291), (2, 141), (6, 41), (1000, 0), (0.5, 399)])
def test_a_boost_multiplies_the_chance_that_a_place_stands_for(by, place):
    """Place 291 stands for 1 / 301. Twice that lies between the places 140 and 141."""
    shop = chart(["a"] * 291 + ["b"] + ["a"] * 108)
    found = shop.recommend(boost=[{"where": {"genre": "b"}, "by": by}], k=place + 1)
    assert numbers(found)[-1] == 291


def test_a_boost_adds_its_logarithm_to_log_odds(monkeypatch):
    shop = chart([*"aaaaab"])
    monkeypatch.setattr(type(shop.model), "log_odds", True)
    found = shop.recommend(boost=[{"where": {"genre": "b"}, "by": np.exp(2.5)}])
    assert numbers(found) == [0, 1, 2, 5, 3, 4]


@pytest.mark.parametrize("cap", [12, 0.1])
def test_no_item_goes_to_more_people_than_the_cap_and_first_places_come_first(clusters, cap):
    table = clusters.recommend_many(k=5, item_cap=cap).table
    assert clusters.recommend_many(k=5).table["item"].value_counts()["count"].max() > 12
    assert (len(table), table["item"].value_counts()["count"].max()) == (5 * 120, 12)
    assert clusters.recommend_many(k=2, item_cap=cap).table.equals(table.filter(pl.col("rank") < 3))


def test_diversity_parts_near_identical_products():
    colours = ["red", "pink", "blue", "green", "spotty", "striped", "paisley", "leafy"]
    others = [
        f"{a} {b}"
        for a, b in zip(
            colours, ["mug", "cake", "lamp", "doll", "rug", "pen", "jar", "tin"], strict=True
        )
    ]
    titles = [f"jumbo shopping bag {colour}" for colour in colours] + others
    shop = chart([""] * 16, title=titles)
    bags = [sum(n < 8 for n in numbers(shop.recommend(k=8, diversity=x))) for x in (0, 0.3)]
    assert bags[0] == 8
    assert 1 <= bags[1] <= 3


def test_diversity_keeps_the_best_item_and_each_item_s_score(clusters):
    plain = clusters.recommend(liked="i0", k=100)
    lists = [clusters.recommend(liked="i0", k=4, diversity=x) for x in (1e-6, 1)]
    assert [len(set(cluster_of(numbers(found)))) for found in lists] == [1, 4]
    assert all(found[0] == plain[0] and set(found) <= set(plain) for found in lists)


def test_all_of_them_combine_and_many_lists_are_the_single_ones(clusters):
    genres = ["genre0", "genre1", "genre2"]
    asked = {"fresh": 0.3, "diversity": 0.3, "at_most": {"genre": 2}, "where": {"genre": genres}}
    rankings = clusters.recommend_many(**asked)
    for user in ("u0", "u7", "u119"):
        assert numbers(rankings[user]) == numbers(clusters.recommend(user=user, **asked))
        assert Counter(cluster_of(numbers(rankings[user]))) == {0: 2, 1: 2, 2: 2}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"fresh": 20}, "fresh cannot be 20.*from 0 to 1"),
        ({"fresh": "half"}, "fresh cannot be 'half'"),
        ({"diversity": float("nan")}, "diversity cannot be nan"),
        ({"at_most": {"genre": 0}}, "whole number from 1"),
        ({"at_most": {"gnere": 1}}, "Did you mean 'genre'"),
        ({"at_most": 2}, "at_most cannot be 2"),
        ({"pin": {"i1": 2}}, "Write it as pin="),
        ({"pin": [{"item": "i1", "rank": 0}]}, "whole number from 1"),
        ({"pin": [{"item": i, "rank": 1} for i in ("i1", "i2")]}, "both pinned at rank 1"),
        ({"pin": [{"item": "i1", "rank": n} for n in (1, 2)]}, "pinned at two ranks"),
        ({"boost": [{"where": {"genre": "genre0"}, "by": 0}]}, "number above 0"),
        ({"boost": [{"where": {"gnere": "genre0"}, "by": 2}]}, "Did you mean 'genre'"),
        ({"where_not": {"gnere": "genre0"}}, "Did you mean 'genre'"),
        ({"columns": ["gnere"]}, "Did you mean 'genre'"),
    ],
)
def test_bad_settings_are_refused(clusters, asked, message):
    with pytest.raises(InputError, match=message):
        clusters.recommend(**asked)
