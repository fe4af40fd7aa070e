"""For the tests that run in a browser."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

MARKUP = '<img src=x onerror=document.title=1><b>it\'s</b> "$(false)" `false` \\'
PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
DEVICES = pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])

expect.set_options(timeout=30_000)


def assert_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()
