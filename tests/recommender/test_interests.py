"""Interests and wishes."""

import numpy as np
import pytest

import newcomer
from newcomer import InputError, NewcomerWarning
from newcomer.data import text_cache
from shop import SOUP, SPACE, write_shop

pytestmark = pytest.mark.filterwarnings("error::newcomer.NewcomerWarning")

GRAPH = [
    ("head", "relation", "tail"),
    ("c5", "author", "e1"),
    ("e1", "edited", "c6"),
    ("e1", "born in", "e2"),
]
ENTITIES = [("entity", "name"), ("e1", "Ada Broth"), ("e2", "Leek")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("shop"), graph=GRAPH, entities=ENTITIES)


@pytest.fixture(scope="module", params=["ease", "knn", "content", "popular"])
def any_shop(folder, request):
    return newcomer.fit(folder, model=request.param, text_model=None)


@pytest.fixture(scope="module")
def shop(folder):
    return newcomer.fit(folder, model="ease")


def ids(results):
    return sorted(result.item for result in results)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"interests": "genre=cooking"}, SOUP),
        ({"interests": {"genre": "cooking"}}, SOUP),
        ({"interests": ["Cooking"]}, SOUP),
        ({"interests": "e1"}, ["c5", "c6"]),
        ({"interests": "ada broth"}, ["c5", "c6"]),
        ({"interests": "Leek"}, ["c5", "c6"]),
        ({"interests": "edited=Ada Broth"}, ["c6"]),
        ({"wish": "Something about soups, please"}, SOUP),
        ({"wish": "stories"}, SPACE),
        ({"wish": "anything by Broth"}, ["c5", "c6"]),
    ],
)
def test_what_matches_comes_first_and_the_list_is_personal(any_shop, asked, expected):
    found = any_shop.recommend(k=len(expected), **asked)
    assert (ids(found), found.personal) == (expected, True)


def test_an_interest_spills_over_to_what_its_fans_like(shop):
    assert ids(shop.recommend(k=6)) == SPACE
    assert ids(shop.recommend(interests="Ada Broth", k=6)) == SOUP


def test_a_history_orders_the_matches_and_stays_out_of_the_list(folder):
    shop = newcomer.fit(folder, model="content", text_model=None)
    assert ids(shop.recommend(liked="s4", interests="cooking", among=SOUP, k=1)) == ["c4"]
    assert ids(shop.recommend(user="b1", interests="cooking", k=100)) == ["c1", *SPACE]


def test_a_score_depends_on_no_filter_and_on_nobody_else(shop):
    whole = shop.recommend(user="a1", interests="e1", k=100)
    assert shop.recommend_many(interests="e1", k=100)["a1"] == whole
    assert shop.recommend(user="a1", interests="e1", among=["c2", "c6"]) == [
        result for result in whole if result.item in ("c2", "c6")
    ]


def test_someone_who_has_seen_every_match_or_every_item_still_gets_a_list(shop):
    assert shop.recommend(liked=SOUP, interests="cooking") == shop.recommend(liked=SOUP)
    again = shop.recommend(liked=SOUP + SPACE, interests="cooking", repeats=True, k=12)
    assert ids(again) == SOUP + SPACE


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"interests": "genre=cookin"}, "interest 'genre=cookin'.*Did you mean 'cooking'"),
        ({"interests": "Ada Brot"}, "Did you mean 'Ada Broth'"),
        ({"wish": "a bicycle"}, "wish 'a bicycle', which no item matches"),
        ({"liked": "e1"}, "'e1' is an entity, which can be given as an interest"),
    ],
)
def test_what_matches_nothing_is_skipped_and_named(shop, asked, message):
    with pytest.warns(NewcomerWarning, match=message):
        found = shop.recommend(**asked)
    assert (found, found.personal) == (shop.recommend(), False)


def test_an_unknown_column_names_the_columns_and_relations(shop):
    with pytest.raises(InputError, match=r"'writer'.*title, genre, author, edited"):
        shop.recommend(interests="writer=Ada Broth")


def test_a_wish_is_matched_by_meaning_or_else_by_words(folder, monkeypatch):
    def encode(model, sentences):
        return {s: np.array([1.0, 0] if "Space" in s else [0, 1.0]) for s in sentences}

    def fail(model, sentences):
        raise InputError("the text model is gone")

    monkeypatch.setattr(text_cache, "sentence_vectors", encode)
    shop = newcomer.fit(folder, model="content")
    assert ids(shop.recommend(wish="dinner", k=6)) == SOUP
    monkeypatch.setattr(text_cache, "sentence_vectors", fail)
    with pytest.warns(NewcomerWarning, match="words alone, because the text model is gone"):
        assert ids(shop.recommend(wish="soup", k=6)) == SOUP
