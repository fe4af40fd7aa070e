from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import zscore

import newcomer
from newcomer import InputError, Model, NewcomerWarning, Recommender, Scorer
from newcomer.core.errors import collected_warnings
from newcomer.data import text_cache
from newcomer.models.spec import build_model
from newcomer.numeric import topk as ranking_module
from planted import planted
from shop import ARRIVALS, INTERACTIONS, ITEMS, SPACE, USERS, write_folder, write_shop

pytestmark = pytest.mark.filterwarnings("error::newcomer.NewcomerWarning")


@dataclass(frozen=True, eq=False)
class VotesScorer(Scorer):
    """Simple enough to work out by hand: a like adds its row, and a dislike takes it away."""

    votes: np.ndarray

    def score(self, profiles, items):
        opinions = profiles.matrix(len(self.votes), profiles.opinions.astype("f4"))
        return opinions @ self.votes[:, items]


class Votes(Model):
    name = "votes"

    def fit(self, dataset):
        size = len(dataset.catalog)
        return VotesScorer(np.random.default_rng(0).integers(0, 4, (size, size)).astype("f4"))


DATA = planted(users=12, items=20, likes=3)
DATA = replace(DATA, catalog=replace(DATA.catalog, hidden=np.arange(20) == 5))
VOTES = Recommender(Votes(), DATA, Votes().fit(DATA))
SOME_ITEMS = st.lists(st.integers(0, 19), unique=True)


def frame(rows, kind=pl.DataFrame):
    return kind({name: list(values) for name, *values in zip(*rows, strict=True)})


def fit(model, interactions=INTERACTIONS, **options):
    data = newcomer.from_frames(frame(interactions), items=frame(ITEMS), users=frame(USERS))
    return newcomer.fit(data, model=model, text_model=None, **options)


def ids(results):
    return [result.item for result in results]


def named(positions):
    return [f"i{position}" for position in positions]


def history(user):
    return DATA.profiles.take(np.array([user])).items.tolist()


@pytest.fixture(scope="module")
def shop():
    return fit("ease")


@pytest.fixture(scope="module")
def rater():
    model, data = build_model("als", task="rating"), planted(rated=True)
    return Recommender(model, data, model.fit(data))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(ranking_module, "_PEOPLE_AT_ONCE", 5)


@given(SOME_ITEMS, st.integers(0, 4), st.none() | SOME_ITEMS, SOME_ITEMS, st.integers(1, 25))
def test_a_list_is_what_sorting_by_hand_gives(seen, dislikes, among, exclude, k):
    disliked, liked, votes = seen[:dislikes], seen[dislikes:6], VOTES.scorer.votes
    scores = votes[liked].sum(axis=0) - votes[disliked].sum(axis=0)
    allowed = set(range(20) if among is None else among) - {5, *liked, *disliked, *exclude}
    expected = sorted(allowed, key=lambda item: (-scores[item], item))[:k]
    with collected_warnings() as warned:
        found = VOTES.recommend(
            liked=named(liked),
            disliked=named(disliked),
            among=among and named(among),
            exclude=named(exclude),
            k=k,
        )
    assert bool(warned) == (among is not None and not expected)
    assert ids(found) == named(expected)
    assert [result.score for result in found] == scores[expected].tolist()


def test_what_is_given_adds_to_a_known_user_for_one_call():
    before = VOTES.recommend(user="u0")
    assert VOTES.recommend(user="u0", liked="i1") == VOTES.recommend(liked=named([*history(0), 1]))
    assert VOTES.recommend(user="u0") == before == VOTES.recommend(liked=named(history(0)))


def test_many_lists_are_the_single_ones(small_blocks):
    rankings = VOTES.recommend_many(k=4, exclude="i2")
    assert list(rankings) == list(DATA.users)
    assert dict(rankings) == {u: VOTES.recommend(user=u, k=4, exclude="i2") for u in DATA.users}
    rows = [
        (u, r.item, n, r.score, True, r.title)
        for u in rankings
        for n, r in enumerate(rankings[u], 1)
    ]
    assert rankings.table.rows() == rows
    assert "nobody" not in rankings


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, pa.table])
def test_people_may_come_in_frames(shop, kind):
    users = frame([("user",), ("a1",), ("stranger",)], kind)
    histories = frame([("user", "item"), ("new", "c1"), ("a1", "c2")], kind)
    rankings = shop.recommend_many(users=users, histories=histories)
    assert dict(rankings) == {
        "a1": shop.recommend(user="a1", liked="c2"),
        "stranger": shop.recommend(),
        "new": shop.recommend(liked="c1"),
    }
    assert [ranking.personal for ranking in rankings.values()] == [True, False, True]


def test_a_file_that_names_nobody_gives_no_lists(shop, tmp_path):
    rankings = shop.recommend_many(users=write_folder(tmp_path, users=USERS[:1]) / "users.csv")
    assert len(rankings) == len(rankings.table) == 0


