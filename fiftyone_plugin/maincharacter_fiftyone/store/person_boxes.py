"""Role and score on the boxes that a dataset already has around its people."""

from typing import Any

import fiftyone as fo
import numpy as np
import polars as pl
from bson import ObjectId

from maincharacter.base.matching import Figures, match
from maincharacter.errors import MainCharacterError
from maincharacter.table.columns import shown
from maincharacter_fiftyone.store import edits, frames
from maincharacter_fiftyone.store.collection import PHOTOS_PER_WRITE, Document, Photos
from maincharacter_fiftyone.store.fields import (
    DEFAULT_FIELD,
    OWNER,
    SCORE,
    Fields,
    add_lacking,
    label_fields,
)

UNMATCHED = "unmatched"
_PEOPLE = {"person", "people", "human", "pedestrian", "face", "head"}


def attribute_names(fields: Fields) -> tuple[str, str]:
    prefix = "" if fields.label == DEFAULT_FIELD else f"{fields.label}_"
    return f"{prefix}role", prefix + SCORE


def claim(dataset: Any, fields: Fields, name: str) -> None:
    """Declare the two attributes on the field `name`, unless the user has their own there."""
    if name not in label_fields(dataset):
        raise MainCharacterError(f"{dataset.name} has no Detections field {name!r} of your own")
    if dataset.get_field(name).read_only:
        raise MainCharacterError(f"the field {name} is read-only")
    paths = [f"{name}.detections.{attribute}" for attribute in attribute_names(fields)]
    mark = {OWNER: fields.label}
    for path in paths:
        declared = dataset.get_field(path)
        if declared.info != mark if declared else Photos(dataset).has({path: {"$exists": True}}):
            raise MainCharacterError(
                f"{path} exists, and maincharacter did not write it. Choose another label field, "
                "whose name the attributes then begin with."
            )
    kinds = (fo.StringField, fo.FloatField)
    add_lacking(dataset, {path: kind(info=mark) for path, kind in zip(paths, kinds, strict=True)})


def mark(photos: Photos, fields: Fields, name: str, quietly: bool = False) -> list[tuple[str, str]]:
    """Write the attributes, and give the file and id of each box that is nobody of ours.

    If the field has a label such as `person`, its other boxes are left alone.
    """
    if not photos.has(fields.has_cues) or not photos.dataset.has_sample_field(name):
        return []
    words = photos.dataset.distinct(f"{name}.detections.label")
    wanted = {word for word in words if word.strip().casefold() in _PEOPLE} or {*words, None}
    names, unmatched = attribute_names(fields), {}

    def changes(found: list[Document]) -> dict[ObjectId, Document]:
        boxes = [
            (number, index, label)
            for number, sample in enumerate(found)
            for index, label in enumerate((sample.get(name) or {}).get("detections") or ())
            if label.get("label") in wanted and len(label.get("bounding_box") or ()) == 4
        ]
        changed: dict[ObjectId, Document] = {}
        for (number, index, label), values in zip(boxes, _roles(found, boxes, fields), strict=True):
            sample, key = found[number], str(label["_id"])
            unmatched[key] = sample["filepath"] if values[0] == UNMATCHED else None
            for attribute, value in zip(names, values, strict=True):
                if label.get(attribute) != value:
                    path = f"{name}.detections.{index}.{attribute}"
                    changed.setdefault(sample["_id"], {})[path] = value
        return changed

    parts = ("_id", "label", "bounding_box", *names)
    read = {f"{name}.detections.{part}": True for part in parts} | {"filepath": True}
    for part in photos.matching(fields.has_cues).chunks(PHOTOS_PER_WRITE):
        part.update(read | edits.projection(fields), changes, quietly=quietly)
    return [(file, key) for key, file in unmatched.items() if file]


def _roles(
    samples: list[Document], boxes: list[tuple[int, int, Document]], fields: Fields
) -> list[tuple[str, float | None]]:
    if not boxes:
        return []
    table = edits.rows(samples, fields)
    numbers = {str(sample["_id"]): number for number, sample in enumerate(samples)}
    table = table.with_columns(photo_number=pl.col("photo").replace_strict(numbers))
    sizes = table.unique("photo").sort("photo_number").select("width", "height").to_numpy()
    of_photo = np.array([number for number, _, _ in boxes])
    turns = [edits.record_of(samples[number])["orientation"] for number in of_photo]
    theirs = frames.to_corners(
        [label["bounding_box"] for *_, label in boxes], sizes[of_photo], turns
    )
    people = shown(table)
    partner = match(Figures.of(people), Figures(of_photo, theirs, theirs * np.nan))
    found = dict(zip(partner.tolist(), people.select("role", "score").rows(), strict=True))
    return [found.get(index, (UNMATCHED, None)) for index in range(len(boxes))]
