"""A few DINOv2 features of the three most intense faces, for the `affect` method."""

from functools import cache

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Ints
from maincharacter.base.columns import number
from maincharacter.cues.anatomy import head_rectangle
from maincharacter.cues.base import CueSet, Parameters, Values, split_columns
from maincharacter.cues.crops import crop
from maincharacter.cues.expression import group_rows, intensity, probabilities
from maincharacter.detectors.base import Detections, Look
from maincharacter.models import DATA_FOLDER
from maincharacter.models.dino import load, look_at
from maincharacter.photos.pixels import Photo

PROJECTION = DATA_FOLDER / "embedding.npy"
NAMES = [f"embedding_{index}" for index in range(1, 17)]
SHORTLIST = 3
_CROP_SIZE, _CROP_HEADS = 112, 2


def shortlist(photo: Photo, people: Detections) -> Ints:
    """The rows of the group's most intense faces. Unread ones follow, the largest first.

    A person alone needs no comparing, and gives no rows.
    """
    rows = group_rows(photo, people)
    if len(rows) < 2:
        return rows[:0]
    intense = np.nan_to_num(intensity(probabilities(photo, people[rows])), nan=-1)
    area = boxes.area(head_rectangle(people[rows], photo.size)[0])
    return rows[np.lexsort((-area, -intense))[:SHORTLIST]]


def head_features(photo: Photo, people: Detections) -> Floats:
    """`(n, 384)`: the class token of each head with its hair and shoulders."""
    heads = head_rectangle(people, photo.size)[0]
    sides = _CROP_HEADS * boxes.extent(heads).max(axis=1)
    frames = zip(boxes.centre(heads), sides, strict=True)
    return np.array([look_at(crop(photo, *frame, _CROP_SIZE))[0][0] for frame in frames])


def project(features: Floats, projection: Floats) -> Floats:
    """`projection` is `(385, 16)`; its last row is the offset."""
    return features @ projection[:-1] + projection[-1]


@cache
def _projection() -> Floats:
    return np.load(PROJECTION, allow_pickle=False)


def _measure(look: Look, _: Parameters) -> Values:
    photo, people = look.photo, look.people
    found = np.full((len(people), len(NAMES)), np.nan)
    if len(rows := shortlist(photo, people)):
        found[rows] = project(head_features(photo, people[rows]), _projection())
    return split_columns(NAMES, found)


CUE_SET = CueSet(
    "embedding",
    {
        name: number(f"Principal component {index} of the head's DINOv2 features, if top three", 2)
        for index, name in enumerate(NAMES, 1)
    },
    _measure,
    costly=True,
    how=lambda _: "dinov2-small",
    prepare=load,
)
