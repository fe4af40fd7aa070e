"""The page in a real browser."""

import json
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

import newcomer
from pages import DEVICES, MARKUP, PHONE, assert_accessible
from shop import ITEMS, SOUP, SPACE, write_shop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop(launch_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("priced")
    items = [(*ITEMS[0], "price"), *((*row, 2.5 * n) for n, row in enumerate(ITEMS[1:], 1))]
    newcomer.fit(write_shop(folder, items=items), text_model=None).save(folder / "model")
    return launch_for_module("serve", folder / "model")


@pytest.fixture(scope="module")
def changing_shop(launch_for_module, shop, tmp_path_factory):
    """For tests that leave the catalogue changed."""
    state = tmp_path_factory.mktemp("changing") / "state"
    return launch_for_module("serve", shop.arguments[1], "--state", state)


def listed(page):
    expect(page.locator("#list")).to_have_attribute("aria-busy", "false")
    return page.locator("#list li").evaluate_all("rows => rows.map(row => row.dataset.item)")


def button(page, name, within="body"):
    return page.locator(within).get_by_role("button", name=name, exact=True)


def add_product(page, title, genre):
    fill_product(page, title, genre)
    button(page, "Add it").click()
    expect(page.locator("#place")).to_contain_text(f"“{title}” ranks number")


def fill_product(page, title, genre):
    unfold(page, "Add a product")
    page.get_by_label("Title", exact=True).fill(title)
    page.locator("#product").get_by_label("genre").fill(genre)


def unfold(page, *headings):
    for heading in headings:
        page.locator("details", has=page.get_by_text(heading, exact=True)).evaluate(
            "part => part.open = true"
        )


def set_price(page, end, text):
    page.get_by_label(f"price {end}").fill(text)
    page.keyboard.press("Tab")


def chips(page):
    return page.locator("#opinions li").all_text_contents()


def centre(target):
    box = target.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def hold_requests(page, route):
    """The requests to a route wait, until the function that is returned is called."""
    held = []
    page.route(f"**/{route}", lambda request: held.append(request))

    def release():
        for request in held:
            request.continue_()
        page.unroute(f"**/{route}")

    return release


def stop_the_clock(page):
    """So that a pause lasts until the test ends it, however slow the machine is."""
    page.clock.install(time=0)
    page.clock.pause_at(1000)


def test_the_list_follows_likes_and_dislikes_with_its_reasons(shop, visit):
    page = visit(shop)
    assert listed(page) == shop.ids()
    expect(page.locator("#personal")).to_have_text("Not personal yet")

    page.get_by_role("searchbox").fill("SOUP 2")
    expect(page.locator("#found .title")).to_have_text(["Soup book 2"])
    button(page, "Like Soup book 2", "#found").click()
    assert set(listed(page)[:5]) == set(SOUP) - {"c2"}
    button(page, "Dislike Soup book 3").click()
    expected = shop.post("recommend", liked=["c2"], disliked=["c3"], explain=True)["items"]
    assert listed(page) == [each["item"] for each in expected]
    expect(page.locator("#list .reason")).to_have_text([each["reason"] for each in expected])
    expect(page.locator("#personal")).to_have_text("Personal")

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
    expect(page.locator("#no-content")).to_be_hidden()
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
    for key, said in (
        ("“s3cret”", "has “ (U+201C)"),
        ("wrong", "not this service’s key"),
        ("s3\u200bcret", "(U+200B)"),
    ):
        page.get_by_label("NEWCOMER_API_KEY").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(said)
    assert_accessible(page)
    page.get_by_label("NEWCOMER_API_KEY").fill("s3cret")
    page.keyboard.press("Enter")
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
    expect(page.locator("#found .liked")).to_be_enabled()
    page.keyboard.press("Enter")
    second = listed(page)[1]
    tab_to(button(page, "Ask me a few questions"))
    page.keyboard.press("Enter")
    expect(button(page, "Like it", "#question")).to_be_focused()
    tab_to(dislike := page.locator("#list .disliked").nth(1))
    expect(dislike).to_be_enabled()
    page.keyboard.press("Space")
    assert listed(page) == shop.ids(liked=["s4"], disliked=[second])
    expect(page.locator("#list li").nth(1)).to_be_focused()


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


@DEVICES
@pytest.mark.parametrize("where", ["list", "question", "found", "opinions"])
def test_a_double_click_is_one_click(shop, visit, device, where):
    page = visit(shop, **device)
    target = page.locator(f"#{where} .liked, #{where} .primary").first
    if where == "question":
        button(page, "Ask me a few questions").click()
    elif where == "found":
        page.get_by_role("searchbox").fill("soup")
    elif where == "opinions":
        for _ in range(2):
            page.locator("#list .liked").first.click()
            listed(page)
    listed(page)
    expect(target).to_be_enabled()
    target.scroll_into_view_if_needed()
    page.mouse.move(*centre(target))
    # Between the two, the service has time to put another item under the pointer.
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        listed(page)
        if where == "question":
            expect(page.locator("#question-number")).to_have_text("Question 2 of 5")
    assert len(chips(page)) == 1


@pytest.mark.parametrize("where", ["list", "question"])
def test_a_tap_on_an_item_that_has_only_just_come_does_nothing(shop, visit, where):
    page = visit(shop, **PHONE)
    button(page, "Ask me a few questions").tap()
    expect(button(page, "Like it", "#question")).to_be_enabled()
    target = page.locator(f"#{where} .liked, #{where} .primary").first
    target.scroll_into_view_if_needed()
    stop_the_clock(page)
    target.tap()
    listed(page)
    expect(target).to_be_disabled()
    page.touchscreen.tap(*centre(target))
    target.press("Enter")
    assert len(chips(page)) == 1
    page.clock.run_for(500)
    target.press("Enter")
    assert len(chips(page)) == 2


def test_on_a_phone_no_control_moves_under_the_finger(changing_shop, visit):
    long = [{"item": item, "title": f"{item} has a long title " * 4} for item in SPACE[::2]]
    changing_shop.post("items", items=long)
    page = visit(changing_shop, **PHONE)
    button(page, "Ask me a few questions").tap()
    like, places = button(page, "Like it", "#question"), set()
    for number in range(1, 5):
        expect(page.locator("#question-number")).to_have_text(f"Question {number} of 5")
        listed(page)
        places.add((centre(like), centre(page.locator("#list-heading"))))
        like.tap()
    assert len(places) == 1

    expect(page.locator("#question-number")).to_have_text("Question 5 of 5")
    unfold(page, "About you", "Filters")
    genre = page.locator("#filters").get_by_label("genre")
    genre.evaluate("field => field.scrollIntoView()")
    places = {centre(genre)}
    for step in (
        lambda: genre.select_option("scifi"),
        lambda: set_price(page, "from", "99"),
        lambda: set_price(page, "to", "1"),
        lambda: set_price(page, "from", ""),
    ):
        step()
        listed(page)
        places.add(centre(genre))
    assert len(places) == 1


def test_reloading_or_going_back_loses_nothing(shop, visit):
    page = visit(shop)
    page.get_by_label("team").select_option("B")
    unfold(page, "Filters")
    page.locator("#filters").get_by_label("genre").select_option("scifi")
    set_price(page, "to", "12.5")
    page.get_by_label("More variety").check()
    button(page, "Ask me a few questions").click()
    button(page, "Like it", "#question").click()
    expect(page.locator("#question-number")).to_have_text("Question 2 of 5")

    def state():
        expect(page.locator("#question-number")).to_have_text("Question 2 of 5")
        fields = page.locator("#options :is(input, select)")
        values = fields.evaluate_all("all => all.map(field => [field.value, field.checked])")
        return listed(page), chips(page), values, page.locator("#curl").text_content()

    before = state()
    assert len(before[0]) == 4
    page.reload()
    assert state() == before
    page.get_by_role("link", name="OpenAPI").click()
    page.go_back()
    assert state() == before
    button(page, "Start again").click()
    page.reload()
    assert (listed(page), chips(page)) == (shop.ids(), [])


def test_what_the_tab_kept_of_another_model_is_dropped(shop, visit):
    page = visit(shop)
    listed(page)
    opinions = [[item, {"item": item, "title": item, "opinion": "liked"}] for item in ("x", "s1")]
    kept = {"opinions": opinions, "where": {"colour": "red", "genre": "jazz"}}
    kept["product"] = {"item": "x", "title": "x"}
    page.evaluate("kept => sessionStorage.setItem('newcomer /', kept)", json.dumps(kept))
    page.reload()
    assert (listed(page), chips(page)) == (shop.ids(liked=["s1"]), ["s1"])
    expect(page.locator("#error")).to_be_hidden()


def test_a_range_can_be_moved_one_end_at_a_time(shop, visit):
    page, statuses = visit(shop), set()
    page.on("response", lambda answer: statuses.add(answer.status))
    unfold(page, "Filters")
    for end, text, used, hint in (
        ("from", "10", "10..", ""),
        ("to", "20", "10..20", ""),
        ("from", "25", "10..20", "Not used yet: “from” is above “to”."),
        ("to", "60", "25..60", ""),
        ("from", ".9", "0.9..60", ""),
        ("from", "", "..60", ""),
        ("to", ".9", "..0.9", ""),
    ):
        set_price(page, end, text)
        assert listed(page) == shop.ids(where={"price": used})
        expect(page.locator(".hint")).to_have_text(hint)
    assert statuses == {200}


def test_an_empty_list_says_why_and_so_do_the_questions(shop, visit):
    page = visit(shop)
    page.locator("#list .liked").first.click()
    unfold(page, "Filters")
    set_price(page, "from", "99")
    assert listed(page) == []
    said = "Your list Nothing is left to recommend with these filters. Clear the filters"
    assert page.locator("#results").inner_text().split() == said.split()
    button(page, "Ask me a few questions").click()
    expect(page.locator("#question")).to_contain_text("Nothing is left to ask about. Loosen a")
    assert_accessible(page)
    button(page, "Clear the filters").click()
    assert len(listed(page)) == 10
    expect(page.locator("#question-number")).to_have_text("Question 1 of 5")


def test_any_product_can_be_hidden_from_any_tab_and_shown_again(changing_shop, visit):
    page, count = visit(changing_shop), len(changing_shop.ids(k=99))
    for title in ("First kite", "Second kite"):
        add_product(page, title, "scifi")
    other = visit(changing_shop, **PHONE)
    unfold(other, "Hide a product")
    for title in ("First kite", "Second kite"):
        button(other, f"Hide {title}").click()
        expect(button(other, f"Show {title}")).to_be_visible()
    assert len(changing_shop.ids(k=99)) == count
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("#place")).to_have_text("“Second kite” is hidden from every list.")

    other.get_by_label("Find a product to hide").fill("soup 3")
    for verb, then, is_listed in (("Hide", "Show", False), ("Show", "Hide", True)):
        button(other, f"{verb} Soup book 3").click()
        expect(button(other, f"{then} Soup book 3")).to_be_visible()
        assert ("c3" in changing_shop.ids(k=99)) == is_listed


