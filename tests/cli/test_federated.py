"""Federated models, as their users meet them."""

import json

import polars as pl
import pytest

import newcomer
from command import rows_in, run
from newcomer.core.dataset import Dataset, Tombstone, digest
from newcomer.core.fingerprint import fingerprint
from newcomer.core.scale import Scale
from newcomer.data.service_export import EVENT_COLUMNS, ServiceExport
from newcomer.data.sheet import LINE
from newcomer.models import registry
from newcomer.models.spec import build_model
from newcomer.storage.tensor_file import read_arrays
from shop import ARRIVALS, INTERACTIONS, USERS, write_folder, write_shop

FEDERATED = [name for name in registry.BUILT_IN if registry.find(name).federated]
OFFLINE = ("--text-model", "none")


def fit(source, out, spec="fr-csu:rounds=60", *more, status=0):
    return run("fit", source, "--out", out, "--model", spec, *OFFLINE, *more, status=status)


def listed(model, *flags):
    out = model.with_name("list.csv")
    outcome = run("recommend", model, *flags, "--out", out)
    return [row[1] for row in rows_in(out)[1:]], outcome.err


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("federated")
    said = fit(write_shop(folder / "shop"), folder / "model").out
    assert "holds no user" in said
    assert "a server could tell which items each client has seen, and its attributes" in said
    return folder / "model"


def crowd(folder, count):
    """Users with ids, attributes, times and event ids that are easy to search for."""
    users = [("user", "team"), *((f"person{n}", f"squad{n % 2}") for n in range(count))]
    events = [("user", "item", "rating", "timestamp", "id")]
    for n in range(count):
        items = (f"i{(7 * n - 3 * m) % 11}" for m in range(5))
        events += [(f"person{n}", i, 5 - m % 2, 1e9 + m, f"row{n}{i}") for m, i in enumerate(items)]
    return write_folder(folder, users=users, interactions=events)


@pytest.mark.parametrize("spec", [*FEDERATED, "fr-csu:recipe=paper"])
@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_a_trained_model_holds_no_user_s_id_vector_or_history(tmp_path, spec, task):
    shapes = []
    for count in (13, 29):
        path = tmp_path / f"{count}.newcomer"
        flags = "--task", task, "--set", "rounds=2", "--set", "epsilon=none"
        fit(crowd(tmp_path / str(count), count), path, spec, *flags)
        assert not any(trace in path.read_bytes() for trace in (b"person", b"squad", b"row1"))
        _, arrays = read_arrays(path)
        del arrays["contents.json"]
        shapes.append({name: values.shape for name, values in arrays.items()})
    # Nothing grows with the users, and the items are not in the order of anyone's history.
    assert shapes[0] == shapes[1] or spec == "private"  # Its shapes follow from its sums.
    dataset = newcomer.load(path).dataset
    assert list(dataset.catalog.items) == sorted(dataset.catalog.items)
    assert not len(dataset.users) + len(dataset.profiles) + len(dataset.profiles.items)


def test_it_serves_visitors_by_clicks_and_by_attributes(model):
    assert sorted(listed(model, "--liked", "s1", "--liked", "s2", "-k", 4)[0]) == [
        f"s{n}" for n in range(3, 7)
    ]
    items, warnings = listed(model, "--attribute", "team=B", "-k", 3)
    assert ([item[0] for item in items], warnings) == (["c"] * 3, "")


def test_it_knows_nobody_until_a_private_copy_is_made(model, tmp_path):
    assert "knows nobody, because it is federated" in listed(model, "--all")[1]
    assert "knows nobody" in run("audience", model, "s1").err
    own = write_folder(tmp_path / "own", interactions=INTERACTIONS[:6], users=USERS[:2])
    assert "Keep it private" in run("add", model, own, "--out", tmp_path / "copy").err
    assert listed(tmp_path / "copy", "--user", "a1", "-k", 1)[0] == ["s1"]


def test_new_items_are_placed_and_count_in_histories(model, tmp_path):
    added = run(
        "add", model, write_folder(tmp_path / "new", items=ARRIVALS), "--out", tmp_path / "m"
    )
    assert not added.err
    items, _ = listed(tmp_path / "m", "--liked", "c1", "-k", 20)
    assert items.index("c7") < items.index("s7")
    assert [item[0] for item in listed(tmp_path / "m", "--liked", "s7", "-k", 3)[0]] == ["s"] * 3


