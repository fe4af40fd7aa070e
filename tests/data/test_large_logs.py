"""Reading in chunks gives what reading at once does."""

import gzip
import warnings

import numpy as np
import polars as pl
import pytest

from contents import contents_of
from exports import write_export
from newcomer.core.dataset import Tombstone, digest
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.core.profiles import EVENT_COLUMNS
from newcomer.core.workers import Workers
from newcomer.data import chunks, large_logs
from newcomer.data.large_logs import read_in_chunks
from newcomer.data.reading import read
from newcomer.data.service_export import ServiceExport
from newcomer.data.sheet import LINE

pytestmark = pytest.mark.filterwarnings("ignore::newcomer.NewcomerWarning")

KINDS = ["view", "view", "purchase", "like", "unlike", "return", "dislike", "impression"]
START = 1_700_000_000


@pytest.fixture
def in_chunks(tmp_path, monkeypatch):
    """Fails if the log is read at once after all, unless it `may_be_whole`."""
    monkeypatch.setattr(chunks, "OVERLAP", 8)
    (scratch := tmp_path / "scratch").mkdir()

    def chunked(*sources, rows=70, may_be_whole=False, **reading):
        with monkeypatch.context() as patch:
            if not may_be_whole:
                patch.delattr(large_logs, "read")
            return read_in_chunks(sources, reading, Workers(2, scratch, rows))

    return chunked


def log(size=400, seed=0):
    """With guests, rows that are sent again, returns, and times that tie, lack or cannot be."""
    rng = np.random.default_rng(seed)

    def sometimes(cells, share):
        return pl.Series(cells).set(pl.Series(rng.random(size) > share), None)

    rows = pl.DataFrame(
        {
            "user": sometimes([f"u{n}" for n in rng.integers(40, size=size)], 0.85),
            "item": [f"i{n}" for n in rng.integers(12, size=size)],
            "session": [f"s{n}" for n in rng.integers(25, size=size)],
            "event": rng.choice(KINDS, size),
            "weight": sometimes(rng.choice([1, 2, 3, -1], size), 0.7),
            "rating": sometimes(np.where(np.arange(size) == 300, 9, rng.integers(1, 6, size)), 0.9),
            "timestamp": sometimes(START + rng.choice([*range(200), 2 * START], size), 0.9),
            "id": sometimes([f"e{seed}-{n}" for n in range(size)], 0.5),
        }
    )
    return pl.concat([rows, rows.filter(pl.col("id").is_not_null())[::5]])


def assert_same(ours, theirs):
    assert contents_of(ours) == contents_of(theirs)
    assert (ours.users, ours.tombstones) == (theirs.users, theirs.tombstones)
    assert ours.reading == theirs.reading
    for name in EVENT_COLUMNS:
        both = (getattr(each.profiles, name) for each in (ours, theirs))
        np.testing.assert_array_equal(*both, strict=True)
    orders = [np.argsort(each.receipts.keys) for each in (ours, theirs)]
    for name in ("keys", "owners", "times"):
        both = (getattr(each.receipts, name) for each in (ours, theirs))
        np.testing.assert_array_equal(*(a[order] for a, order in zip(both, orders, strict=True)))
    np.testing.assert_array_equal(ours.receipts.tables, theirs.receipts.tables)


