"""Label files in every format, as people really save them."""

import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maincharacter import MainCharacterError, read_labels
from maincharacter.labels import write_labels
from maincharacter.labels.label_studio import photo_name, region_box
from maincharacter.labels.names import join_names

CLEAN = "photo,role,x1,y1,x2,y2\na.jpg,main,10.5,20,30,40\na.jpg,side,50,20,70,40\nb.jpg,,,,,\n"
PEOPLE = [("a.jpg", "main", 10.5, 20, 30, 40), ("a.jpg", "side", 50, 20, 70, 40)]
PAPER = "Filename,Main Character Face Bounding Box\n"


def read(tmp_path, content, name="labels.csv", **options):
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_labels(tmp_path / name, **options)


def boxes(labels):
    return labels.people["photo", "role", "x1", "y1", "x2", "y2"].rows()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("10.5", "10,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ", "),
        "My study,,,,,\n\n" + CLEAN + ",,,,,\n\n",
        CLEAN.replace("photo,role,x1", "Photo,ROLE ,X1").replace("main", " Main"),
        CLEAN.replace("\n", ",\n"),
    ],
)
def test_a_sheet_as_people_save_it(tmp_path, content):
    labels = read(tmp_path, content)
    assert boxes(labels) == PEOPLE
    assert labels.left_out == {"unlabelled photos": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("side", "sied"), "role 'sied'"),
        (CLEAN.replace("10.5", "ten"), "line 2, column x1"),
        (CLEAN.replace("10.5", '"1,050"'), "thousands"),
        (CLEAN.replace(",", ";").replace("10.5", "10,5").replace("70", "1.070"), "thousands"),
        (CLEAN.replace("10.5", ""), "has no box"),
        (CLEAN.replace("10.5", "90"), "negative size"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("a.jpg", "é.jpg").encode("cp1252"), "UTF-8"),
        ("name,age\n", "columns photo, role"),
        (PAPER + 'a.jpg,"[1,2,3]"\n', "expected a box"),
    ],
)
def test_a_bad_sheet_names_the_file_and_cause(tmp_path, content, cause):
    with pytest.raises(MainCharacterError, match=rf"labels\.csv: .*{cause}"):
        read(tmp_path, content)


def test_the_papers_csv(tmp_path):
    labels = read(
        tmp_path, PAPER + 'a.jpg,"[1, 2.5, 3, 4]"\na.jpg,"[[5,6,7,8],[9,9,11,11]]"\nb.jpg,[]\n'
    )
    assert [box[2:] for box in boxes(labels)] == [(1, 2.5, 3, 4), (5, 6, 7, 8), (9, 9, 11, 11)]
    assert labels.reviews["photo"].to_list() == ["a.jpg"]


def test_coco_leaves_out_photos_without_people(tmp_path):
    coco = {
        "categories": [{"id": 1, "name": "Main character"}, {"id": 2, "name": "dog"}],
        "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b.jpg"}],
        "annotations": [
            {"image_id": n, "category_id": n, "bbox": [10.5, 20, 19.5, 20]} for n in (1, 2)
        ],
    }
    labels = read(tmp_path, coco, "ann.JSON")
    assert boxes(labels) == PEOPLE[:1]
    assert labels.annotators == ["ann"] and labels.left_out["unlabelled photos"] == 1


def annotation(user, *labels, **extra):
    value = {"x": 10, "y": 10, "width": 10, "height": 20}
    size = {"original_width": 200, "original_height": 100}
    result = [
        {"type": "rectanglelabels", "value": {**value, "rectanglelabels": [label]}, **size}
        for label in labels
    ]
    return {"completed_by": user, "lead_time": 2.0, "result": result, **extra}


def test_only_real_judgements_count(tmp_path):
    annotations = [
        annotation(1, "side", updated_at="2026-02"),
        annotation(1, "main", updated_at="2026-01"),
        annotation(2, "main", was_cancelled=True),
        annotation(3, "main", lead_time=None),
        annotation(4),
    ]
    labels = read(
        tmp_path,
        [{"data": {"image": "/data/upload/1/0a1b2c3d-a.jpg"}, "annotations": annotations}],
        "e.json",
    )
    assert sorted(labels.annotators) == ["1", "4"]
    assert boxes(labels) == [("a.jpg", "side", 20, 10, 40, 30)]
    assert labels.left_out == {"skipped annotations": 1, "annotations that nobody reviewed": 1}
    write_labels(labels, tmp_path / "again.csv")
    again = read_labels(tmp_path / "again.csv")
    assert boxes(again) == boxes(labels) and again.reviews.equals(labels.reviews)


