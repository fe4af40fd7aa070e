"""A short tour that uses every dependency. `make test-lowest` runs it on their lowest versions.

It uses the command alone, and imports only what that environment has.
"""

import json
import os

import openpyxl
import psycopg
import pytest
from sqlalchemy import make_url

from command import NEWCOMER, rows_in, run, serving
from drawings import write_pictured_shop
from shop import INTERACTIONS, ITEMS, SOUP, SPACE, write_folder, write_shop

pytestmark = pytest.mark.slow

NO_TEXT = "--text-model", "none"


@pytest.fixture
def shop(tmp_path):
    return write_shop(tmp_path / "shop")


def first_for_a1(model):
    run("recommend", model, "--user", "a1", "--out", model.with_suffix(".csv"))
    return rows_in(model.with_suffix(".csv"))[1][1]


def test_a_workbook_a_code_page_and_turtle_are_read_and_their_text_is_encoded(tmp_path):
    shop = write_folder(tmp_path / "shop")
    book = openpyxl.Workbook()
    book.active.append([*INTERACTIONS[0], "timestamp"])
    for row in INTERACTIONS[1:]:
        book.active.append([*row, "3 March 2024"])
    book.save(shop / "interactions.xlsx")
    lines = (";".join(row).replace("Soup", "Crème brûlée à la façon") for row in ITEMS)
    (shop / "items.csv").write_text("\n".join(lines), "cp1252")
    (shop / "graph.ttl").write_text("@prefix : <https://shop.example/> . :s1 :by :ann .")
    run("fit", shop, "--out", tmp_path / "model")
    assert first_for_a1(tmp_path / "model") == "s1"
    assert "Crème brûlée" in run("recommend", tmp_path / "model", "--user", "b1").out


def test_pictures_are_encoded(tmp_path):
    run(
        "fit", write_pictured_shop(tmp_path / "shop"), "--model", "content", "--out", tmp_path / "m"
    )
    assert first_for_a1(tmp_path / "m") == "s1"


@pytest.mark.parametrize(
    "spec",
    ["als", "ginrec:steps=40", "fedmf:rounds=2,epsilon=8", "fedmf:rounds=1,width=2,paillier=2048"],
)
def test_a_model_of_each_kind_fits_and_lists(shop, tmp_path, spec):
    run("fit", shop, "--model", spec, *NO_TEXT, "--out", tmp_path / "model")
    assert first_for_a1(tmp_path / "model") in SPACE + SOUP


def test_tuning_and_evaluation_write_their_files(tmp_path):
    rows = [(user, user % 4 + 4 * (user * n % 7)) for user in range(200) for n in range(6)]
    data = write_folder(tmp_path / "data", interactions=[("user", "item"), *rows])
    run("tune", data, "--model", "knn", "--trials", 2, "--out", tmp_path / "settings")
    files = "--json", tmp_path / "results.json", "--report", tmp_path / "report.html"
    run("evaluate", data, "--model", "knn", "--model", "popular", *NO_TEXT, *files)
    results = json.loads((tmp_path / "results.json").read_text())["results"]
    assert {row["model"] for row in results} >= {"knn", "popular"}
    assert "<svg" in (tmp_path / "report.html").read_text()


@pytest.fixture(params=["sqlite", "postgresql"])
def state(request, tmp_path):
    if request.param == "sqlite":
        yield tmp_path / "state"
        return
    if not (url := os.environ.get("NEWCOMER_TEST_POSTGRESQL")):
        pytest.skip("needs a PostgreSQL: set NEWCOMER_TEST_POSTGRESQL to its URL")
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE newcomer_tour")
        yield make_url(url).set(database="newcomer_tour").render_as_string(hide_password=False)
        admin.execute("DROP DATABASE newcomer_tour WITH (FORCE)")


def test_the_service_takes_events_and_lists(shop, tmp_path, state):
    run("fit", shop, "--model", "knn", "--out", tmp_path / "model")
    with serving(NEWCOMER, tmp_path / "model", "--state", state) as http:
        events = [{"user": "new", "item": f"c{n}"} for n in range(1, 6)]
        http.post("/v1/events", json={"events": events}).raise_for_status()
        listed = http.post("/v1/recommend", json={"user": "new"}).json()
        assert listed["items"][0]["item"] == "c6"
        for page in ("/", "/health", "/metrics", "/openapi.json"):
            http.get(page).raise_for_status()


def test_a_federation_trains(shop, tmp_path):
    flags = "--nodes", 1, "--model", "fedmf:rounds=2", "--epsilon", 8, *NO_TEXT
    run("federate", "demo", shop, *flags, "--out", tmp_path / "model")
    run("add", tmp_path / "model", shop, "--out", tmp_path / "ours")
    assert first_for_a1(tmp_path / "ours") in SPACE + SOUP