def test_a_click_straight_after_a_search_is_no_half_of_a_double_click(shop, visit):
    page = visit(shop)
    # However slow the machine is, the two clicks come at the same time and in the same place.
    page.evaluate("Object.defineProperty(Event.prototype, 'timeStamp', {value: 1})")
    for number in (1, 2):
        page.get_by_role("searchbox").fill(f"soup {number}")
        button(page, f"Like Soup book {number}", "#found").click()
    assert chips(page) == ["Soup book 2", "Soup book 1"]


@pytest.mark.parametrize("by", ["mouse", "keyboard"])
@pytest.mark.parametrize(
    ("where", "route"),
    [("products", "page/products"), ("found", "page/search"), ("list", "page/cards")],
)
def test_an_answer_in_the_middle_of_a_click_does_not_lose_it(shop, visit, where, route, by):
    page = visit(shop)
    unfold(page, "Hide a product")
    for box in page.get_by_role("searchbox").all():
        box.fill("soup 3")
    expect(page.locator("#found li, #products li")).to_have_count(2)
    listed(page)
    page.route("**/v1/items", lambda request: request.fulfill(status=400, json={"error": "Sent"}))
    release = hold_requests(page, route)
    with page.expect_request(f"**/{route}"):
        page.evaluate("import('./static/forms.js').then(forms => forms.refresh())")
    target = page.locator(f"#{where} button").first
    target.hover() if by == "mouse" else target.focus()
    page.mouse.down() if by == "mouse" else page.keyboard.down("Space")
    with page.expect_request_finished(lambda request: request.url.endswith(route)):
        release()
    page.wait_for_timeout(200)
    with page.expect_request("**/v1/items" if where == "products" else "**/v1/recommend"):
        page.mouse.up() if by == "mouse" else page.keyboard.up("Space")


