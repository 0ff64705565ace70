import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from maincharacter.cues import expression
from maincharacter.cues.crops import crop
from maincharacter.cues.expression import EXPRESSIONS, aligned_faces, face_frames, group_affect
from maincharacter.detectors import Detections, load_detector
from maincharacter.detectors.base import Look
from maincharacter.photos.pixels import Photo
from sample_photos import shipped

FRONTAL = [(200, 218), (217, 200), (183, 200)]  # nose, left eye, right eye


def person(points, confidence=0.9):
    keypoints = np.zeros((1, 17, 3))
    keypoints[0, :3] = np.c_[points, np.full(3, confidence)]
    return Detections.from_poses(np.array([0.9]), keypoints, np.array([[100.0, 100, 300, 400]]))


def measure(image, detector):
    photo = Photo("photo", image)
    people = load_detector(detector).detect(photo)[:1]
    return {
        name: values[0]
        for name, values in expression.CUE_SET.measure(Look(photo, people), {}).items()
    }


def test_the_shipped_network_reaches_63_percent_on_the_test_sheets(data):
    counts = json.loads((data / "expressions" / "counts.json").read_text())
    right = []
    for label, name in enumerate(f"test-{name}.jpg" for name in EXPRESSIONS):
        sheet = np.asarray(Image.open(data / "expressions" / name).convert("L"))
        faces = sheet.reshape(-1, 48, 100, 48).swapaxes(1, 2).reshape(-1, 48, 48)[: counts[name]]
        for batch in np.array_split(faces, len(faces) // 64 + 1):
            right += list(expression.classify(batch).argmax(axis=1) == label)
    assert len(right) == 6561
    assert np.mean(right) >= 0.63


def test_the_shipped_network_is_under_5_mb():
    assert expression.MODEL.stat().st_size < 5e6


@pytest.mark.parametrize(
    ("detector", "tilt", "zoom"), [("yolo", 0, 1), ("yolo", 25, 1), ("yolo", 0, 6), ("face", 0, 1)]
)
def test_a_broad_smile_reads_as_happy(detector, tilt, zoom):
    found = measure(shipped("astronaut").rotate(tilt).resize((512 * zoom,) * 2), detector)
    assert (found["expression"], found["group_affect"]) == ("happy", "positive")
    assert sum(found[name] for name in expression.NAMES) == pytest.approx(1, abs=1e-4)
    assert found["intensity"] == pytest.approx(1 - found["expression_neutral"])


def test_a_small_face_has_no_expression():
    found = measure(shipped("astronaut").resize((80, 80)), "yolo")
    assert (found["expression"], found["group_affect"]) == ("", "")
    assert np.isnan(found["intensity"])


@pytest.mark.parametrize(
    ("people", "read"),
    [
        (person(FRONTAL), True),
        (person(FRONTAL, confidence=0.2), False),
        (person([(225, 218), *FRONTAL[1:]]), False),
        (person([FRONTAL[0], FRONTAL[2], FRONTAL[1]]), False),
        (person(np.array(FRONTAL) - [195, 0]), False),
        (person([(200, 200)] * 3), False),
        (person(np.array(FRONTAL) * 1e6), False),
    ],
    ids=[
        "frontal",
        "unseen",
        "profile",
        "from behind",
        "cut by the frame",
        "one point",
        "far outside",
    ],
)
def test_which_faces_are_read(people, read):
    assert bool(aligned_faces(Photo("photo", Image.new("RGB", (400, 400))), people)) == read


@given(st.floats(-3, 3), st.floats(0.8, 4), st.sampled_from([1, 4]))
def test_the_eyes_land_where_they_are_in_the_training_faces(tilt, zoom, resolution):
    turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    points = ((np.array(FRONTAL) - 200) @ turn * zoom + 300) * resolution
    image = Image.new("RGB", (600 * resolution,) * 2)
    for colour, eye in zip(("red", "lime"), points[1:], strict=True):
        reach = 4 * zoom * resolution
        image.paste(colour, tuple(np.r_[eye - reach, eye + reach].round().astype(int).tolist()))
    (middle,), (side,), (found_tilt,) = face_frames(person(points))
    face = crop(Photo("photo", image), middle, side, 48, found_tilt)
    for channel, expected in enumerate([(18.3, 32.7), (18.3, 15.3)]):
        weight = face[..., channel] / face[..., channel].sum()
        assert (np.indices((48, 48)) * weight).sum(axis=(1, 2)) + 0.5 == pytest.approx(
            expected, abs=0.5
        )


@pytest.mark.parametrize(
    ("faces", "expected"),
    [
        (["happy", "happy", "sad"], "positive"),
        (["angry", "sad", "fear", None], "negative"),
        (["angry", "sad", "happy"], "neutral"),
        (["neutral", "surprise", "surprise"], "neutral"),
        ([None], ""),
        ([], ""),
    ],
)
def test_group_affect(faces, expected):
    found = [np.eye(7)[EXPRESSIONS.index(name)] if name else np.full(7, np.nan) for name in faces]
    assert group_affect(np.reshape(found, (-1, 7))) == expected