def test_a_list_is_personal_only_if_the_evidence_counted(shop):
    assert shop.recommend(liked="s1").personal
    assert not shop.recommend(disliked="s1").personal
    assert not fit("popular").recommend(user="a1").personal


@pytest.mark.parametrize("role", ["liked", "disliked", "among", "exclude"])
def test_unknown_items_are_skipped_and_named(shop, role):
    with pytest.warns(NewcomerWarning, match="'zz', 'S1'"):
        found = shop.recommend(**{role: ["zz", "s1", "S1", "zz"]})
    assert found == shop.recommend(**{role: ["s1"]})


def test_a_title_given_for_an_id_is_pointed_out(shop):
    with pytest.warns(NewcomerWarning, match="is a title: give the id 'c2'"):
        shop.recommend(liked="Soup book 2")
    with pytest.raises(InputError, match="is a title: give the id 'c2'"):
        shop.similar("Soup book 2")


def test_among_may_be_a_frame_or_its_column(shop):
    items = frame(ITEMS[:3], pd.DataFrame)
    assert ids(shop.recommend(among=items)) == ids(shop.recommend(among=items["item"])) == SPACE[:2]


def test_an_unknown_user_with_no_evidence_is_named(shop):
    with pytest.warns(NewcomerWarning, match="'A1'"):
        assert shop.recommend(user="A1") == shop.recommend()


@pytest.mark.parametrize(
    ("attributes", "message"),
    [({"taem": "t0"}, "'taem'.*Did you mean 'team'"), ({"team": ["t0", "t9"]}, "has 't9' as")],
)
def test_unknown_attributes_are_named(rater, attributes, message):
    with pytest.warns(NewcomerWarning, match=message):
        rater.recommend(attributes=attributes)


def test_a_model_that_ignores_attributes_says_so():
    with pytest.warns(NewcomerWarning, match="no use of a person's attributes"):
        VOTES.recommend(attributes={"team": "t0"})


def test_whole_numbers_stand_for_their_digits():
    shop = fit("ease", [("user", "item"), (1, 10), (1, 20), (2, 10)])
    assert (
        ids(shop.recommend(user=2, k=1)) == ids(shop.recommend(liked=np.array([10]), k=1)) == ["20"]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda shop: shop.recommend(k=0), "k cannot be 0"),
        (lambda shop: shop.recommend_many(k=2.5), "k cannot be 2.5"),
        (lambda shop: shop.audience("s1", k=-1), "k cannot be -1"),
        (lambda shop: shop.recommend(liked="s1", disliked="s1"), "'s1' cannot be both"),
        (lambda shop: shop.similar("zz"), "no item 'zz'"),
        (lambda shop: shop.audience("zz"), "no item 'zz'"),
        (lambda shop: shop.similar("s1", by="contents"), "Did you mean 'content'"),
        (lambda shop: shop.predict(frame(INTERACTIONS)), "--task rating"),
        (lambda shop: fit("als", task="rating"), "no ratings"),
    ],
)
def test_bad_calls_are_refused(shop, call, message):
    with pytest.raises(InputError, match=message):
        call(shop)


def test_adding_leaves_the_old_recommender_as_it_was(shop):
    before = shop.recommend(user="a1")
    grown = shop.add(newcomer.from_frames(frame([("user", "item"), ("a1", "s1"), ("new", "c1")])))
    assert "s1" not in ids(grown.recommend(user="a1"))
    assert grown.recommend(user="new") == shop.recommend(liked="c1")
    assert shop.recommend(user="a1") == before


def test_a_model_that_cannot_place_new_items_says_so_and_ranks_them_last(shop):
    with pytest.warns(NewcomerWarning, match="ranks them last: 's7', 'c7'"):
        grown = shop.add(newcomer.from_frames(items=frame(ARRIVALS)))
    assert ids(grown.recommend(user="a1", k=100))[-2:] == ["s7", "c7"]
    assert grown.audience("s1") == shop.audience("s1")
    with pytest.warns(NewcomerWarning, match="cannot tell who would like 's7'"):
        assert grown.audience("s7") == []
    with pytest.warns(NewcomerWarning, match="Nothing is like 's7' by taste.*Try content"):
        grown.similar("s7")
    assert sorted(ids(grown.similar("s7", by="content", k=6))) == SPACE


def test_taste_follows_people_and_content_follows_looks():
    shop = fit(
        "ease", [("user", "item"), *((u, i) for u in "xyz" for i in ("s1", "c1")), ("w", "s2")]
    )
    assert ids(shop.similar("s1", k=1)) == ["c1"]
    assert sorted(ids(shop.similar("s1", by="content", k=5))) == SPACE[1:]