@pytest.mark.parametrize("where", ["opinions", "question"])
def test_a_click_that_leaves_a_changed_field_counts(shop, visit, where):
    page = visit(shop, viewport={"width": 1280, "height": 1200})
    page.locator("#list .liked").first.click()
    button(page, "Ask me a few questions").click()
    expect(button(page, "Like it", "#question")).to_be_enabled()
    unfold(page, "Filters")
    page.get_by_label("price to").fill("99")
    page.locator(f"#{where} .liked, #{where} .primary").first.click()
    assert len(chips(page)) == (0 if where == "opinions" else 2)


@pytest.mark.parametrize("reloads", [False, True])
def test_adding_again_after_a_lost_answer_makes_no_duplicate(changing_shop, visit, reloads):
    page, title = visit(changing_shop), f"Lost kite {reloads}"
    page.route("**/v1/items", lambda route: (route.fetch(), route.abort()), times=1)
    fill_product(page, title, "scifi")
    button(page, "Add it").click()
    expect(page.locator("#place")).to_contain_text("No answer came")
    if reloads:
        page.reload()
    add_product(page, title, "scifi")
    expect(page.locator("#error")).to_be_hidden()
    found = changing_shop.post("recommend", k=99)["items"]
    assert [each["title"] for each in found].count(title) == 1


