"""Search, coding from examples, and crops, with the real SigLIP."""

import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import cohen_kappa_score

import maincharacter
from coding_examples import two_kinds
from maincharacter import MainCharacterError, read_people, write_people
from maincharacter.base import boxes
from maincharacter.formats.crops import write_crops
from maincharacter.models import siglip
from maincharacter.photos import find_photos
from maincharacter.search import coding
from maincharacter.search.finding import embed_leads
from maincharacter.table.corrections import settled
from maincharacter.table.framing import person_boxes, shares_of_picture
from support import save_turned

pytestmark = pytest.mark.xdist_group("siglip")
IMAGE = [-0.015546, -0.012507, 0.00099, 0.000912]
TEXT = [0.015868, -0.018362, 0.014977, -0.000733]


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    return tmp_path_factory.mktemp("vectors") / "vectors.sqlite"


@pytest.fixture
def table(people, tmp_path):
    write_people(people, tmp_path / "people.csv")
    return tmp_path / "people.csv"


def test_vectors_are_those_of_transformers():
    """IMAGE and TEXT are from transformers' SiglipModel in float32."""
    pixels = (np.indices((300, 200, 3)) * [[[[1]]], [[[2]]], [[[60]]]]).sum(axis=0).astype(np.uint8)
    assert siglip.embed_image(pixels)[:4] == pytest.approx(IMAGE, abs=1e-5)
    assert siglip.embed_text("A surgeon, at work!")[:4] == pytest.approx(TEXT, abs=1e-5)


def test_search_by_words_and_by_example(run, table, photos, people, vectors, tmp_path, monkeypatch):
    out = tmp_path / "hits.csv"

    def search(*query, folder=photos):
        options = ("--photos", folder, "--out", out, "--vectors", vectors, "--quiet")
        status, _, error = run("search", table, *options, *query)
        return pl.read_csv(out) if status == 0 else error

    hits = search("--text", "a man with a camera on a tripod")
    assert hits.columns[:3] == ["photo", "person", "similarity"]
    assert (hits["photo"][0], hits.height) == ("cameraman.jpg", people.filter(role="main").height)
    assert hits["similarity"].is_sorted(descending=True)
    Image.open(photos / "admiral.jpg").reduce(2).save(tmp_path / "other.png")
    assert "admiral.jpg" in search("--like", tmp_path / "other.png", "--top", 3)["photo"]

    monkeypatch.delattr(siglip, "embed_image")  # each is embedded once, wherever its file is now
    for like in ("astronaut.jpg", shutil.copy(photos / "astronaut.jpg", tmp_path / "copy.jpg")):
        assert search("--like", like, folder=tmp_path).row(0)[:3] == ("astronaut.jpg", 1, 1)

    assert "expected English words" in search("--text", " ?! ")
    assert "too many" in search("--text", "a cook " * 50)
    assert "neither a file" in search("--like", "nobody.jpg")
    assert "with the number 9" in search("--like", "admiral.jpg", "--person", 9)
    hits.with_columns(note=pl.lit("mine")).write_csv(out)
    assert "name a new file" in search("--text", "a cook")


def test_a_missing_or_changed_photo_is_named_and_done_later(people, photos, tmp_path):
    three = people.filter(pl.col("photo").is_in(["admiral.jpg", "astronaut.jpg", "cameraman.jpg"]))
    shutil.copy(photos / "admiral.jpg", tmp_path)
    shutil.copy(photos / "admiral.jpg", tmp_path / "astronaut.jpg")
    first = embed_leads(three, tmp_path, vectors=tmp_path / "v")
    assert first.people["photo"].to_list() == ["admiral.jpg"]
    assert "changed" in first.problems[0] and "No such file" in first.problems[1]
    with pytest.raises(MainCharacterError, match="cannot keep vectors"):
        embed_leads(three, photos, vectors=tmp_path / "admiral.jpg")
    assert (tmp_path / "admiral.jpg").read_bytes() == (photos / "admiral.jpg").read_bytes()


