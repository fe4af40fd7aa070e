"""The replay, against the rows of the log themselves."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

import newcomer
from command import run
from drifting import DAY, START, drifting
from newcomer.data.reading import read
from newcomer.evaluation.measures import run_model
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import EvaluationConfig
from newcomer.models import registry
from newcomer.models.live.plain import SessionKnn
from newcomer.training.run import GradientModel

TABLES = drifting()
EVENTS = TABLES["interactions"]
CONFIG = EvaluationConfig(protocol="replay", k=(5,))
GROUPS = ["stranger", "1-click", "3-clicks", "returning", "new-items"]


def replayed(tables=TABLES, **choices):
    source = newcomer.from_frames(**tables)
    return newcomer.evaluate(source, protocol="replay", text_model=None, **choices)


def replay_of(tables=TABLES, config=CONFIG):
    (replay,) = make_splits(read([newcomer.from_frames(**tables)]), config)
    return replay


def asked_in(replay):
    """Each question, in the order in which it is put."""
    questions = [(g, n) for g in replay.groups for n in range(len(g))]
    return sorted(questions, key=lambda question: question[0].times[question[1]])


def names(replay, profiles, person):
    return replay.catalog.items.take(profiles.take(np.array([person])).items)


class Frozen(SessionKnn):
    name = "frozen"
    live = False


@pytest.fixture(scope="module")
def found():
    return replayed(models=Frozen(), k=[5, 20])


class Spy(newcomer.Model):
    """Notes all that it has been given, whenever it is asked."""

    name = "spy"
    live = True

    def fit(self, dataset):
        events = dataset.profiles
        return SpyScorer(dataset, (*zip(events.items, events.times, strict=True),))


@dataclass(frozen=True)
class SpyScorer(newcomer.Scorer):
    dataset: object
    events: tuple

    def updated(self, dataset, changed):
        assert changed.tolist() == [*range(len(self.dataset.catalog), len(dataset.catalog))]
        assert dataset.profiles is self.dataset.profiles
        return replace(self, dataset=dataset)

    def observed(self, events):
        assert events.items.max() < len(self.dataset.catalog)
        return replace(self, events=(*self.events, *zip(events.items, events.times, strict=True)))

    def score(self, profiles, items):
        NOTED.append((self, profiles, items))
        return np.zeros((len(profiles), len(items)))


NOTED = []


@pytest.mark.parametrize("listings", [False, True])
def test_a_model_is_given_all_that_came_before_a_question_and_nothing_else(listings):
    tables = drifting(users=150)
    events, items = tables["interactions"], tables["items"].with_columns(label="item")
    arrivals = dict(events.group_by("item").agg(pl.min("timestamp")).rows())
    if listings:
        # Some are dated after their first event, as if they were listed again.
        dated = {item: time + DAY * (int(item[1:]) % 5 - 3) for item, time in arrivals.items()}
        items = items.with_columns(listed_at=pl.col("item").replace_strict(dated, default=None))
        arrivals = {item: min(time, dated[item]) for item, time in arrivals.items()}
    graph = items.select(head="item", relation=pl.lit("on"), tail="shelf")
    replay = replay_of({"interactions": events, "items": items, "graph": graph})
    NOTED.clear()
    assert run_model(Spy(), replay, CONFIG).error is None
    assert len(NOTED) > 100
    rows, triples = events.select("item", "timestamp").rows(), []
    for (group, person), (spy, shown, offered) in zip(asked_in(replay), NOTED, strict=True):
        now, catalog = group.times[person], spy.dataset.catalog
        told = [(catalog.items[item], time) for item, time in spy.events]
        assert sorted(told) == sorted(row for row in rows if row[1] < now)
        on_offer = {item for item, time in arrivals.items() if time < now}
        assert set(catalog.items) == set(catalog.attributes.columns["label"].cells) == on_offer
        if group.name == "new-items":
            on_offer -= set(replay.train.catalog.items)
        assert set(catalog.items.take(offered)) == on_offer
        assert not (catalog.listing_times() >= now).any()
        assert (shown.times <= now).all()
        assert catalog.triples[: len(triples)].tolist() == triples
        assert len(triples := catalog.triples.tolist()) == len(catalog)


@pytest.mark.parametrize("repeats", [False, True])
def test_each_question_is_of_its_kind_and_wants_the_rest_of_the_visit(repeats):
    replay = replay_of(config=CONFIG.model_copy(update={"repeats": repeats}))
    firsts = dict(EVENTS.group_by("item").agg(pl.min("timestamp")).rows())
    visits = defaultdict(list)
    for user, item, time in EVENTS.rows():
        if not visits[user] or time - visits[user][-1][-1][1] > 3600:
            visits[user].append([])
        visits[user][-1].append((item, time))
    assert [group.name for group in replay.groups if len(group) > 30] == GROUPS
    for group, person in asked_in(replay):
        now, theirs = group.times[person], visits[group.users[person]]
        number = next(n for n, visit in enumerate(theirs) if visit[0][1] <= now <= visit[-1][1])
        assert {"stranger": number == 0, "returning": number > 0}.get(group.name, True)
        before, rest = np.split(np.array(theirs[number], object), [group.clicks or 0])
        assert rest[0][1] == now > replay.train.profiles.times.max()
        past = [row for visit in (*theirs[:number], before) for row in visit]
        assert names(replay, group.shown, person) == [i for i, _ in past if firsts[i] < now]
        latest = dict(map(tuple, past))
        wanted = {i for i, t in rest if i not in latest or (repeats and latest[i] != t)}
        wanted = {item for item in wanted if firsts[item] < now}
        if group.name == "new-items":
            wanted -= set(replay.train.catalog.items)
        assert set(names(replay, group.wanted, person)) == wanted != set()


def test_on_random_orders_no_live_model_beats_chance():
    """The rows of an order share a time. A model that heard of them early would find them all."""
    rng = np.random.default_rng(0)
    rows = [
        (f"u{order % 400}", f"i{item}", START + 7200 * order)
        for order in range(600)
        for item in rng.choice(200, 6, replace=False)
    ]
    events = pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")
    table = replayed(
        {"interactions": events}, models="trending:half_life=100", cold_share=0.5
    ).table
    recalls = table.filter(pl.col("n") > 0, metric="recall@20")
    assert len(recalls) == 4 * 4
    assert recalls["value"].max() < 1.5 * 20 / 200


def test_a_model_that_is_not_live_falls_behind_as_the_days_pass(found):
    models = found.table["model"].unique(maintain_order=True).to_list()
    assert models == ["popular", "frozen", "trending", "session-knn"]
    days = found.breakdowns.filter(by="days")
    assert days["bin"].unique(maintain_order=True).to_list()[:2] == ["1-3", "4-6"]
    frozen, live = (days.filter(model=name)["value"] for name in ("frozen", "session-knn"))
    assert frozen[-1] / live[-1] < 0.5 < frozen[0] / live[0]
    assert "Days since the fit" in str(found)


def test_each_person_counts_once(found, tmp_path):
    found.save(per_user=tmp_path / "users.csv", split=tmp_path / "split", json=tmp_path / "json")
    scores = pl.read_csv(tmp_path / "users.csv").filter(model="trending")
    assert not scores.select("group", "user").is_duplicated().any()
    folders = {name: tmp_path / "split" / "groups" / name for name in GROUPS[:-1]}
    times = [
        pl.read_csv(f / "questions.csv").with_columns(group=pl.lit(g)) for g, f in folders.items()
    ]
    start = pl.read_csv(tmp_path / "split" / "future.csv")["timestamp"].min()
    first = scores.join(pl.concat(times), ["group", "user"]).filter(
        pl.col("timestamp") < start + 3 * DAY
    )
    row = found.breakdowns.filter(by="days", bin="1-3", model="trending").row(0, named=True)
    assert row["n"] == first["user"].n_unique() < len(first)
    assert row["value"] == pytest.approx(first["ndcg@5"].mean())
    residuals = first.group_by("user").agg((pl.col("ndcg@5") - row["value"]).sum())["ndcg@5"]
    clustered_error = (residuals**2).sum() ** 0.5 / len(first)
    assert (row["high"] - row["low"]) / 2 == pytest.approx(1.96 * clustered_error, rel=0.1)
    groups = {each["group"]: each for each in json.loads((tmp_path / "json").read_text())["groups"]}
    assert groups["new-items"]["at_chance"] == ["popular", "frozen"]


class Latest(newcomer.Model):
    """Lists what a person met last."""

    name = "latest"

    def fit(self, dataset):
        return LatestScorer()


class LatestScorer(newcomer.Scorer):
    def score(self, profiles, items):
        return (items == profiles.items[-1:].sum())[np.newaxis].astype(float)


@pytest.mark.parametrize(("second", "score"), [("purchase", 1), ("view", None)])
def test_a_viewed_item_is_a_hit_if_it_is_bought_and_not_if_it_is_viewed_again(second, score):
    rows = [
        (f"u{user}", f"i{user % 30}", START + 7200 * user + step, kind)
        for user in range(100)
        for step, kind in enumerate(["view", second])
    ]
    events = pl.DataFrame(rows, ["user", "item", "timestamp", "event"], orient="row")
    table = replayed({"interactions": events}, models=Latest(), k=1).table
    assert table.filter(model="latest", group="1-click", metric="ndcg@1")["value"].item() == score


@pytest.mark.parametrize("protocol", ["cold", "replay"])
def test_variants_count_as_one_product(protocol):
    """So a shop gets the same questions, however many sizes it sells each product in."""
    sizes = pl.DataFrame({"size": ["", "-M", "-L"]})
    items = TABLES["items"].join(sizes, how="cross", maintain_order="left_right")
    items = items.select("shelf", item=pl.col("item") + pl.col("size"), variant_of="item")
    events = EVENTS.with_columns(
        pl.col("item") + sizes["size"].sample(len(EVENTS), with_replacement=True, seed=0)
    )

    def questions(**tables):
        (split,) = make_splits(
            read([newcomer.from_frames(**tables)]), EvaluationConfig(protocol=protocol)
        )
        name = split.catalog.items.take
        return [
            (g.users.names, name(g.shown.items), name(g.wanted.items), name(g.items))
            for g in split.groups
        ]

    assert questions(interactions=events, items=items) == questions(**TABLES)


def brief(name):
    if issubclass(registry.find(name), GradientModel):
        return f"{name}:steps=20"
    return f"{name}:rounds=3" if registry.find(name).federated else name


@pytest.mark.slow
@pytest.mark.parametrize("model", [brief(name) for name in registry.BUILT_IN])
def test_every_model_can_be_replayed(model):
    found = replayed(drifting(users=80), models=model)
    assert not found.failures
    assert found.table.filter(model=model, group="1-click", metric="recall@20")["value"].item() > 0


@pytest.mark.parametrize(
    ("times", "flags", "message"),
    [
        (None, [], "have no timestamps. Give a timestamp column"),
        (pl.lit(START), [], "all have the same time"),
        (pl.int_range(pl.len()), [], "a replay needs dates"),
        ("timestamp", ["--task", "rating"], "tests lists, not ratings"),
    ],
)
def test_data_that_cannot_be_replayed_is_told_why(tmp_path, times, flags, message):
    columns = {} if times is None else {"timestamp": times}
    EVENTS.select("user", "item", rating=5, **columns).write_csv(tmp_path / "interactions.csv")
    assert message in run("evaluate", tmp_path, "--protocol", "replay", *flags, status=2).err


@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"split": "time"},
        {"task": "rating"},
        {"repeats": True},
        {"protocol": "replay"},
        {"protocol": "ginrec"},
        {"protocol": "fr-csu"},
    ],
    ids=str,
)
def test_a_hidden_item_is_never_an_answer_or_a_candidate(choices):
    visits = EVENTS.unique(["user", "timestamp"], maintain_order=True)
    events = pl.concat([EVENTS, visits.with_columns(item=pl.lit("POST"))])
    # Nobody rates postage, so rated data has no fees.
    is_rated = choices.get("task") == "rating"
    events, hidden = (
        (events.with_columns(rating=5), ["i127"]) if is_rated else (events, ["i127", "POST"])
    )
    items = TABLES["items"].with_columns(title="item", hidden=pl.col("item").str.ends_with("7"))
    items = pl.concat([items, pl.DataFrame({"item": "POST", "title": "Postage"})], how="diagonal")
    dataset = read([newcomer.from_frames(interactions=events, items=items)])
    for split in make_splits(dataset, EvaluationConfig(**choices)):
        assert split.catalog.hidden[split.catalog.items.find(hidden)].all()
        for group in split.groups:
            asked = (each.items for each in (group.wanted, group.sample, group.negatives) if each)
            assert not split.catalog.hidden[np.concatenate([group.items, *asked])].any()
