"""Writing the core's results into samples, while keeping whatever people did to the labels."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl
from bson import ObjectId

from maincharacter.base.columns import UNREADABLE
from maincharacter.table.columns import only_value, per_photo
from maincharacter_fiftyone.store import documents, frames, record
from maincharacter_fiftyone.store.collection import Document, Photos
from maincharacter_fiftyone.store.fields import WATCHED, Fields, attributes

WRITTEN, EDITED = "written", "edited"
_STRUCTURE = {"_id", "_cls", "label", "confidence", "bounding_box", "points"}
_SAME_PEOPLE = ("detector", "weights", "content_hash")  # then a number means the same person
_FAILURES_NAMED = 3


@dataclass
class Summary:
    """Counts of photos. `edited` ones were left as they are; `failures` has `file: cause`."""

    written: int = 0
    edited: int = 0
    done_before: int = 0
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = {
            "done before": self.done_before,
            "left as a person edited them": self.edited,
            "unreadable": len(self.failures),
        }
        parts = [f"{self.written:,} photos written"]
        parts += [f"{count:,} {what}" for what, count in counts.items() if count]
        return "\n".join([", ".join(parts) + ".", *self.failures[:_FAILURES_NAMED]])


class Writer:
    """Writes whole photos, named by their sample ids, and counts them. Threads may share one."""

    def __init__(self, photos: Photos, fields: Fields, overwrite_edits: bool = False) -> None:
        self.summary = Summary()
        self._counting = threading.Lock()
        self._photos, self._fields, self._overwrite_edits = photos, fields, overwrite_edits
        self._lists = {"detections": fields.label}
        if photos.dataset.has_sample_field(fields["keypoints"]):
            self._lists["keypoints"] = fields["keypoints"]
        evaluations = photos.dataset.list_evaluations()
        self._ours = _STRUCTURE | set(attributes())
        self._evaluated = {key + end for key in evaluations for end in ("", "_id", "_iou")}

    def write(self, people: pl.DataFrame) -> None:
        """Store newly measured photos."""
        ids = list(map(ObjectId, people["photo"].unique()))
        self._update(self._photos.only(ids), lambda _: people, record.pack(people))

    def rewrite(self, photos: Photos, score: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Store what `score` makes of the photos' stored cues."""

        def rescored(found: list[Document]) -> pl.DataFrame:
            return score(record.unpack((str(d["_id"]), self._record(d)) for d in found))

        self._update(photos, rescored, {})

    def _update(
        self,
        photos: Photos,
        results: Callable[[list[Document]], pl.DataFrame],
        measured: Mapping[str, Document],
    ) -> None:
        outcomes: dict[str, str] = {}
        failures: dict[str, str] = {}

        def changes(found: list[Document]) -> dict[ObjectId, Document]:
            outcomes.update((str(document["_id"]), EDITED) for document in found)
            free = {str(d["_id"]): d for d in found if self._overwrite_edits or not d[EDITED]}
            if not free:
                return {}
            people = results(list(free.values())).filter(pl.col("photo").is_in(list(free)))
            records = {name: self._new_record(d, measured.get(name)) for name, d in free.items()}
            turns = {name: stored["orientation"] for name, stored in records.items()}
            labels = {kind: getattr(documents, kind)(people, turns) for kind in self._lists}
            scored_by = {name: only_value(people, name) for name in ("profile", "version")}
            changed = {}
            for row in per_photo(people).iter_rows(named=True):
                name, document = row["photo"], free[row["photo"]]
                if row["status"] == UNREADABLE:
                    outcomes[name], paths = UNREADABLE, self._failure(document, row["error"])
                    failures[name] = f"{document['filepath']}: {row['error']}"
                else:
                    new = {kind: by_photo[name] for kind, by_photo in labels.items()}
                    if not (paths := self._labels(document, new, records[name] | scored_by)):
                        continue
                    outcomes[name] = WRITTEN
                    row["main"] = row.pop("main_characters")
                    paths |= {self._fields[part]: row[part] for part in row if part != "photo"}
                changed[document["_id"]] = paths
            return changed

        read = dict.fromkeys(("filepath", *self._lists.values()), True)
        replaced = self._ours - {"_id", "person"}
        unread = [f"{self._fields.detections}.{name}" for name in replaced]
        unread += [f"{self._fields.record}.written_{kind}" for kind in self._lists]
        photos.update(read | {EDITED: self._fields.is_edited}, changes, unread)
        counts = Counter(outcomes.values())
        with self._counting:
            self.summary.written += counts[WRITTEN]
            self.summary.edited += counts[EDITED]
            self.summary.failures += failures.values()

    def _record(self, document: Document) -> Document:
        return (document.get(self._fields.label) or {}).get(record.KEY) or {}

    def _new_record(self, document: Document, measured: Document | None) -> Document:
        if measured is None:
            return self._record(document)
        return measured | {"orientation": frames.ignored_orientation(document["filepath"])}

    def _failure(self, document: Document, error: str) -> Document:
        """Earlier results stay: the cause may be no more than a disk that is not mounted."""
        status = {} if document.get(self._fields.label) else {self._fields["status"]: UNREADABLE}
        return status | {self._fields["error"]: error}

    def _labels(
        self, document: Document, new: dict[str, list[Document]], stored: Document
    ) -> Document:
        """The label fields, or nothing if a person's tags or attributes would be lost."""
        earlier = self._record(document)
        same_people = all(earlier.get(name) == stored[name] for name in _SAME_PEOPLE)
        paths = {}
        for kind, name in self._lists.items():
            container = document.get(name) or {}
            old = {
                label.get("person") if same_people else label["_id"]: label
                for label in container.get(kind) or []
            }
            labels = [self._merged(label, old.pop(label["person"], {})) for label in new[kind]]
            if not self._overwrite_edits and any(map(self._is_annotated, old.values())):
                return {}
            paths[name] = container | {"_cls": kind.capitalize(), kind: labels}
            stored[f"written_{kind}"] = [list(map(label.get, WATCHED[kind])) for label in labels]
        if stored["cues"] is earlier.get("cues"):  # rescored: send only the parts that change
            paths[self._fields.detections] = paths.pop(self._fields.label)["detections"]
            changed = (part for part, value in stored.items() if value != earlier.get(part))
            return paths | {f"{self._fields.record}.{part}": stored[part] for part in changed}
        paths[self._fields.label][record.KEY] = stored
        return paths

    def _merged(self, label: Document, old: Document) -> Document:
        theirs = {name: old[name] for name in old.keys() - self._ours}
        return {"_id": old.get("_id") or ObjectId(), "attributes": {}, "tags": []} | theirs | label

    def _is_annotated(self, label: Document) -> bool:
        added = label.keys() - self._ours - self._evaluated
        return any(label[name] not in (None, [], {}) for name in added)
