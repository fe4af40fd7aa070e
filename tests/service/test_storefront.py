"""The example storefront, the client and the dashboard in a real browser, on one demo."""

import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from newcomer.service.refit.records import Refit, recorded
from newcomer.service.store.store import Store
from pages import DEVICES, MARKUP, assert_accessible

ROOT = Path(__file__).parents[2]
KEY = "s3cret"


@pytest.fixture(scope="module")
def site():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"http://127.0.0.1:{free.getsockname()[1]}"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("demo")


@pytest.fixture(scope="module")
def shop(launch_for_module, site, scratch):
    flags = "--model", "knn", "--text-model", "none", "--visitors", "100", "--allow-origin", site
    served = launch_for_module("demo", "--serve", *flags, key=KEY, TMPDIR=str(scratch))
    odd = {"item": "odd&1", "title": MARKUP, "url": "javascript:document.title=1", "price": 5}
    plain = {"item": "coffee-1", "url": "?item=coffee-1", "image": "/pot.png"}
    served.post("items", items=[odd | {"image": "data:,"}, plain])
    command = [sys.executable, ROOT / "examples/storefront/server.py", "--service", served.url]
    command += ["--port", site.rpartition(":")[2]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={"NEWCOMER_API_KEY": KEY}) as server:
        assert server.stdout.readline()
        yield served
        server.terminate()


def dashboard(visit, shop, device=None, **address):
    page = visit(shop, f"{shop.url}/dashboard#{urlencode(address)}", **device or {})
    page.get_by_label("NEWCOMER_API_KEY").fill(KEY)
    page.get_by_role("button", name="Unlock").click()
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")
    return page


def panel(page, heading):
    return page.locator("section", has=page.get_by_role("heading", name=heading, exact=True))


def tiles(page):
    texts = page.locator(".tiles dt, .tiles dd").all_text_contents()
    return dict(zip(texts[::2], texts[1::2], strict=True))


def shown(page, count):
    rows = page.locator(".newcomer-item")
    expect(rows).to_have_count(count)
    return rows.evaluate_all("rows => rows.map(row => row.dataset.item)")


def assert_usable(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert_accessible(page)


@DEVICES
def test_a_guest_browses_and_buys_and_the_list_is_credited(shop, site, visit, device):
    page = visit(shop, site, **device)
    first = shown(page, 8)
    page.get_by_role("button", name="Show more").click()
    assert len(set(shown(page, 16))) == 16
    assert_usable(page)

    page.locator(".newcomer-item a").first.click()
    expect(page.locator("#heading")).to_have_text("People also like")
    assert first[0] not in shown(page, 8)
    token = page.evaluate("fetch('token', {method: 'POST'}).then(answer => answer.text())")
    guest = re.search(r"guest-\w+", page.evaluate("text => atob(text)", token.split(".")[1]))[0]
    shop.until(lambda: shop.history(guest) == first[:1] * 2)
    page.get_by_role("button", name="Buy it").click()
    expect(page.locator("#thanks")).to_contain_text("Thank you")
    assert_usable(page)

    price = float(shop.post("items/get", item=first[0])["price"])
    totals = shop.http.post("/page/person", json={"user": guest}).json()["totals"]
    assert totals == {"events": 3, "lists": 3, "clicks": 1, "purchases": 1, "revenue": price}


def test_the_manual_s_lines_show_titles_as_text_and_outlast_a_token(shop, site, visit):
    (lines,) = re.findall(r"```html\n(.*?)```", (ROOT / "docs/storefront.md").read_text(), re.S)
    assert lines.count("\n") <= 10
    lines = lines.replace("https://lists.example.com", shop.url)
    page = visit(shop, site)
    shown(page, 8)
    page.route("**/token", lambda asked: asked.fulfill(body="token1.old.0"), times=1)
    page.set_content(lines.replace("k: 6", 'among: ["odd&1", "coffee-1"]'))
    assert set(shown(page, 2)) == {"odd&1", "coffee-1"}
    odd, plain = (page.locator(f'[data-item="{item}"]') for item in ("odd&1", "coffee-1"))
    expect(odd.locator(".newcomer-title")).to_have_text(MARKUP)
    expect(odd.locator("a, img, b")).to_have_count(0)
    expect(plain.locator("a")).to_have_attribute("href", f"{site}/?item=coffee-1")
    expect(plain.locator("img")).to_have_attribute("src", f"{site}/pot.png")
    assert page.evaluate("shop.report('cart', 'coffee-1', 'long ago')")["counted"] == 1


def test_a_site_that_is_not_allowed_gets_no_list(shop, site, visit):
    page = visit(shop, site.replace("127.0.0.1", "localhost"))
    expect(page.get_by_role("alert")).to_contain_text("--allow-origin http://localhost")


@DEVICES
def test_the_dashboard_shows_the_report(shop, visit, device):
    page = dashboard(visit, shop, device | {"color_scheme": "dark" if device else "light"})
    report = shop.post("report")
    expect(page.locator("#notice")).to_contain_text("simulated")
    expect(page.locator("#verdict")).to_have_text(report["verdict"])
    assert tiles(page)["Clicks"] == f"{sum(row['clicks'] for row in report['totals']):,}"
    expect(panel(page, "New items").locator("tbody tr")).to_have_count(len(report["new_items"]))
    assert report["new_items"]
    assert_usable(page)

    page.get_by_label("Placement").first.select_option("product")
    revenue = sum(row["revenue"] for row in report["rows"] if row["placement"] == "product")
    expect(page.locator(".tiles dd").last).to_have_text(f"{revenue:,.2f}")
    chart = panel(page, "Click rate").locator(".chart")
    expect(chart.locator("path")).to_have_count(2)
    chart.press("ArrowLeft")
    days = [row for row in report["days"] if row["placement"] == "product"]
    day = max(row["day"] for row in days)
    read = [float(n) for n in re.findall(r"([\d.]+)%", chart.locator(".readout").text_content())]
    rates = [100 * row["click_rate"]["value"] for row in days if row["day"] == day]
    assert read == pytest.approx(rates, abs=0.051)

    page.get_by_label("Period").select_option("7")
    expect(page.locator(".tiles dd").last).not_to_have_text(f"{revenue:,.2f}")


def test_a_rush_of_people_is_trending_and_one_busy_person_is_not(shop, visit):
    for n in range(40):
        shop.tell("busy", "knitting-9", event="view", id=n)
    shop.post("events", events=[{"user": f"fan-{n}", "item": "odd&1"} for n in range(15)])
    shop.post("events", events=[{"user": n, "item": "baking-7", "rating": 1} for n in range(30)])
    page = dashboard(visit, shop)
    rows = panel(page, "Trending").locator("tbody tr")
    expect(rows.first.locator("td")).to_have_text([f"{MARKUP} Clear rise", "", "15", "0"])
    expect(rows.filter(has_text=re.compile("Row counter|Springform"))).to_have_count(0)
    rows.first.get_by_role("link").click()
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.locator("#view img, #view b")).to_have_count(0)
    assert_usable(page)


