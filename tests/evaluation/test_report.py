"""The report, in a real browser."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

import newcomer
from newcomer.core.table import Column, Table
from newcomer.data.writing import write_folder
from newcomer.models.knn import Knn
from planted import planted

TITLE = "</svg><script>document.title='x'</script><img src=x> {{ 7*7 }} $a$ & " + "long" * 30


class Marked(Knn):
    name = "</title></svg><b id=bold>knn</b>"


class Failing(Knn):
    name = "failing"

    def fit(self, dataset):
        raise ValueError("<i id=slanted>no</i>")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    data, folder = (
        planted(users=150, items=90, likes=9, rated=True),
        tmp_path_factory.mktemp("shop"),
    )
    titles = Column.of("text", (f"{TITLE} {n}" for n in range(90)))
    catalog = replace(data.catalog, attributes=Table(90, {"title": titles}))
    write_folder(replace(data, catalog=catalog), folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium, as the command `chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def opened(browser, found, folder):
    found.save(report=folder / "report.html")
    page, requests = browser.new_context(offline=True).new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    assert requests == [page.url]
    return page


@pytest.fixture(scope="module")
def found(shop):
    with pytest.warns(newcomer.NewcomerWarning, match="failed"):
        return newcomer.evaluate(shop, models=[Marked(), Failing(), "content"], text_model=None)


@pytest.fixture(scope="module")
def page(browser, found, tmp_path_factory):
    return opened(browser, found, tmp_path_factory.mktemp("report"))


def test_it_leads_with_the_verdict_and_has_every_part(page, found):
    assert found.verdict.startswith(page.inner_text("h1"))
    assert page.locator("h2").all_inner_texts() == [
        "From the first click",
        "With a history",
        "New items",
        "Coverage",
        "Cost",
        "Example lists",
        "Every figure",
    ]
    assert "empty" in page.text_content("#clicks svg")


def test_titles_names_and_errors_stay_text(page):
    assert page.locator("script, img, #bold, #slanted").count() == 0
    assert page.locator("#examples li").first.inner_text().startswith(TITLE)
    assert Marked.name in page.text_content("#clicks svg")
    assert "<i id=slanted>no</i>" in page.inner_text(".failure")


def test_a_point_is_drawn_where_the_axis_says(page, found):
    def middle(locator):
        box = locator.bounding_box()
        return box["y"] + box["height"] / 2

    grid = page.locator("#clicks .grid")
    top = float(page.locator("#clicks .grid + text").last.text_content())
    point = page.locator("#clicks svg .m3 circle").nth(2)
    drawn = top * (middle(point) - middle(grid.first)) / (middle(grid.last) - middle(grid.first))
    row = found.table.filter(model="content", group="new-users-3", metric="ndcg@20")
    assert drawn == pytest.approx(row["value"].item(), abs=0.005)


@pytest.mark.parametrize("width", [360, 1280])
def test_nothing_sticks_out_of_the_window(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"task": "rating"}, "From the first rating"),
        ({"protocol": "ginrec", "models": "knn"}, "i-ndcg (unreliable)"),
    ],
)
def test_other_tasks_and_protocols_have_a_report(browser, shop, tmp_path, choices, words):
    assert words in opened(browser, newcomer.evaluate(shop, **choices), tmp_path).text_content(
        "body"
    )
