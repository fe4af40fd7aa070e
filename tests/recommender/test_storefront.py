"""Category pages, pages, variants, columns, new and viewed items, and buying again."""

import numpy as np
import polars as pl
import pytest

import newcomer
from newcomer import NewcomerWarning, Scorer
from newcomer.models.variants import VariantScorer
from shop import ITEMS, SOUP, SPACE, write_shop

pytestmark = [
    pytest.mark.filterwarnings("error::newcomer.NewcomerWarning"),
    pytest.mark.filterwarnings("ignore:.*cannot place new items"),
]

START, DAY = 1.7e9, 86_400
MODELS = ["blend:fast=true", "popular", "ease", "als", "trending", "session-knn"]


def ids(results):
    return [result.item for result in results]


def frames(events=None, columns=("user", "item", "timestamp"), **items):
    events = None if events is None else pl.DataFrame(events, list(columns), orient="row")
    return newcomer.from_frames(events, items=pl.DataFrame(items) if items else None)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    prices = ["price", "12.5", "", *range(3, 13)]
    items = [(*row, price) for row, price in zip(ITEMS, prices, strict=True)]
    return newcomer.fit(write_shop(tmp_path_factory.mktemp("shop"), items=items), model="ease")


def test_rank_leaves_out_only_hidden_items_and_puts_dislikes_and_unknown_ones_last(shop):
    shop = shop.add(frames(item=["c2"], hidden=[True]))
    with pytest.warns(NewcomerWarning, match="come last: 'zz'"):
        found = shop.rank(["zz", "c1", "c2", "s3", "s2", "s1", "c1"], user="a1", disliked="s3")
    assert (sorted(ids(found[:2])), ids(found[2:])) == (["s1", "s2"], ["c1", "s3", "zz"])
    assert shop.rank([]) == []


def test_among_says_when_it_leaves_a_customer_nothing(shop):
    with pytest.warns(NewcomerWarning, match="has had all the items.*`rank`"):
        assert shop.recommend(user="a1", among=SPACE[1:]) == []
    with pytest.warns(NewcomerWarning, match="For 5 of 12 people"):
        shop.recommend_many(among="s1")
    assert len(shop.recommend(user="a1", among=SPACE[1:], repeats=True)) == 5


def test_pages_end_with_the_catalogue(shop):
    shown, lengths = [], []
    for _ in range(4):
        page = ids(shop.recommend(k=5, after=shown))
        shown, lengths = shown + page, [*lengths, len(page)]
    assert (lengths, sorted(shown)) == ([5, 5, 2, 0], SOUP + SPACE)


def test_columns_come_as_numbers_text_or_nothing(shop):
    found = shop.rank(["s1", "s2", "s3"], columns=["price", "Genre"])
    assert {result.item: result.columns for result in found} == {
        item: {"price": price, "Genre": "scifi"}
        for item, price in [("s1", 12.5), ("s2", None), ("s3", 3)]
    }
    table = shop.recommend_many(k=1, columns="price").table
    assert table["price"].to_list()[:3] == [12.5, None, 3]


def test_where_not_leaves_out_what_where_would_keep(shop):
    where = {"genre": "scifi", "price": "..5"}
    kept, rest = (ids(shop.recommend(k=99, **{name: where})) for name in ("where", "where_not"))
    assert (sorted(kept), sorted(kept + rest)) == (["s3", "s4", "s5"], SOUP + SPACE)


def test_a_wish_finds_what_the_person_has_with_repeats(shop):
    assert sorted(ids(shop.recommend(user="b1", wish="soup", k=6, repeats=True))) == SOUP


def test_every_match_of_a_broad_wish_comes_first():
    titles = [f"{'mug' if n < 200 else 'bag'} no{n}" for n in range(400)]
    events = [(user, item) for item in range(30) for user in range(30 - item)]
    data = frames(events, ("user", "item"), item=range(400), title=titles)
    found = newcomer.fit(data, model="popular").recommend(wish="bags", k=200)
    assert {result.title[:3] for result in found} == {"bag"}


def test_similar_leaves_out_what_the_user_has_and_leans_to_their_taste(shop):
    assert ids(shop.similar("s2", user="a1", k=1)) == ["s1"]
    assert not set(ids(shop.similar("s2", user="a1", by="content"))) & set(SPACE[1:])
    shop = shop.add(frames(item=["c6"], title=["Space story soup"]))
    plain = ids(shop.similar("s1", k=11))
    for_cook = shop.similar("s1", k=11, user="b6")
    assert for_cook.personal
    assert ids(for_cook).index("c6") < 5 <= plain.index("c6")


@pytest.mark.parametrize("groups", [["p", "p", "p"], ["", "s1", "s1"]])
@pytest.mark.parametrize("model", [None, "ease"])
def test_a_list_has_one_variant_and_none_of_what_the_person_has(tmp_path, groups, model):
    cells = ["variant_of", *groups, *[""] * 9]
    folder = write_shop(tmp_path, items=[(*r, c) for r, c in zip(ITEMS, cells, strict=True)])
    shop, variants = newcomer.fit(folder, model=model, text_model=None), {"s1", "s2", "s3"}
    assert len(variants & set(ids(shop.recommend(k=99)))) == 1
    assert not variants & set(ids(shop.recommend(liked="s1", k=99)))
    assert variants & set(ids(shop.recommend(liked="s2", k=99, repeats=True))) == {"s2"}
    assert not variants & set(ids(shop.similar("s2", k=99)))
    assert set(ids(shop.rank(variants, liked="s1"))) == variants
    with pytest.warns(NewcomerWarning, match="has had all"):
        shop.recommend(liked="s1", among="s2")
    if model is None:
        assert len(shop.adjusted(aversion=0.5).recommend(k=99)) == 10