@pytest.mark.parametrize("by", ["taste", "content"])
def test_similar_for_all_is_similar_for_each_shown_item(by, small_blocks):
    shown = named(set(range(20)) - {5})
    rankings = VOTES.similar_all(by=by, k=30)
    assert dict(rankings) == {item: VOTES.similar(item, by=by, k=30) for item in shown}
    assert all({item, *ids(ranking)} == set(shown) for item, ranking in rankings.items())


def test_an_audience_is_ranked_by_each_person_s_standard_score(small_blocks):
    standard = zscore([VOTES.scorer.votes[history(user)].sum(axis=0) for user in range(12)], axis=1)
    item = history(0)[0]
    expected = {f"u{u}": standard[u, item] for u in range(12) if item not in history(u)}
    found = VOTES.audience(f"i{item}", k=100)
    assert {each.user: each.score for each in found} == pytest.approx(expected, abs=1e-5)
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)


def test_sessions_are_no_audience_unless_there_are_only_sessions():
    mixed = fit("ease", [("user", "session", "item"), ("a1", "v", "s1"), (None, "w", "s2")])
    assert list(mixed.recommend_many()) == [user for user, _ in USERS[1:]]
    assert {each.user for each in mixed.audience("s1", k=100)} == {user for user, _ in USERS[2:]}

    baskets = frame([("session", "item"), *INTERACTIONS[1:]])
    shop = newcomer.fit(newcomer.from_frames(baskets), model="ease")
    assert ids(shop.recommend_many(k=1)["a1"]) == ids(shop.recommend(user="a1", k=1)) == ["s1"]
    assert shop.recommend_many(users=frame([("user",), ("a1",)]), k=1)["a1"].personal
    assert shop.audience("s1", k=1)[0].user == "a1"


def test_a_model_that_knows_nobody_says_so(tmp_path):
    with pytest.warns(NewcomerWarning, match="no interactions"):
        shop = newcomer.fit(
            write_shop(tmp_path, interactions=INTERACTIONS[:1], users=None),
            model="content",
            text_model="none",
        )
    for ask in (shop.recommend_many, lambda: shop.audience("s1")):
        with pytest.warns(NewcomerWarning, match="knows nobody"):
            assert not ask()


def test_predictions_are_the_scores_in_the_order_asked_and_on_the_scale(rater, small_blocks):
    rng = np.random.default_rng(0)
    users, items = rng.integers(120, size=300), rng.integers(60, size=300)
    pairs = pl.DataFrame({"user": [f"u{user}" for user in users], "item": named(items)})
    found = rater.predict(pairs)
    expected = rater.scorer.score(rater.dataset.profiles, np.arange(60))[users, items]
    assert found.drop("rating").equals(pairs)
    np.testing.assert_allclose(found["rating"], expected.clip(1, 5), rtol=1e-4)


def test_no_pairs_give_no_rows(rater):
    assert rater.predict(pl.DataFrame(schema={"user": str, "item": str})).shape == (0, 3)


def test_a_prediction_past_the_scale_is_clipped():
    data = planted(users=12, items=20, likes=3, rated=True)
    rater = Recommender(Votes(task="rating"), data, VotesScorer(100 * VOTES.scorer.votes))
    ratings = rater.predict(pl.DataFrame({"user": "u0", "item": named(range(20))}))["rating"]
    assert set(ratings) == {1, 5}


def test_every_pair_gets_a_prediction(rater):
    pairs = frame([("user", "item"), ("new", "i0"), ("new", "i1"), ("who", "i0"), ("u0", "zz")])
    histories = frame([("user", "item", "rating"), ("new", "i4", 5), ("new", "i5", 1)])
    with pytest.warns(NewcomerWarning) as caught:
        own, other, stranger, unknown = rater.predict(pairs, histories=histories)["rating"]
    assert [str(each.message).rpartition(": ")[2] for each in caught] == ["'zz'.", "'who'."]
    expected = [
        *(rater.recommend(liked="i4", disliked="i5", among=item)[0].score for item in ("i0", "i1")),
        rater.recommend(among="i0")[0].score,
    ]
    assert [own, other, stranger] == pytest.approx(expected, rel=1e-4)
    assert own != stranger
    usual = rater.scorer.score(rater.dataset.profiles, np.arange(60))[0].mean()
    assert unknown == pytest.approx(usual, rel=1e-4)


def test_text_is_encoded_only_for_a_model_that_reads_it(tmp_path, monkeypatch):
    def ones(model, sentences):
        return dict.fromkeys(sentences, np.ones(3))

    monkeypatch.setattr(text_cache, "sentence_vectors", ones)
    assert newcomer.fit(write_shop(tmp_path), model="ease").dataset.catalog.text is None
    assert newcomer.fit(tmp_path, model="content").dataset.catalog.text.items.shape == (12, 3)
