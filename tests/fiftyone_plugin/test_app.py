"""The App in Chromium, started by the command. Screenshots go to pytest's temporary folder."""

import io
import json
import os
import re
import subprocess
from contextlib import suppress

import numpy as np
import polars as pl
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

import maincharacter
import maincharacter_fiftyone as plugin
from fiftyone_browser import browser_page
from fiftyone_support import (
    SHARES_MONGODB,
    as_coco,
    fo,
    is_listening,
    people_in,
    people_of,
    sample_named,
)
from maincharacter import Profile
from maincharacter_fiftyone.store.views import PATCHES, WORKSPACE, beside_the_grid
from support import COMMAND, free_port, save_turned, wait_until

pytestmark = SHARES_MONGODB
TILES = "[data-cy=fo-grid] canvas"


class App:
    def __init__(self, page, port, folder):
        self.page, self.port, self.folder = page, port, folder
        self.panel = page.locator("[data-cy=panel-content-main_characters]")

    def open(self, dataset, name):
        dataset.name = name
        dataset.save_workspace(WORKSPACE, beside_the_grid(), overwrite=True)
        self.page.goto(f"http://127.0.0.1:{self.port}/datasets/{name}?workspace=main-characters")
        self.page.wait_for_selector(TILES)

    def tab(self, name):
        self.panel.get_by_role("tab", name=name).click()

    def press(self, name):
        self.panel.get_by_role("button", name=name).first.click()

    def shows(self, *texts):
        for text in texts:
            expect(self.panel).to_contain_text(re.compile(text))

    def grid_has(self, text):
        expect(self.page.locator("[data-cy=entry-counts]")).to_have_text(re.compile(rf"^{text}"))

    def tick(self, index=0):
        self.page.locator(TILES).nth(index).hover(force=True)
        self.page.locator('[title^="Click to select sample"]:visible').click()

    def choose(self, label, option):
        self.panel.get_by_role("combobox", name=label).click()
        self.page.get_by_role("option", name=option).click()
        # The list's backdrop takes clicks for as long as it fades.
        expect(self.page.locator(".MuiMenu-root")).to_have_count(0)

    def execute(self, message):
        """Run the operator whose form is open."""
        self.page.get_by_role("button", name="Execute").first.click()
        expect(self.page.get_by_text(message)).to_be_visible()
        self.page.get_by_role("button", name="Done").last.click()

    def click_bar(self, role, index, until):
        bars = self.panel.locator(".js-plotly-plot").first.locator(".trace.bars")
        bar = bars.nth(["side", "main"].index(role)).locator(".point").nth(index)

        def is_taken():  # a chart that is being drawn anew drops a click
            bar.hover(force=True)
            bar.click(force=True)
            with suppress(AssertionError):
                expect(self.page.locator("body")).to_contain_text(until, timeout=15_000)
                return True

        wait_until(is_taken)

    def screenshot(self, name):
        self.page.screenshot(path=self.folder / f"{name}.png")


