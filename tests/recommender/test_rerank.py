"""Places for new items, diversity, and caps."""

from collections import Counter
from itertools import combinations

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import newcomer
from newcomer import InputError, Recommender
from newcomer.models.spec import build_model
from planted import cluster_of, planted

pytestmark = pytest.mark.filterwarnings("error::newcomer.NewcomerWarning")


def chart(genres, new=0):
    """A shop whose list is the items 0, 1, 2 and so on. Nobody has seen the last `new`."""
    old = len(genres) - new
    likes = [(f"u{user}", str(item)) for item in range(old) for user in range(max(20 - item, 3))]
    items = pl.DataFrame({"item": map(str, range(len(genres))), "genre": genres})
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
        (0.01, [0, 1, 2, 3, 300, 4, 5, 6, 7, 8]),
        (0.3, [0, 300, 1, 2, 301, 3, 4, 5, 302, 6]),
        (1, [300, 301, 302, 303, 0, 1, 2, 3, 4, 5]),
    ],
)
def test_new_items_are_spread_through_a_list_and_old_ones_fill_in(share, expected):
    assert numbers(chart(["g"] * 304, new=4).recommend(fresh=share)) == expected


def test_an_item_is_new_until_three_people_have_seen_it():
    shop = chart(["g"] * 5, new=1)
    for users, first in ((["x", "x", "y"], "4"), (["x", "y", "z"], "0")):
        grown = shop.add(newcomer.from_frames(pl.DataFrame({"user": users, "item": "4"})))
        assert grown.recommend(fresh=1, k=1)[0].item == first


def test_a_cap_looks_as_far_down_as_it_must():
    shop = chart(["a"] * 900 + ["b", "b", "b", ""] + ["a", "c"], new=2)
    assert numbers(shop.recommend(at_most={"genre": 2})) == [0, 1, 900, 901, 903, 905]
    assert numbers(shop.recommend(at_most={"genre": 1}, fresh=0.3, k=3)) == [0, 905, 900]


def test_an_item_of_many_categories_gives_way_if_the_list_would_be_short():
    shop = chart(["a|b", "a", "b"])
    assert numbers(shop.recommend(at_most={"genre": 1}, k=1)) == [0]
    assert numbers(shop.recommend(at_most={"genre": 1}, k=2)) == [1, 2]


@given(
    st.lists(st.sets(st.sampled_from("abcd"), max_size=3), min_size=2, max_size=8),
    st.integers(1, 2),
    st.integers(1, 6),
    st.sampled_from([0, 0.5, 1]),
    st.sampled_from([0, 0.7]),
)
def test_a_capped_list_is_as_long_as_any_could_be(genres, most, k, fresh, diversity):
    def fits(items):
        return all(n <= most for n in Counter(g for item in items for g in genres[item]).values())

    shop = chart(["|".join(sorted(some)) for some in genres], new=1)
    found = numbers(shop.recommend(at_most={"genre": most}, k=k, fresh=fresh, diversity=diversity))
    possible = (some for n in range(k + 1) for some in combinations(range(len(genres)), n))
    assert fits(found)
    assert len(set(found)) == len(found) == max(map(len, filter(fits, possible)))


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
    ],
)
def test_bad_settings_are_refused(clusters, asked, message):
    with pytest.raises(InputError, match=message):
        clusters.recommend(**asked)
