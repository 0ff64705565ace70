"""The fields that hold one set of results: their names, and their schema."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import fiftyone as fo
import polars as pl
from fiftyone import ViewField as F

from maincharacter.base.columns import MAIN, RESULT, REVIEW, SIDE, Column, number, text
from maincharacter.cues import coding
from maincharacter.errors import MainCharacterError
from maincharacter.methods import get_method
from maincharacter.methods.explain import PREFIX
from maincharacter.search.coding import PROBABILITY
from maincharacter.table.columns import CORRECTABLE, codebook, measured_columns, twin
from maincharacter_fiftyone.store import private
from maincharacter_fiftyone.store.collection import Document

DEFAULT_FIELD = "characters"
OWNER = "maincharacter"  # in a field's `info`: the label field that it belongs to
MARKS = ("reviewer", "recheck")  # fields of a sample that people may edit
SCORE = "main_score"  # FiftyOne's COCO export fails on an attribute named score
DERIVED = {
    SCORE: RESULT["score"],
    "explanation": text("Why the method made the person main or side"),
    "face_height": number("Height of the facial rectangle as a share of the picture's"),
    "face_x": number("Middle of the face, from 0 at the picture's left edge to 1"),
    "face_y": number("Middle of the face, from 0 at the picture's top edge to 1"),
    "detector_confidence": codebook()["confidence"],
}
OUR_CODES = tuple(word for word in CORRECTABLE if word not in ("role", "box"))
_OF_ALL = ("model_role", "corrected", "person", "head_estimated", "head_detail")
_OF_ALL += ("body_saturation", *coding.COLUMNS)  # type: ignore[assignment]
_OF_METHODS = ("gate", "all_gated", "sharpness_score", "expression", "intensity", "group_affect")
_TYPES = {pl.String: fo.StringField, pl.Int64: fo.IntField, pl.Float64: fo.FloatField}
_INDEXED = {
    "main": (fo.IntField, "Number of main characters"),
    "people": (fo.IntField, "Number of main and side characters"),
    "certainty": (fo.FloatField, RESULT["certainty"].meaning),
    "status": (fo.StringField, "ok, nobody or unreadable; empty if not processed"),
}
PER_PHOTO = _INDEXED | {
    "error": (fo.StringField, RESULT["error"].meaning),
    **{mark: (fo.StringField, REVIEW[mark].meaning) for mark in MARKS},
}
_RECORD = {"record": (fo.DictField, "The photo's rows of the table, which the plugin alone edits")}


@cache
def attributes(method: str | None = None) -> dict[str, Column]:
    """What a detection of this method, or of any, shows. The other cues stay in the record."""
    columns = codebook(method)
    own = columns
    if method:
        own = get_method(method).columns | measured_columns(get_method(method).needs)
    names = [name for name in own if name.startswith(PREFIX) or name in _OF_METHODS]
    return {name: columns[name] for name in (*_OF_ALL, *names)} | DERIVED


@dataclass(frozen=True)
class Fields:
    """`label` holds the `Detections`, and the other fields are named after it.

    `variables` are the user's own text attributes of a detection, each a column of the table, and
    `numbers` the probabilities that go with those that were learned.
    """

    label: str
    variables: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()

    @classmethod
    def at(cls, dataset: Any, label: str) -> Self:
        labels = (
            dataset.get_field(f"{label}.detections") if label in result_fields(dataset) else None
        )
        declared = labels.field.get_field_schema() if labels else {}
        free = sorted(set(filter(is_free, declared)) - evaluation_marks(dataset))
        variables = tuple(name for name in free if isinstance(declared[name], fo.StringField))
        numbers = tuple(
            name for name in free if name.endswith(PROBABILITY) and name not in variables
        )
        return cls(label, variables, numbers)

    def __getitem__(self, part: str) -> str:
        return f"{self.label}_{part}"

    @property
    def record(self) -> str:
        return self["record"]

    @property
    def detections(self) -> str:
        return f"{self.label}.detections"

    @property
    def coded(self) -> tuple[str, ...]:
        """The attributes that people may correct."""
        return (*OUR_CODES, *self.variables)

    @cached_property
    def watched(self) -> tuple[str, ...]:
        """The parts of a label in which a difference from what we wrote is an edit."""
        return ("person", "label", "bounding_box", *self.coded)

    @property
    def has_cues(self) -> Document:
        return {f"{self.record}.rows": {"$exists": True}}

    def count(self, *roles: str) -> Any:
        """A view expression: the number of people with these roles, as the labels stand."""
        return F(self.detections).filter(F("label").is_in(roles)).length()

    @property
    def leads(self) -> Any:
        return self.count(MAIN)

    @property
    def is_empty(self) -> Any:
        """A view expression: whether the photo has results, and now nobody in them."""
        return F(f"{self.record}.rows").exists() & (self.count(MAIN, SIDE) == 0)

    @property
    def is_edited(self) -> Document:
        """A database expression: whether the labels or marks are other than we wrote them."""
        label = {name: {"$ifNull": [f"$$this.{name}", "$$REMOVE"]} for name in self.watched}
        labels = {"$map": {"input": f"${self.detections}", "in": label}}
        marks = [{"$ifNull": [f"${self[mark]}", None]} for mark in MARKS]
        return {
            "$or": [
                {"$and": [f"${self.detections}", {"$ne": [labels, f"${self.record}.written"]}]},
                {"$ne": [marks, {"$ifNull": [f"${self.record}.marks", [None] * len(MARKS)]}]},
            ]
        }

    @property
    def is_corrected(self) -> Document:
        """A database expression: whether people have corrected or reviewed the photo."""
        return {"$or": [f"${self.record}.corrected", self.is_edited]}

    def check(self, dataset: Any) -> None:
        """Refuse to write to a field that is someone else's, or read-only."""
        if not self.label.isidentifier() or self.label.startswith("_"):
            raise MainCharacterError(
                f"expected a field name of letters, digits and underscores, got {self.label!r}"
            )
        schema = dataset.get_field_schema()
        for name in (self.label, *(self[part] for part in ("keypoints", *PER_PHOTO, *_RECORD))):
            if name in schema and not _is_ours(schema[name], self.label):
                raise MainCharacterError(
                    f"{dataset.name} has a field {name} that maincharacter did not write: "
                    "choose another label field, or delete that one"
                )
            if name in schema and schema[name].read_only:
                raise MainCharacterError(f"the field {name} is read-only")

    def declare(
        self, dataset: Any, *methods: str, keypoints: bool = False, variables: Iterable[str] = ()
    ) -> Self:
        """Add what the schema lacks. Only declared attributes become sidebar filters."""
        self.check(dataset)
        mark = {OWNER: self.label}
        labels = {self.label: fo.Detections} | (
            {self["keypoints"]: fo.Keypoints} if keypoints else {}
        )
        for name, kind in labels.items():
            if not dataset.has_sample_field(name):
                dataset.add_sample_field(name, fo.EmbeddedDocumentField, kind, info=mark)
        wanted = {
            self[part]: kind(description=meaning, info=mark)
            for part, (kind, meaning) in (PER_PHOTO | _RECORD).items()
        } | {
            f"{self.detections}.{name}": _TYPES[column.dtype](description=column.meaning)
            for method in methods
            for name, column in attributes(method).items()
        }
        names = set(filter(is_free, variables))
        numbers = {name + PROBABILITY for name in names if twin(name) in names}
        wanted |= {
            f"{self.detections}.{name}": fo.FloatField() if name in numbers else fo.StringField()
            for name in sorted(names)
        }
        add_lacking(dataset, wanted)
        for path in sorted({self[part] for part in _INDEXED} - set(dataset.list_indexes())):
            dataset.create_index(path)
        return self.at(dataset, self.label)


