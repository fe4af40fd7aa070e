"""The page in a real browser."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

import newcomer
from shop import ITEMS, SOUP, SPACE, write_shop

MARKUP = '<img src=x onerror=document.title=1><b>it\'s</b> "$(false)" `false` \\'
PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shop(launch_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("priced")
    items = [(*ITEMS[0], "price"), *((*row, 2.5 * n) for n, row in enumerate(ITEMS[1:], 1))]
    newcomer.fit(write_shop(folder, items=items), text_model=None).save(folder / "model")
    return launch_for_module("serve", folder / "model")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium, as the command `chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a service's page, which must raise no error and load nothing from elsewhere."""
    contexts, faults = [], []

    def opened(shop, **device):
        contexts.append(browser.new_context(reduced_motion="reduce", **device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda to: to.url.startswith(shop.url) or faults.append(to.url))
        page.goto(shop.url)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


def listed(page):
    expect(page.locator("#list")).to_have_attribute("aria-busy", "false")
    return page.locator("#list li").evaluate_all("rows => rows.map(row => row.dataset.item)")


def button(page, name, within="body"):
    return page.locator(within).get_by_role("button", name=name, exact=True)


def add_product(page, title, genre):
    page.get_by_text("Add a product").click()
    page.get_by_label("Title").fill(title)
    page.locator("#product").get_by_label("genre").fill(genre)
    button(page, "Add it").click()
    expect(page.locator("#place")).to_contain_text("ranks number")


def test_the_list_follows_likes_and_dislikes_with_its_reasons(shop, visit):
    page = visit(shop)
    assert listed(page) == shop.ids()
    expect(page.locator("#verdict")).to_have_text("Not personal yet")

    page.get_by_role("searchbox").fill("SOUP 2")
    expect(page.locator("#found .title")).to_have_text(["Soup book 2"])
    button(page, "Like Soup book 2", "#found").click()
    assert set(listed(page)[:5]) == set(SOUP) - {"c2"}
    button(page, "Dislike Soup book 3").click()
    expected = shop.post("recommend", liked=["c2"], disliked=["c3"], explain=True)["items"]
    assert listed(page) == [each["item"] for each in expected]
    expect(page.locator("#list .reason")).to_have_text([each["reason"] for each in expected])
    expect(page.locator("#verdict")).to_have_text("Personal")

    button(page, "Take back your like of Soup book 2").click()
    assert listed(page) == shop.ids(disliked=["c3"])
    button(page, "Start again").click()
    assert listed(page) == shop.ids()


def test_attributes_and_filters(shop, visit):
    page = visit(shop)
    page.get_by_label("team").select_option("B")
    assert set(listed(page)[:6]) == set(SOUP)
    page.get_by_text("Filters", exact=True).click()
    page.locator("#filters").get_by_label("genre").select_option("scifi")
    assert set(listed(page)) == set(SPACE)
    for lowest, passing in (("12.5", {"s5", "s6"}), ("99", set())):
        page.get_by_label("price from").fill(lowest)
        page.keyboard.press("Tab")
        assert set(listed(page)) == passing
    expect(page.get_by_text("Nothing is left to recommend")).to_be_visible()


def test_the_questions_are_the_library_s(shop, visit):
    page, library = visit(shop), newcomer.load(shop.arguments[1])
    answers = {"liked": [], "disliked": [], "skipped": []}
    button(page, "Ask me a few questions").click()
    for answer in ("liked", "skipped", "disliked", "skipped", "skipped"):
        question = library.ask(**answers)
        expect(page.locator("#question .title")).to_have_text(question.title)
        page.locator(f"[data-answer={answer}]").click()
        answers[answer].append(question.item)
    expect(page.locator("#question")).to_be_hidden()
    assert listed(page) == shop.ids(liked=answers["liked"], disliked=answers["disliked"])


def test_a_product_lands_where_the_service_ranks_it(shop, visit):
    page = visit(shop)
    page.get_by_label("team").select_option("A")
    add_product(page, "Space story 7", "scifi")
    ranked = [each["title"] for each in shop.post("recommend", attributes={"team": "A"})["items"]]
    place = ranked.index("Space story 7")
    expect(page.locator("#place")).to_contain_text(f"number {place + 1} of 13")
    expect(page.locator("#list li").nth(place)).to_contain_text("you added this")
    button(page, "Hide it again").click()
    expect(page.locator("#list")).not_to_contain_text("Space story 7")
    assert len(shop.ids(k=20)) == 12


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_odd_text_stays_text_in_the_page_and_the_copied_command(launch, model, visit):
    shop = launch("serve", model, key="s3cret")
    shop.post("items", items=[{"item": MARKUP, "title": MARKUP, "genre": [MARKUP, "scifi"]}])
    page = visit(shop, permissions=["clipboard-read", "clipboard-write"])
    for key, then in (("wrong", "#trouble"), ("s3cret", "main")):
        page.get_by_label("NEWCOMER_API_KEY").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator(then)).to_be_visible()
    page.get_by_role("searchbox").fill("<img")
    expect(page.locator("#found .title")).to_have_text([MARKUP])
    page.locator("#found .liked").click()
    expect(page.locator("#opinions")).to_have_text(MARKUP)
    expect(page.locator("#list .reason").first).to_contain_text(MARKUP[:20])
    assert (page.title(), page.locator("main img, main b").count()) == ("newcomer", 0)

    page.get_by_text("This list as a request").click()
    button(page, "Copy as curl").click()
    expect(button(page, "Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    assert "s3cret" not in command
    answer = subprocess.check_output(command, shell=True, env={"NEWCOMER_API_KEY": "s3cret"})
    shown = [each["item"] for each in json.loads(answer)["items"]]
    assert shown == listed(page) == shop.ids(liked=[MARKUP])

    shop.kill()
    button(page, "Start again").click()
    expect(page.get_by_role("alert")).to_contain_text("not answering")


def test_a_keyboard_is_enough_and_never_loses_its_place(shop, visit):
    page = visit(shop)
    listed(page)

    def tab_to(target):
        for _ in range(60):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        pytest.fail(f"no Tab reaches {target}")

    tab_to(page.get_by_role("searchbox"))
    page.keyboard.type("story 4")
    expect(page.locator("#found .title")).to_have_text(["Space story 4"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    second = listed(page)[1]
    tab_to(button(page, "Ask me a few questions"))
    page.keyboard.press("Enter")
    expect(button(page, "Like it", "#question")).to_be_focused()
    tab_to(dislike := page.locator("#list .disliked").nth(1))
    page.keyboard.press("Space")
    assert listed(page) == shop.ids(liked=["s4"], disliked=[second])
    expect(dislike).to_be_focused()


def test_on_a_phone_nothing_overflows_and_a_tap_likes(shop, visit):
    page = visit(shop, **PHONE)
    first = listed(page)[0]
    like = page.locator("#list .liked").first
    expect(like).to_be_in_viewport()
    assert min(like.bounding_box()[side] for side in ("width", "height")) >= 44
    like.tap()
    assert listed(page) == shop.ids(liked=[first])
    add_product(page, "Long" * 50, "wide" * 50)
    page.locator("details").evaluate_all("parts => parts.forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    button(page, "Hide it again").tap()
    expect(page.locator("#place")).to_contain_text("hidden")


def test_a_page_on_another_site_can_neither_read_nor_write(shop, browser, tmp_path):
    attempts = """async ([url, body]) => {
        const json = {"Content-Type": "application/json"};
        const read = (route, options) => fetch(url + route, options).then(r => r.text(), () => "");
        return await read("/v1/events", {method: "POST", body, headers: json})
            + await read("/v1/events", {method: "POST", body, mode: "no-cors"})
            + await read("/v1/recommend", {method: "POST", body: "{}", headers: json})
            + await read("/metrics");
    }"""
    body = json.dumps({"events": [{"user": "visitor", "item": "s1"}]})
    handler, page = partial(SimpleHTTPRequestHandler, directory=tmp_path), browser.new_page()
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            page.goto(f"http://127.0.0.1:{other.server_port}/")
        finally:
            other.shutdown()
    assert page.evaluate(attempts, [shop.url, body]) == ""
    assert shop.met("visitor") == set()
    # The same script does work from the service's own page.
    page.goto(shop.url)
    assert '"items"' in page.evaluate(attempts, [shop.url, body])
    assert shop.met("visitor") == {"s1"}


@pytest.mark.slow
def test_the_demo_serves_the_simulated_shop(launch, visit):
    page = visit(launch("demo", "--serve", "--model", "knn", "--text-model", "none"))
    page.get_by_role("searchbox").fill("grinder")
    button(page, "Like Burr coffee grinder", "#found").click()
    assert all(item.startswith("coffee") for item in listed(page)[:3])
