"""The one place that knows results of format 1, whose record lay inside the `Detections`."""

import threading
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from bson import ObjectId

from maincharacter.base.columns import CORNERS, NOBODY, OK, WEAK, schema
from maincharacter.base.matching import Figures, match
from maincharacter.cues import Cues
from maincharacter.methods import get_method
from maincharacter.methods.profile import Profile
from maincharacter.table.columns import codebook, first_of
from maincharacter.table.corrections import settled
from maincharacter.table.scoring import rescore
from maincharacter.table.upgrades.coding import coding_of_version_1
from maincharacter_fiftyone.store import documents, frames, looks, record, views
from maincharacter_fiftyone.store.collection import PHOTOS_PER_WRITE, Document, Photos
from maincharacter_fiftyone.store.fields import OWNER, Fields, attributes

_upgrading = threading.Lock()  # the App sends several requests at once
_WRITTEN = ("label", "score", "bounding_box", "contact", "angle", "distance", "place")


def upgrade(dataset: Any, fields: Fields) -> None:
    """Give each such photo today's record. Its labels stay as they are, edits included."""
    with _upgrading:
        _upgrade(dataset, fields)


def _upgrade(dataset: Any, fields: Fields) -> None:
    old = f"{fields.label}.{OWNER}"
    if not (photos := Photos(dataset).matching({f"{old}.format": 1})).ids:
        return
    labels = photos.aggregate({"$group": {"_id": f"${old}.profile"}})
    fields.declare(dataset, *{Profile.from_label(found["_id"]).method for found in labels})
    looks.set_up(dataset, fields)
    views.renew_nobody(dataset, fields)
    read = {"labels": f"${fields.label}", "certainty": f"${fields['certainty']}"}
    for part in photos.chunks(PHOTOS_PER_WRITE):
        part.update(read, lambda found: _upgraded(found, fields))


def _upgraded(samples: list[Document], fields: Fields) -> dict[ObjectId, Document]:
    alike: dict[tuple[str, str], dict[str, Document]] = defaultdict(dict)
    for sample in samples:
        if stored := sample["labels"].pop(OWNER, None):
            alike[stored["columns"], stored["profile"]][str(sample["_id"])] = sample | stored
    changed = {}
    for (header, profile), photos in alike.items():
        rows = {name: photo["cues"].count("\n") + 1 for name, photo in photos.items()}
        texts = [photo["cues"] for photo in photos.values()]
        cues = record.parse(rows, texts, header, schema(codebook()))
        cues = cues.with_columns(error=pl.lit(None, pl.String))
        written = {name: _written(photo, cues, name) for name, photo in photos.items()}
        records = record.pack(_table(cues, photos, written, profile))
        for name, photo in photos.items():
            stored = records[name] | {
                "orientation": photo["orientation"],
                "written": [documents.watched(label, fields) for label in written[name]],
            }
            if "written_keypoints" in photo:
                stored["skeletons"] = documents.digest(photo["written_keypoints"])
            changed[photo["_id"]] = {fields.label: photo["labels"], fields.record: stored}
    return changed


def _written(photo: Document, cues: pl.DataFrame, name: str) -> list[Document]:
    """The labels as they were written. The record listed them without their numbers."""
    written = [dict(zip(_WRITTEN, values, strict=True)) for values in photo["written_detections"]]
    present = photo["labels"].get("detections") or []
    people = [label.get("person") for label in present]
    if [(x["score"], x["bounding_box"]) for x in written] != [
        (label.get("confidence"), label.get("bounding_box")) for label in present
    ]:
        rows = cues.filter(photo=name).with_columns(photo_number=0)
        boxes = _corners(photo, written)
        found = Figures(np.zeros(len(boxes), np.int64), boxes, boxes * np.nan)
        partner = match(Figures.of(rows), found, rows["confidence"].to_numpy() * 0.01).tolist()
        people = [
            rows["person"][partner.index(i)] if i in partner else None for i in range(len(boxes))
        ]
    details = {label.get("person"): label for label in reversed(present)}
    expression = (
        dict(cues.filter(photo=name)["person", "expression"].rows()) if "expression" in cues else {}
    )
    return [
        details.get(person, {}) | label | {"person": person, "expression": expression.get(person)}
        for person, label in zip(people, written, strict=True)
        if person is not None
    ]


def _corners(photo: Document, labels: list[Document]) -> Any:
    boxes, size = [label["bounding_box"] for label in labels], (photo["width"], photo["height"])
    return frames.to_corners(boxes, size, photo["orientation"]).round(2)


def _table(
    cues: pl.DataFrame, photos: dict[str, Document], written: dict[str, list[Document]], label: str
) -> pl.DataFrame:
    """The table as that release gave it, which the core then upgrades."""
    profile = Profile.from_label(label)
    names = ["photo", "person", "role", "score", *CORNERS, *_WRITTEN[3:]]
    names += [
        n
        for n in attributes(profile.method)
        if n in codebook() and n not in (*names, *cues.columns)
    ]
    names = [name for name in names if name not in ("model_role", "corrected")]
    rows = [
        found | {"photo": name, "role": found["label"]} | dict(zip(CORNERS, corners, strict=True))
        for name, labels in written.items()
        for found, corners in zip(labels, _corners(photos[name], labels).tolist(), strict=True)
    ]
    shown = pl.DataFrame(rows, {name: codebook()[name].dtype for name in names})
    table = cues.join(shown, ["photo", "person"], "left", maintain_order="left")
    table = table.with_columns(  # those who were not shown had no label to keep their values in
        pl.when(pl.col("role").is_null() & pl.col("person").is_not_null())
        .then(pl.lit(values))
        .otherwise(values.name)
        .alias(values.name)
        for values in coding_of_version_1(Cues(cues))
    )
    if profile.label == label:  # the method is unchanged, so its other columns can be had again
        again = rescore(cues, profile)
        details = [name for name in again.columns if name in get_method(profile.method).columns]
        table = table.drop(details, strict=False).join(
            again.select("photo", "person", *details),
            ["photo", "person"],
            "left",
            maintain_order="left",
        )
    is_person = pl.col("person").is_not_null()
    about = {
        part: pl.col("photo").replace_strict(
            {name: photo.get(part) for name, photo in photos.items()},
            return_dtype=codebook()[part].dtype,
        )
        for part in ("certainty", "version")
    }
    status = first_of({OK: pl.col("role").is_not_null(), WEAK: is_person}, NOBODY)
    return settled(
        table.with_columns(
            **about, status=status, method=pl.lit(profile.method), profile=pl.lit(label)
        )
    )
