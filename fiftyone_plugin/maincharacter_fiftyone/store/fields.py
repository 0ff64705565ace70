"""The fields that hold one set of results: their names, their schema and their look in the App."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import fiftyone as fo
import polars as pl
from fiftyone import ViewField as F

from maincharacter.base.columns import MAIN, RESULT, Column, number, text
from maincharacter.cues import coding
from maincharacter.detectors.base import KEYPOINTS
from maincharacter.errors import MainCharacterError
from maincharacter.formats.draw import COLOURS
from maincharacter.methods import get_method
from maincharacter.methods.explain import PREFIX
from maincharacter.table.columns import codebook, measured_columns
from maincharacter_fiftyone.store import record
from maincharacter_fiftyone.store.collection import Document

DEFAULT_FIELD = "characters"
# What a person can correct in a label. A difference from what we wrote there is an edit.
WATCHED = {
    "detections": ("label", "confidence", "bounding_box", *coding.COLUMNS),
    "keypoints": ("label", "points"),
}
DERIVED = {
    "explanation": text("Why the person is main or side, the strongest term first"),
    "face_height": number("Height of the facial rectangle as a share of the photo's"),
    "detector_confidence": codebook()["confidence"],
}
_CUES = ("person", "head_estimated", "head_detail", "body_saturation", *coding.COLUMNS)
_OF_METHODS = ("gate", "all_gated", "sharpness_score", "expression", "intensity", "group_affect")
_TYPES = {pl.String: fo.StringField, pl.Int64: fo.IntField, pl.Float64: fo.FloatField}
_PER_PHOTO = {
    "main": (fo.IntField, "Number of main characters"),
    "people": (fo.IntField, "Number of main and side characters"),
    "certainty": (fo.FloatField, RESULT["certainty"].meaning),
    "status": (fo.StringField, "ok, nobody or unreadable; empty if not processed"),
    "error": (fo.StringField, RESULT["error"].meaning),
}
_LIMBS = ("ear eye", "shoulder elbow wrist", "shoulder hip knee ankle")


@cache
def attributes(method: str | None = None) -> dict[str, Column]:
    """What a detection of this method, or of any, shows. The other cues stay in the record."""
    columns = codebook(method)
    own = columns
    if method:
        own = get_method(method).columns | measured_columns(get_method(method).needs)
    names = [name for name in own if name.startswith(PREFIX) or name in _OF_METHODS]
    return {name: columns[name] for name in (*names, *_CUES)} | DERIVED


@dataclass(frozen=True)
class Fields:
    """`label` holds the `Detections`, and the other fields are named after it."""

    label: str

    @classmethod
    def of(cls, dataset: Any, label: str) -> Self:
        """The fields of results that exist."""
        if label not in result_fields(dataset):
            raise MainCharacterError(
                f"{dataset.name} has no main characters in a field {label!r}: compute them first"
            )
        return cls(label)

    def __getitem__(self, part: str) -> str:
        return f"{self.label}_{part}"

    @property
    def record(self) -> str:
        return f"{self.label}.{record.KEY}"

    @property
    def detections(self) -> str:
        return f"{self.label}.detections"

    @property
    def has_cues(self) -> Document:
        return {self.record: {"$ne": None}}

    @property
    def leads(self) -> Any:
        """A view expression: the number of main characters, a person's edits included."""
        return F(self.detections).filter(F("label") == MAIN).length()

    @property
    def is_empty(self) -> Any:
        """A view expression: whether the photo has results, and now nobody in them."""
        return F(self.record).exists() & (F(self.detections).length() == 0)

    @property
    def is_edited(self) -> Document:
        """A database expression: whether the photo has labels other than those that we wrote."""
        differences = []
        for kind, field in (("detections", self.label), ("keypoints", self["keypoints"])):
            values = [f"$$this.{name}" for name in WATCHED[kind]]
            present = {"$map": {"input": f"${field}.{kind}", "in": values}}
            differs = {"$ne": [present, f"${self.record}.written_{kind}"]}
            differences.append({"$and": [f"${field}", differs]})
        return {"$or": differences}

    def check(self, dataset: Any) -> None:
        """Refuse to write to a field that is someone else's, or read-only."""
        if not self.label.isidentifier() or self.label.startswith("_"):
            raise MainCharacterError(
                f"expected a field name of letters, digits and underscores, got {self.label!r}"
            )
        schema = dataset.get_field_schema()
        for name in (self.label, self["keypoints"], *(self[part] for part in _PER_PHOTO)):
            if name in schema and not _is_ours(schema[name], self.label):
                raise MainCharacterError(
                    f"{dataset.name} has a field {name} that maincharacter did not write: "
                    "choose another label field, or delete that one"
                )
            if name in schema and schema[name].read_only:
                raise MainCharacterError(f"the field {name} is read-only")

    def declare(self, dataset: Any, *methods: str, keypoints: bool = False) -> None:
        """Add what the schema lacks. Only declared attributes become sidebar filters."""
        self.check(dataset)
        mark = {record.KEY: self.label}
        labels = {self.label: fo.Detections} | (
            {self["keypoints"]: fo.Keypoints} if keypoints else {}
        )
        for name, kind in labels.items():
            if not dataset.has_sample_field(name):
                dataset.add_sample_field(name, fo.EmbeddedDocumentField, kind, info=mark)
        wanted = {
            self[part]: kind(description=meaning, info=mark)
            for part, (kind, meaning) in _PER_PHOTO.items()
        } | {
            f"{self.detections}.{name}": _TYPES[column.dtype](description=column.meaning)
            for method in methods
            for name, column in attributes(method).items()
        }
        present = dataset.get_field_schema(flat=True)
        if lacking := {path: field for path, field in wanted.items() if path not in present}:
            dataset._merge_sample_field_schema(lacking)
        indexed = {self[part] for part in _PER_PHOTO if part != "error"}
        for path in sorted(indexed - set(dataset.list_indexes())):
            dataset.create_index(path)
        if keypoints and self["keypoints"] not in dataset.skeletons:
            dataset.skeletons[self["keypoints"]] = _skeleton()
            dataset.save()

    def style(self, dataset: Any) -> None:
        """Green and red, and a sidebar group. What the user has set up stays."""
        config = dataset.app_config
        config.color_scheme = scheme = config.color_scheme or fo.ColorScheme(color_by="value")
        if all(entry["path"] != self.label for entry in scheme.fields or []):
            colours = [{"value": role, "color": colour} for role, colour in COLOURS.items()]
            entry = {"path": self.label, "colorByAttribute": "label", "valueColors": colours}
            scheme.fields = [*(scheme.fields or []), entry]
        groups = config.sidebar_groups or fo.DatasetAppConfig.default_sidebar_groups(dataset)
        if all(group.name != self.label for group in groups):
            ours = [self.label, *(self[part] for part in _PER_PHOTO)]
            for group in groups:
                group.paths = [path for path in group.paths if path not in ours]
            groups.insert(1, fo.SidebarGroupDocument(name=self.label, paths=ours))
            config.sidebar_groups = groups
        dataset.save()