def test_the_count_the_search_and_the_menus_follow_the_catalogue(changing_shop, visit):
    page, count = visit(changing_shop), len(changing_shop.ids(k=99))
    unfold(page, "Filters")
    set_price(page, "from", "5")
    page.get_by_role("searchbox", name="Search for").fill("cafe")
    expect(page.locator("#not-found")).to_contain_text("Nothing matches")
    fill_product(page, "Café blues", "jazz")
    page.locator("#product").get_by_label("price").fill("500")
    for press, more, highest in (("Add it", 1, "500"), ("Hide it again", 0, "30")):
        button(page, press).click()
        expect(page.locator("#about")).to_contain_text(f"{count + more} items")
        expect(page.locator("#found .title")).to_have_text(["Café blues"] * more)
        expect(page.locator("#filters option[value=jazz]")).to_have_count(more)
        expect(page.get_by_label("price to")).to_have_attribute("placeholder", highest)
        expect(page.get_by_label("price from")).to_have_value("5")


def test_a_value_in_another_letter_case_is_the_same_in_the_menu(changing_shop, visit):
    changing_shop.post("items", items=[{"item": "loud", "genre": "COOKING"}])
    page = visit(changing_shop)
    unfold(page, "Filters")
    expect(page.locator("#filters option")).to_have_text(["Any", "cooking", "scifi"])
    page.locator("#filters").get_by_label("genre").select_option("cooking")
    assert set(listed(page)) == {*SOUP, "loud"}


