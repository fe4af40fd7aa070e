from dataclasses import replace

import numpy as np

from newcomer.core.catalog import Ids, TextVectors
from newcomer.data.reading import read
from newcomer.training.holdout import hash_order, hold_out
from shop import write_folder

TRIPLES = [
    ("old", "by", "shared"),
    ("new", "by", "shared"),
    ("shared", "born in", "town"),
    ("new", "won", "prize"),
    ("prize", "given in", "far away"),
    ("new", "follows", "old"),
]


def held(folder):
    write_folder(
        folder,
        interactions=[("user", "item"), ("u", "old"), ("u", "new"), ("v", "old"), ("v", "rare")],
        items=[("item", "genre"), ("new", "opera"), ("old", "jazz"), ("unsold", "jazz")],
        users=[("user", "land"), ("v", "Chad"), ("u", "Peru")],
        graph=[("head", "relation", "tail"), *TRIPLES],
        entities=[("entity", "name"), ("prize", "A prize"), ("town", "A town")],
    )
    data = read([folder])
    vectors = (
        np.array([[len(n)] for n in ids]) for ids in (data.catalog.items, data.catalog.entities)
    )
    data = replace(data, catalog=replace(data.catalog, text=TextVectors("lengths", *vectors)))
    users, items = np.array(data.users.names) == "v", np.array(data.catalog.items.names) == "new"
    return hold_out(data, users, items, np.zeros(4, bool), seed=0)


def named_triples(catalog):
    def node(end):
        return catalog.items[end] if end >= 0 else catalog.entities[~end]

    return [(node(h), catalog.relations[r], node(t)) for h, r, t in catalog.triples]


def test_training_has_nothing_that_only_the_held_out_brought(tmp_path):
    train = held(tmp_path).train
    catalog = train.catalog
    assert set(catalog.items) == {"old", "unsold"}
    assert set(named_triples(catalog)) == {TRIPLES[0], TRIPLES[2]}
    assert (set(catalog.entities), set(catalog.relations)) == (
        {"shared", "town"},
        {"by", "born in"},
    )
    assert list(catalog.attributes.columns["genre"].cells) == ["jazz"]
    assert list(catalog.entity_texts.columns["name"].cells) == ["A town"]
    assert list(train.profiles.attributes.columns["land"].cells) == ["Peru"]
    assert dict(zip(catalog.items, train.like_counts(), strict=True)) == {"old": 1, "unsold": 0}


def test_the_rest_arrives_as_if_it_had_been_added(tmp_path):
    holdout = held(tmp_path)
    before, after = holdout.train.catalog, holdout.rest.catalog
    for part in ("items", "entities", "relations"):
        old = getattr(before, part).names
        assert getattr(after, part).names[: len(old)] == old
    assert np.array_equal(after.triples[: len(before.triples)], before.triples)
    assert sorted(named_triples(after)) == sorted(TRIPLES)
    assert list(holdout.rest.users) == ["u", "v"]
    assert after.items.take(holdout.rest.profiles.items) == ["new", "old"]
    for catalog in (before, after):
        assert catalog.text.items[:, 0].tolist() == list(map(len, catalog.items))
        assert catalog.text.entities[:, 0].tolist() == list(map(len, catalog.entities))


def test_the_lottery_ignores_the_order_given_but_not_the_seed():
    ids = Ids(tuple(map(str, range(30))))
    backwards = Ids(ids.names[::-1])
    assert ids.take(hash_order(ids, 1)) == backwards.take(hash_order(backwards, 1))
    assert ids.take(hash_order(ids, 1)) != ids.take(hash_order(ids, 2))
