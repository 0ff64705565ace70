"""Apparent facial expression, by a capsule network. It is how a face looks, not a feeling."""

from functools import cache
from typing import Any

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Bools, Floats, Groups, Ints, Pixels, ratio
from maincharacter.base.columns import number, text
from maincharacter.cues.anatomy import heads_in_photo, seen_points
from maincharacter.cues.base import CueSet, Parameters, Values, split_columns
from maincharacter.cues.crops import crop, view_scale
from maincharacter.cues.repeats import Repeats
from maincharacter.detectors.base import (
    LEFT_EYE,
    NOSE,
    RIGHT_EYE,
    SURE_FACE,
    SURE_POSE,
    Detections,
    Look,
)
from maincharacter.models import DATA_FOLDER
from maincharacter.models.runtime import open_session
from maincharacter.photos.pixels import Photo

MODEL = DATA_FOLDER / "expression.onnx"
EXPRESSIONS = ("angry", "disgust", "fear", "happy", "neutral", "sad", "surprise")
NAMES = [f"expression_{name}" for name in EXPRESSIONS]
AFFECTS = ("positive", "neutral", "negative")
# The mean probability that each needs. Negative needs more, since lowered faces read as sad.
_SHARES = {"positive": (("happy",), 0.5), "negative": (("angry", "disgust", "fear", "sad"), 0.8)}
FACE_SIZE = 48
MIN_FACE_PIXELS = 24
_MAX_TURN = 0.5  # the nose's offset from the middle, in eye distances: beyond an eye is profile
# Where the detectors find things on FER2013's training faces, as shares of the picture's side.
_EYE_DISTANCE, _EYES_ABOVE_MIDDLE, _FACE_BOX = 17.4 / 48, 5.7 / 48, 41.7 / 48
_NOSE_DEPTH = 0.5  # how far the nose stands out, in eye distances
_GREY = np.array([0.299, 0.587, 0.114], np.float32)


def in_group(people: Detections, repeats: Repeats) -> Bools:
    """The people who make up a group: once each, and confident by the default cuts."""
    has_face, has_body = ~np.isnan(people.face[:, 0]), ~np.isnan(people.body[:, 0])
    cuts = SURE_FACE, SURE_POSE
    confident = people.confidence >= np.select([has_face, has_body], cuts, 0.0)
    return confident & repeats.best(people.confidence)


def group_rows(photo: Photo, people: Detections) -> Ints:
    """The rows of one photo's group."""
    heads = heads_in_photo(people, photo.width, photo.height)[0]
    return np.flatnonzero(in_group(people, Repeats(heads, Groups(np.array([len(people)])))))


def face_frames(people: Detections) -> tuple[Floats, Floats, Floats]:
    """The middle, side and tilt of the square that frames each face as in FER2013.

    The side is 0 for a face that is turned away.
    """
    nose, left, right = (people.keypoints[:, point, :2] for point in (NOSE, LEFT_EYE, RIGHT_EYE))
    between, distance = (left + right) / 2, np.hypot(*(left - right).T)
    along = ratio(left - right, distance[:, None])
    down = along[:, ::-1] * [-1, 1]
    offset, drop = (((nose - between) * axis).sum(axis=1) for axis in (along, down))
    seen = seen_points(people)[:, [NOSE, LEFT_EYE, RIGHT_EYE]].all(axis=1)
    facing = seen & (drop > 0) & (np.abs(offset) <= _MAX_TURN * distance)
    # Turning the head narrows the eyes by a cosine and moves the nose by a sine.
    side = np.where(facing, np.hypot(distance, offset / _NOSE_DEPTH) / _EYE_DISTANCE, 0.0)
    middle = between + down * (side * _EYES_ABOVE_MIDDLE)[:, None]
    boxed = ~np.isnan(people.face[:, 0])
    return (
        np.where(boxed[:, None], boxes.centre(people.face), middle),
        np.where(boxed, np.sqrt(boxes.area(people.face)) / _FACE_BOX, side),
        np.arctan2(along[:, 1], along[:, 0]),
    )


def aligned_faces(photo: Photo, people: Detections) -> dict[int, Pixels]:
    """By row, the faces that are large enough, turned to the camera and within the photo."""
    middle, side, tilt = face_frames(people)
    margin = np.minimum(middle, photo.size - middle).min(axis=1)
    readable = (side * view_scale(photo) >= MIN_FACE_PIXELS) & (margin >= side / 4)
    return {
        row: crop(photo, middle[row], side[row], FACE_SIZE, tilt[row])
        for row in np.flatnonzero(readable).tolist()
    }


def classify(faces: Floats) -> Floats:
    """`(n, 7)` probabilities of `(n, 48, 48)` grey faces, from 0 to 255."""
    return _network().run(None, {"faces": faces[:, None].astype(np.float32)})[0]


def probabilities(photo: Photo, people: Detections) -> Floats:
    """`(n, 7)`; NaN for a face that cannot be read."""
    found = np.full((len(people), len(EXPRESSIONS)), np.nan)
    if faces := aligned_faces(photo, people):
        found[list(faces)] = classify(np.stack(list(faces.values())) @ _GREY)
    return found


def intensity(found: Floats) -> Floats:
    return 1 - found[:, EXPRESSIONS.index("neutral")]


def group_affect(found: Floats) -> str:
    """Of `(n, 7)` faces: neutral unless they clearly look otherwise; empty if none was read."""
    read = found[~np.isnan(found[:, 0])]
    if not len(read):
        return ""
    for affect, (names, share) in _SHARES.items():
        if read.mean(axis=0) @ np.isin(EXPRESSIONS, names) > share:
            return affect
    return "neutral"


@cache
def _network() -> Any:
    return open_session(MODEL)


def _measure(look: Look, _: Parameters) -> Values:
    photo, people = look.photo, look.people
    found = probabilities(photo, people)
    likeliest = np.where(np.isnan(found[:, 0]), "", np.take(EXPRESSIONS, found.argmax(axis=1)))
    affect = group_affect(found[group_rows(photo, people)])
    return {
        "expression": likeliest,
        **split_columns(NAMES, found),
        "intensity": intensity(found),
        "group_affect": np.full(len(people), affect, object),
    }


CUE_SET = CueSet(
    "expression",
    {
        "expression": text(
            f"The likeliest apparent expression, not a feeling: {', '.join(EXPRESSIONS)}; "
            "empty for a face that is too small or turned away"
        ),
        **{
            column: number(f"Probability that the apparent expression is {name}", 3)
            for column, name in zip(NAMES, EXPRESSIONS, strict=True)
        },
        "intensity": number("One less the probability that the apparent expression is neutral", 3),
        "group_affect": text(
            "The photo's apparent group affect: positive, neutral or negative; "
            "empty if no face could be read"
        ),
    },
    _measure,
    costly=True,
    how=lambda _: "capsules",
    prepare=_network,
)
