"""`newcomer fetch`, against a server on this machine."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import openpyxl
import pytest

from command import run
from contents import events_of
from newcomer.data import fetching
from newcomer.data.reading import read

FILMS = {"ml-100k/u.data": "1\t7\t5\t881250949\n", "ml-100k/README": "The terms."}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        if (content := self.server.files.get(self.path[1:])) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", len(content) + self.server.withheld)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.withheld = {}, 0
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def publish(mirror, name, members, checksum="MD5 ({name}) = {digest}\n"):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    mirror.files[name] = file.getvalue()
    if checksum:
        digest = hashlib.md5(file.getvalue()).hexdigest()
        mirror.files[f"{name}.md5"] = checksum.format(name=name, digest=digest).encode()


@pytest.mark.parametrize("checksum", ["MD5 ({name}) = {digest}\n", "{digest}  {name}\n"])
def test_movielens_comes_with_its_terms_and_is_checked(mirror, tmp_path, checksum):
    publish(mirror, "ml-100k.zip", FILMS, checksum)
    said = run("fetch", "ml-100k", "--out", tmp_path / "films", "--mirror", mirror.address).out
    assert said.index("Commercial use needs their permission") < said.index("Fetching")
    assert "checksum matches" in said
    assert (tmp_path / "films" / "README").read_text() == "The terms."
    assert events_of(read(tmp_path / "films"), "ratings") == {"1": [("7", 5)]}


def test_online_retail_is_a_workbook_that_reads_as_it_is(mirror, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["InvoiceNo", "StockCode", "Description", "Quantity", "CustomerID"])
    book.active.append([1, 22, "MUG", 6, 300])
    book.save(file := io.BytesIO())
    publish(mirror, "online+retail.zip", {"Online Retail.xlsx": file.getvalue()}, None)
    said = run("fetch", "online-retail", "--out", tmp_path, "--mirror", mirror.address).out
    assert "CC BY 4.0" in said
    assert "No checksum is published" in said
    assert events_of(read(tmp_path), "weights") == {"300": [("22", 6)]}


SPOILERS = {
    "not the one published": lambda mirror: mirror.files.update({"ml-100k.zip.md5": b"0" * 32}),
    "404": lambda mirror: mirror.files.pop("ml-100k.zip.md5"),
    "broke off": lambda mirror: setattr(mirror, "withheld", 100),
    "larger than the limit": lambda mirror: setattr(mirror, "withheld", 10**10),
    "outside the archive": lambda mirror: publish(mirror, "ml-100k.zip", FILMS | {"../x": "x"}),
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_download_writes_nothing(mirror, tmp_path, cause):
    publish(mirror, "ml-100k.zip", FILMS)
    SPOILERS[cause](mirror)
    arguments = ["ml-100k", "--out", tmp_path / "films", "--mirror", mirror.address]
    assert cause in run("fetch", *arguments, status=2).err
    assert not list(tmp_path.iterdir())


def test_a_wrong_name_or_a_folder_in_use_is_refused(mirror, tmp_path):
    publish(mirror, "ml-100k.zip", FILMS)
    (tmp_path / "README").write_text("Mine.")
    arguments = ["--out", tmp_path, "--mirror", mirror.address]
    assert "Did you mean 'ml-100k'" in run("fetch", "ml100k", *arguments, status=2).err
    assert "not empty" in run("fetch", "ml-100k", *arguments, status=2).err
    assert (tmp_path / "README").read_text() == "Mine."


def test_without_a_mirror_the_addresses_are_the_makers_own():
    homes = {fetching.download_of(name).address.split("/")[2] for name in fetching.DOWNLOADS}
    assert homes == {"files.grouplens.org", "archive.ics.uci.edu"}
