"""The whole loop, on real Label Studio in Chromium. Screenshots go to results/screenshots."""

import json
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from label_studio_support import OWNER, backend
from maincharacter import read_labels
from sample_photos import scene
from support import ROOT, free_port, save_turned, wait_until

pytestmark = pytest.mark.xdist_group("label-studio")
SCREENSHOTS = ROOT / "results" / "screenshots"
PASSWORD = "a test's password"
SEED = 12  # orders the ten photos as: scene-1, scene-9, two blind ones, and the rest
REGIONS = """window.Htx.annotationStore.selected.regions.filter(r => r.width).map(
    r => ({role: r.labels[0], x: r.x + r.width / 2, y: r.y + r.height / 2}))"""


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class Annotator:
    """Someone in the labelling stream."""

    def __init__(self, browser, server, session, project):
        context = browser.new_context(
            base_url=server.url,
            viewport={"width": 1400, "height": 950},
            http_credentials={"username": "maincharacter", "password": PASSWORD},
        )
        context.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda r: r.abort())
        context.add_cookies(
            [{"name": name, "value": v, "url": server.url} for name, v in session.cookies.items()]
        )
        self.page, self._project = context.new_page(), project
        self.page.set_default_timeout(90_000)
        self.open_stream()

    def open_stream(self):
        self.page.goto(f"/projects/{self._project}/data?labeling=1")

    def sees(self, task, count):
        """The roles on the task from left to right, once its image and `count` regions show."""
        self.page.wait_for_function(
            f"""window.Htx?.task?.id == {task["id"]} && !window.Htx.isLoading
            && window.Htx.annotationStore.selected?.names.get('image').imageIsLoaded
            && {REGIONS}.length == {count}"""
        )
        self.regions = sorted(self.page.evaluate(REGIONS), key=lambda region: region["x"])
        return [region["role"] for region in self.regions]

    def point(self, x, y):
        box = self.page.locator(".konvajs-content").bounding_box()
        return box["x"] + box["width"] * x / 100, box["y"] + box["height"] * y / 100

    def relabel(self, index, key):
        self.page.mouse.click(*self.point(self.regions[index]["x"], self.regions[index]["y"]))
        self.page.wait_for_function("window.Htx.annotationStore.selected.selectedRegions.length")
        self.page.keyboard.press(key)

    def draw(self, key, start, end):
        self.page.keyboard.press(key)
        self.page.mouse.move(*self.point(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.point(*end), steps=4)
        self.page.mouse.up()

    def press(self, button):
        with self.page.expect_response(
            lambda r: r.request.method == "POST" and "/annotations" in r.url
        ) as saved:
            self.page.get_by_label(button, exact=True).click()
        assert saved.value.ok

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"label-studio-{name}.png")


