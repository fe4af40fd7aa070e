"""The service against the command, for the same evidence."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import newcomer
from command import rows_in, run
from contents import rows_of
from newcomer.data.reading import extend, read
from newcomer.data.writing import write_folder as write_dataset
from newcomer.models import registry
from newcomer.service.live.edit import Edit
from planted import planted
from shop import ARRIVALS, SOUP, SPACE, write_folder, write_shop


def by_command(tmp_path, *arguments):
    run(*arguments, "--out", tmp_path / "list.csv")
    rows = rows_in(tmp_path / "list.csv")[1:]
    return [
        (item, pytest.approx(float(score), rel=1e-4, abs=1e-5)) for _, item, _, score, *_ in rows
    ]


def records(table):
    header, *rows = table
    return [{c: cell for c, cell in zip(header, row, strict=True) if cell != ""} for row in rows]


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        ({}, ""),
        ({"user": "a1", "k": 100}, "--user a1 -k 100"),
        ({"user": "nobody"}, "--user nobody"),
        ({"liked": ["s1", "s2"], "disliked": ["c1"]}, "--liked s1 --liked s2 --disliked c1"),
        ({"user": "a1", "liked": ["c1"], "repeats": True}, "--user a1 --liked c1 --repeats"),
        ({"user": "b2", "attributes": {"Team": "A"}}, "--user b2 --attribute Team=A"),
        (
            {"where": {"genre": ["cooking"]}, "exclude": ["c2"]},
            "--where genre=cooking --exclude c2",
        ),
        ({"user": "a1", "wish": "soup"}, "--user a1 --wish soup"),
        ({"where_not": {"genre": "scifi"}}, "--where-not genre=scifi"),
        ({"boost": [{"where": {"genre": "cooking"}, "by": 9}]}, "--boost genre=cooking:9"),
        ({"interests": ["genre=scifi"]}, "--interest genre=scifi"),
        (
            {"liked": ["s1"], "diversity": 0.5, "fresh": 0.2, "at_most": {"genre": 3}},
            "--liked s1 --diversity 0.5 --fresh 0.2 --at-most genre=3",
        ),
    ],
)
def test_a_request_gives_the_command_s_list(shop, shop_model, tmp_path, body, flags):
    expected = by_command(tmp_path, "recommend", shop_model, *flags.split())
    assert expected
    assert shop.scores(**body) == expected


@pytest.mark.parametrize("by", ["taste", "content"])
def test_similar_items_are_the_command_s(shop, shop_model, tmp_path, by):
    expected = by_command(tmp_path, "similar", shop_model, "s1", "--by", by, "--exclude", "s2")
    assert shop.scores("similar", item="s1", by=by, exclude=["s2"]) == expected


def test_a_category_page_is_ordered_and_loses_nothing(shop):
    answer = shop.post("rank", user="a1", items=["zz", "c1", "s2", "s1"], columns=["genre"])
    items = [each["item"] for each in answer["items"]]
    assert (sorted(items), items[-1], answer["ignored"]) == (["c1", "s1", "s2", "zz"], "zz", ["zz"])
    assert items.index("s1") < items.index("c1")
    assert [each["columns"] for each in answer["items"][::3]] == [
        {"genre": "scifi"},
        {"genre": None},
    ]


def test_a_pin_holds_until_its_item_is_hidden(launch, model):
    shop, asked = launch("serve", model), {"user": "a1", "k": 3, "pin": [{"item": "c4", "rank": 2}]}
    assert shop.ids(**asked)[:2] == ["s1", "c4"]
    shop.post("items", items=[{"item": "c4", "hidden": True}])
    assert len(set(shop.ids(**asked)) - {"c4"}) == 3
    assert shop.scores("rank", items=["c4"]) == []


def test_similar_items_for_a_user_with_a_cap(shop):
    found = shop.scores("similar", item="s2", user="a1", at_most={"genre": 1})
    assert found[0][0] == "s1"
    assert [item[0] for item, _ in found] == ["s", "c"]


def test_reasons_and_titles_are_the_library_s(shop, shop_model):
    expected = newcomer.load(shop_model).recommend(liked=["s1"], explain=True)
    items = shop.post("recommend", liked=["s1"], explain=True)["items"]
    assert [(i["title"], i["reason"]) for i in items] == [(r.title, r.reason) for r in expected]


def test_stored_likes_are_as_good_as_given_ones(shop):
    shop.tell("clicker", "s1")
    shop.tell("clicker", "c2")
    assert shop.scores(user="clicker") == shop.scores(liked=["s1", "c2"])


def test_requests_that_come_at_once_get_their_own_lists_warnings_and_refusals(shop):
    bodies = [
        {},
        {"user": "a1"},
        {"user": "b1", "k": 3},
        {"liked": ["s1", "zz"]},
        {"attributes": {"team": "B"}},
        {"liked": ["c1"], "exclude": ["c2"]},
        {"where": {"colour": "red"}},
    ]

    def answer(body):
        said = shop.http.post("/v1/recommend", json=body).json()
        scores = [each["score"] for each in said.pop("items", [])]
        return said | {"list": None}, scores

    alone = [(said, pytest.approx(scores, abs=1e-4)) for said, scores in map(answer, bodies)]
    with ThreadPoolExecutor(14) as pool:
        assert list(pool.map(answer, bodies * 10)) == alone * 10


def test_attributes_count_at_once_and_null_clears_them(shop):
    for team, shelf in (("A", SPACE), ("B", SOUP)):
        shop.post("users", users=[{"user": "joiner", "team": team}])
        shop.post("users", users=[{"user": "joiner", "shoe size": 9}])
        assert set(shop.ids(user="joiner", k=3)) <= set(shelf)
    shop.post("users", users=[{"user": "joiner", "TEAM": None}])
    assert not shop.post("recommend", user="joiner")["personal"]


def test_unknown_items_are_named_and_passed_over(shop):
    answer = shop.post("recommend", liked=["s1", "zz"], exclude=["yy", "zz"])
    assert answer["ignored"] == ["zz", "yy"]
    assert answer["items"] == shop.post("recommend", liked=["s1"])["items"]
    assert "Did you mean 'scifi'?" in shop.post("recommend", where={"genre": "scfi"})["warnings"][0]


def test_new_edited_and_hidden_items(launch, model, tmp_path):
    shop = launch("serve", model)
    assert "'s7'" in shop.tell("early", "s7")["warnings"][0]
    assert not shop.post("recommend", user="early")["personal"]

    shop.post("items", items=records(ARRIVALS))
    assert set(shop.ids(user="early", k=3)) <= set(SPACE)
    assert shop.met("early") == {"s7"}
    assert shop.ids(user="a1", among=["s7", "c7"]) == ["s7", "c7"]
    assert shop.ids(user="b1", among=["s7", "c7"]) == ["c7", "s7"]

    shop.post(
        "items", items=[{"item": "s1", "hidden": True}, {"item": "c1", "Genre": ["scifi", "x"]}]
    )
    for who in ({}, {"user": "a1"}, {"liked": ["s2"]}):
        assert len(listed := shop.ids(k=3, **who)) == 3
        assert "s1" not in listed
    (edited,) = shop.post("recommend", where={"genre": "x"})["items"]
    assert (edited["item"], edited["title"]) == ("c1", "Soup book 1")

    folders = [
        write_folder(
            tmp_path / "1", items=ARRIVALS, interactions=[("user", "item"), ("early", "s7")]
        ),
        write_folder(tmp_path / "2", items=[("item", "hidden"), ("s1", "true")]),
        write_folder(tmp_path / "3", items=[("item", "genre"), ("c1", "scifi|x")]),
    ]
    added = tmp_path / "added"
    run("add", model, folders[0], "--out", added)
    run("add", added, *folders[1:], "--out", added)
    assert shop.scores(user="a2") == by_command(tmp_path, "recommend", added, "--user", "a2")

    shop.kill()
    again = launch("serve", model)
    run("add", model, *folders, "--out", added)
    assert again.scores(user="a2") == by_command(tmp_path, "recommend", added, "--user", "a2")
    again.post("items", items=[{"item": "s1", "hidden": False}])
    assert "s1" in again.ids(user="a1", k=3)


@pytest.mark.filterwarnings("ignore:The column")
def test_items_are_the_same_whether_they_come_apart_or_together(shop_folder):
    given = {"x": {"size": "1,5"}, "y": {"SIZE": "1,234", "name": "Y"}}
    apart = catalog = read([shop_folder]).catalog
    for name, cells in given.items():
        apart = Edit.of(apart, {name: cells}).after
    for after in (apart, Edit.of(catalog, given).after):
        rows = rows_of(after.items, after.attributes)
        assert (rows["x"], rows["y"]) == ({"size": "1,5"}, {"size": "1,234", "name": "Y"})


def test_an_item_that_the_graph_named_gets_its_triples(tmp_path):
    graph = [("head", "relation", "tail"), ("s7", "by", "Ann"), ("s1", "before", "s7")]
    dataset = read([write_shop(tmp_path / "shop", graph=graph)])
    added, changed, _ = extend(dataset, [write_folder(tmp_path / "new", items=ARRIVALS[:2])])
    edit = Edit.of(dataset.catalog, {"s7": {"title": "Space story 7", "genre": "scifi"}})
    assert edit.after.triples.tolist() == added.catalog.triples.tolist()
    assert (edit.after.triples[0, 0], edit.changed.tolist()) == (12, changed.tolist())


@pytest.mark.slow
def test_every_model_serves_what_the_command_gives(launch, tmp_path):
    data = planted(users=90, items=45, likes=8, rated=True)
    write_dataset(data, tmp_path / "data")
    known, items = data.users[0], data.catalog.items
    arrival = {"item": "arrival", **data.catalog.attributes.row(0)}
    attributes = data.profiles.attributes.row(1)
    events = [
        ("item", "rating", "weight", "timestamp"),
        (items[1], 5, "", 1_700_000_000_002),
        (items[2], 4, 2, 1_700_000_000_001),
        (items[3], 1, "", 1_700_000_000_003),
        (items[4], "", 0, ""),
        ("arrival", 5, "", ""),
        (items[1], 3, "", 1_700_000_000_004),
    ]
    new = write_folder(tmp_path / "new", items=[[*arrival], [*arrival.values()]])
    model, shop = tmp_path / "model", None
    for name in registry.BUILT_IN:
        fitted = newcomer.fit(tmp_path / "data", model=name, text_model=None)
        if shop:
            shop.replace_model(lambda fitted=fitted: fitted.save(model))
        else:
            fitted.save(model)
            shop = launch("serve", model)
            shop.post("items", items=[arrival])
            for user in (known, "visitor"):
                shop.post("users", users=[{"user": user, **attributes}])
                shop.post("events", events=[{"user": user, **row} for row in records(events)])
        assert shop.health()["model"] == name
        run("add", model, new, "--out", tmp_path / "added")
        if fitted.model.live:
            run("export", "--state", f"{model}.state", "--out", tmp_path / "live")
            run("add", model, tmp_path / "live", "--out", tmp_path / "added")
        for user in (known, "visitor"):
            who = write_folder(
                tmp_path / "who",
                users=[("user", *attributes), (user, *attributes.values())],
                interactions=[("user", *events[0]), *((user, *row) for row in events[1:])],
            )
            files = ["--users", who / "users.csv", "--histories", who / "interactions.csv"]
            files = ["--user", user] if fitted.model.live else files
            expected = by_command(tmp_path, "recommend", tmp_path / "added", *files)
            assert shop.scores(user=user) == expected, name
