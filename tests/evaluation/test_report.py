"""The report, in a real browser."""

import json
import shutil
from dataclasses import replace

import pytest
from axe_playwright_python.sync_playwright import Axe
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

import newcomer
from drifting import drifting
from newcomer.core.catalog import Column, Table
from newcomer.data.writing import write_folder
from newcomer.evaluation.report.page import Axis
from newcomer.evaluation.statistics import Estimate
from newcomer.models.knn import Knn
from planted import planted
from shop import write_shop

TITLE = "</svg><script>document.title='x'</script><img src=x> {{ 7*7 }} $a$ & " + "long" * 30


class Marked(Knn):
    """Mine, with <u id=under>marks</u>."""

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


def test_it_leads_with_the_conclusion_and_has_every_part(page, found):
    assert found.verdict.startswith(page.inner_text("h1"))
    assert page.locator("h2").all_inner_texts() == [
        "The figures behind it",
        "The models",
        "From the first click",
        "With a history",
        "New items",
        "Coverage",
        "Cost",
        "Example lists",
        "Every figure",
    ]
    assert page.locator("#clicks .count").last.inner_text() == "none"
    assert page.locator("[data-group=new-users-10] td").all_inner_texts() == ["empty"] * 4
    assert page.locator("#models dd").all_inner_texts()[:2] == [
        "The most liked items, the same for everyone. It is the baseline to beat.",
        Marked.__doc__,
    ]


def test_titles_names_and_errors_stay_text(page):
    assert page.locator("script, img, #bold, #slanted, #under").count() == 0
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


@given(st.floats(0, 1e4), st.floats(0, 100), st.booleans())
def test_an_axis_has_a_few_even_ticks_that_hold_the_figures(low, span, from_zero):
    ticks = Axis.holding([Estimate(low, low, low + span)], from_zero=from_zero).ticks
    assert ticks[0] - 1e-9 <= (0 if from_zero else low) <= low + span <= ticks[-1] + 1e-9
    assert 2 <= len(ticks) <= 7
    assert ticks == pytest.approx([ticks[0] + n * (ticks[1] - ticks[0]) for n in range(len(ticks))])


def test_the_lead_the_table_and_the_json_agree(page, found, tmp_path):
    found.save(json=tmp_path / "out.json")
    record = json.loads((tmp_path / "out.json").read_text())
    *parts, _ = page.locator(".lead dd").all_inner_texts()
    assert " ".join([f"{page.inner_text('h1')}.", *parts]) == record["verdict"]
    assert page.inner_text(".lead pre") == record["choice"]["command"]
    assert page.get_attribute(".mean .best", "data-label") == found.choice
    rows = page.locator("#findings tbody").first.locator("[data-group]").all()
    assert [row.get_attribute("data-group") for row in rows] == record["choice"]["groups"]
    column = [float(row.locator("td").last.inner_text().split()[0]) for row in rows]
    mean = float(page.locator(".mean td").last.inner_text())
    assert mean == pytest.approx(sum(column) / len(column), abs=0.001)


def test_chance_is_marked_wherever_it_is_shown(page):
    cells = page.locator("[data-group=new-items] td:has(.chance)").all()
    assert [cell.get_attribute("data-label") for cell in cells] == ["popular", Marked.name]
    chart = page.locator("#new-items figure").first
    marked = ["chance" in words for words in chart.locator(".number").all_inner_texts()]
    assert marked == [True, True, False]
    assert page.locator("#examples article").last.get_by_text("chance").count() == 2


def test_a_bin_of_one_user_is_not_drawn(browser, tmp_path):
    lengths = [8] * 100 + [15] * 100 + [30] * 3
    rows = [
        (f"u{user}", f"i{(7 * user + step) % 90}", step)
        for user, length in enumerate(lengths)
        for step in range(length)
    ]
    interactions = [("user", "item", "timestamp"), *rows]
    shop = write_shop(tmp_path / "shop", interactions=interactions, items=None, users=None)
    found = newcomer.evaluate(shop, models="knn", cold_share=0.3, seed=0)
    chart = opened(browser, found, tmp_path).locator("#histories .lines").first
    counts = list(map(int, chart.locator(".count").all_inner_texts()))
    assert counts[-1] == 1
    assert chart.locator("svg .m1 circle").count() == sum(count >= 10 for count in counts) == 2
    assert "fewer than 10 users" in chart.inner_text()


# Text that is too small, outside the window, or cut off, and labels that run into each other.
LAYOUT_FAULTS = """() => {
  const faults = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const box = (node) => {
    const range = document.createRange();
    range.selectNodeContents(node);
    return range.getBoundingClientRect();
  };
  while (walker.nextNode()) {
    const text = walker.currentNode, { left, right, width } = box(text);
    if (!width || !text.data.trim()) continue;
    const size = parseFloat(getComputedStyle(text.parentElement).fontSize);
    if (size < 12 || left < 0 || right > innerWidth) faults.push(text.data);
  }
  for (const next of document.querySelectorAll(".steps > * + *, td + td")) {
    const [a, b] = [box(next.previousElementSibling), box(next)];
    if (a.right + 2 > b.left && a.bottom > b.top) faults.push(next.textContent);
  }
  return faults;
}"""


SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("many", "alone", "real")]


@pytest.fixture(scope="module", params=["odd names", "ratings", "tiny", "replay", *SLOW])
def any_page(request, browser, shop, tmp_path_factory):
    if request.param == "odd names":
        return request.getfixturevalue("page")
    folder, source = tmp_path_factory.mktemp("any"), shop
    if request.param == "tiny":
        source = write_shop(folder / "shop")
    if request.param == "replay":
        source = newcomer.from_frames(**drifting(users=300))
    if request.param == "real":
        source = request.getfixturevalue("real_data") / "ml-100k"
    choices = {
        "many": {"models": [f"knn:neighbours={n}" for n in range(1, 9)]},
        "ratings": {"task": "rating"},
        "replay": {"protocol": "replay", "models": "knn"},
        "alone": {"models": "popular"},
    }.get(request.param, {"models": ["ease", "knn"]})
    return opened(browser, newcomer.evaluate(source, **choices), folder)


@pytest.mark.parametrize(("width", "scheme"), [(360, "light"), (1280, "dark")])
def test_everything_can_be_read_and_passes_axe(any_page, width, scheme):
    page = any_page
    page.emulate_media(color_scheme=scheme)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    for each in (width + 300, width):
        page.set_viewport_size({"width": each, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == each
        assert page.evaluate(LAYOUT_FAULTS) == []
    # The tables of every figure are all alike, and checking each takes long.
    page.evaluate("document.querySelectorAll('details + details').forEach(d => d.open = false)")
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()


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
