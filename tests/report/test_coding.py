import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maincharacter import rescore
from maincharacter.cues import Cues
from maincharacter.cues.base import KEYPOINT_NAMES
from maincharacter.cues.coding import VARIABLES, coding_variables
from maincharacter.detectors.base import KEYPOINTS

# A head 100 pixels wide, centred on x = 500. Keypoints are given by x; the others are unseen.
FACE = {"nose": 500, "left_eye": 520, "right_eye": 480, "left_ear": 550, "right_ear": 450}
FRONT = FACE | {"left_shoulder": 600, "right_shoulder": 400}
BEHIND = {"left_ear": 450, "right_ear": 550, "left_shoulder": 400, "right_shoulder": 600}


def code(points, kind="pose", confidence=0.9, **changes):
    row = dict.fromkeys(KEYPOINT_NAMES, np.nan) | {
        **{"photo": "a.jpg", "detector_kind": kind, "width": 1000.0, "height": 1000.0},
        **{"head_x1": 450.0, "head_x2": 550.0, "head_y1": 0.0, "head_y2": 100.0},
        "head_estimated": 0,
        **{f"{point}_x": float(x) for point, x in points.items()},
        **{f"{point}_c": confidence for point in points},
        **changes,
    }
    return coding_variables(Cues(pl.DataFrame([row]))).row(0, named=True)


@pytest.mark.parametrize(
    ("points", "contact", "angle"),
    [
        (FRONT, "facing", "frontal"),
        (FRONT | {"nose": 515}, "averted", "frontal"),
        (FRONT | {"left_shoulder": 560, "right_shoulder": 440}, "facing", "oblique"),
        ({"nose": 550, "left_shoulder": 510, "right_shoulder": 490}, "averted", "profile"),
        (BEHIND, "averted", "back"),
        (FACE, "facing", None),
        ({"left_knee": 520, "right_knee": 480}, None, None),
    ],
)
def test_contact_and_angle(points, contact, angle):
    found = code(points)
    assert (found["contact"], found["angle"]) == (contact, angle)


@pytest.mark.parametrize(
    ("points", "changes", "distance"),
    [
        (FRONT, {"height": 300}, "close"),
        (FRONT | {"left_hip": 550}, {"height": 300}, "medium"),
        (FRONT, {"height": 600}, "medium"),
        (FRONT | {"left_ankle": 550}, {"height": 600}, "long"),
        (FRONT, {"height": 2000}, "long"),
        ({"left_ear": 500}, {"head_estimated": 1}, None),
    ],
)
def test_distance(points, changes, distance):
    assert code(points, **changes)["distance"] == distance


@pytest.mark.parametrize(("width", "place"), [(2000, "left"), (1000, "centre"), (600, "right")])
def test_a_face_box_gives_only_the_place(width, place):
    assert code({}, "face", width=width) == dict.fromkeys(VARIABLES) | {"place": place}


def test_a_faint_keypoint_counts_only_from_a_detector_that_omits_unseen_ones():
    assert code(FRONT, "pose", confidence=0.3) == dict.fromkeys(VARIABLES)
    assert code(FRONT, "keypoints", confidence=0.3) == code(FRONT)


@given(st.dictionaries(st.sampled_from(KEYPOINTS), st.integers(300, 700)), st.integers(100, 1500))
def test_mirroring_and_scaling_change_nothing(points, height):
    def other_side(name):
        side, _, part = name.partition("_")
        return {"left": f"right_{part}", "right": f"left_{part}"}.get(side, name)

    found = code(points, height=height)
    assert code({other_side(name): 1000 - x for name, x in points.items()}, height=height) == found
    doubled = {"head_x1": 900, "head_x2": 1100, "head_y2": 200, "width": 2000, "height": 2 * height}
    assert code({name: 2 * x for name, x in points.items()}, **doubled) == found


def test_real_photos_are_coded_alike_by_every_method(people):
    lead = {row["photo"]: row for row in people.filter(role="main").iter_rows(named=True)}
    astronaut = lead["astronaut.jpg"]
    assert (astronaut["contact"], astronaut["place"]) == ("facing", "centre")
    assert (lead["cameraman.jpg"]["contact"], lead["admiral.jpg"]["distance"]) == (
        "averted",
        "close",
    )
    assert people.filter(status="nobody")["place"].count() == 0
    other = rescore(people.drop(*VARIABLES), method="largest")
    assert other.drop_nulls("person")[list(VARIABLES)].equals(
        people.drop_nulls("person")[list(VARIABLES)]
    )
