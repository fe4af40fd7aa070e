"""A reason is true of the score: without the evidence that it names, the score is lower."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest

import newcomer
from newcomer import Recommender, Scorer
from newcomer.demo.shop import simulated_shop
from newcomer.models.spec import build_model
from planted import cluster_of, planted
from shop import ARRIVALS, ITEMS, write_folder, write_shop

DATA = planted(items=240, likes=20)
LONG = [f"i{n}" for n in range(200) if n % 4 < 2 and n % 5]
VISITORS = [
    {"liked": ["i0"]},
    {"liked": ["i0", "i4", "i1"], "disliked": ["i2"]},
    {"liked": ["i0", "i4"], "repeats": True},
    {"liked": LONG},
    {"attributes": {"team": "t1"}},
    {"liked": ["i3"], "attributes": {"team": "t3"}},
    {"liked": ["i0", "i8"], "interests": ["genre=genre1", "maker2"], "wish": "detective no7"},
]


@cache
def fitted(name):
    model = build_model(name)
    return Recommender(model, DATA, model.fit(DATA))


def without(visitor, reason):
    if reason.kind == "wish":
        return visitor | {"wish": None}
    if reason.kind == "attribute":
        kept = {k: v for k, v in visitor["attributes"].items() if k not in reason.evidence}
        return visitor | {"attributes": kept}
    key = "interests" if reason.kind == "interest" else "liked"
    assert set(reason.evidence) <= set(visitor[key])
    return visitor | {key: [each for each in visitor[key] if each not in reason.evidence]}


def kinds(result):
    return [reason.kind for reason in result.reasons]


@pytest.mark.filterwarnings("ignore:.*no use of a person's attributes")
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("blend:fast=true", {"liked", "shared", "attribute", "interest", "wish"}),
        ("ease", {"liked", "interest", "wish"}),
        ("knn", {"liked", "interest", "wish"}),
        ("als", {"liked", "attribute", "interest", "wish"}),
        ("content", {"liked", "shared", "interest", "wish"}),
        ("popular", {"interest", "wish"}),
    ],
)
def test_taking_the_named_evidence_away_lowers_the_score(model, expected):
    shop, tested = fitted(model), set()
    for visitor in VISITORS:
        ranking = shop.recommend(**visitor, explain=True)
        assert [replace(result, reasons=()) for result in ranking] == shop.recommend(**visitor)
        for result in ranking:
            assert result.reasons
            for reason in result.reasons:
                if reason.evidence and reason.kind != "history":
                    (lower,) = shop.recommend(**without(visitor, reason), among=result.item)
                    assert lower.score < result.score, reason
                    tested.add(reason.kind)
    assert tested == expected


@pytest.mark.parametrize("liked", [["i0", "i4", "i1", "i8", "i12", "i16"], LONG])
def test_the_like_that_is_named_first_is_the_one_that_adds_most(liked):
    shop = fitted("ease")
    for result in shop.recommend(liked=liked, k=3, explain=True):
        rest = {like: [other for other in liked if other != like] for like in liked}
        lower = {like: shop.recommend(liked=rest[like], among=result.item)[0] for like in liked}
        assert result.reasons[0].evidence[0] == min(lower, key=lambda like: lower[like].score)


@dataclass(frozen=True, eq=False)
class AnyOfItsKind(Scorer):
    """One like in an item's cluster is as good as many."""

    def score(self, profiles, items):
        scores = np.zeros((len(profiles), 4), np.float32)
        scores[profiles.people, profiles.items % 4] = 1
        return scores[:, items % 4]


def test_likes_that_stand_in_for_each_other_are_named_together():
    shop = Recommender(build_model("ease"), DATA, AnyOfItsKind())
    (result,) = shop.recommend(liked=["i0", "i1", "i4", "i2"], among="i8", explain=True)
    assert [(reason.kind, reason.evidence) for reason in result.reasons] == [
        ("liked", ("i0", "i4"))
    ]


def test_where_a_stranger_s_scores_are_on_another_scale_the_reason_is_the_place(tmp_path):
    shop = newcomer.fit(write_shop(tmp_path), model="ease")
    (result,) = shop.recommend(liked="c1", k=1, explain=True)
    before = [each.item for each in shop.recommend(exclude="c1", k=12)].index(result.item) + 1
    assert result.reason == f"Up from place {before} to 1 since you liked “Soup book 1”."


