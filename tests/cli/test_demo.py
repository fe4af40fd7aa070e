import re

import pytest

from command import run
from drawings import write_pictured_shop
from newcomer import InputError
from newcomer.data import picture_encoder, text_cache
from newcomer.data.reading import extend, read
from newcomer.demo.visit import Visit
from shop import INTERACTIONS, ITEMS, write_folder, write_shop


def lists_in(out):
    """The ids in each of the demo's lists."""
    return [re.findall(r"^ +\d+  (\S+)", part, re.M) for part in re.split(r"\n\d\. ", out)[1:]]


def hobbies(items):
    return {item.partition("-")[0] for item in items}


@pytest.mark.slow
def test_the_simulated_shop_s_lists_follow_the_clicks():
    out = run("demo").out
    stranger, one_click, three_clicks, grown, new_fan = lists_in(out)
    assert "simulated" in out
    assert len(hobbies(stranger)) > 2
    assert hobbies(one_click) == {"coffee"}
    assert {"camping"} <= hobbies(three_clicks) <= {"camping", "coffee"}
    assert int(re.search(r"it is number (\d+)", out)[1]) <= 15
    assert "camping-13" in grown
    assert {"camping"} <= hobbies(new_fan) <= {"camping", "coffee"}


def test_the_demo_goes_on_when_the_text_model_cannot_be_had(monkeypatch):
    def offline(model, sentences):
        raise InputError("the text model cannot be downloaded")

    monkeypatch.setattr(text_cache, "sentence_vectors", offline)
    outcome = run("demo", "--model", "content")
    assert "cannot be downloaded" in outcome.err
    assert [len(items) for items in lists_in(outcome.out)] == [5] * 5
    run("demo", "--model", "content", "--text-model", "asked-for", status=2)


@pytest.mark.parametrize(
    "changes", [{}, {"items": None}, {"interactions": INTERACTIONS[:1]}], ids=str
)
def test_the_demo_runs_on_one_s_own_data(tmp_path, changes):
    folder = write_shop(tmp_path, **changes)
    out = run("demo", folder, "--model", "content", "--text-model", "none").out
    assert "simulated" not in out
    assert [len(items) >= 5 for items in lists_in(out)] == [True] * 5


def test_the_new_product_is_placed_by_its_picture(tmp_path):
    outcome = run("demo", write_pictured_shop(tmp_path), "--model", "content")
    assert "go without" not in outcome.err
    *_, new_fan = lists_in(outcome.out)
    arrival = re.search(r"A new product is added: (\w+)", outcome.out)[1]
    assert {item[0] for item in new_fan} == {arrival[0]}


def test_the_demo_goes_on_when_the_picture_model_cannot_be_had(tmp_path, monkeypatch):
    def offline(model, thumbnails):
        raise InputError("the picture model cannot be downloaded")

    monkeypatch.setattr(picture_encoder, "picture_vectors", offline)
    outcome = run("demo", write_pictured_shop(tmp_path), "--model", "content")
    assert "cannot be downloaded" in outcome.err
    assert len(lists_in(outcome.out)) == 5


def test_the_demo_runs_on_products_that_come_in_sizes(tmp_path):
    sized = ((f"{item}-{size}", *rest, item) for item, *rest in ITEMS[1:] for size in "SM")
    sold = [(user, f"{item}-{size}") for user, item in INTERACTIONS[1:] for size in "SM"]
    items = [(*ITEMS[0], "variant_of"), *sized]
    write_folder(tmp_path, items=items, interactions=[INTERACTIONS[0], *sold])
    out = run("demo", tmp_path, "--model", "content", "--text-model", "none").out
    assert "22 products" in out
    assert "of 9." in out


def test_too_few_items_for_a_demo_are_refused(tmp_path):
    write_folder(tmp_path, interactions=INTERACTIONS[:3])
    assert "needs 5 items" in run("demo", tmp_path, status=2).err


def test_the_arrival_is_kept_out_of_training_and_comes_back_without_its_events(tmp_path):
    graph = [("head", "relation", "tail"), ("s3", "by", "Ann"), ("s2", "before", "s3")]
    dataset = read(write_shop(tmp_path, graph=graph))
    before, listing = Visit(("s1",), "s3").split(dataset)
    events = before.profiles
    pairs = zip(
        before.users.take(events.people), before.catalog.items.take(events.items), strict=True
    )
    assert set(pairs) == {pair for pair in INTERACTIONS[1:] if "s3" not in pair}
    assert "s3" not in before.catalog.items
    assert not len(before.catalog.triples)

    after, *_ = extend(before, listing)
    assert after.catalog.attributes.row(11) == {"title": "Space story 3", "genre": "scifi"}
    assert (len(after.catalog.triples), len(after.profiles.items)) == (2, len(events.items))