def test_code_learns_from_labels_and_keeps_peoples_values(run, photos, vectors, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    kinds = two_kinds(photos, folder)
    people = maincharacter.recognize(folder)
    write_people(people, tmp_path / "people.csv")
    leads = people.filter(role="main").with_columns(Dress=pl.col("photo").replace(kinds))
    leads.select("photo", "role", "x1", "y1", "x2", "y2", "Dress")[2:].write_csv(tmp_path / "a.csv")

    def code(source, out, *labels):
        options = ("--photos", folder, "--out", tmp_path / out, "--vectors", vectors, "--quiet")
        _, output, error = run("code", tmp_path / source, *labels, "--variable", "dress", *options)
        return output + error

    assert "need 5 photos each" in code("people.csv", "none.csv")
    output = code("people.csv", "coded.csv", tmp_path / "a.csv")
    assert "5 space suit, 5 uniform; filled in for 2" in output and "validation: 1.000" in output
    coded = read_people(tmp_path / "coded.csv")
    assert coded["dress"].drop_nulls().equals(leads["Dress"])
    assert coded["model_dress"].drop_nulls().equals(leads["Dress"])
    assert coded["reviewer"].is_null().all()

    # The model's values are no examples; one that a person has changed is.
    is_first = pl.col("photo") == leads["photo"][0]
    changed = coded.with_columns(
        dress=pl.when(is_first).then(pl.lit("Space Suit")).otherwise("dress")
    )
    write_people(changed, tmp_path / "changed.csv")
    assert "filled in for 1 " in code("changed.csv", "again.csv")
    again = read_people(tmp_path / "again.csv").filter(is_first, role="main")
    assert (again["dress"][0].lower(), again["model_dress"][0]) == ("space suit", "uniform")


def test_noise_is_too_low_to_use_though_each_photo_has_a_twin():
    random = np.random.default_rng(0)
    photo = np.repeat(np.arange(60), 2)
    noise, value = random.normal(size=(60, 768))[photo], random.integers(3, size=60)[photo]
    word = coding._probabilities(noise, value, photo, 3).argmax(axis=1)
    kappa = coding._kappa(value, word, photo)
    assert kappa.value == pytest.approx(cohen_kappa_score(value, word))
    assert kappa.low < 0 < kappa.high
    assert "too low to use" in str(coding.Coded(pl.DataFrame(), "x", {}, kappa, 0, []))


def test_crops_lead_back_to_their_rows(run, table, photos, people, tmp_path):
    out = tmp_path / "crops"
    cropping = ("crops", table, "--photos", photos, "--out", out, "--quiet")
    assert run(*cropping, "--side", "--box", "face", "--padding", 0)[0] == 0
    listed = pl.read_csv(out / "crops.csv").join(people, ["photo", "person"])
    assert listed.height == people["role"].count()
    for row in listed.iter_rows(named=True):
        assert row["file"] == f"{row['photo']}.person-{row['person']}.jpg"
        box = tuple(round(row[corner]) for corner in ("x1", "y1", "x2", "y2"))
        expected = np.asarray(Image.open(photos / row["photo"]).convert("RGB").crop(box), float)
        assert np.abs(np.asarray(Image.open(out / row["file"])) - expected).mean() < 5

    shutil.copy(photos / "nobody.jpg", out / "mine.jpg")
    assert run(*cropping)[0] == 0
    mains = {f"{p}.person-{n}.jpg" for p, n in people.filter(role="main")["photo", "person"].rows()}
    assert {file.name for file in out.glob("*.jpg")} == mains | {
        "contact-sheet-001.jpg",
        "mine.jpg",
    }
    assert not list(find_photos([tmp_path]))
    assert "holds other files" in run("crops", table, "--photos", photos, "--out", photos)[2]


def test_crops_are_upright_and_stay_in_their_folder(people, photos, tmp_path):
    save_turned(Image.open(photos / "admiral.jpg"), tmp_path / "exif.png", 6)
    rows = people.filter(photo="admiral.jpg").drop("content_hash")
    plain = write_crops(rows, photos, tmp_path / "plain")
    rows = rows.with_columns(photo=pl.lit("../exif.png"))
    turned = write_crops(rows, tmp_path / "plain", tmp_path / "turned")
    assert turned.people["file"].to_list() == ["__/exif.png.person-1.jpg"]
    one, other = (Image.open(c.folder / c.people["file"][0]) for c in (plain, turned))
    assert np.array_equal(one, other)


@given(st.integers(0, 3), st.integers(100, 300), st.integers(10, 40))
def test_a_typed_in_persons_body_hangs_below_the_face(turns, left, side):
    row = {"x1": left, "y1": 400, "x2": left + side, "y2": 400 + side, "turned": 90 * turns}
    person = pl.DataFrame([row | {"width": 1000, "height": 1000}])
    face, head, body = (
        shares_of_picture(person, person_boxes(person, kind))[0]
        for kind in ("face", "head", "body")
    )
    assert boxes.overlap(face, head) == pytest.approx(boxes.area(face))
    assert boxes.centre(head)[1] < boxes.centre(face)[1] < boxes.centre(body)[1]


def test_a_typed_in_person_can_be_found(people, photos, vectors):
    typed = {"photo": "nobody.jpg", "role": "main", "x1": 9.0, "y1": 9.0, "x2": 60.0, "y2": 60.0}
    table = settled(pl.concat([people, pl.DataFrame([typed])], how="diagonal"))
    assert embed_leads(table, photos, vectors=vectors).search(like="nobody.jpg").row(0)[2] == 1
