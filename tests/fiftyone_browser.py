"""FiftyOne's App in Chromium."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
expect.set_options(timeout=60_000)


@contextmanager
def browser_page(width=1600, height=1000):
    """A page that can reach nothing but loopback."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        page.set_default_timeout(60_000)
        page.add_locator_handler(page.get_by_role("button", name="Dismiss"), lambda it: it.click())
        yield page
        browser.close()
