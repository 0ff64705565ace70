"""What people did to the labels since we wrote them, as edits of the core's table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from maincharacter.base.columns import CORNERS
from maincharacter.base.matching import Figures, match
from maincharacter.labels.base import role_of
from maincharacter.table.columns import codebook, is_detected
from maincharacter.table.corrections import settled
from maincharacter_fiftyone.store import frames, record
from maincharacter_fiftyone.store.collection import Document
from maincharacter_fiftyone.store.fields import MARKS, Fields

# A row's label. To the core it is a user's column, so it stays with its person through anything.
LABEL_ID = "_label_id"
_RECORD, _EDITED, _LABELS = "_record", "_edited", "_labels"


def projection(fields: Fields) -> Document:
    """What `rows` needs of a sample. The labels come whole only where someone edited them."""
    about = {part: f"${fields.record}.{part}" for part in ("orientation", "table", "skeletons")}
    brief = {"_id": "$$this._id", "person": "$$this.person"}
    edited = {
        "labels": f"${fields.detections}",
        "written": f"${fields.record}.written",
        "marks": [f"${fields[mark]}" for mark in MARKS],
        "written_marks": f"${fields.record}.marks",
    }
    return {
        _RECORD: record.projection(fields.record) | about,
        _LABELS: {"$map": {"input": f"${fields.detections}", "in": brief}},
        _EDITED: {"$cond": [fields.is_edited, edited, "$$REMOVE"]},
    }


def record_of(sample: Document) -> Document:
    return sample[_RECORD]


def edited_labels(sample: Document) -> list[Document] | None:
    return sample[_EDITED].get("labels") if _EDITED in sample else None


def rows(samples: Iterable[Document], fields: Fields) -> pl.DataFrame:
    """The settled table of samples that have results, named by their ids, with a `LABEL_ID`."""
    by_id = {str(sample["_id"]): sample for sample in samples}
    return with_edits(record.unpack((name, s[_RECORD]) for name, s in by_id.items()), by_id, fields)


def with_edits(
    people: pl.DataFrame, samples: Mapping[str, Document], fields: Fields
) -> pl.DataFrame:
    """`people`, the rows that the samples' labels were made of, as the labels now stand."""
    plain = [
        (name, label["person"], str(label["_id"]))
        for name, sample in samples.items()
        if _EDITED not in sample
        for label in sample[_LABELS] or ()
    ]
    columns = {"photo": pl.String, "person": pl.Int64, LABEL_ID: pl.String}
    people = people.join(
        pl.DataFrame(plain, columns, orient="row"),
        ["photo", "person"],
        "left",
        maintain_order="left",
    )
    edited = {name: sample for name, sample in samples.items() if _EDITED in sample}
    if edited:
        is_edited = pl.col("photo").is_in(list(edited))
        changed = _Editor(people.filter(is_edited), fields).apply(edited)
        people = pl.concat([people.filter(~is_edited), changed], how="diagonal_relaxed")
    return settled(people)


