import gzip
import json
import subprocess

import pytest

from command import NEWCOMER, run
from shop import write_shop

TABS = b"user\titem\na\tb\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("interactions.tsv", TABS),
        ("Interactions.CSV.gz", gzip.compress(TABS, mtime=0)),
        ("u.data", b"1\t2\t5\t0\n"),
        ("train.txt", b"1 2\n"),
        ("x.inter", TABS),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_file_of_a_source_is_replaced_but_an_earlier_output_is(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    fit = ("fit", tmp_path, "--model", "popular", "--out")
    assert "is also an input" in run(*fit, tmp_path / name, status=2).err
    assert (tmp_path / name).read_bytes() == content
    for _ in range(2):
        run(*fit, tmp_path / "model")


def test_a_table_may_be_written_twice_into_a_data_folder(tmp_path):
    shop = write_shop(tmp_path)
    for _ in range(2):
        run("evaluate", shop, "--model", "popular", "--per-user", shop / "figures.csv")


def test_standard_output_is_appended_to_and_holds_the_output_alone(tmp_path):
    shop, log = write_shop(tmp_path / "shop"), tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as file:
        command = [NEWCOMER, "evaluate", shop, "--model", "popular", "--json", "/dev/stdout"]
        subprocess.run(command, stdout=file, check=True)
    earlier, later = log.read_text().split("\n", 1)
    assert earlier == "earlier"
    assert json.loads(later)["results"]
