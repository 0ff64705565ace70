"""A people table as the documents of FiftyOne's labels. Building its objects is far slower."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from maincharacter.base.columns import CORNERS
from maincharacter.cues import Cues
from maincharacter.cues.anatomy import seen_points
from maincharacter.methods.explain import PREFIX, explain
from maincharacter.table.columns import shown
from maincharacter_fiftyone.store import frames
from maincharacter_fiftyone.store.collection import Document
from maincharacter_fiftyone.store.fields import attributes

ByPhoto = dict[str, list[Document]]


def detections(people: pl.DataFrame, orientations: Mapping[str, int]) -> ByPhoto:
    """The shown people of each photo, without ids. Empty values are left out."""
    rows = shown(people).with_columns(
        label="role",
        confidence="score",
        detector_confidence="confidence",
        face_height=((pl.col("y2") - pl.col("y1")) / pl.col("height")).round(4),
    )
    boxes = frames.to_bounding_boxes(
        rows.select(CORNERS).to_numpy(),
        rows.select("width", "height").to_numpy(),
        [orientations[photo] for photo in rows["photo"]],
    )
    values = rows.select("label", "confidence", *(name for name in attributes() if name in rows))
    reasons = rows.select("person", pl.selectors.matches(f"^({PREFIX}.*|gate)$")).to_dicts()
    found: ByPhoto = defaultdict(list)
    for photo, box, row, why in zip(
        rows["photo"], boxes.tolist(), values.to_dicts(), reasons, strict=True
    ):
        row["explanation"] = explain(why) or None
        present = {name: value for name, value in row.items() if value is not None}
        found[photo].append({"_cls": "Detection", "bounding_box": box, **present})
    return found


def keypoints(people: pl.DataFrame, orientations: Mapping[str, int]) -> ByPhoto:
    """The shown people's skeletons. NaN is FiftyOne's mark for an unseen point."""
    rows = shown(people)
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