@pytest.fixture(scope="module")
def app(mongodb, photos, tmp_path_factory):
    port = free_port()
    opening = ["fiftyone", "open", photos, "--name", "samples", "--port", str(port)]
    # A browser that opens nothing, in place of the developer's own.
    command = psutil.Popen(
        [*COMMAND, *opening],
        env=os.environ | {"BROWSER": "true"},
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        assert any("The App is at" in line for line in command.stdout)
        wait_until(lambda: is_listening(port))
        with browser_page(1366, 768) as page:
            page.goto(f"http://127.0.0.1:{port}")
            yield App(page, port, tmp_path_factory.mktemp("screenshots"))
    finally:
        for process in [*command.children(recursive=True), command]:
            process.kill()
        command.communicate()


def test_it_starts_on_loopback_with_the_panel_open_and_bars_filter(app):
    listening = [c.laddr.ip for c in psutil.net_connections("tcp") if c.laddr.port == app.port]
    assert set(listening) == {"127.0.0.1"}
    app.shows(r"6\s*photos scored", r"1\s*with nobody")
    app.page.wait_for_selector(TILES)
    scores = app.panel.locator(".js-plotly-plot").first
    side, main = scores.evaluate("plot => plot.data.map(trace => trace.y)")
    app.screenshot("overview")

    dataset, tallest = fo.load_dataset("samples"), int(np.argmax(main))
    assert sum(side) + sum(main) == dataset.count("characters.detections")
    names = {
        r[0] for r in people_in(dataset) if r[2] == "main" and min(int(r[3] * 20), 19) == tallest
    }
    app.click_bar("main", tallest, until=f"{len(names)} sample")
    app.grid_has(f"{len(names)} sample")
    app.press("Shared lead")
    app.grid_has("1 sample")

    app.tab("Evaluate")
    app.shows("No labels to compare with")
    app.screenshot("evaluate-empty")
    app.tab("Why")
    app.shows("Select a photo")
    app.screenshot("why-empty")
    app.tick()
    app.shows(r"shared-lead\.jpg", r"main \d\.\d\d", "Main, as ", "size")

    app.screenshot("why")


def test_the_operator_draws_boxes_on_rotated_faces(app, empty_dataset, photos, tmp_path):
    upright = Image.open(photos / "admiral.jpg").resize((510, 600))
    upright.paste("blue", (250, 130, 280, 160))  # a mark on the forehead, to find on the screen
    for name in ("turned.jpg", "turned.png", "turned.webp"):
        save_turned(upright, tmp_path / name, 6)
        empty_dataset.add_sample(fo.Sample(str(tmp_path / name)))
    app.open(empty_dataset, "rotated")
    app.shows("No main characters yet")
    app.screenshot("overview-empty")

    app.press("Compute main characters")
    expect(app.page.get_by_text("Label field")).to_be_visible()
    app.screenshot("operator")
    app.execute("3 photos written")
    app.shows(r"3\s*photos scored")

    def box_surrounds_mark(tile):
        red, green, blue = np.moveaxis(np.asarray(tile.convert("RGB"), int), 2, 0)
        box = np.argwhere((green - red > 50) & (green - blue > 30))
        mark = np.argwhere((blue > 220) & (red < 40) & (green < 40))
        if not (len(box) and len(mark)):
            return False
        middle = np.median(mark, axis=0)
        return ((box.min(axis=0) < middle) & (middle < box.max(axis=0))).all()

    def all_boxes_surround_marks():
        # Cut from the page, since the grid may replace a tile while it is being photographed.
        places = app.page.locator(TILES).evaluate_all(
            "ts => ts.map(t => t.getBoundingClientRect().toJSON())"
        )
        screen = Image.open(io.BytesIO(app.page.screenshot()))
        tiles = [screen.crop((at["left"], at["top"], at["right"], at["bottom"])) for at in places]
        return len(tiles) == 3 and all(map(box_surrounds_mark, tiles))

    expect(app.page.locator(TILES)).to_have_count(3)
    try:
        wait_until(all_boxes_surround_marks, 30)
    finally:
        app.screenshot("rotated")


def test_filter_tune_and_evaluate(app, labelled, people):
    app.open(labelled, "labelled")
    app.page.locator("[data-cy=sidebar-field-arrow-enabled-characters]").click()
    scores = app.page.locator("[data-cy='numeric-filter-characters.detections.main_score']")
    scores.get_by_placeholder("max").fill("0.5")
    scores.get_by_placeholder("max").press("Enter")
    doubtful = {row[0] for row in people_of(people) if row[3] <= 0.5}
    assert 0 < len(doubtful) < 6
    app.grid_has(f"{len(doubtful)} ")
    app.screenshot("filtered")

    app.tab("Tune")
    app.shows(r"0\s*become main")
    app.panel.get_by_role("slider", name="Threshold").press("Home")
    app.shows(r"[1-9]\s*become main", r"F1, now 0\.\d{3}")
    expect(app.panel.get_by_role("slider", name="Threshold")).to_have_value("0")
    app.screenshot("tune")
    with app.page.expect_download() as download:
        app.press("Save profile")
    lenient = Profile().with_parameters(threshold=0)
    assert Profile.load(download.value.path()) == lenient
    app.press("Apply to 6 photos")
    app.shows(r"0\s*become main")
    labelled.reload()
    assert people_in(labelled) == people_of(maincharacter.rescore(people, lenient))

    upload = {"name": "p.json", "mimeType": "application/json"}
    paper = json.dumps(Profile("paper").to_dict()).encode()
    app.panel.locator("input[type=file]").set_input_files(upload | {"buffer": paper})
    expect(app.panel.get_by_role("slider", name="Pair threshold")).to_have_value("0.86")

    app.tab("Evaluate")
    app.press("student")
    app.shows("\N{BALLOT BOX WITH CHECK}")
    app.press("Run evaluation")
    app.shows("Precision", "Chosen by", "Krippendorff")
    app.screenshot("evaluate")
    overflows = "tables => tables.map(table => table.scrollWidth - table.clientWidth)"
    assert max(app.panel.locator(".MuiTableContainer-root").evaluate_all(overflows)) <= 1
    labelled.reload()
    f1 = plugin.evaluate_main_characters(
        labelled.clone(), "expert", eval_key="check"
    ).overall.f1.value
    app.shows(rf"{f1:.3f}\s*F1")
    app.panel.get_by_text("Krippendorff").first.scroll_into_view_if_needed()
    app.screenshot("agreement")
    app.press("Disputed photos: 2")
    app.grid_has("2 samples")
    app.press("Errors as patches")
    app.grid_has(r"\d+ patches")

    app.press("Model Evaluation")
    builtin = app.page.locator("[data-cy=panel-content-model_evaluation_panel_builtin]")
    builtin.get_by_text("eval_expert").click()
    expect(builtin).to_contain_text(f"{f1:.3f}".rstrip("0"))
    app.screenshot("model-evaluation")


def test_find_correct_and_export(app, scored, tmp_path):
    leads = scored.sum("characters_main")
    app.open(scored, "corrected")
    app.tab("Find")
    app.press("Embed main characters")
    app.execute(f"{leads} main characters can be searched")
    app.panel.get_by_label("Words to find").fill("a man with a camera on a tripod")
    app.press(re.compile("^Find$"))
    app.grid_has("5 samples")
    app.shows("by how well they fit")
    app.screenshot("find")
    app.tick()
    app.press("More like the ticked photo")
    app.shows("your example")

    app.tab("Why")
    app.tick()
    app.shows(r"cameraman\.jpg")
    app.press("Side")
    app.shows("Set to side")
    app.press("Mark as reviewed")
    app.shows("Reviewed by")
    app.screenshot("corrected")
    app.press("Next least certain")
    app.shows("Mark as reviewed")

    admiral = sample_named(scored, "admiral.jpg")
    app.page.goto(f"http://127.0.0.1:{app.port}/datasets/corrected?id={admiral.id}")
    modal = app.page.locator("[data-cy=modal]")
    modal.locator("[data-cy=annotate]").click()
    modal.get_by_text("main", exact=True).first.click()
    modal.get_by_role("radio", name="side").click()
    wait_until(lambda: scored.sum("characters_main") == leads - 2)  # no function of ours has run
    wait_until(lambda: len(scored.load_saved_view(PATCHES)) == leads - 2)
    explore = modal.locator("[data-cy=explore]")
    tab = modal.locator("[data-cy=panel-tab-main_characters]")
    wait_until(lambda: tab.is_visible() or explore.click(delay=200))  # the App can drop a click
    tab.click()
    expect(modal).to_contain_text("Set to side")
    modal.get_by_role("button", name="Next least certain").click()
    expect(modal).to_contain_text("Main, as")
    app.page.keyboard.press("Escape")

    plugin.report_main_characters(scored, tmp_path / "report.html", export=tmp_path / "tables")
    exported = pl.read_csv(tmp_path / "tables" / "characters.csv")
    changed = exported.filter(pl.col("role") != pl.col("model_role"))
    assert changed["photo"].sort().to_list() == ["admiral.jpg", "cameraman.jpg"]


def test_a_view_a_selection_and_a_tuned_profile_are_respected(app, labelled, photos, tmp_path):
    labelled.delete_sample_field("student")
    tuned = Profile().with_parameters(threshold=1)
    plugin.rescore_main_characters(labelled, profile=tuned)
    Image.open(photos / "nobody.jpg").save(tmp_path / "late.tif")
    labelled.add_images([str(tmp_path / "late.tif")])
    app.open(labelled, "faults")
    app.tab("Overview")
    app.tick()
    app.press("Compute the rest")
    app.execute("1 photos written")
    with app.page.expect_response(re.compile("media.*previews")) as preview:
        app.page.reload()
    assert (preview.value.ok, preview.value.headers["content-type"]) == (True, "image/jpeg")
    labelled.reload()

    app.choose("Photos", "Current view")
    bins = {row[2]: min(int(row[3] * 20), 19) for row in people_in(labelled) if "one" in row[0]}
    app.click_bar("main", bins["main"], until="Back to all photos")
    app.click_bar("side", bins["side"], until="1 sample")
    app.shows(r"1\s*photos scored")
    app.grid_has("1 sample")
    app.press("Back to all photos")
    app.choose("Photos", "Whole dataset")

    app.tab("Evaluate")
    app.press("Run evaluation")
    app.press("Wrongly main: 1")
    app.grid_has("1 sample")
    expect(app.page.get_by_text("FilterLabels")).to_have_count(2)  # only errors keep a box
    labelled.reload()
    assert [entry["path"] for entry in labelled.app_config.color_scheme.fields][-1] == "expert"
    app.page.keyboard.press("`")
    app.page.get_by_text("Rescore main characters").click()
    app.execute("photos written")
    app.shows("changed since the last evaluation")
    assert set(labelled.distinct(fo.ViewField("characters_record.profile"))) == {tuned.label}

    labels = as_coco(labelled, "expert", tmp_path / "colleague.json")
    app.press("Import a label file")
    app.page.get_by_label("Label file").fill(str(labels))
    app.execute("5 labelled photos, in colleague")

    app.tick()
    app.tab("Tune")
    app.choose("Method", "saliency")
    app.press("Compute saliency")
    app.execute("7 photos written")
    app.shows("Apply to 7 photos")
    app.screenshot("tune-computed")


def test_fit_keeps_its_figure_and_apply_says_who_vanishes(app, scored):
    scored.add_collection(scored.clone(), new_ids=True)
    scored.clone_sample_field("characters", "expert")
    plugin.rescore_main_characters(scored, profile=Profile().with_parameters(threshold=1))
    app.open(scored, "fitted")
    app.tab("Tune")
    app.press("Fit to expert")
    app.shows(r"1\.000 after, by 5-fold")
    threshold = app.panel.get_by_role("slider", name="Threshold")
    expect(threshold).not_to_have_value("1")
    threshold.press("Home")
    app.shows("You have moved the sliders since", r"1\.000 after, by 5-fold")

    strict = json.dumps(Profile("paper", {"min_confidence": 1}).to_dict()).encode()
    upload = {"name": "p.json", "mimeType": "application/json", "buffer": strict}
    app.panel.locator("input[type=file]").set_input_files(upload)
    app.shows(f"{scored.count('characters.detections')} people would vanish")
