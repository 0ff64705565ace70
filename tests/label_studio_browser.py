"""An annotator in Chromium, on a small laptop. Screenshots go to results/screenshots."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support import ROOT

SCREENSHOTS = ROOT / "results" / "screenshots"
PASSWORD = "a test's password"
_SELECTED = "window.Htx.annotationStore.selected"
_IMAGE = f"{_SELECTED}.names.get('image')"
_SIZE = f"({{width: {_IMAGE}.stageWidth, height: {_IMAGE}.stageHeight}})"
_REGIONS = f"""{_SELECTED}.regions.filter(r => r.width).map(
    r => ({{role: r.labels[0], x: r.x + r.width / 2, y: r.y + r.height / 2}}))"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class Annotator:
    def __init__(self, browser, server, session):
        context = browser.new_context(
            viewport={"width": 1366, "height": 650},
            http_credentials={"username": "maincharacter", "password": PASSWORD},
        )
        context.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda r: r.abort())
        context.add_cookies(
            [
                {"name": name, "value": value, "domain": "127.0.0.1", "path": "/"}
                for name, value in session.cookies.items()
            ]
        )
        self.page, self._url = context.new_page(), server.url
        self.page.set_default_timeout(90_000)
        self.page.on("dialog", lambda dialog: dialog.accept())

    def open_stream(self, project):
        """Returns the instructions, which open by themselves."""
        self.page.goto(f"{self._url}/projects/{project}/data?labeling=1")
        dialog = self.page.locator(".lsf-modal-ls", has_text="Labeling Instructions")
        text = dialog.inner_text()
        self.screenshot("instructions")
        dialog.get_by_label("Close modal").click()
        dialog.wait_for(state="detached")
        return text

    def sees(self, task, count):
        """The roles on the task from left to right, once its image and `count` regions show."""
        self.page.wait_for_function(
            f"""window.Htx?.task?.id == {task["id"]} && !window.Htx.isLoading
            && {_SELECTED}?.names.get('image').imageIsLoaded && {_REGIONS}.length == {count}"""
        )
        self.regions = sorted(self.page.evaluate(_REGIONS), key=lambda region: region["x"])
        return [region["role"] for region in self.regions]

    def photo(self):
        """Where the photo is on the screen."""
        return self.page.locator(".konvajs-content").bounding_box() | self.page.evaluate(_SIZE)

    def click(self, index):
        self.page.keyboard.press("Escape")
        self.page.mouse.click(*self._point(self.regions[index]["x"], self.regions[index]["y"]))
        self.page.wait_for_function(f"{_SELECTED}.selectedRegions.length")

    def relabel(self, index, key):
        self.click(index)
        self.page.keyboard.press(key)

    def delete(self, index):
        self.relabel(index, "Backspace")

    def draw(self, key, start, end):
        self.page.keyboard.press("Escape")
        self.page.keyboard.press(key)
        self.page.mouse.move(*self._point(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self._point(*end), steps=4)
        self.page.mouse.up()

    def choose(self, value):
        self.page.locator(f'input[name$="{value}"]:visible').first.check()

    def saving(self, what):
        return self.page.expect_response(
            lambda r: r.request.method in ("POST", "PATCH") and f"/{what}" in r.url and r.ok
        )

    def press(self, button="Submit current annotation"):
        with self.saving("annotations"):
            self.page.get_by_label(button, exact=True).click()

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"label-studio-{name}.png")

    def _point(self, x, y):
        box = self.photo()
        return box["x"] + box["width"] * x / 100, box["y"] + box["height"] * y / 100
