import shlex

import polars as pl
import pytest

from command import rows_in, run
from contents import contents_of, events_of
from newcomer import NewcomerWarning, load
from newcomer.core.dataset import Tombstone, digest
from newcomer.data.reading import read
from newcomer.data.service_export import EVENT_COLUMNS, ServiceExport
from newcomer.data.sheet import LINE
from shop import write_folder, write_shop


def test_check_says_what_was_read_and_what_to_run(tmp_path):
    rows = [("who", "item", "rating"), ("a1", "s1", 5), ("a1", "c1", 1), ("a1", "typo", 3)]
    shop = write_shop(tmp_path / "shop", interactions=rows)
    said = " ".join(run("check", shop, "--column", "user=who").out.split())
    assert "who user" in said
    assert "genre category scifi, cooking" in said
    assert "1 to 5; above 3 is a like" in said
    assert "so have no attributes: 'typo'" in said
    assert f"newcomer fit {shop} --column user=who --out" in said


def test_convert_round_trips_and_spares_its_source(tmp_path):
    shop = write_shop(tmp_path / "shop")
    run("convert", shop, "--out", tmp_path / "out")
    assert contents_of(read(tmp_path / "out")) == contents_of(read(shop))
    assert "would be replaced" in run("convert", shop, "--out", shop, status=2).err


def test_convert_keeps_every_column_of_the_events(tmp_path):
    rows = [
        ("id", "session", "user", "item", "weight", "timestamp"),
        ("e1", "1.0", "ann", "s2", "-1", "1970-01-02"),
        ("e2", "2.0", "", "s1", "2.5", "1970-01-01"),
        ("e1", "1.0", "ann", "s2", "-1", "1970-01-02"),
    ]
    first = write_folder(tmp_path / "first", interactions=rows)
    second = write_folder(tmp_path / "second", interactions=[("item", "user"), ("s1", "bo")])
    run("convert", first, second, "--out", tmp_path / "out")
    assert rows_in(tmp_path / "out" / "interactions.csv") == [
        ["user", "item", "weight", "timestamp", "session", "id"],
        ["ann", "s2", "-1.0", "86400", "1", "e1"],
        ["", "s1", "2.5", "0", "2", "e2"],
        ["bo", "s1", "", "", "", ""],
    ]
    with pytest.warns(NewcomerWarning, match="ends in '.0'"):
        assert contents_of(read(tmp_path / "out")) == contents_of(read([first, second]))


def test_check_counts_and_points_out_what_looks_wrong(tmp_path):
    header = ("customer_id", "sku", "date", "till")
    rows = [(f"u{n}", f"0{n % 40}", "2024-01-05", n % 3) for n in range(60)]
    rows += [("bot", f"0{n}", "2024-03-01", 1) for n in range(40)]
    rows += [("u1", "01", "2024-01-05", 1), ("u2", "P", "2024-01-06", 2)]
    items = [("sku", "name"), ("P", "Postage"), ("0", "Mug")]
    items += [(f"0{n}", f"Rug {n}") for n in range(1, 40)]
    shop = write_folder(tmp_path / "shop", orders=[header, *rows], products=items)
    said = run("check", shop).out
    for expected in (
        "Not used: till",
        "Users 61",
        "Items 42 (1 with no like)",
        "Histories 59 with one, 1 with 2 to 4, 1 with 20 to 99",
        "Cold users 60 (98%) have fewer than 5 likes",
        "Cold items 42 (100%)",
        "Repeats 1 rows (1%) repeat a user and an item; 1 of them at the same time",
        "Time 2024-01-05 to 2024-03-01",
        "such as '00' and '0'",
        "fees, which --drop-item leaves out: P (Postage).",
        "crawlers or shared accounts: 'bot'. The first has 40 items",
    ):
        assert expected in " ".join(said.split())
    _, *offered, _, drop = shlex.split(said.splitlines()[-1])
    arguments = [*offered, tmp_path / "model", "--model", "popular"]
    assert "P (Postage)" in run(*arguments).err
    assert "Postage" not in run(*arguments, drop).err
    assert set(load(tmp_path / "model").dataset.catalog.items) == {"0", *(r[1] for r in rows[:40])}


def test_titles_are_written_as_text_and_ids_as_they_were(tmp_path):
    titles = ["=1+1", "+cmd|x", "-A1", "@SUM(A1)", "\t=2", "'=3", "Plain"]
    items = [("item", "title", "=note"), *((f"-{n}=", t, "-1.5") for n, t in enumerate(titles))]
    shop = write_folder(tmp_path / "shop", items=items, interactions=[("user", "item")])
    run("convert", shop, "--out", tmp_path / "out")
    header, *rows = rows_in(tmp_path / "out" / "items.csv")
    assert header == ["item", "title", "'=note"]
    assert [row[1] for row in rows] == [
        "'=1+1",
        "'+cmd|x",
        "'-A1",
        "'@SUM(A1)",
        "'=2",
        "'=3",
        "Plain",
    ]
    assert [row[::2] for row in rows] == [[f"-{n}=", "-1.5"] for n in range(7)]
    assert contents_of(read(tmp_path / "out")) == contents_of(read(shop))


def test_a_service_s_export_is_checked_and_converted_with_its_forgettings(tmp_path):
    shop, export = write_shop(tmp_path / "shop"), tmp_path / "export"
    events = pl.from_dicts([{"user": "ann", "item": "s1"}], EVENT_COLUMNS).with_row_index(LINE)
    export.mkdir()
    ServiceExport("", 2, events, [Tombstone(digest("a1").hex(), 1, 1e9)]).write(export)
    assert "merged: 0, forgotten: 1" in run("check", shop, export).out
    assert "Users         1\n" in run("check", export).out
    run("convert", shop, export, "--out", tmp_path / "out")
    written = events_of(read(tmp_path / "out"))
    assert written["ann"] == ["s1"]
    assert "a1" not in written
    assert "service's export" in run("convert", shop, "--out", export, status=2).err
