"""From samples back to the core's tables. Photos are named by their sample ids."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import fiftyone as fo
import numpy as np
import polars as pl

from maincharacter.base.columns import CORNERS, UNREADABLE, box_names
from maincharacter.errors import MainCharacterError
from maincharacter.labels import Labels
from maincharacter.labels.base import PEOPLE, require_roles, role_of
from maincharacter.methods.profile import Profile
from maincharacter.photos.finding import common_folder
from maincharacter.table import codebook
from maincharacter.table.scoring import rescore
from maincharacter_fiftyone.store import frames, record
from maincharacter_fiftyone.store.collection import Document, Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields

MATCHED_ON = (*box_names("head"), *box_names("body"))
_ABOUT_PHOTO = ("width", "height", "content_hash")
_OTHER_MODEL = (
    "The App shows the roles of {}, from another release. These are by {}, and may differ until "
    "you rescore."
)


def people_table(samples: Samples, label_field: str = DEFAULT_FIELD) -> pl.DataFrame:
    """The table that `maincharacter detect` writes, from the stored cues, with a `sample_id`.

    It has the method's roles, without anyone's edits. Unprocessed samples are left out.
    """
    photos = Photos.of(samples)
    fields = Fields.of(photos.dataset, label_field)
    by_profile: dict[str, list[tuple[str, Document]]] = defaultdict(list)
    for found in photos.find({"record": f"${fields.record}"}, fields.has_cues):
        by_profile[found["record"]["profile"]].append((str(found["_id"]), found["record"]))
    if not by_profile:
        raise MainCharacterError(f"none of these samples has results in {label_field}")
    tables = []
    for label, records in by_profile.items():
        if (profile := Profile.from_label(label)).label != label:
            logging.getLogger(__name__).warning(_OTHER_MODEL.format(label, profile.label))
        tables.append(rescore(record.unpack(records), profile))
    failures = photos.find({"error": f"${fields['error']}"}, {fields["status"]: UNREADABLE})
    failed = [(str(found["_id"]), UNREADABLE, found.get("error")) for found in failures]
    columns = dict.fromkeys(("photo", "status", "error"), pl.String)
    table = pl.concat([*tables, pl.DataFrame(failed, columns, orient="row")], how="diagonal")
    return table.sort("photo", maintain_order=True).with_columns(
        pl.col("photo").replace_strict(photo_names(photos)), sample_id="photo"
    )


def photo_names(photos: Photos) -> dict[str, str]:
    """Each sample's path below the deepest common folder; with its id, if two share a file."""
    paths = {str(found["_id"]): Path(found["filepath"]) for found in photos.find({"filepath": 1})}
    root, uses = common_folder(list({p.parent for p in paths.values()})), Counter(paths.values())
    return {
        sample: path.relative_to(root).as_posix() + (f" ({sample})" if uses[path] > 1 else "")
        for sample, path in paths.items()
    }


def displayed_people(photos: Photos, fields: Fields) -> pl.DataFrame:
    """What evaluation reads, from the labels as they stand. `label_id` is the detection's id."""
    copied = ("confidence", "person", "gate", "all_gated")
    rows, records = [], []
    projection = {f"{fields.detections}.{name}": True for name in (*_DRAWN, *copied)}
    for found in photos.find(projection | {fields.record: True}, fields.has_cues):
        photo, labels = str(found["_id"]), found[fields.label]
        records.append((photo, stored := labels[record.KEY]))
        for label in labels.get("detections") or []:
            row = _drawn(label, stored["orientation"], None) | {"photo": photo}
            rows.append(row | {name: label.get(name) for name in copied})
    if not records:
        raise MainCharacterError(f"no labelled sample has results in {fields.label}")
    cues = record.unpack(records, ("person", *_ABOUT_PHOTO, *MATCHED_ON))
    people = _with_corners(
        rows, {name: codebook()[name].dtype for name in copied if name in codebook()}
    )
    return (
        cues.select("photo", *_ABOUT_PHOTO)
        .unique("photo", maintain_order=True)
        .join(people, on="photo", how="left", maintain_order="left_right")
        .join(
            cues.select("photo", "person", *MATCHED_ON),
            ["photo", "person"],
            "left",
            maintain_order="left",
        )
        .rename({"confidence": "score", "id": "label_id"})
        .with_columns(
            (pl.col("x1", "x2") * pl.col("width")).round(2),
            (pl.col("y1", "y2") * pl.col("height")).round(2),
            person=pl.int_range(pl.len()),  # a box that a person drew has no number of its own
        )
    )


def read_label_fields(
    photos: Photos, names: Sequence[str], main_label: str | None = None
) -> Labels:
    """Each `Detections` field as one annotator. None means unreviewed, and an empty list nobody.

    A field's `clear` and `route` attributes, and a box's `votes` and `voters`, are read too.
    """
    known = photos.dataset.get_field_schema(embedded_doc_type=fo.Detections)
    reviews, rows = [], []
    for name in dict.fromkeys(names):
        if name not in known:
            raise MainCharacterError(f"{photos.dataset.name} has no Detections field {name!r}")
        read = ["clear", "route", *(f"detections.{n}" for n in (*_DRAWN, "votes", "voters"))]
        projection = {f"{name}.{part}": True for part in read} | {"filepath": True}
        words = set()
        for found in photos.find(projection, {name: {"$ne": None}}):
            labels, key = found[name], {"photo": str(found["_id"]), "annotator": name}
            clear, route = labels.get("clear"), labels.get("route")
            reviews.append(
                key | {"width": 1, "height": 1, "clear": _if(bool, clear), "route": _if(str, route)}
            )
            orientation = frames.ignored_orientation(found["filepath"])
            for label in labels.get("detections") or []:
                words.add(label.get("label") or "")
                votes = {n: _if(int, label.get(n)) for n in ("votes", "voters")}
                rows.append(key | votes | _drawn(label, orientation, main_label))
        try:
            require_roles(words, main_label)
        except MainCharacterError as error:
            raise MainCharacterError(
                f"{name}: {error}".replace("--main-label", "main_label")
            ) from error
    if not reviews:
        raise MainCharacterError(f"none of these samples has labels in {' or '.join(names)}")
    return Labels.of(
        reviews, _with_corners(rows, {n: PEOPLE[n] for n in ("annotator", "votes", "voters")})
    )


_DRAWN = ("_id", "label", "bounding_box")


def _drawn(label: Document, orientation: int, main_label: str | None) -> Document:
    box = label.get("bounding_box") or ()
    return {
        "id": str(label["_id"]),
        "role": role_of(label.get("label") or "", main_label),
        "box": box if len(box) == 4 else [np.nan] * 4,
        "orientation": orientation,
    }


def _with_corners(rows: Iterable[Document], others: Document) -> pl.DataFrame:
    """The main and side characters among `rows`, with corners as shares of the upright photo."""
    people = [row for row in rows if row["role"]]
    corners = frames.to_corners(
        [row.pop("box") for row in people], (1, 1), [row["orientation"] for row in people]
    )
    table = pl.DataFrame(people, dict.fromkeys(("photo", "id", "role"), pl.String) | others)
    return table.with_columns(**dict(zip(CORNERS, corners.T, strict=True)))


def _if(kind: type, value: object) -> object:
    return value if isinstance(value, kind) else None
