"""Files that are too large, too deep or ill-made are refused, and touch nothing else."""

import gzip
import io
import tarfile
import zipfile

import openpyxl
import polars as pl
import pytest

from contents import events_of
from newcomer.core.errors import InputError
from newcomer.data import files
from newcomer.data.reading import read

CLEAN = b"user,item\na,x\n"
LONG = "x" * (files.LONGEST_CELL + 1)


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members):
    """A member whose content is text is a link to there."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(**cells):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for place, value in ({"A1": "user", "B1": "item", "A2": "a", "B2": "x"} | cells).items():
        book.active[place] = value
    book.save(file)
    return file.getvalue()


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


REFUSED = {
    "long.csv": (lambda: f"user,item\na,{LONG}\n", "line 2: a cell is longer"),
    "unclosed.csv": (lambda: 'user,item\na,"x\n' + "b,y\n" * 300_000, "line 2: a cell is longer"),
    "long.jsonl": (lambda: f'{{"user": "a", "item": "{LONG}"}}', "line 1: a cell is longer"),
    "long.parquet": (lambda: parquet(user=["a"], item=[LONG]), "a cell is longer"),
    "long.nt": (lambda: f'<a> <label> "{LONG}" .', "a cell is longer"),
    "wide.csv": (lambda: ",".join(map(str, range(10_001))), "10,001 columns"),
    "wide.jsonl": (lambda: str({f"{n}": n for n in range(10_001)}).replace("'", '"'), "10,001 col"),
    "deep.jsonl": (lambda: '{"a":' * 40 + "1" + "}" * 40, "nested more than 32"),
    "deeper.json": (lambda: "[" * 100_000, "nested more than 32"),
    "deep.parquet": (lambda: parquet(user=[nested(40)]), "nested more than 32"),
    "deep.ttl": (lambda: "<a> <b> " + "<<( <a> <b> " * 2_000, "nested triples"),
    "crowded.zip": (lambda: zipped(dict.fromkeys(map(str, range(10_001)), b"")), "10,000 files"),
    "twins.zip": (lambda: zipped({"a/log.csv": CLEAN, "b/log.csv": CLEAN}), "two files"),
    "far.xlsx": (lambda: workbook(J900000="stray"), "spans 9,000,000 cells"),
    "farthest.xlsx": (lambda: workbook(XFD1048576="stray"), "limit"),
    **{
        f"cut{ending}": (lambda content=content: content()[:-30], "not a whole")
        for ending, content in {
            ".zip": lambda: zipped({"log.csv": CLEAN}),
            ".xlsx": workbook,
            ".parquet": lambda: parquet(user=["a"], item=["x"]),
        }.items()
    },
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_past_a_limit_is_refused(folder, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause) as caught:
        read(folder({name: content()}) / name)
    assert name in str(caught.value)
    assert caught.value.cure


def test_a_cell_at_the_limit_is_read(folder):
    longest = "é" * files.LONGEST_CELL
    assert events_of(read(folder(interactions=f"user,item\na,{longest}\n"))) == {"a": [longest]}


MANY = CLEAN + b"a,x\n" * 500_000
SWELLING = {
    "log.csv.gz": lambda: gzip.compress(MANY),
    "log.zip": lambda: zipped({"log.csv": MANY}),
    "parts.zip": lambda: zipped({f"{n}.csv": MANY[:400_002] for n in range(4)}),
    "twice.zip": lambda: zipped({"log.csv.gz": gzip.compress(MANY)}),
    "log.tar.gz": lambda: gzip.compress(tarred({"log.csv": MANY})),
    "log.xlsx": lambda: zipped({"xl/sharedStrings.xml": MANY}),
    "log.parquet": lambda: parquet(user=["a"] * 500_000, item=["x"] * 500_000),
    "graph.ttl": lambda: f"@prefix p: <a:{'x' * 2_000}> . p:a p:b " + "p:c, " * 900 + "p:c .",
}


@pytest.mark.parametrize("name", SWELLING)
def test_a_small_file_cannot_swell_without_bound(folder, monkeypatch, name):
    monkeypatch.setattr(files, "_ALWAYS_ALLOWED", 10**6)
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read(folder({name: SWELLING[name]()}) / name)


@pytest.mark.parametrize("member", ["../log.csv", "a/../../log.csv", "..\\log.csv", "{}/log.csv"])
@pytest.mark.parametrize(("name", "pack"), [("shop.zip", zipped), ("shop.tar", tarred)])
def test_a_member_outside_the_archive_is_refused(folder, tmp_path, name, pack, member):
    path = folder({name: pack({member.format(tmp_path): CLEAN})}) / name
    with pytest.raises(InputError, match="outside the archive's folder"):
        read(path)
    assert set(tmp_path.rglob("*")) == {path.parent, path}


def test_a_link_in_an_archive_is_not_followed(folder):
    private = folder(users="user,salary\na,1\n") / "users.csv"
    archive = tarred({"interactions.csv": CLEAN, "users.csv": str(private)})
    assert not read(folder({"shop.tar": archive}) / "shop.tar").profiles.attributes.columns
