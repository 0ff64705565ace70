"""COCO files as labelling tools export them, and the joining of their photos' names."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_studio_sdk.converter import Converter
from PIL import Image

from maincharacter import MainCharacterError, read_labels
from maincharacter.labels.coco import read_coco
from maincharacter.labels.names import join_labels, join_names, under_same_names

HASH = "2a23c40a0d6bc31912dd1d3d9383557a"


def coco(files=("a.jpg",), boxes=((100, 50, 40, 120),), size=(500, 400), **about):
    """Each of `boxes` on each of `files`; either may be a dictionary of its entry's fields."""
    frame = dict(zip(("width", "height"), size, strict=False))
    images = [file if isinstance(file, dict) else {"file_name": file} for file in files]
    drawn = [box if isinstance(box, dict) else {"bbox": box} for box in boxes]
    return {
        "categories": [{"id": 1, "name": "main"}],
        "images": [{"id": key, **frame, **image} for key, image in enumerate(images)],
        "annotations": [
            {"image_id": key, "category_id": 1, **box} for key in range(len(files)) for box in drawn
        ],
        **about,
    }


def corners(content):
    return read_coco(content, "ann").people["x1", "y1", "x2", "y2"].to_numpy()


def joined(files, known, **about):
    return join_labels(read_coco(coco(files, **about), "ann"), known).reviews["photo"].to_list()


@given(st.floats(-360, 360))
def test_a_turned_box_is_the_upright_box_around_it(degrees):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    points = np.array([[-20, -60], [20, -60], [20, 60], [-20, 60]]) @ [[cos, sin], [-sin, cos]]
    expected = [
        *points.min(axis=0) + np.array([120, 110]),
        *points.max(axis=0) + np.array([120, 110]),
    ]
    box = {"bbox": [100, 50, 40, 120], "attributes": {"rotation": degrees, "occluded": False}}
    assert corners(coco(boxes=[box]))[0] == pytest.approx(expected)


def test_boxes_from_0_to_1_are_shares_of_the_photo():
    shares = [0.2, 0.125, 0.08, 0.3]
    assert corners(coco(boxes=[shares])) == pytest.approx(corners(coco()))
    turned = {"bbox": shares, "attributes": {"rotation": "90"}}
    assert corners(coco(boxes=[turned]))[0] == pytest.approx([60, 90, 180, 130])
    assert read_coco(coco(boxes=[shares], size=()), "ann").reviews["width"].to_list() == [1]


@pytest.mark.parametrize(
    ("boxes", "got"),
    [
        ([[300, 100, 450, 390], [10, 10, 50, 50]], "two corners"),
        ([[0.6, 0.2, 0.9, 0.95]], "two corners"),
        ([[0.5, 0.5, 0.4, 0.9]], "centres"),
        ([[250, 200, 100, 380]], "centres"),
        ([[10, 10, 50, 80], [60, 20, 30, 70], [5, 5, 20, 20]], "percentages"),
        ([[100, 50, 40, 120], [0.2, 0.1, 0.1, 0.3]], "some in pixels"),
        ([[100, 50, 40, 120, 30]], "5 numbers"),
    ],
)
def test_other_conventions_are_refused(boxes, got):
    with pytest.raises(MainCharacterError, match=got):
        corners(coco(boxes=boxes))


def test_a_box_may_reach_past_the_edge():
    assert corners(coco(boxes=[[450, 100, 100, 400], [-5, 3, 20, 20]]))[0, 2] == 550


@pytest.mark.parametrize(
    ("file", "photo"),
    [
        ("images\\2a23c40a-a.jpg", "1990/a.jpg"),
        ("../../media/upload/3/2a23c40a-OBrien_1.JPG", "O'Brien (1).JPG"),
        ("images/11112222__2a23c40a-scan12.jpg", "scan1(2).jpg"),
        ("images/2a23c40a__20240101-party.jpg", "20240101-party.jpg"),
        ("/data/upload/3/2a23c40a-%E0%A4%A6%E0%A4%B2.jpg", "दिल.jpg"),
        ("images/2a23c40a-a.jpg", "2a23c40a-a.jpg"),
        (f"a_b_jpeg.rf.{HASH}.jpg", "a_b.jpeg"),
        (f"ants-1-_JPG.rf.{HASH}.jpg", "set/ants (1).JPG"),
        (f"a_jpg.rf.{HASH}.jpg", f"train/a_jpg.rf.{HASH}.jpg"),
        ({"file_name": f"-_jpg.rf.{HASH}.jpg", "extra": {"name": "写真.jpg"}}, "写真.jpg"),
    ],
)
def test_an_exported_name_joins_its_photo_or_the_exported_copy(file, photo):
    assert joined([file], [photo, "other.jpg", "風景.jpg"]) == [photo]