def test_gamma_can_be_set_after_the_download(model):
    assert "not personal" in listed(model, "--attribute", "team=B", "--set", "gamma=0")[1]
    assert "These can: gamma" in run("recommend", model, "--set", "rounds=3", status=2).err
    assert "gamma" in run("recommend", model, "--set", "gamma=-1", status=2).err


def test_a_budget_is_stated_with_whom_it_trusts(tmp_path):
    said = fit(write_shop(tmp_path / "shop"), tmp_path / "m", "fedmf:epsilon=2,rounds=3").out
    assert "epsilon 2 and delta 1e-06 over the whole run. The server must be trusted" in said
    assert "The catalogue and the names of the users' columns are taken to be public" in said


def test_with_a_budget_only_listed_items_reach_the_model(tmp_path):
    shop = write_shop(tmp_path / "shop", interactions=[*INTERACTIONS, ("a1", "secret")])
    assert "left out: 'secret'" in fit(shop, tmp_path / "m", "fr-csu:epsilon=2,rounds=3").err
    assert b"secret" not in (tmp_path / "m").read_bytes()


def test_with_a_budget_an_export_s_rows_describe_no_item_and_no_user(tmp_path):
    rows = [(f"u{n % 3}", f"s{n % 2 + 1}", f"title{n % 2}", f"land{n % 3}") for n in range(12)]
    export = [("user", "item", "title", "country"), *rows]
    shop, spec = write_folder(tmp_path / "shop", interactions=export), "fr-csu:epsilon=2,rounds=1"
    assert "must be listed" in fit(shop, tmp_path / "m", spec, status=2).err
    fit(write_folder(shop, items=[("item",), ("s1",), ("s2",)]), tmp_path / "m", spec)
    assert not any(trace in (tmp_path / "m").read_bytes() for trace in (b"title0", b"country"))


@pytest.mark.parametrize("spec", ["fedmf:rounds=1", "fedmf:rounds=1,epsilon=2,trust=nobody"])
def test_a_service_s_forgettings_count_and_leave_no_trace(tmp_path, spec):
    sent = [{"user": "new", "item": item, "id": "1"} for item in ("s1", "n1")]
    events = pl.DataFrame(sent, EVENT_COLUMNS).with_row_index(LINE)
    forgotten = {Tombstone(digest("a1").hex(), 1, 2e9): 0}
    (live := tmp_path / "live").mkdir()
    ServiceExport("", 2, events, forgotten, items={"n1": {"title": "New"}}).write(live)
    sources, model = [write_shop(tmp_path / "shop"), live], build_model(spec)
    read = model.read(sources, {})
    assert "a1" not in read.users
    assert read.profiles.lengths[read.users.find(["new"])].tolist() == [2]
    assert read.tombstones

    newcomer.fit(*sources, model=model).save(tmp_path / "m")
    kept = newcomer.load(tmp_path / "m").dataset
    assert "n1" in kept.catalog.items
    assert not kept.tombstones
    assert (
        fingerprint(kept.receipts) == fingerprint(Dataset().receipts) != fingerprint(read.receipts)
    )


@pytest.mark.parametrize("spec", ["fedmf:rounds=1", "fedmf:rounds=1,epsilon=2"])
def test_the_file_keeps_the_reading_flags_that_name_nobody(tmp_path, spec):
    users = [("user", "team", "email"), ("a1", "A", "a@example.org")]
    shop, flags = write_shop(tmp_path / "shop", users=users), ("--drop-user=b1", "--decimal=point")
    assert "personal details: 'email'" in fit(shop, tmp_path / "m", spec, *flags).err
    kept = newcomer.load(tmp_path / "m").dataset
    assert (kept.reading, [*kept.profiles.attributes.columns]) == ({"decimal": "point"}, ["team"])