@pytest.mark.parametrize("name", ["interactions.csv", "interactions.parquet", "log.csv.gz"])
def test_returns_repeated_ids_and_guests(folder, in_chunks, name):
    source = folder(items="item,title\ni9,Mug\nnew,Rug\n", users="user,age\nu7,30\nnew,40\n")
    if name.endswith(".parquet"):
        log().write_parquet(source / name, row_group_size=90)
    else:
        text = log().write_csv().encode()
        (source / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    reading = {"drop_users": ["u3"], "guests": ["u4"], "event_weights": {"view": 0.5}}
    assert_same(in_chunks(source, **reading), read(source, **reading))


def test_parts_of_which_some_repeat_others(folder, in_chunks):
    first, second, third = (log(200, seed).drop("id") for seed in range(3))
    parts = [
        first,
        first,
        pl.concat([first, second]),
        pl.concat([third, first]),
        first.clear(),
        log(),
    ]
    source = folder()
    paths = [source / f"part-{n}.csv" for n in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        part.write_csv(path)
    assert_same(in_chunks(*paths), read(paths))


def test_a_service_s_export(folder, in_chunks, tmp_path):
    gone = [("u1", None), ("u2", "u5"), ("u6", "heir")]
    tombstones = [Tombstone(digest(u).hex(), n, START + 300, to) for n, (u, to) in enumerate(gone)]
    retried = log().drop("event").drop_nulls(["user", "id"]).head(5)
    new = {"user": ["fresh", "u8"], "item": ["i1", "i2"], "id": ["x", "y"]}
    new = pl.DataFrame(new | {"rating": [1, 1], "timestamp": [START + 400, START]})
    sent = pl.concat([retried, new], how="diagonal_relaxed").with_row_index(LINE)
    (export := tmp_path / "export").mkdir()
    ServiceExport("", 9, sent, tombstones, users={"u9": {"age": "50"}}).write(export)
    source = folder(interactions=log().write_csv())
    dataset = in_chunks(source, export)
    assert [user in dataset.users for user in ("u1", "u2", "heir", "fresh")] == [0, 0, 1, 1]
    assert_same(dataset, read([source, export]))


@pytest.mark.parametrize("layout", ["shopify", "woocommerce", "magento", "german", "instacart"])
def test_a_shop_s_export(tmp_path, in_chunks, layout):
    """Shopify names the customer on an order's first line alone. Instacart's tables are joined."""
    (source := tmp_path / "export").mkdir()
    write_export(source, layout)
    assert_same(in_chunks(source, rows=25, may_be_whole=layout == "instacart"), read(source))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_chunk_never_ends_inside_a_cell(folder, in_chunks, monkeypatch, ending):
    monkeypatch.setattr(large_logs, "_OPENINGS", 0)
    monkeypatch.setattr(large_logs, "_LEAST_OPENING", 300)
    cells = ['5" nail', '"a\nb;c\n"', '"say ""\nu;i"""', "plain\n", '""""']
    rows = "".join(f"u{n % 7};{cells[n % 5]}\n" for n in range(100))
    source = folder(interactions=f"My shop\nuser;item\n{rows}".replace("\n", ending))
    assert_same(in_chunks(source, rows=9), read(source))


def test_one_chunk_shows_the_others_that_the_day_comes_first(folder, in_chunks):
    rows = [f"u{n % 9},i{n % 5},{n // 10 + 1:02}/02/2024\n" for n in range(200)]
    source = folder(interactions="user,item,timestamp\n" + "".join(rows))
    assert_same(in_chunks(source, rows=30), read(source))
    with pytest.raises(InputError, match="--dates day-first"):
        in_chunks(folder(interactions="user,item,timestamp\n" + "".join(rows[:100])), rows=30)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("u,i,many", "usable number"),
        ("u,i,4,5", "4 cells"),
        ("u,i,900", "outside"),
        ('u,"i', "quot"),
    ],
)
def test_a_fault_is_named_by_its_line_in_the_file(folder, in_chunks, monkeypatch, row, cause):
    monkeypatch.setattr(large_logs, "_OPENINGS", 0)
    monkeypatch.setattr(large_logs, "_LEAST_OPENING", 300)
    source = folder(
        interactions="user,item,rating\n" + "u,i,4\n" * 250 + f"{row}\n" + "u,j,2\n" * 200
    )
    with pytest.raises(InputError, match=f"interactions.csv, line 252: .*{cause}"):
        in_chunks(source)


def test_a_warning_comes_once_and_only_if_it_holds_for_the_whole_log(folder, in_chunks):
    source = folder(interactions="user,item\n" + "u,i\n,j\n" * 200 + "late,i\n")
    with warnings.catch_warnings(record=True, action="always", category=NewcomerWarning) as caught:
        in_chunks(source, drop_users=["late", "typo"])
    skipped, absent = (str(each.message) for each in caught)
    assert "lines 3, 5, 7 and" in skipped
    assert skipped.endswith("The same holds in other parts of the log.")
    assert absent.startswith("--drop-user names 'typo', and")


def test_a_disk_that_is_too_small_is_said_at_once(folder, in_chunks, monkeypatch):
    monkeypatch.setattr(large_logs, "_DISK_BYTES", 1e18)
    with pytest.raises(InputError, match="TMPDIR"):
        in_chunks(folder(interactions="user,item\nu,i\n"))
