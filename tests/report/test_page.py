import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from maincharacter import MainCharacterError, Profile, draw_sample, rescore
from maincharacter.base.columns import CORNERS
from maincharacter.labels import Labels
from maincharacter.photos.pixels import content_hash
from maincharacter.report import write_report
from maincharacter.report.galleries import galleries
from maincharacter.report.study import Study
from report_support import words

MARKUP = "<img src=x onerror=alert(1)>&amp;\"'{{7*7}}"
QUIET = [
    f"--disable-{what}"
    for what in ("gpu", "quic", "background-networking", "component-update", "sync")
]
OVERFLOWING = """[...document.querySelectorAll('td, th')]
    .filter(cell => cell.scrollWidth > cell.clientWidth + 1 && !cell.matches('.plot'))
    .map(cell => cell.outerHTML)"""


def test_a_browser_requests_nothing_and_shows_markup_as_text(people, labels, photos, tmp_path):
    names = {name: f"{MARKUP}{name}" for name in people["photo"]}
    files = {new: photos / name for name, new in names.items()}
    table = people.with_columns(pl.col("photo").replace(names), detector=pl.lit(MARKUP))
    report = write_report(
        table,
        tmp_path / "report.html",
        photos=files.get,
        labels=labels.renamed("photo", names),
        groups={MARKUP: {name: MARKUP + str(at % 2) for at, name in enumerate(files)}},
        sample=draw_sample(table, 6),
        title=MARKUP,
        export=tmp_path / "out",
    )
    charts = [ElementTree.parse(file) for file in (tmp_path / "out" / "charts").iterdir()]
    assert any(MARKUP in "".join(chart.getroot().itertext()) for chart in charts)
    requests, complaints = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(report.path.as_uri())
        assert page.title() == page.inner_text("h1") == MARKUP
        assert set(page.locator(".case b").all_inner_texts()) <= set(files)
        assert f"By {MARKUP}" in page.inner_text("#groups")
        assert "annotator <i>second</i>" in page.inner_text("#accuracy")
        assert MARKUP in page.inner_text("#methods")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == report.pictures > 0 and all(widths)
        assert page.evaluate("document.styleSheets[0].cssRules.length") > 0
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        for media, width in (("screen", 390), ("screen", 800), ("screen", 1280), ("print", 688)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(OVERFLOWING) == []
    assert [url for url in requests if not url.startswith("data:")] == [report.path.as_uri()]
    assert complaints == []


def test_labels_add_both_tables_agreement_and_wrong_cases(people, labels, tmp_path):
    plain = words(write_report(people, tmp_path / "plain.html").path)
    assert "accuracy on this collection is unknown" in plain and "Table I" not in plain
    text = words(write_report(people, tmp_path / "report.html", labels=labels).path)
    for part in ("Table I:", "Table II:", "Krippendorff's alpha", "missed, 0 wrongly chosen"):
        assert part in text
    for term in ("Clear", "Top-1", "Undetected, gated, outranked", "Certainty", "Disagreement"):
        assert term in text.partition("Terms Main and side")[2]
    alone = labels.filter(pl.col("annotator") == "first")
    assert "Agreement needs" in words(write_report(people, tmp_path / "a.html", labels=alone).path)


def test_wrong_cases_show_the_annotators_own_boxes_and_no_case_is_typical_and_uncertain(
    people, photos, tmp_path
):
    key = {"photo": "astronaut.jpg", "annotator": "x"}
    boxes = [("side", 100, 20, 400, 500), ("main", 1, 2, 11, 22)]
    drawn = [key | dict(zip(("role", *CORNERS), box, strict=True)) for box in boxes]
    table = people.with_columns(certainty=0.5)
    report = write_report(table, tmp_path / "r.html", photos=photos, labels=Labels.of([key], drawn))
    page = report.path.read_text("utf-8")
    assert 'class="over side" x="100.0" y="20.0" width="300.0" height="480.0"' in page
    assert 'class="over main" x="1.0" y="2.0" width="10.0" height="20.0"' in page
    for name in table["photo"].unique():
        alone = Study.of(table.filter(photo=name))
        assert sum(len(gallery.cases) for gallery in galleries(alone, ())) == 1


def test_methods_paragraph_has_every_setting(people, tmp_path):
    profile = Profile("largest", {"min_confidence": 0.123456789})
    text = words(write_report(rescore(people, profile), tmp_path / "report.html").path)
    settings = ("min_confidence = 0.123456789", "min_face_confidence = 0.5")
    for part in (profile.label, people["weights"][0], *settings):
        assert part in text


@pytest.mark.parametrize("label", ["paper@00000000 threshold=0.5", "future@00000000"])
def test_this_release_does_not_lend_its_defaults_to_another(people, tmp_path, label):
    text = words(write_report(people.with_columns(profile=pl.lit(label)), tmp_path / "r.html").path)
    assert label in text and "that release's defaults" in text and "area_weight" not in text


def test_mixed_settings_are_pointed_out(people, tmp_path):
    other = people.with_columns(photo="b/" + pl.col("photo"), detector=pl.lit("other@640"))
    text = words(write_report(pl.concat([people, other]), tmp_path / "report.html").path)
    assert "mixes runs" in text and "other with the longer side at 640" in text
    assert "Exact copies of another photo: 6" in text


def test_another_photo_by_the_same_name_is_not_shown(people, photos, tmp_path):
    out = tmp_path / "report.html"
    report = write_report(people, out, photos=lambda name: photos / "nobody.jpg")
    assert report.missing_pictures > 0
    report = write_report(people.drop("content_hash"), out, photos=photos)
    assert report.pictures == 0 and "This report has no pictures" in words(out)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"role": None, "status": "unreadable", "error": "cannot decode"}, "cannot decode"),
        ({"role": None, "status": "unreadable"}, "Photos 0 People"),
        ({"role": None, "status": "nobody"}, "Photos with people 0.0%"),
        ({"role": "side"}, "Main characters 0"),
        ({"width": 0, "height": 0}, "Main characters 1"),
        ({"certainty": float("nan"), "score": float("inf")}, "Main characters 1"),
        ({"photo": "a\0.jpg", "content_hash": "sha256:0"}, "no pictures"),
        ({"contact": "unsure"}, "unsure 100.0%"),
    ],
)
def test_odd_tables(table_of, tmp_path, row, expected):
    table = table_of([{"photo": "a.jpg", **row}]).cast({"role": pl.String})
    groups = {"kind": {"a.jpg": "only"}}
    report = write_report(
        table, tmp_path / "report.html", photos=tmp_path, groups=groups, export=tmp_path / "out"
    )
    assert expected in words(report.path)


