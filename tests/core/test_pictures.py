"""Photos as archives hold them: turned, mounted, very long, or taken from afar."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter

from maincharacter import Engine, recognize, rescore
from maincharacter.base.columns import CORNERS
from maincharacter.cues.base import FRAME_NAMES
from maincharacter.cues.coding import VARIABLES
from maincharacter.cues.frame import frame_of
from maincharacter.detectors import load_detector
from maincharacter.photos import Source
from maincharacter.photos.mounts import picture_rectangle
from maincharacter.photos.picture import Frame, Picture
from maincharacter.photos.pixels import Photo
from maincharacter.table.columns import shown
from sample_photos import scene, shipped

PRINT = shipped("astronaut").crop((60, 0, 400, 400))


def on(colour, size, corner, picture=PRINT, grain=0):
    noise = np.random.default_rng(0).normal(0, grain, (*size[::-1], 1))
    sheet = Image.fromarray(
        (np.array(Image.new("RGB", size, colour)) + noise).clip(0, 255).astype(np.uint8)
    )
    sheet.paste(picture, corner)
    return sheet


def card():
    sheet = on("#d8cdb0", (520, 640), (90, 70), grain=3)
    ImageDraw.Draw(sheet).text((100, 520), "No. 1432, May 1931", "black", font_size=32)
    return sheet


def film():
    strip = on("#101010", (380, 520), (20, 60), PRINT.point(lambda level: 50 + 0.8 * level))
    for x in range(20, 360, 50):
        for y in (15, 475):
            ImageDraw.Draw(strip).rectangle((x, y, x + 22, y + 30), "white")
    return strip


MOUNTS = {
    "card": (card, (90, 70)),
    "film": (film, (20, 60)),
    "corner of a bed": (lambda: on("#f0f0ff", (700, 990), (0, 0)), (0, 0)),
    "width of a bed": (lambda: on("white", (340, 600), (0, 0)), (0, 0)),
    "card on a bed": (lambda: on("#303840", (900, 800), (200, 30), card()), (290, 100)),
}


@given(
    st.lists(st.integers(0, 30), min_size=4, max_size=4, unique=True),
    st.sampled_from([0, 90, 180, 270]),
)
def test_a_box_follows_its_pixels(edges, turned):
    (x1, x2), (y1, y2) = sorted(edges[:2]), sorted(edges[2:])
    box, pixels = np.array([[x1 + 5.0, y1 + 2, x2 + 5, y2 + 2]]), np.zeros((40, 50), np.uint8)
    pixels[y1 + 2 : y2 + 2, x1 + 5 : x2 + 5] = 255
    frame = Frame(np.array([5.0, 2, 45, 36]), turned)
    picture = Picture(Photo("", Image.fromarray(pixels)), frame)
    upright = frame.boxes_to_picture(box)
    assert Image.fromarray(picture.view(40)).getbbox() == tuple(upright[0])
    assert (frame.boxes_to_file(upright) == box).all()


@pytest.mark.parametrize("mount", MOUNTS)
def test_a_print_is_found_on_its_mount(mount):
    make, (x, y) = MOUNTS[mount]
    assert picture_rectangle(Photo("", make())) == pytest.approx([x, y, x + 340, y + 400], abs=2)


def test_a_print_may_lie_askew():
    askew = card().rotate(1.5, Image.Resampling.BICUBIC, fillcolor="#d8cdb0")
    assert picture_rectangle(Photo("", askew)) == pytest.approx([90, 70, 430, 470], abs=9)


def test_a_backdrop_or_a_sky_is_no_mount():
    studio, outline = Image.new("RGB", (700, 500), "#e8e8e8"), Image.new("L", PRINT.size)
    ImageDraw.Draw(outline).ellipse((80, 10, 250, 220), 255)
    ImageDraw.Draw(outline).ellipse((0, 180, 340, 620), 255)
    studio.paste(PRINT, (180, 100), outline)
    skies = [on(colour, (340, 600), (0, 200)) for colour in ("skyblue", "white")]
    for image in (studio, *skies, Image.new("RGB", (300, 200)), Image.new("RGB", (900, 3))):
        assert picture_rectangle(Photo("", image)).tolist() == [0, 0, *image.size]


@pytest.mark.parametrize(
    ("detector", "method"), [("yolo", "learned"), ("yolo", "paper"), ("face", "learned")]
)
@pytest.mark.parametrize("turned", [90, 180, 270])
def test_a_turned_and_mounted_scan_gives_the_upright_result(detector, method, turned):
    scan = card().rotate(turned, expand=True)
    people = recognize([PRINT, scan], detector=detector, method=method)
    plain, found = (people.filter(photo=name, role="main") for name in ("#0", "#1"))
    assert (plain["turned"].item(), found["turned"].item()) == (0, turned)
    assert found["width", "height"].row(0) == scan.size
    assert found[list(VARIABLES)].equals(plain[list(VARIABLES)])
    frame = frame_of(found.row(0, named=True))
    assert frame.size.tolist() == list(PRINT.size)
    assert frame.boxes_to_picture(found[CORNERS].to_numpy()) == pytest.approx(
        plain[CORNERS].to_numpy(), abs=2
    )
    assert rescore(people).equals(people)


def test_stored_detections_of_a_scan_are_measured_in_its_picture():
    source, engine = Source("a", card().rotate(90, expand=True)), Engine(cues_for=["saliency"])
    whole, stored = engine.score([engine.measure(source)]), next(Engine().run([source]))
    assert stored["turned"][0] == 90
    assert engine.score([engine.measure(source, stored)]).equals(whole)


def test_a_table_without_frames_is_of_whole_upright_files(people):
    whole = people.filter(photo="one-lead.jpg")
    assert rescore(whole.drop(*FRAME_NAMES, "frame_cues"))["score"].equals(whole["score"])


@pytest.mark.parametrize("size", [(4000, 640), (960, 3840)])
def test_the_lead_of_a_very_long_picture_is_found(size):
    photo = scene("one-lead")
    canvas = photo.resize((12, 12)).filter(ImageFilter.GaussianBlur(2)).resize(size)
    left, top = (size[0] - 960) // 2, (size[1] - 640) // 2
    canvas.paste(photo, (left, top))
    x1, y1, x2, y2 = recognize(canvas).filter(role="main").sort("score")[CORNERS].row(-1)
    assert x1 < left + 445 < x2 and y1 < top + 230 < y2


def test_a_distant_crowd_is_found():
    crowd = Image.fromarray(np.tile(shipped("cameraman").resize((128, 128)), (6, 8, 1)))
    assert load_detector().detect(Photo("", crowd)).confidence.max(initial=0) < 0.25
    assert shown(recognize(crowd)).height > 10


def test_the_cases_of_the_archives(data):
    people = recognize(sorted(data.glob("cases/0[56]-*/photos/*")))
    leads = people.filter(role="main").with_columns(pl.col("photo").str.extract(r"([\w-]+)\.jpg"))
    assert leads["photo"].n_unique() == 5
    scans = leads.filter(pl.col("photo").is_in(["a4-scan", "sideways", "upright"]))
    assert scans.sort("photo")["turned"].to_list() == [0, 90, 0]
    assert scans["contact", "distance", "place"].n_unique() == 1