def test_with_a_budget_no_rating_decides_on_the_scale(tmp_path):
    spec, model = "fedmf:epsilon=2,rounds=1", tmp_path / "m"

    def shop(rating):
        ratings = [("user", "item", "rating"), ("a1", "s1", rating)]
        return write_shop(tmp_path / "shop", interactions=ratings)

    for rating in (1, 5, ""):
        fit(shop(rating), model, spec)
        assert newcomer.load(model).dataset.scale == Scale(1, 5)
    assert "--scale" in fit(shop(7), model, spec, status=2).err
    fit(shop(7), model, spec, "--scale=0:10")
    assert newcomer.load(model).dataset.scale == Scale(0, 10)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("epsilon=0", "epsilon. Input should be greater than 0"),
        ("epsilon=-1", "epsilon. Input should be greater than 0"),
        ("epsilon=nan", "epsilon. Input should be a finite number"),
        ("epsilon=1e-9,delta=1e-12", "no noise can reach"),
        ("laplace=0", "laplace. Input should be greater than 0"),
        ("laplace=1,epsilon=1", "not both"),
        ("sends=user", "needs recipe=paper"),
        ("trust=nobody", "trust protects nobody without epsilon"),
        ("trust=nobody,laplace=1", "trust protects nobody without epsilon"),
        ("delta=0.001", "delta protects nobody without epsilon"),
        ("clip=1", "clip protects nobody without epsilon"),
        ("laplace=1e-6,clip=1,recipe=paper", "ask for less noise"),
        ("share=0", "share. Input should be greater than 0"),
        ("share=1.5", "share. Input should be less than or equal to 1"),
        ("learning_rate=300", "diverged"),
        ("learning_rate=1e30", "diverged"),
        ("learning_rate=1e30,recipe=paper", "diverged"),
    ],
)
def test_bad_settings_get_a_message_and_no_model(tmp_path, setting, words):
    outcome = fit(write_shop(tmp_path / "shop"), tmp_path / "m", f"fr-csu:{setting}", status=2)
    assert words in outcome.err
    assert not (tmp_path / "m").exists()


def test_ratings_outside_the_scale_are_refused(tmp_path):
    data, model = crowd(tmp_path / "data", 9), tmp_path / "m"
    assert "scale" in fit(data, model, "fr-csu", "--task=rating", "--scale=0:4", status=2).err
    fit(data, model, "fr-csu:rounds=2", "--task=rating")
    asked = write_folder(tmp_path / "asked", pairs=[("user", "item", "rating"), ("x", "i1", 9)])
    flags = ("--pairs", asked / "pairs.csv", "--histories", asked / "pairs.csv")
    assert "line 2" in run("predict", model, *flags, status=2).err


@pytest.mark.parametrize("spec", ["fr-csu", "fr-csu:epsilon=1", "fr-csu:recipe=paper", "feddcn"])
def test_a_shop_with_no_history_still_fits(tmp_path, spec):
    shop = write_shop(tmp_path / "shop", interactions=INTERACTIONS[:1])
    assert "no interactions" in fit(shop, tmp_path / "m", spec, "--set", "rounds=2").err
    assert len(listed(tmp_path / "m", "--liked", "s1")[0]) == 10


def test_the_paper_s_cold_users_are_not_reported_as_new_items(tmp_path):
    flags = ("--protocol=fr-csu", "--model=fedmf:rounds=1", "--report", tmp_path / "r")
    said = run("evaluate", crowd(tmp_path / "data", 6), *flags).out
    page = (tmp_path / "r").read_text(encoding="utf-8")
    assert "Nothing clearly beats popular" in said
    assert 'id="new-items"' not in page
    assert "Cold users" in page.partition('id="histories"')[2].partition("<h3>")[0]


@pytest.mark.parametrize(
    ("task", "metrics"),
    [
        ("rating", {"mae", "rmse"}),
        ("ranking", {"hit_rate@10", "ndcg@20", "ndcg@50", "sampled-ndcg@50 (unreliable)"}),
    ],
)
def test_the_paper_s_protocol_gives_the_paper_s_metrics(tmp_path, task, metrics):
    flags = ("--protocol=fr-csu", f"--task={task}", "--model=fr-csu:rounds=5", *OFFLINE)
    outputs = ("--json", tmp_path / "j", "--report", tmp_path / "r", "--save-split", tmp_path / "s")
    run("evaluate", crowd(tmp_path / "data", 60), *flags, *outputs)
    results = json.loads((tmp_path / "j").read_text())["results"]
    assert {row["metric"] for row in results if row["model"] == "fr-csu:rounds=5"} >= metrics
