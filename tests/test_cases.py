"""Small inputs of the kinds that break recommenders, on the default model."""

import os
import random
import shutil

import pytest

import newcomer
from command import rows_in, run, run_apart
from shop import (
    ARRIVALS,
    INTERACTIONS,
    ITEMS,
    NUMBERS,
    SOUP,
    SPACE,
    write_folder,
    write_shop,
)

OWN_ITEM = {f"{team}{n}": [f"{shelf}{n}"] for team, shelf in ("as", "bc") for n in NUMBERS}


def fit(folder):
    return newcomer.fit(folder, text_model=None)


def ids(results):
    return [result.item for result in results]


def lists(recommender, k):
    return {user: ids(ranking) for user, ranking in recommender.recommend_many(k=k).items()}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = write_shop(tmp_path_factory.mktemp("data"))
    fitted = fit(folder)
    shutil.rmtree(folder)
    return fitted


@pytest.fixture(scope="module")
def model_file(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("empty") / "model"
    shop.save(path)
    return path


def test_each_known_user_gets_the_item_that_they_lack(shop):
    assert lists(shop, k=1) == OWN_ITEM


def test_a_new_user_s_attributes_find_their_shelf(shop):
    for team, shelf in (("A", SPACE), ("B", SOUP)):
        ranking = shop.recommend(user="new", attributes={"team": team}, k=3)
        assert len(ranking) == 3
        assert set(ids(ranking)) <= set(shelf)
        assert ranking.personal


def test_a_stranger_s_list_is_marked_as_not_personal(shop, model_file):
    ranking = shop.recommend(k=3)
    assert len(ranking) == 3
    assert not ranking.personal
    assert "not personal" in run("recommend", model_file, "--user", "new", "-k", 3).out


def test_a_new_user_s_clicks_count_and_change_no_file(model_file, tmp_path):
    before = model_file.read_bytes()
    clicks = ["--user", "new", "--liked", "s1", "--liked", "s2"]
    run("recommend", model_file, *clicks, "-k", 4, "--out", tmp_path / "list")
    assert sorted(row[1] for row in rows_in(tmp_path / "list")[1:]) == SPACE[2:]
    assert model_file.read_bytes() == before


def test_an_unknown_item_is_skipped_and_named(model_file):
    outcome = run("recommend", model_file, "--liked", "s1", "--liked", "zz")
    assert outcome.out == run("recommend", model_file, "--liked", "s1").out
    assert "'zz'" in outcome.err


@pytest.mark.parametrize("batches", [[(1, 2)], [(2, 1)], [(1,), (2,)], [(2,), (1,)]])
def test_new_items_find_their_people_in_any_order_of_adding(shop, tmp_path, batches):
    for batch in batches:
        shop = shop.add(write_folder(tmp_path, items=[ARRIVALS[row] for row in (0, *batch)]))
    assert ids(shop.recommend(user="a1", among=["s7", "c7"])) == ["s7", "c7"]
    assert ids(shop.recommend(user="b1", among=["s7", "c7"])) == ["c7", "s7"]


def test_a_new_item_serves_as_a_history(shop, tmp_path):
    found = ids(shop.add(write_folder(tmp_path, items=ARRIVALS)).recommend(liked=["s7"], k=3))
    assert len(found) == 3
    assert set(found) <= set(SPACE)


def test_an_item_that_nobody_has_seen_has_a_place_and_an_audience(tmp_path):
    shop = fit(write_shop(tmp_path, items=[*ITEMS, ARRIVALS[1]]))
    assert set(ids(shop.recommend(user="a1", k=2))) == {"s1", "s7"}
    assert {each.user for each in shop.audience("s7", k=6)} == {f"a{n}" for n in NUMBERS}


def test_with_no_history_at_all_fit_says_so_and_content_decides(tmp_path):
    folder = write_shop(tmp_path / "data", interactions=INTERACTIONS[:1])
    outcome = run("fit", folder, "--out", tmp_path / "model", "--text-model", "none")
    assert "no interactions" in outcome.err
    run_apart("recommend", "model", "--liked", "s1", "-k", "5", "--out", "list", cwd=tmp_path)
    assert sorted(row[1] for row in rows_in(tmp_path / "list")[1:]) == SPACE[1:]


def shuffled_genres():
    genres = random.Random(0).sample([row[2] for row in ITEMS[1:]], len(ITEMS) - 1)
    return [ITEMS[0], *((*row[:2], genre) for row, genre in zip(ITEMS[1:], genres, strict=True))]


@pytest.mark.parametrize("items", [None, shuffled_genres()], ids=["none", "shuffled"])
def test_useless_attributes_do_no_harm(tmp_path, items):
    assert lists(fit(write_shop(tmp_path, items=items)), k=1) == OWN_ITEM


def test_a_dislike_is_not_a_like(tmp_path):
    rated = [("user", "item", "rating"), *((*row, 5) for row in INTERACTIONS[1:])]
    shop = fit(write_shop(tmp_path, interactions=rated))
    found = ids(shop.recommend(disliked=["s1"], liked=["c1"], k=3))
    assert len(found) == 3
    assert set(found) <= set(SOUP)


@pytest.mark.parametrize("interactions", [INTERACTIONS, INTERACTIONS[:1]], ids=["all", "none"])
def test_a_dislike_alone_pushes_its_shelf_down(tmp_path, interactions):
    shop = fit(write_shop(tmp_path, interactions=interactions))
    assert sorted(ids(shop.recommend(disliked=["s1"], k=6))) == SOUP


def test_fast_is_a_setting_of_the_blend_and_no_harm_to_others(tmp_path):
    arguments = ["fit", write_shop(tmp_path / "d"), "--out", tmp_path / "m", "--text-model", "none"]
    assert "blend:fast=true" in run(*arguments, "--fast").out
    assert "changes nothing" in run(*arguments, "--fast", "--model", "ease").err


def test_exclusions_do_not_shorten_a_list(shop):
    found = ids(shop.recommend(user="a1", exclude=["s1", "c1"], k=3))
    assert len(found) == 3
    assert set(found) <= set(SOUP[1:])


def test_a_short_history_still_fills_a_list(shop):
    ranking = shop.recommend(liked=["s1"], k=10)
    scores = [result.score for result in ranking]
    assert len(set(ids(ranking)) - {"s1"}) == len(ranking) == 10
    assert sorted(ids(ranking)[:5]) == SPACE[1:]
    assert scores == sorted(scores, reverse=True)


def test_k_past_the_catalogue_brings_no_filler(shop):
    assert sorted(ids(shop.recommend(user="a1", k=100))) == [*SOUP, "s1"]


def test_an_item_bought_again_and_again_is_still_left_out(shop, tmp_path):
    again = write_folder(tmp_path, interactions=[("user", "item"), *[("a1", "s2")] * 10])
    assert sorted(ids(shop.add(again).recommend(user="a1", k=100))) == [*SOUP, "s1"]


@pytest.mark.parametrize("at_fit", [True, False])
def test_with_repeats_it_comes_again(shop, tmp_path, at_fit):
    again = [("a1", "s2")] * 10
    if at_fit:
        shop = fit(write_shop(tmp_path, interactions=[*INTERACTIONS, *again]))
    else:
        shop = shop.add(write_folder(tmp_path, interactions=[("user", "item"), *again]))
    assert "s2" not in ids(shop.recommend(user="a1", k=100))
    assert "s2" in ids(shop.recommend(user="a1", k=6, repeats=True))


def test_ids_that_look_like_numbers_stay_apart(tmp_path):
    write_folder(
        tmp_path, interactions=[("user", "item"), ("007", "01"), ("7", "1e5"), ("x", "NA")]
    )
    run("fit", tmp_path, "--out", tmp_path / "model", "--text-model", "none")
    run("recommend", tmp_path / "model", "--all", "--out", tmp_path / "lists")
    found = {" ".join(row[:2]) for row in rows_in(tmp_path / "lists")[1:]}
    assert found == {"007 1e5", "007 NA", "7 01", "7 NA", "x 01", "x 1e5"}


def test_the_model_file_alone_is_enough(shop, model_file, tmp_path):
    run_apart("recommend", "model", "--all", "--out", tmp_path / "lists", cwd=model_file.parent)
    rows, expected = rows_in(tmp_path / "lists")[1:], shop.recommend_many().table
    assert [tuple(row[:2]) for row in rows] == expected.select("user", "item").rows()
    assert [float(row[3]) for row in rows] == pytest.approx(expected["score"].to_list())
    assert not {tuple(row[:2]) for row in rows} & set(INTERACTIONS)


@pytest.mark.slow
def test_another_process_fits_the_same_lists(shop, tmp_path):
    arguments = ["fit", write_shop(tmp_path), "--out", tmp_path / "model", "--text-model", "none"]
    run_apart(*arguments, env=os.environ | {"PYTHONHASHSEED": "123"})
    assert lists(newcomer.load(tmp_path / "model"), k=100) == lists(shop, k=100)


@pytest.mark.slow
@pytest.mark.parametrize("separator", [";", "\t"])
def test_the_separator_makes_no_difference(shop, tmp_path, separator):
    for file in write_shop(tmp_path).iterdir():
        file.write_text(file.read_text().replace(",", separator))
    assert lists(fit(tmp_path), k=100) == lists(shop, k=100)


def test_times_a_millisecond_apart_keep_their_order(shop, tmp_path):
    events = [
        ("user", "item", "timestamp"),
        *(("new", f"s{n}", f"2024-05-01T12:00:00.00{n}") for n in (3, 1, 2)),
    ]
    dataset = shop.add(write_folder(tmp_path, interactions=events)).dataset
    history = dataset.profiles.take(dataset.users.find(["new"]))
    assert dataset.catalog.items.take(history.items) == ["s1", "s2", "s3"]


def test_a_hidden_item_is_in_nobody_s_list(shop, tmp_path):
    shop = shop.add(write_folder(tmp_path, items=[("item", "hidden"), ("s1", "true")]))
    rankings = [
        *shop.recommend_many(k=3).values(),
        *shop.similar_all(k=3).values(),
        shop.recommend(k=3),
        shop.recommend(liked=["s2"], among=SPACE, k=3),
        shop.similar("s2", by="content", k=3),
    ]
    for ranking in rankings:
        assert len(ranking) == 3
        assert "s1" not in ids(ranking)


def shelves(size):
    """The shop's items, with `size` on each shelf."""
    kinds = (("s", "Space story", "scifi"), ("c", "Soup book", "cooking"))
    numbers = range(1, size + 1)
    return [ITEMS[0], *((f"{c}{n}", f"{t} {n}", genre) for c, t, genre in kinds for n in numbers)]


def shelves_of(results):
    return {item[0] for item in ids(results)}


@pytest.mark.parametrize("size", [12, 25])
def test_an_unseen_item_has_its_place_in_a_larger_shop_too(tmp_path, size):
    numbers = range(1, size + 1)
    events = [(f"{c}-{n}", f"{c}{m}") for c in "sc" for n in numbers for m in numbers if m != n]
    items = [*shelves(size), ("s99", "Space story 99", "scifi")]
    shop = fit(write_folder(tmp_path, items=items, interactions=[INTERACTIONS[0], *events]))
    assert ids(shop.recommend(user="s-1", k=2)) == ["s1", "s99"]


def test_the_same_number_in_two_titles_does_not_outweigh_their_shelves(tmp_path):
    shop = fit(write_folder(tmp_path, items=shelves(40), interactions=INTERACTIONS[:1]))
    assert shelves_of(shop.recommend(liked=["s1"], k=39)) == {"s"}


def test_a_shop_s_first_likes_do_not_drown_its_content(tmp_path):
    events = [INTERACTIONS[0], ("u", "c1"), ("u", "c2"), ("v", "c3")]
    shop = fit(write_folder(tmp_path, items=shelves(40), interactions=events))
    assert shelves_of(shop.recommend(liked=["s9"], exclude=["c1", "c2", "c3"])) == {"s"}
    assert set(ids(shop.recommend(k=3))) == {"c1", "c2", "c3"}


def test_a_dislike_leads_away_from_a_shelf_that_would_fill_the_shortlist(tmp_path):
    genres = [(item, "cooking") for item in SOUP] + [(f"s{n}", "scifi") for n in range(500)]
    events = [(f"u{n % 50}", f"s{n // 2}") for n in range(1000)] + [("v", item) for item in SOUP]
    tables = {"items": [("item", "genre"), *genres], "interactions": [INTERACTIONS[0], *events]}
    shop = fit(write_folder(tmp_path, **tables)).adjusted(aversion=10)
    for k in (6, 500):
        assert sorted(ids(shop.recommend(disliked=["s1"], k=k))[:6]) == SOUP


def test_an_edited_item_leads_to_its_new_shelf(tmp_path):
    shop = fit(write_shop(tmp_path / "shop", interactions=INTERACTIONS[:1]))
    edit = write_folder(tmp_path / "edit", items=[ITEMS[0], ("s1", "Soup book 7", "cooking")])
    shop.add(edit).add(write_folder(tmp_path / "more", items=ARRIVALS[:2])).save(tmp_path / "m")
    assert sorted(ids(newcomer.load(tmp_path / "m").recommend(liked=["s1"], k=6))) == SOUP


def test_a_list_from_a_large_shelf_is_marked_as_personal(tmp_path):
    users = [(f"{c}-{n}", c) for c in "sc" for n in range(5)]
    events = [(user, f"{c}{n}") for user, c in users for n in range(1, 41)]
    tables = {"users": [("user", "team"), *users], "interactions": [INTERACTIONS[0], *events]}
    shop = fit(write_folder(tmp_path, **tables))
    for team in "sc":
        ranking = shop.recommend(attributes={"team": team}, k=3)
        assert shelves_of(ranking) == {team}
        assert ranking.personal
    assert not shop.recommend(attributes={"team": ""}, k=3).personal