@pytest.mark.parametrize("model", ["blend:fast=true", "ease", "knn", "als", "content"])
@pytest.mark.filterwarnings("ignore:.*no use of a person's attributes")
def test_only_evidence_of_an_item_s_own_cluster_is_named_for_it(model):
    visitors = [
        {"liked": ["i0"]},
        {"liked": ["i0", "i1"]},
        {"attributes": {"team": "t1"}},
        {"liked": ["i0"], "interests": ["genre=genre1"]},
    ]
    named = 0
    for visitor in visitors:
        among = [f"i{n}" for n in range(4, 44)]
        for result in fitted(model).recommend(**visitor, among=among, k=40, explain=True):
            for reason in result.reasons:
                for evidence in reason.evidence:
                    cluster = int(evidence[1:]) if evidence in visitor.get("liked", ()) else 1
                    assert cluster == cluster_of(int(result.item[1:])), (visitor, result)
                    named += 1
    assert named >= 30


@pytest.mark.parametrize(
    "model", [pytest.param("blend:fast=true", marks=pytest.mark.slow), "ease", "als"]
)
def test_a_bike_helmet_explains_cycling_goods_and_no_house_plant(model):
    shop = newcomer.fit(simulated_shop(), model=model, text_model=None)
    found = shop.recommend(liked="cycling-1", k=100, explain=True)
    explained = {result.item for result in found if "Bike helmet" in result.reason}
    assert len(explained) >= 9
    assert {item.partition("-")[0] for item in explained} == {"cycling"}


def test_a_rise_of_a_place_or_two_is_no_reason(tmp_path):
    shop = newcomer.fit(write_shop(tmp_path), model="ease")
    before = [each.item for each in shop.recommend(exclude="s1", k=12)]
    found = shop.recommend(liked="s1", k=5, explain=True)
    assert {result.item for result in found} == set(before[:5])
    for now, result in enumerate(found):
        assert ("history" in kinds(result)) == (before.index(result.item) >= now + 3)


def test_what_two_items_both_lack_is_not_shared(tmp_path):
    items = [(*ITEMS[0], "sale"), *((*row, str(row[0] > "s2").lower()) for row in ITEMS[1:7])]
    items += [(*row, "true") for row in ITEMS[7:]]
    shop = newcomer.fit(write_shop(tmp_path, items=items), model="content", text_model=None)
    (result,) = shop.recommend(liked="s1", among="s2", explain=True)
    assert result.reasons[1].link == ("genre", "scifi")


def test_the_rarest_thing_in_common_is_named(tmp_path):
    graph = [("head", "relation", "tail"), ("s1", "author", "e"), ("s2", "author", "e")]
    graph.append(("s3", "sequel of", "s1"))
    folder = write_shop(tmp_path, graph=graph, entities=[("entity", "name"), ("e", "Ada")])
    found = newcomer.fit(folder, model="content", text_model=None).recommend(
        liked="s1", among=["s2", "s3", "s4"], explain=True
    )
    assert {result.item: result.reasons[1].link for result in found} == {
        "s2": ("author", "Ada"),
        "s3": ("a link", "sequel of"),
        "s4": ("genre", "scifi"),
    }
    assert found[-1].reason == "Because you liked “Space story 1”. Shares genre: scifi."


def test_a_list_that_is_not_personal_says_so(tmp_path):
    folder = write_shop(tmp_path / "shop")
    shop = newcomer.fit(folder, model="popular")
    with pytest.warns(newcomer.NewcomerWarning, match="cannot place"):
        shop = shop.add(write_folder(tmp_path, items=ARRIVALS))
    found = shop.recommend(user="a1", k=2, fresh=0.5, explain=True)
    assert [result.reason for result in found] == [
        "Not personal. Popular: liked by 5 people.",
        "Not personal. New in the catalogue.",
    ]
    blind = newcomer.fit(folder, model="content", text_model=None)
    assert kinds(blind.recommend(explain=True)[0]) == ["none"]


def test_many_lists_have_the_reasons_of_the_single_ones():
    shop = fitted("content")
    rankings = shop.recommend_many(k=2, explain=True)
    single = [result.reason for result in shop.recommend(user="u5", k=2, explain=True)]
    assert [result.reason for result in rankings["u5"]] == single
    assert rankings.table.filter(user="u5")["reason"].to_list() == single