@pytest.mark.parametrize(
    ("file", "photo"),
    [
        ("scan12.jpg", "scan1(2).jpg"),
        ("दाल.jpg", "दिल.jpg"),
        ("20240101-party.jpg", "party.jpg"),
        ("2a23c40a-scan1(2).jpg", "scan12.jpg"),
        ({"file_name": f"-_jpg.rf.{HASH}.jpg", "extra": {"name": "写真.jpg"}}, "風景.jpg"),
    ],
)
def test_a_similar_name_is_another_photo(file, photo):
    assert joined([file], [photo]) != [photo]


@pytest.mark.parametrize(
    ("files", "known"),
    [
        ([f"a_jpg.rf.{HASH}.jpg", f"a_jpg.rf.{HASH[::-1]}.jpg"], ["a.jpg"]),
        (["2a23c40a-a.jpg", "390f1725-a.jpg"], ["a.jpg"]),
        (["2a23c40a-दल.jpg"], ["दिल.jpg", "दाल.jpg"]),
    ],
)
def test_copies_that_cannot_be_told_apart_are_refused(files, known):
    with pytest.raises(MainCharacterError, match="could be"):
        joined(files, known)


def test_two_files_agree_on_names_in_either_order():
    plain, export = (read_coco(coco([name]), "a") for name in ("O'Neil.jpg", "2a23c40a-ONeil.jpg"))
    for pair in ((plain, export), (export, plain)):
        assert [part.reviews["photo"][0] for part in under_same_names(*pair)] == ["O'Neil.jpg"] * 2


def test_typed_names_may_lack_only_case_folder_and_extension():
    known = ["1990/a.b.jpg", "scan1(2).jpg", "IMG (1).jpg", "Caf\u00e9.jpg", "x.jpg"]
    names = ["A.B", "scan12.jpg", "IMG_1.jpg", "cafe\u0301.JPG", "x.jpg", "X.jpg", "x"]
    assert join_names(names, known, typed=True) == {"A.B": known[0], names[3]: known[3]}
    with pytest.raises(MainCharacterError, match=r"could be a\.jpg or a\.png"):
        join_names(["a"], ["a.jpg", "a.png"], typed=True)


@pytest.mark.parametrize("with_names", [False, True])
def test_label_studios_coco_gives_what_its_json_gives(tmp_path, monkeypatch, with_names):
    """The export is made by Label Studio's own converter."""

    def judgement(user, *labels):
        value = {"x": 30, "y": 10, "width": 10, "height": 20, "rotation": 10 * user}
        size = {"original_width": 400, "original_height": 400}
        region = {"type": "rectanglelabels", "from_name": "role", "to_name": "image", **size}
        result = [{**region, "value": {**value, "rectanglelabels": [label]}} for label in labels]
        return {"id": user, "completed_by": user, "created_at": f"202{9 - user}", "result": result}

    judged = {
        "a": [judgement(1, "main", "side"), judgement(2, "main")],
        "b": [judgement(1, "main"), judgement(2)],
        "c": [],
    }
    tasks = []
    for name, annotations in judged.items():
        Image.new("RGB", (400, 400)).save(file := tmp_path / f"0a1b2c3d-{name}.jpg")
        data = {"image": str(file), "photo": f"{name}.jpg"}
        tasks.append({"id": len(tasks), "data": data, "annotations": annotations})
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    monkeypatch.setenv("LABEL_STUDIO_FORCE_ANNOTATOR_EXPORT", "1" * with_names)
    config = """<View><Image name="image" value="$image"/>
        <RectangleLabels name="role" toName="image"><Label value="main"/><Label value="side"/>
        </RectangleLabels></View>"""
    Converter(config, tmp_path).convert_to_coco(tmp_path / "tasks.json", tmp_path, is_dir=False)

    exported, expected = (read_labels(tmp_path / name) for name in ("result.json", "tasks.json"))
    assert exported.reviews["photo"].equals(expected.reviews["photo"])
    assert exported.annotators[:2] == (
        ["1", "2"] if with_names else ["result, opinion 1", "result, opinion 2"]
    )
    assert exported.left_out == expected.left_out
    found, wanted = (labels.people.sort("photo", "role", "x1") for labels in (exported, expected))
    assert found["photo", "role"].equals(wanted["photo", "role"])
    box = ["x1", "y1", "x2", "y2"]
    assert found[box].to_numpy() == pytest.approx(wanted[box].to_numpy())