class _Editor:
    """Changes cells and adds rows, as someone would in a spreadsheet."""

    def __init__(self, people: pl.DataFrame, fields: Fields) -> None:
        self._people, self._coded = people, fields.coded
        self._cells: dict[str, dict[int, Any]] = {}
        self._added: list[Document] = []
        about = (
            people.with_row_index("_row")
            .group_by("photo")
            .agg(
                pl.col("_row", "person"),
                pl.col("width", "height").drop_nulls().first(),
                last=pl.max_horizontal(pl.col("person", "candidates").max(), 0),
            )
        )
        self._photos = {photo["photo"]: photo for photo in about.to_dicts()}

    def apply(self, samples: Mapping[str, Document]) -> pl.DataFrame:
        loose = []
        for name, sample in samples.items():
            photo, edited = self._photos[name], sample[_EDITED]
            photo["orientation"] = sample[_RECORD].get("orientation", frames.UPRIGHT)
            photo["written"] = {label["person"]: label for label in edited.get("written") or ()}
            for mark, now, was in zip(
                MARKS, edited["marks"], edited.get("written_marks") or [None] * 2, strict=True
            ):
                if now != was:
                    self._set(photo["_row"], {mark: now or None})
            if edited.get("labels") is not None:
                loose += [(photo, label) for label in self._by_number(photo, edited["labels"])]
        self._by_place(loose)
        columns = []
        for name, cells in self._cells.items():
            values = self._people[name].to_list() if name in self._people else None
            values = values or [None] * self._people.height
            for row, value in cells.items():
                values[row] = value
            columns.append(pl.Series(name, values, self._type(name), strict=False))
        types = {name: self._type(name) for row in self._added for name in row}
        added = pl.DataFrame(self._added, types)
        return pl.concat([self._people.with_columns(columns), added], how="diagonal_relaxed")

    def _by_number(self, photo: Document, labels: list[Document]) -> list[Document]:
        """Edit the rows whose labels bear their number, and return the other people's labels."""
        free = dict(zip(photo["person"], photo["_row"], strict=True))
        free.pop(None, None)
        written, loose = photo["written"], []

        def has_moved(label: Document) -> bool:  # of a label and its duplicate, the one in place
            return label.get("bounding_box") != written.get(_number(label), {}).get("bounding_box")

        for label in sorted(labels, key=has_moved):
            if (person := _number(label)) in free:
                self._set([free.pop(person)], self._changes(photo, label, written.get(person, {})))
            elif _role(label):
                loose.append(label)
        self._set([row for person, row in free.items() if person in written], {"role": None})
        return loose

    def _by_place(self, loose: list[tuple[Document, Document]]) -> None:
        """A label that was drawn anew is of the person in that place, or else of a new one."""
        if not loose:
            return
        numbers = {name: number for number, name in enumerate(self._photos)}
        taken = list(self._cells.get(LABEL_ID, ()))
        free = self._people.with_row_index("_row").filter(
            ~pl.col("_row").is_in(taken), is_detected(self._people) | pl.col("x1").is_not_null()
        )
        free = free.with_columns(photo_number=pl.col("photo").replace_strict(numbers, default=0))
        drawn = np.array([list(_corners(photo, label).values()) for photo, label in loose])
        of_photo = np.array([numbers[photo["photo"]] for photo, _ in loose])
        is_shown = free["role"].is_not_null().to_numpy()
        partner = match(Figures.of(free), Figures(of_photo, drawn, drawn * np.nan), is_shown * 0.3)
        found = dict(zip(partner.tolist(), free.select("_row", "person").rows(), strict=True))
        for index, (photo, label) in enumerate(loose):
            if index in found:
                row, person = found[index]
                stated = {name: value for name, value in label.items() if value is not None}
                was = photo["written"].get(person, {})
                self._set([row], self._changes(photo, was | stated, was) | {"role": _role(label)})
            else:
                photo["last"] += 1
                new = {"photo": photo["photo"], "person": photo["last"]}
                self._added.append(new | self._changes(photo, label, {}))

    def _changes(self, photo: Document, label: Document, was: Document) -> Document:
        cells = {
            name: label.get(name) or None
            for name in self._coded
            if label.get(name) != was.get(name)
        }
        if (role := _role(label)) != was.get("label"):
            cells["role"] = role
        if role and label["bounding_box"] != was.get("bounding_box"):
            cells |= _corners(photo, label)
        return cells | {LABEL_ID: str(label["_id"])}

    def _set(self, rows: Iterable[int], cells: Document) -> None:
        for name, value in cells.items():
            self._cells.setdefault(name, {}).update(dict.fromkeys(rows, value))

    def _type(self, name: str) -> Any:
        return codebook()[name].dtype if name in (*CORNERS, "person") else pl.String


def _number(label: Document) -> int | None:
    return person if isinstance(person := label.get("person"), int) else None


def _role(label: Document) -> str | None:
    """None also without a usable box, since nobody can tell who is meant."""
    box = label.get("bounding_box") or ()
    is_usable = len(box) == 4 and None not in box and np.isfinite(box).all()
    return role_of(label.get("label") or "") if is_usable else None


def _corners(photo: Document, label: Document) -> dict[str, float]:
    size = photo["width"], photo["height"]
    (corners,) = frames.to_corners(label["bounding_box"], size, photo["orientation"]).round(2)
    return dict(zip(CORNERS, corners.tolist(), strict=True))