def result_fields(dataset: Any) -> list[str]:
    """The label fields that hold our results. A copy that someone made to correct is theirs."""
    return [name for name, field in dataset.get_field_schema().items() if _is_ours(field, name)]


def label_fields(dataset: Any) -> list[str]:
    """The other `Detections` fields, which may hold people's labels."""
    found = dataset.get_field_schema(embedded_doc_type=fo.Detections)
    return [name for name, field in found.items() if not _is_ours(field, name)]


def groupable_fields(dataset: Any) -> list[str]:
    """The paths with one plain value for each sample, by which a report can compare photos."""
    plain = dataset.get_field_schema((fo.StringField, fo.IntField, fo.BooleanField))
    classes = dataset.get_field_schema(embedded_doc_type=fo.Classification)
    return [*(name for name in plain if name != "filepath"), *(f"{n}.label" for n in classes)]


def _is_ours(field: Any, label: str) -> bool:
    return bool(field.info) and field.info.get(record.KEY) == label


def _skeleton() -> Any:
    chains = [
        [f"{side}_{part}" for part in limb.split()] for side in ("left", "right") for limb in _LIMBS
    ]
    chains += [["left_eye", "nose", "right_eye"]]
    chains += [[f"left_{part}", f"right_{part}"] for part in ("shoulder", "hip")]
    edges = [[KEYPOINTS.index(point) for point in chain] for chain in chains]
    return fo.KeypointSkeleton(labels=list(KEYPOINTS), edges=edges)
