from typer.testing import CliRunner

from contents import contents_of
from newcomer.cli.app import app
from newcomer.data.reading import read
from shop import write_shop


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_check_says_what_was_read_and_what_to_run(tmp_path):
    rows = [("who", "item", "rating"), ("a1", "s1", 5), ("a1", "c1", 1), ("a1", "typo", 3)]
    shop = write_shop(tmp_path / "shop", interactions=rows)
    said = " ".join(invoke("check", shop, "--column", "user=who").stdout.split())
    assert "who user" in said
    assert "genre category scifi, cooking" in said
    assert "1 to 5; above 3 is a like" in said
    assert "items have no attributes: 'typo'" in said
    assert f"newcomer fit {shop} --column user=who --out" in said


def test_convert_round_trips_and_spares_its_source(tmp_path):
    shop = write_shop(tmp_path / "shop")
    assert invoke("convert", shop, "--out", tmp_path / "out").exit_code == 0
    assert contents_of(read(tmp_path / "out")) == contents_of(read(shop))
    assert "would be replaced" in str(invoke("convert", shop, "--out", shop).exception)
