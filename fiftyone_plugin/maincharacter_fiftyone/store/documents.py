"""A people table as the documents of FiftyOne's labels. Building its objects is far slower."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from maincharacter.base import boxes
from maincharacter.cues import Cues
from maincharacter.cues.anatomy import seen_points
from maincharacter.methods.explain import REASON, explain
from maincharacter.table.columns import is_detected, shown, user_columns, with_absent
from maincharacter.table.corrections import is_set
from maincharacter.table.framing import FACE, person_boxes, shares_of_picture
from maincharacter_fiftyone.store import frames
from maincharacter_fiftyone.store.collection import Document
from maincharacter_fiftyone.store.fields import SCORE, Fields, attributes

ByPhoto = dict[str, list[Document]]


def label_values(
    people: pl.DataFrame,
    orientations: Mapping[str, int],
    box: str = FACE,
    variables: Sequence[str] = (),
    numbers: Sequence[str] = (),
) -> pl.DataFrame:
    """A row for each shown person: the `photo`, and a column for each part of their label."""
    rows = with_absent(shown(people), [REASON])
    ours = set(rows.columns) - set(user_columns(rows))
    face = person_boxes(rows, FACE)
    # A box that a person drew is shown as they drew it.
    is_drawn = rows.select(is_set("box")).to_numpy()
    bounding_boxes = frames.to_bounding_boxes(
        face if box == FACE else np.where(is_drawn, face, person_boxes(rows, box)),
        rows.select("width", "height").to_numpy(),
        rows["photo"].replace_strict(dict(orientations), default=frames.UPRIGHT).to_numpy(),
    )
    place = shares_of_picture(rows, face)
    return rows.select(
        "photo",
        *(name for name in attributes() if name in ours),
        pl.selectors.by_name(variables, require_all=False).cast(pl.String),
        pl.selectors.by_name(numbers, require_all=False).cast(pl.Float64, strict=False),
        _cls=pl.lit("Detection"),
        label="role",
        bounding_box=pl.Series(bounding_boxes),
        confidence="score",
        **{SCORE: "score"},
        detector_confidence="confidence",
        explanation=_explanations(rows),
        face_height=boxes.extent(place)[:, 1].round(4),
        face_x=boxes.centre(place)[:, 0].round(4),
        face_y=boxes.centre(place)[:, 1].round(4),
    )


def detections(values: pl.DataFrame) -> ByPhoto:
    """The labels of each photo of `label_values`, without ids. Empty values are left out."""
    labels = values.to_dicts()
    for column in values:
        for row in column.is_null().arg_true().to_list():
            del labels[row][column.name]
    found: ByPhoto = defaultdict(list)
    for label in labels:
        found[label.pop("photo")].append(label)
    return found


def watched(label: Document, fields: Fields) -> Document:
    """The parts of a label that `Fields.is_edited` compares."""
    return {name: label[name] for name in fields.watched if label.get(name) is not None}


def digest(values: Any) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _explanations(rows: pl.DataFrame) -> pl.Series:
    is_plain = pl.col(REASON).is_not_null() & pl.col("role").eq_missing(pl.col("model_role"))
    others = rows.select(~is_plain).to_series().arg_true()
    if others.is_empty():
        return rows[REASON]
    return rows[REASON].clone().scatter(others, list(map(explain, rows[others].to_dicts())))


def keypoints(people: pl.DataFrame, orientations: Mapping[str, int]) -> ByPhoto:
    """The shown people's skeletons. NaN is FiftyOne's mark for an unseen point."""
    rows = shown(people).filter(is_detected(people))
    found: ByPhoto = defaultdict(list)
    if not rows.height:
        return found
    cues = Cues(rows)
    turns = [orientations[photo] for photo in rows["photo"]]
    points = frames.to_points(cues.people.keypoints[..., :2], cues.size, turns)
    points[~seen_points(cues.people)] = np.nan
    for (photo, person, role), seen, confidence in zip(
        rows.select("photo", "person", "role").rows(),
        points.tolist(),
        cues.people.keypoints[..., 2].tolist(),
        strict=True,
    ):
        skeleton = {"label": role, "points": seen, "confidence": confidence, "person": person}
        found[photo].append({"_cls": "Keypoint", **skeleton})
    return found
