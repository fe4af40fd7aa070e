import pytest

from command import rows_in, run
from contents import contents_of
from newcomer import NewcomerWarning
from newcomer.data.reading import read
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