@DEVICES
def test_a_person_s_page_logs_no_list(shop, visit, device):
    name = f"{MARKUP}{len(device)}"
    answer = shop.post("recommend", user=name, among=["coffee-2"], placement="mail")
    shop.tell(name, "coffee-2", event="purchase", value=59, list=answer["list"])
    page = dashboard(visit, shop, device)
    page.get_by_role("searchbox").fill(name)
    page.get_by_role("button", name="Find").click()
    panel(page, f"Results for “{name}”").get_by_role("link", name=name).first.click()
    expect(panel(page, "History").locator("tbody tr")).to_contain_text(["Burr coffee grinder"])
    assert (tiles(page)["Lists"], tiles(page)["Revenue"]) == ("1", "59.00")
    expect(panel(page, "Their list now").locator("li")).to_have_count(8)
    assert_usable(page)
    assert shop.http.post("/page/person", json={"user": name}).json()["totals"]["lists"] == 1

    page.evaluate("location.hash = 'person=nobody'")
    expect(page.get_by_role("heading", name="No such person")).to_be_visible()


def test_refits_are_listed_newest_first(shop, visit, scratch):
    store = Store(str(next(scratch.glob("*/demo.newcomer.state"))))
    for outcome, score in (("passed", 0.3), ("worse", 0.1)):
        recorded(store, lambda: Refit(outcome, MARKUP, "ndcg@20", 50, 0.2, score))  # noqa: B023
    store.close()
    models = panel(dashboard(visit, shop), "Models")
    expect(models.locator(".tag")).to_have_text(["Refused", "Took over"])
    expect(models.locator(".chart path")).to_have_count(2)
    expect(models).to_contain_text(
        re.compile(r"demo.newcomer, written (just now|\d+ minutes? ago)")
    )


def test_a_new_service_s_dashboard_says_that_there_is_nothing_yet(
    launch, quick_model, visit, tmp_path
):
    served = launch("serve", quick_model, "--state", tmp_path / "state")
    page = visit(served, f"{served.url}/dashboard")
    expect(page.locator("#verdict")).to_contain_text("No test is running")
    expect(page.get_by_role("heading", name="No lists in this period")).to_be_visible()
    served.post("recommend")
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator(".tiles dd")).to_have_text(["0", "1", "0", "0", "0.00"])
    assert not re.search("NaN|undefined|null", page.locator("#view").inner_html())