@pytest.mark.parametrize("reranking", ["Keep places for new products", "More variety"])
def test_the_place_of_a_product_is_its_row_in_an_arranged_list(shop, visit, reranking):
    page = visit(shop)
    page.get_by_label("team").select_option("A")
    add_product(page, "Soup book 7", "cooking")
    by_score = page.locator("#place").inner_text()
    unfold(page, "Filters")
    with page.expect_response("**/page/place"):
        page.get_by_role("checkbox", name=reranking).check()
    rows = [item.startswith("added-") for item in listed(page)]
    number = rows.index(True) + 1 if any(rows) else "1[1-3]"
    expect(page.locator("#place")).to_contain_text(re.compile(f"number {number} of 13"))
    if "places" in reranking:
        assert any(rows)
        assert f"number {number} of" not in by_score
    button(page, "Hide it again").click()
    expect(page.locator("#place")).to_contain_text("hidden")


@DEVICES
def test_enter_low_in_the_list_leaves_the_focus_in_sight_and_on_no_heart(shop, visit, device):
    page = visit(shop, **({"viewport": {"width": 1000, "height": 400}} | device))
    unseen = listed(page)[9]
    page.locator("#list .liked").nth(9).press("Enter")
    assert listed(page) == shop.ids(liked=[unseen])
    expect(page.locator("#list li").nth(9)).to_be_focused()
    expect(page.locator(":focus")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#list .liked").nth(9)).to_be_enabled()
    page.keyboard.press("Enter")
    assert len(chips(page)) == 1
    page.keyboard.press("Tab")
    expect(page.locator("#list .liked").nth(9)).to_be_focused()


def test_an_early_enter_in_the_search_waits_for_its_results(shop, visit):
    page = visit(shop)
    box = page.get_by_role("searchbox")
    box.fill("s")
    expect(page.locator("#found li")).to_have_count(8)
    release = hold_requests(page, "page/search")
    with page.expect_request("**/page/search"):
        box.fill("soup 4")
    box.press("Enter")
    expect(box).to_be_focused()
    release()
    expect(button(page, "Like Soup book 4", "#found")).to_be_focused()


def test_after_a_failure_the_list_can_be_asked_for_again(shop, visit):
    page = visit(shop)
    first = listed(page)[0]
    page.route("**/v1/recommend", lambda route: route.fulfill(status=502, body="<p>"), times=1)
    page.locator("#list .liked").first.click()
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    button(page, "Try again").click()
    assert listed(page) == shop.ids(liked=[first])
    expect(page.locator("#error")).to_be_hidden()


@pytest.mark.parametrize(
    "device", [{"color_scheme": "dark"}, PHONE], ids=["desktop, dark", "phone, light"]
)
def test_axe_finds_no_fault_with_every_part_on_show(changing_shop, visit, device):
    page = visit(changing_shop, **device)
    for opinion in ("liked", "disliked"):
        page.locator(f"#list .{opinion}").first.click()
        listed(page)
    add_product(page, "Checked kite", "scifi")
    button(page, "Ask me a few questions").click()
    page.get_by_role("searchbox", name="Search for").fill("soup")
    unfold(page, "About you", "Filters", "Hide a product", "This list as a request")
    expect(page.locator("#found li")).to_have_count(6)
    expect(page.locator("#products li").first).to_be_visible()
    expect(page.locator("[aria-disabled]")).to_have_count(0)
    assert_accessible(page)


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
    page = visit(launch("demo", "--serve", "--model=knn", "--text-model=none", "--visitors=0"))
    page.get_by_role("searchbox").fill("grinder")
    button(page, "Like Burr coffee grinder", "#found").click()
    assert all(item.startswith("coffee") for item in listed(page)[:3])
    unfold(page, "Add a product")
    expect(page.get_by_text("cannot tell who would like a new one")).to_be_visible()
