"""A reason is true of the score: without the evidence that it names, the score is lower."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest

import newcomer
from newcomer import Recommender, Scorer
from newcomer.models.spec import choose
from planted import planted
from shop import ARRIVALS, write_folder, write_shop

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
    model = choose(name)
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
    shop = Recommender(choose("ease"), DATA, AnyOfItsKind())
    (result,) = shop.recommend(liked=["i0", "i1", "i4", "i2"], among="i8", explain=True)
    assert [(reason.kind, reason.evidence) for reason in result.reasons] == [
        ("liked", ("i0", "i4"))
    ]


def test_where_a_stranger_s_scores_are_on_another_scale_the_reason_is_the_place(tmp_path):
    shop = newcomer.fit(write_shop(tmp_path), model="ease")
    (result,) = shop.recommend(liked="c1", k=1, explain=True)
    before = [each.item for each in shop.recommend(exclude="c1", k=12)].index(result.item) + 1
    assert result.reason == f"Up from place {before} to 1 since you liked “Soup book 1”."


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
        "Not personal. New: few people have met it yet.",
        "Not personal. Popular: liked by 5 people.",
    ]
    blind = newcomer.fit(folder, model="content", text_model=None)
    assert kinds(blind.recommend(explain=True)[0]) == ["none"]


def test_many_lists_have_the_reasons_of_the_single_ones():
    shop = fitted("content")
    rankings = shop.recommend_many(k=2, explain=True)
    single = [result.reason for result in shop.recommend(user="u5", k=2, explain=True)]
    assert [result.reason for result in rankings["u5"]] == single
    assert rankings.table.filter(user="u5")["reason"].to_list() == single