def test_only_an_earlier_report_is_overwritten(people, tmp_path):
    out = tmp_path / "report.html"
    write_report(people, out, title="First")
    assert "Second" in words(write_report(people, out, title="Second").path)
    out.write_text("<html>My thesis</html>")
    for taken in (out, tmp_path):
        with pytest.raises(MainCharacterError, match="is not a report"):
            write_report(people, taken)
    assert out.read_text() == "<html>My thesis</html>"


def test_the_fullest_page_stays_under_15_megabytes(table_of, tmp_path):
    """Noise in all three galleries, and the most groups, with long names that need escaping."""
    noise = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)
    rows = []
    for number in range(24):
        Image.fromarray(np.roll(noise, number, 0)).save(file := tmp_path / f"{number}.bmp")
        with file.open("rb") as data:
            rows.append({"content_hash": content_hash(data)})
    coded = {"contact": "facing", "angle": "back", "distance": "long", "place": "left"}
    coded |= {"expression": "happy", "group_affect": "positive"}
    table = table_of(
        {"photo": f"{at}.bmp", **coded, **rows[at % 24], "certainty": 0.5} for at in range(600)
    )
    groups = {photo: "&" * 500 + str(at % 40) for at, photo in enumerate(table["photo"])}
    years = {photo: 1820 + at % 200 for at, photo in enumerate(table["photo"])}
    report = write_report(
        table,
        tmp_path / "report.html",
        photos=lambda name: tmp_path / f"{int(name.split('.')[0]) % 24}.bmp",
        labels=Labels.of(table.select("photo", annotator=pl.lit("a")), []),
        groups=dict.fromkeys("abcd", groups) | {"year": years},
        cross=("a", "year"),
    )
    assert report.pictures == 36
    assert report.path.stat().st_size < 15e6