def add_lacking(dataset: Any, wanted: Document) -> None:
    present = dataset.get_field_schema(flat=True)
    if lacking := {path: field for path, field in wanted.items() if path not in present}:
        private.add_fields(dataset, lacking)


@cache
def is_free(name: str) -> bool:
    """Whether a detection can have an attribute of the user's by this name."""
    is_taken = name in (*RESULT, *attributes()) or hasattr(fo.Detection, name)
    return bool(name) and not (is_taken or name[0] in "_$" or "." in name or "__" in name)


def evaluation_marks(dataset: Any) -> set[str]:
    """The attributes that evaluations leave on labels."""
    return {key + end for key in dataset.list_evaluations() for end in ("", "_id", "_iou")}


def result_fields(dataset: Any) -> list[str]:
    """The label fields that hold our results. A copy that someone made to correct is theirs."""
    return [name for name, field in dataset.get_field_schema().items() if _is_ours(field, name)]


def label_fields(dataset: Any) -> list[str]:
    """The other `Detections` fields, which may hold people's labels."""
    found = dataset.get_field_schema(embedded_doc_type=fo.Detections)
    return [name for name, field in found.items() if not _is_ours(field, name)]


def groupable_fields(dataset: Any) -> list[str]:
    """The paths with one plain value for each sample, by which a report can compare photos."""
    plain = dataset.get_field_schema((fo.StringField, fo.IntField, fo.BooleanField, fo.DateField))
    classes = dataset.get_field_schema(embedded_doc_type=fo.Classification)
    files = {"filepath", *dataset.app_config.media_fields}
    return [*(name for name in plain if name not in files), *(f"{n}.label" for n in classes)]


def _is_ours(field: Any, label: str) -> bool:
    return bool(field.info) and field.info.get(OWNER) == label