def test_real_exports(data):
    folder = data / "label-studio-exports"
    with pytest.raises(MainCharacterError, match=r"got .*parasites.*--main-label"):
        read_labels(folder / "sdk_yolo_data.json")
    assert sorted(read_labels(folder / "sdk_yolo_data.json", "parasites").annotators) == ["1", "2"]
    rotated = read_labels(folder / "sdk_yolo_data_obb.json", "Butterfly").people
    assert (
        rotated.height > 20
        and rotated.select(((pl.col("x1") + pl.col("x2")) / 2).is_between(0, 1100).all()).item()
    )


def test_a_rectangle_turns_clockwise_about_its_corner():
    value = {"x": 50, "y": 10, "width": 10, "height": 10, "rotation": 90}
    assert region_box(value, 200, 100) == pytest.approx((90, 10, 100, 30))


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("/data/local-files/?d=set/a%20b.jpg", "set/a b.jpg"),
        ("https://example.org/x/a.jpg?key=1", "/x/a.jpg"),
        ("s3://bucket/a.jpg", "s3://bucket/a.jpg"),
    ],
)
def test_the_photo_of_a_task(reference, name):
    assert photo_name({"data": {"picture": reference, "note": "hello"}}) == name


def test_joining_names():
    known = ["a/x.jpg", "b/x.jpg", "b/My photo (1).JPG", "z.jpg"]
    joined = join_names(
        ["a/x.jpg", "C:\\study\\b\\x.jpg", "My_photo_1.jpg", "/deep/z.jpg", "c/x.jpg"], known
    )
    assert joined == {
        "C:\\study\\b\\x.jpg": known[1],
        "My_photo_1.jpg": known[2],
        "/deep/z.jpg": "z.jpg",
    }
    with pytest.raises(MainCharacterError, match=r"could be a/x\.jpg or b/x\.jpg"):
        join_names(["x.jpg"], known)
    with pytest.raises(MainCharacterError, match=r"both a/z\.jpg and b/z\.jpg"):
        join_names(["a/z.jpg", "b/z.jpg"], known)


KEYS = [
    "images",
    "annotations",
    "categories",
    "id",
    "name",
    "image_id",
    "category_id",
    "bbox",
    "file_name",
    "data",
    "image",
    "result",
    "type",
    "value",
]
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["main", "a.jpg", "rectanglelabels"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=6)
    ),
)


@given(
    JSON.map(json.dumps).map(lambda text: (text, "f.json"))
    | st.text(',;"\n0a.', max_size=30).map(lambda text: (CLEAN + text, "f.csv"))
)
def test_any_file_gives_labels_or_a_message(tmp_path, file):
    try:
        assert read(tmp_path, *file).people["role"].is_in(["main", "side"]).all()
    except MainCharacterError as error:
        assert file[1] in str(error)


def test_boxes_from_0_to_1_need_their_frame(tmp_path):
    with pytest.raises(MainCharacterError, match="run from 0 to 1"):
        read(tmp_path, "photo,role,x1,y1,x2,y2\na.jpg,main,0.1,0.2,0.3,0.4\n")
    framed = read(tmp_path, "photo,role,x1,y1,x2,y2,width,height\na.jpg,main,0.1,0.2,0.3,0.4,1,1\n")
    assert framed.people.height == 1


def test_coco_with_numbers_as_text(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": ["10", "20", "30", "40"], "iscrowd": "0"}
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "clear": "false"}],
        "categories": [{"id": 1, "name": "main"}],
        "annotations": [box | {"votes": ["1", "0"]}],
    }
    labels = read(tmp_path, content, "labels.json")
    assert labels.people.select("x2", "votes", "voters").rows() == [(40, 1, 2)]
    assert labels.reviews["clear"].to_list() == [False]
