"""Corrections with one click, and people's label files and codebook brought into a dataset."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import fiftyone as fo
import polars as pl
from bson import ObjectId

from maincharacter.base.columns import CORNERS
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.outcomes import photos_of
from maincharacter.evaluation.units import align
from maincharacter.labels import Labels, read_labels
from maincharacter.labels.base import CODE
from maincharacter.labels.variables import Codebook, read_codebook
from maincharacter.table.corrections import settled
from maincharacter.table.framing import FACE
from maincharacter_fiftyone.store import frames, looks, person_boxes, views
from maincharacter_fiftyone.store.collection import Document, Photos, Samples
from maincharacter_fiftyone.store.fields import (
    DEFAULT_FIELD,
    OUR_CODES,
    Fields,
    add_lacking,
    is_free,
)
from maincharacter_fiftyone.store.following import opened
from maincharacter_fiftyone.store.reading import ABOUT_REVIEW, VOTES, photo_names, stored_rows
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.writing import Writer

PathLike = str | os.PathLike[str]


def correct_photo(
    photo: Photos, fields: Fields, person: int | None = None, **cells: str | None
) -> None:
    """Set cells in the row of a person, or without one in all rows of the photo."""
    where = pl.lit(True) if person is None else pl.col("person") == person
    values = [
        pl.when(where).then(pl.lit(v, pl.String)).otherwise(n).alias(n) for n, v in cells.items()
    ]
    settings = Settings.load(photo.dataset, fields.label)
    fields.check(photo.dataset)
    Writer(photo, fields, settings.box if settings else FACE).rewrite(
        photo.matching(fields.has_cues), lambda rows: settled(rows.with_columns(values))
    )
    if settings and settings.detections_field:
        person_boxes.mark(photo, fields, settings.detections_field)
    views.drop_stale_patches(photo.dataset, fields)


def least_certain(photos: Photos, fields: Fields, passed: Iterable[str] = ()) -> str | None:
    """The id of the next sample to review: one to check again, or else the least certain."""
    certainty, recheck = fields["certainty"], fields["recheck"]
    others = {"_id": {"$nin": list(map(ObjectId, passed))}} | fields.has_cues
    for wanted in ({recheck: {"$ne": None}}, {fields["reviewer"]: None, certainty: {"$ne": None}}):
        stages: list[Document] = [
            {"$match": others | wanted},
            {"$sort": {certainty: 1}},
            {"$limit": 1},
        ]
        if found := list(photos.aggregate(*stages, {"$project": {certainty: True}})):
            return str(min(found, key=lambda sample: sample.get(certainty) or 0)["_id"])
    return None


def variables_of(codebook: Codebook | PathLike) -> Codebook:
    return read_codebook(codebook) if isinstance(codebook, str | os.PathLike) else codebook


def add_codebook(
    samples: Samples, codebook: Codebook | PathLike, label_field: str = DEFAULT_FIELD
) -> list[str]:
    """Make each variable an attribute of the people, with its values on offer in the Annotate tab.

    Gives the variables' names.
    """
    photos, fields = opened(samples, label_field)
    values = {v.column_in(fields.coded) or v.name: v.values for v in variables_of(codebook)}
    for name in values:
        if not (is_free(name) or name in OUR_CODES):
            raise MainCharacterError(f"FiftyOne cannot have an attribute named {name}; rename it")
    looks.offer(photos.dataset, fields.declare(photos.dataset, variables=values), values)
    return list(values)


@dataclass
class Imported:
    """`fields` has each annotator's field, and `left_out` counts what was not taken, by reason."""

    fields: dict[str, str]
    reviews: int
    left_out: dict[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [f"{self.reviews:,} labelled photos, in {', '.join(self.fields.values())}."]
        return "\n".join(
            lines + [f"Left out: {n:,} {what}" for what, n in self.left_out.items() if n]
        )


def import_labels(
    samples: Samples,
    paths: PathLike | Iterable[PathLike],
    field: str | None = None,
    label_field: str = DEFAULT_FIELD,
    *,
    main_label: str | None = None,
) -> Imported:
    """Read any label files that the command reads, with `clear`, votes and variables.

    Each annotator gets a new `Detections` field: `field`, or `<field>_<annotator>` if there are
    several. Without `field` it is named after the annotator.
    """
    photos, fields = opened(samples, label_field)
    dataset, names = photos.dataset, photo_names(photos)
    known = photos_of(stored_rows(photos, fields).with_columns(pl.col("photo").replace(names)))
    read = align(read_labels(paths, main_label), known)
    labels = read.filter(pl.col("photo").is_in(known["photo"].implode()))
    if not labels.reviews.height:
        raise MainCharacterError(
            f"no labelled photo has results here: the labels have {read.reviews['photo'][0]}, "
            f"and the samples {known['photo'][0]}"
        )
    targets = _targets(dataset, labels.annotators, field)
    files = {names[str(sample["_id"])]: sample for sample in photos.find({"filepath": True})}
    people = defaultdict(list)
    for person in labels.people.iter_rows(named=True):
        people[person["photo"], person["annotator"]].append(person)
    paths_of: dict[ObjectId, Document] = defaultdict(dict)
    for review in labels.reviews.iter_rows(named=True):
        sample, drawn = files[review["photo"]], people[review["photo"], review["annotator"]]
        paths_of[sample["_id"]][targets[review["annotator"]]] = as_detections(
            review, drawn, sample["filepath"]
        )
    for name in targets.values():
        add_label_field(dataset, name, labels)
    photos.set(paths_of)
    lacking = {"labels of photos without results here": read.reviews.height - labels.reviews.height}
    return Imported(targets, len(paths_of), dict(labels.left_out) | lacking)


def add_label_field(dataset: Any, name: str, labels: Labels, info: Document | None = None) -> None:
    """A field for people's labels, in which all that these have can be filtered by."""
    if not dataset.has_sample_field(name):
        dataset.add_sample_field(name, fo.EmbeddedDocumentField, fo.Detections, info=info)
        looks.colour(dataset, name, looks.LABELLED)
    kinds = {bool: fo.BooleanField, str: fo.StringField}
    wanted = {f"{name}.{part}": kinds[kind]() for part, kind in ABOUT_REVIEW.items()}
    wanted |= {f"{name}.detections.{part}": fo.IntField() for part in VOTES}
    for path, table in ((name, labels.reviews), (f"{name}.detections", labels.people)):
        wanted |= {
            f"{path}.{code}": fo.StringField()
            for code in _codes(dict.fromkeys(table.columns, "any"))
        }
    add_lacking(dataset, wanted)


def as_detections(review: Document, people: list[Document], filepath: str) -> Document:
    """One annotator's labels of one photo."""
    corners = [[person[corner] for corner in CORNERS] for person in people]
    size, orientation = (review["width"], review["height"]), frames.ignored_orientation(filepath)
    boxes = frames.to_bounding_boxes(corners, size, orientation).tolist()
    drawn = [
        {
            "_id": ObjectId(),
            "_cls": "Detection",
            "tags": [],
            "label": person["role"],
            "bounding_box": box,
        }
        | {name: person[name] for name in VOTES if person[name] is not None}
        | _codes(person)
        for person, box in zip(people, boxes, strict=True)
    ]
    about = {name: review[name] for name in ABOUT_REVIEW}
    return {"_cls": "Detections", "detections": drawn, **about, **_codes(review)}


def _codes(row: Document) -> Document:
    codes = {name.removeprefix(CODE): value for name, value in row.items() if name.startswith(CODE)}
    taken = {"detections", *ABOUT_REVIEW, *VOTES}
    return {
        n: v for n, v in codes.items() if v and n not in taken and (is_free(n) or n in OUR_CODES)
    }


def _targets(dataset: Any, annotators: list[str], field: str | None) -> dict[str, str]:
    targets: dict[str, str] = {}
    for annotator in annotators:
        plain = re.sub(r"\W+", "_", annotator).strip("_") or "annotator"
        name = field if field and len(annotators) == 1 else f"{field}_{plain}" if field else plain
        name = name if name[0].isalpha() else f"annotator_{name}"
        if not name.isidentifier():
            raise MainCharacterError(
                f"expected a field name of letters, digits and underscores, got {name!r}"
            )
        if dataset.has_sample_field(name) or name in targets.values():
            raise MainCharacterError(f"{dataset.name} has a field {name} already: name another")
        targets[annotator] = name
    return targets