def test_from_a_folder_to_a_refitted_version(
    server, environment, browser, run, tmp_path, monkeypatch
):
    folder = tmp_path / "photos"
    folder.mkdir()
    for number in range(10):
        turn = 6 if number == 1 else 1
        save_turned(scene("one-lead"), folder / f"scene-{number}.jpg", turn, quality=85 + number)
    monkeypatch.setenv("MAINCHARACTER_BACKEND_PASSWORD", PASSWORD)
    port, paper = free_port(), ("--method", "paper")
    url = f"http://127.0.0.1:{port}"

    with backend(port, tmp_path / "backend.log", {}, *paper):
        status, out, err = run(
            *("label-studio", "setup", folder, "--title", "The <b>loop</b>", "--annotators", 2),
            *("--blind", 0.2, "--seed", SEED, "--backend", url, *paper),
        )
        assert status == 0, err
        project = int(out.split()[1].rstrip(":"))
        tasks = server.tasks(project)
        assert tasks[0]["data"]["photo"] == "scene-1.jpg"
        old_version = tasks[0]["predictions"][0]["model_version"]

        (webhook,) = server.call("GET", f"/api/webhooks/?project={project}")
        event = {"url": webhook["url"], "json": {"action": "ANNOTATION_CREATED"}}
        assert httpx.post(**event).status_code == 401
        assert httpx.post(**event, headers=webhook["headers"]).status_code == 200

        first = Annotator(browser, server, server.owner, project)
        assert first.sees(tasks[0], 3) == ["side", "main", "side"]
        lead = first.regions[1]  # on the astronaut's face, though the file is stored sideways
        assert (lead["x"], lead["y"]) == pytest.approx((46, 36), abs=3)
        first.relabel(0, "1")
        first.page.keyboard.press("3")
        assert first.sees(tasks[0], 3) == ["main", "main", "side"]
        first.screenshot("rotated-relabelled")
        first.press("Submit current annotation")

        second = Annotator(browser, server, server.second, project)
        assert second.sees(tasks[0], 3) == ["side", "main", "side"]
        second.press("Submit current annotation")
        second.page.close()

        first.sees(tasks[1], 3)
        first.press("skip-task")
        assert first.sees(tasks[2], 0) == []
        first.screenshot("blind")
        first.draw("1", (40, 26), (52, 46))
        assert first.sees(tasks[2], 1) == ["main"]
        first.press("Submit current annotation")
        first.sees(tasks[3], 0)

        labels = tmp_path / "labels.csv"
        status, out, err = run("label-studio", "pull", project, "--out", labels, "--json", *paper)
        assert status == 0, err
        pulled = json.loads(out)
        assert [list(row.values()) for row in pulled["work"]] == [
            [OWNER, "random blind", 1, 0, 0, 0, 0, 1, 0],
            [OWNER, "random pre-annotated", 1, 2, 1, 0, 0, 0, 0],
            ["second@example.org", "random pre-annotated", 1, 3, 0, 0, 0, 0, 0],
        ]
        assert pulled["left_out"]["skipped annotations"] == 1
        blind = pulled["routes"][0]
        assert (blind["route"], blind["accuracy"]["f1"]["value"]) == ("random blind", 1)
        assert read_labels(labels).reviews["clear"].to_list() == [True, None, None]
        # Three people, rated main/main, main/side and side/side.
        figures = json.loads(run("agreement", labels, "--json")[1])
        assert figures["krippendorff_alpha"] == pytest.approx(1 - (2 / 6) / (18 / 30))
        assert figures["pairs"][0]["cohen_kappa"] == pytest.approx((2 / 3 - 4 / 9) / (1 - 4 / 9))

        for task in tasks[5:]:  # in this study, it turns out, everyone is a main character
            result = [
                region | {"value": region["value"] | {"rectanglelabels": ["main"]}}
                for region in task["predictions"][0]["result"]
            ]
            about = {
                "result": result,
                "lead_time": 5,
                "parent_prediction": task["predictions"][0]["id"],
            }
            for who in (server.owner, server.second):
                server.call("POST", f"/api/tasks/{task['id']}/annotations/", about, who)
        (connection,) = server.call("GET", f"/api/ml?project={project}")
        server.call("POST", f"/api/ml/{connection['id']}/train")

        def active():
            return server.call("GET", f"/api/projects/{project}")["model_version"]

        wait_until(lambda: active() != old_version)
        new_version = active()

    with backend(port, tmp_path / "backend.log", {}, *paper):  # killed, and started again
        served = server.call("GET", f"/api/projects/{project}/next")
        assert (served["id"], served["predictions"]) == (tasks[3]["id"], [])  # blind still
        first.press("skip-task")
        assert first.sees(tasks[4], 3) == ["main", "main", "main"]
        first.screenshot("refitted")
        assert run("label-studio", "push", project, *paper)[0] == 0
        versions = [
            sorted(p["model_version"] for p in t["predictions"]) for t in server.tasks(project)
        ]
        both = sorted([old_version, new_version])
        assert versions == [both, both, [], [], *[both] * 6]

        first.page.goto(url)
        first.page.get_by_role("link", name="The <b>loop</b>").click()
        expect(first.page.locator("#active")).to_have_text(new_version)
        expect(first.page.get_by_text("5-fold cross-validation")).to_have_count(1)
        expect(first.page.locator("body")).to_contain_text("Krippendorff's alpha")
        first.screenshot("backend-page")
        with first.page.expect_download() as download:
            first.page.get_by_role("link", name=new_version).click()
        assert json.loads(download.value.path().read_text())["method"] == "paper"
    assert server.personal_token not in (tmp_path / "backend.log").read_text()
    assert server.legacy_token not in (tmp_path / "backend.log").read_text()
