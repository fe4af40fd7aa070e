import polars as pl
import pytest

import newcomer
from newcomer import InputError, NewcomerWarning

pytestmark = pytest.mark.filterwarnings("error::newcomer.NewcomerWarning")

ITEMS = [
    ("a", "scifi|comedy", "10", "007", "1..3", "true", "false"),
    ("b", "scifi", "10.0", "7", "4..6", "false", "false"),
    ("c", "cooking", "15.5", "7", "1..3", "true", "false"),
    ("d", "comedy", "20", "8", "Wait...", "false", "false"),
    ("e", "cooking", "", "8", "", "true", "false"),
    ("f", "", "-5", "9", "", "true", "false"),
    ("g", "scifi", "10", "7", "1..3", "true", "true"),
]
HEADER = ["item", "genre", "price", "code", "ages", "in_stock", "hidden"]


@pytest.fixture(scope="module")
def shop():
    likes = pl.DataFrame({"user": "u", "item": [row[0] for row in ITEMS]})
    items = pl.DataFrame(ITEMS, HEADER, orient="row")
    return newcomer.fit(newcomer.from_frames(likes, items=items), model="content", text_model=None)


def names(results):
    return "".join(sorted(result.item for result in results))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, "abcdef"),
        ({"genre": "scifi"}, "ab"),
        ({"Genre": "SciFi"}, "ab"),
        ({"genre": ["scifi", "comedy"]}, "abd"),
        ({"genre": ("scifi", "comedy")}, "abd"),
        ({"genre": "scifi|cooking"}, "abce"),
        ({"genre": "comedy", "price": "..15"}, "a"),
        ({"price": 10}, "ab"),
        ({"price": "1e1"}, "ab"),
        ({"price": [10, 20]}, "abd"),
        ({"price": (10, 20)}, "abcd"),
        ({"price": (None, 10)}, "abf"),
        ({"price": (15, float("inf"))}, "cd"),
        ({"price": "15.5..20"}, "cd"),
        ({"price": "-10..-1"}, "f"),
        ({"price": "...9"}, "f"),
        ({"price": "-5.5...9"}, "f"),
        ({"price": ".9..10"}, "ab"),
        ({"price": ".9.."}, "abcd"),
        ({"price": ["..0", "20.."]}, "df"),
        ({"code": "007"}, "a"),
        ({"code": "8..9"}, "def"),
        ({"ages": "1..3"}, "ac"),
        ({"ages": "Wait..."}, "d"),
        ({"in_stock": False}, "bd"),
    ],
)
def test_what_passes(shop, where, expected):
    assert names(shop.recommend(where=where)) == expected


def test_the_filter_comes_before_the_ranking_in_every_kind_of_list(shop):
    cooking = {"where": {"genre": "cooking"}, "k": 2}
    visits = pl.DataFrame({"user": ["x"], "item": ["a"]})
    assert names(shop.recommend(liked="a", **cooking)) == "ce"
    assert names(shop.recommend_many(histories=visits, **cooking)["x"]) == "ce"
    assert names(shop.similar("a", **cooking)) == "ce"
    assert names(shop.recommend(among=["a", "c", "e"], exclude="e", **cooking)) == "c"
    assert names(shop.similar_all(**cooking)["a"]) == "ce"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"genre": "scifj"}, "No item passes the filter genre=scifj.*Did you mean 'scifi'"),
        ({"price": "100.."}, "No item passes.*from -5 to 20"),
        ({"genre": "scifi", "price": 20}, "No item passes the filter genre=scifi and price=20"),
        ({"genre": []}, "No item passes"),
    ],
)
def test_a_filter_that_nothing_passes_gives_an_empty_list_and_a_note(shop, where, message):
    with pytest.warns(NewcomerWarning, match=message):
        assert shop.recommend(where=where, fresh=0.5, diversity=0.5, explain=True) == []


def test_one_mistyped_value_of_several_is_pointed_out(shop):
    with pytest.warns(NewcomerWarning, match="^No item has the genre 'comdy'. Did you mean"):
        assert names(shop.recommend(where={"genre": ["scifi", "comdy"]})) == "ab"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"colour": "red"}, "no column 'colour'.*genre, price, code, ages, in_stock"),
        ({"price": "20..10"}, "runs backwards.*price=10..20"),
        ({"price": (20, 10)}, "runs backwards"),
        ({"price": "low..high"}, "not a range of numbers"),
        ({"price": "1...5"}, "not a range of numbers"),
        ({"price": "0...9"}, "two dots, as in 10..20 or 0..0.9"),
        ({"price": "cheap"}, "price holds numbers"),
        ({"genre": "a..z"}, "neither a value of genre nor a range"),
        ({"genre": "1..2"}, "genre holds no numbers"),
        ({"genre": ""}, "Give a value"),
        ({"genre": None}, "Give a value"),
        ({"price": {"under": 3}}, "Give a value"),
        ("genre=scifi", "where cannot be"),
    ],
)
def test_a_bad_filter_is_refused(shop, where, message):
    with pytest.raises(InputError, match=message):
        shop.recommend(where=where)


def test_a_filter_sees_what_was_added_later(shop):
    assert names(shop.recommend(where={"price": 20})) == "d"
    cheaper = shop.add(newcomer.from_frames(items=pl.DataFrame({"item": ["c"], "price": [20]})))
    assert names(cheaper.recommend(where={"price": 20})) == "cd"


def test_spellings_of_a_value_are_one_value(shop):
    genres = ["Cooking", "COOKING|cooking", "Caf\u00e9  noir", "cafe\u0301 Noir"]
    more = shop.add(newcomer.from_frames(items=pl.DataFrame({"item": [*"hijk"], "genre": genres})))
    for spelling in ("cooking", "Cooking", "cOOKING"):
        assert names(more.recommend(where={"genre": spelling})) == "cehi"
        assert names(more.recommend(interests={"genre": spelling}, k=4)) == "cehi"
    assert names(more.recommend(where={"genre": "CAFÉ NOIR"})) == "jk"
    assert len(more.recommend(among=[*"cehi"], at_most={"genre": 2})) == 2


def test_a_hint_names_no_value_that_only_hidden_items_have(shop):
    row = {"item": ["h"], "genre": ["secret"], "price": [900], "hidden": ["true"]}
    more = shop.add(newcomer.from_frames(items=pl.DataFrame(row)))
    for where, hint in (({"genre": "secre"}, "Items have"), ({"price": "800.."}, "from -5 to 20")):
        with pytest.warns(NewcomerWarning, match=hint) as caught:
            more.recommend(where=where)
        assert "secret" not in str(caught[0].message)


def test_repeats_bring_back_likes_but_not_dislikes(shop):
    assert names(shop.recommend(liked="a", disliked="b", repeats=True)) == "acdef"
    assert names(shop.recommend_many(repeats=True)["u"]) == "abcdef"