@pytest.mark.parametrize("model", ["blend", "ease", "session-knn"])
def test_what_is_learned_of_one_variant_holds_for_the_others(tmp_path, model):
    """The shirt outsells the hat only if its sizes are added up. It goes with the tie."""
    sizes = ["S"] * 3 + ["M"] * 5 + ["L"] * 4
    events = [(n, item) for n, size in enumerate(sizes) for item in (size, "tie")[: 1 + (n < 8)]]
    events += [(20 + n, item) for n in range(9) for item in ("hat", "scarf")]
    items = {"item": [*"SML", "hat", "scarf", "tie"], "variant_of": ["shirt"] * 3 + [None] * 3}
    data = frames(events, ("user", "item"), **items)
    assert ids(newcomer.fit(data, model="popular").recommend(k=1)) == ["M"]

    shop = newcomer.fit(data, model=model)
    shop.add(frames(item=["XL", "belt"], variant_of=["shirt", None])).save(tmp_path / "model")
    shop = newcomer.load(tmp_path / "model")
    assert [ids(shop.recommend(liked=size, k=1)) for size in ("L", "XL")] == [["tie"]] * 2
    assert ids(shop.recommend(liked="tie", k=1, exclude=[*"SML"])) == ["XL"]


def test_a_model_of_products_is_passed_all_that_a_scorer_can_be_asked():
    assert {name for name in vars(Scorer) if not name.startswith("_")} <= vars(VariantScorer).keys()


@pytest.mark.parametrize("model", MODELS)
def test_what_was_only_browsed_may_be_listed_again(model):
    kinds = ["view", "click", "cart", "purchase", "like", "dislike", "return", None]
    events = [("ann", str(kind), kind) for kind in kinds]
    events += [("ann", "purchase", "view"), ("ann", "dislike", "view"), ("bob", "other", "like")]
    shop = newcomer.fit(frames(events, ("user", "item", "event")), model=model)
    browsed = {"view", "click", "cart", "other"}
    assert set(ids(shop.recommend(user="ann", k=99))) == browsed
    again = shop.recommend(user="ann", k=99, repeats=True)
    assert set(ids(again)) == browsed | {"purchase", "like", "None"}


def two_months():
    rng = np.random.default_rng(0)
    return [
        (f"u{user}", f"i{item}", START + 0.3 * user * DAY)
        for user in range(200)
        for item in rng.choice(20, 4, replace=False)
    ]


@pytest.mark.parametrize("model", MODELS)
def test_fresh_brings_in_what_was_lately_listed_and_no_old_stock(model):
    events = [*two_months(), ("u190", "old stock", START + 59 * DAY)]
    items = {"item": ["old stock", "today"], "listed_at": [START, START + 60 * DAY]}
    found = newcomer.fit(frames(events, **items), model=model).recommend(fresh=0.5, k=6)
    assert "today" in ids(found)
    assert "old stock" not in ids(found)


@pytest.mark.parametrize("model", MODELS)
def test_with_no_listing_date_an_item_is_as_old_as_its_first_event_and_added_ones_are_newest(model):
    events = [*two_months(), ("u0", "old stock", START)]
    events += [(f"u{n}", "recent", START + 58 * DAY) for n in range(190, 196)]
    shop = newcomer.fit(frames(events, item=["untried"]), model=model).add(frames(item=["added"]))
    shop = shop.add(frames([(f"u{n}", "added") for n in range(4)], ("user", "item")))
    found = ids(shop.recommend(fresh=1, k=8))
    assert found[:3] == ["added", "recent", "untried"]
    assert "old stock" not in found


def test_new_items_that_share_only_new_words_are_alike(shop):
    titles = ["Bamboo steamer", "Bamboo tongs"]
    shop = shop.add(frames(item=["n1", "n2"], title=titles, genre=["tools", "tools"]))
    assert [ids(shop.similar(item, by="content", k=1)) for item in ("n1", "n2")] == [["n2"], ["n1"]]


def test_a_hit_is_called_trending():
    shop = newcomer.fit(frames(two_months()), model="trending")
    shop = shop.add(frames([(f"v{n}", "hit", START + 60 * DAY + n) for n in range(150)]))
    hit, usual = shop.recommend(k=2, explain=True)
    assert (hit.item, hit.reasons[0].kind, usual.reasons[0].kind) == ("hit", "trending", "popular")


def test_a_reason_may_name_a_dislike(tmp_path):
    shop = newcomer.fit(write_shop(tmp_path), text_model=None)
    disliked = ids(shop.recommend(k=1))[0]
    found = shop.recommend(disliked=disliked, k=11, explain=True)
    named = {r.item for r in found if r.reasons[0].kind == "disliked"}
    assert named
    assert disliked[0] not in {item[0] for item in named}
    assert all(r.reasons[0].evidence == (disliked,) for r in found if r.item in named)


@pytest.mark.parametrize("model", MODELS)
def test_with_repeats_what_is_due_comes_first(model):
    """Ann buys milk every week and did yesterday, coffee every month, and gave up tea long ago."""
    days = {"milk": range(59, -90, -7), "coffee": range(30, -90, -30), "tea": range(-50, -200, -10)}
    own = [("ann", item, START + day * DAY) for item in days for day in days[item]]
    shop = newcomer.fit(frames([*two_months(), *own]), model=model)
    found = shop.recommend(user="ann", repeats=True, k=99, explain=True)
    assert (found[0].item, found.personal) == ("coffee", True)
    assert found[0].reasons[0].kind in ("again", "liked")
    assert ids(found).index("milk") > 5
    assert ids(shop.recommend_many(repeats=True, k=5)["ann"]) == ids(found[:5])
