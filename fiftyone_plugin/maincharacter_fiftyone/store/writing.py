"""Writing the core's table into samples, with whatever people did to their labels."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl
from bson import ObjectId

from maincharacter.base.columns import UNREADABLE
from maincharacter.labels.base import role_of
from maincharacter.table.carrying import carried
from maincharacter.table.columns import per_photo
from maincharacter.table.corrections import is_reviewed, model_view, settled
from maincharacter_fiftyone.store import documents, edits, frames, record
from maincharacter_fiftyone.store.collection import Document, Photos
from maincharacter_fiftyone.store.edits import LABEL_ID
from maincharacter_fiftyone.store.fields import MARKS, Fields, attributes, evaluation_marks

HIDDEN = "hidden"  # the label of a box that is nobody now, and stays for its tags or attributes
_NAMED = 3

Samples = dict[str, Document]
Change = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass
class Summary:
    """Counts of photos, and lists of their files. `edited` ones kept people's corrections.

    Attributes:
        failures: `file: cause`.
        gone: files that are missing. Their samples keep their results.
        recheck: files that changed after people had corrected them.
        unmatched: the file and the label id of each of the user's boxes that is nobody of ours.
        vanished: how many people are no longer shown.
    """

    written: int = 0
    edited: int = 0
    done_before: int = 0
    vanished: int = 0
    failures: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    recheck: list[str] = field(default_factory=list)
    unmatched: list[tuple[str, str]] = field(default_factory=list)

    def __str__(self) -> str:
        counts = {
            "done before": self.done_before,
            "with people's corrections kept": self.edited,
            "unreadable": len(self.failures),
        }
        parts = [f"{self.written:,} photos written"]
        parts += [f"{count:,} {what}" for what, count in counts.items() if count]
        lines = [", ".join(parts) + ".", *self.failures[:_NAMED]]
        if self.vanished:
            lines.append(f"{self.vanished:,} people are no longer counted as main or side.")
        lists = {
            "file(s) are gone, and still counted": self.gone,
            "photo(s) changed after they were corrected; check them again": self.recheck,
            "of your boxes matched nobody, in": [file for file, _ in self.unmatched],
        }
        for what, files in lists.items():
            if files:
                named = sorted(set(files))
                more = ", ..." if len(named) > _NAMED else ""
                lines.append(f"{len(files):,} {what}: {', '.join(named[:_NAMED])}{more}")
        return "\n".join(lines)


class Writer:
    """Writes whole photos, named by their sample ids, and counts them. Threads may share one."""

    def __init__(
        self, photos: Photos, fields: Fields, box: str, overwrite_edits: bool = False
    ) -> None:
        self.summary = Summary()
        self._counting = threading.Lock()
        self._photos, self._fields, self._box = photos, fields, box
        self._overwrite_edits = overwrite_edits
        self._has_skeletons = photos.dataset.has_sample_field(fields["keypoints"])
        self._ours = {
            "_cls",
            "label",
            "confidence",
            *attributes(),
            *fields.variables,
            *fields.numbers,
        }
        self._unimportant = {"_id", "bounding_box", *self._ours, *evaluation_marks(photos.dataset)}

    def write(
        self,
        people: pl.DataFrame,
        notes: Mapping[str, Document],
        merge: Callable[[pl.DataFrame, pl.DataFrame, Samples], pl.DataFrame] | None = None,
    ) -> None:
        """Store new results of photos, and add `notes` to their records.

        `merge` makes one table of their old rows and the new; by default corrections are carried.
        """
        unread = per_photo(people).filter(status=UNREADABLE)
        errors = dict(unread.select("photo", "error").rows())
        people = people.filter(~pl.col("photo").is_in(list(errors)))

        def results(samples: Samples) -> pl.DataFrame:
            new = people.filter(pl.col("photo").is_in(list(samples)))
            known = {name: s for name, s in samples.items() if "rows" in edits.record_of(s)}
            if self._overwrite_edits or not (
                known or any(map(edits.edited_labels, samples.values()))
            ):
                return new
            # Boxes that someone drew before the photo had results are edits of these.
            unknown = {name: sample for name, sample in samples.items() if name not in known}
            is_known = pl.col("photo").is_in(list(known))
            parts = (
                [edits.with_edits(new.filter(~is_known), unknown, self._fields)] if unknown else []
            )
            if known:
                old, new = edits.rows(known.values(), self._fields), new.filter(is_known)
                parts.append(merge(old, new, known) if merge else carried(old, new))
            return pl.concat(parts, how="diagonal_relaxed")

        self._fail(errors, notes)
        self._update(self._only(people["photo"].unique()), results, notes)

    def rewrite(self, photos: Photos, change: Change = lambda people: people) -> None:
        """Store what `change` makes of the photos' rows."""

        def results(samples: Samples) -> pl.DataFrame:
            people = edits.rows(samples.values(), self._fields)
            return change(_uncorrected(people) if self._overwrite_edits else people)

        self._update(photos, results, None)

    def _only(self, names: "pl.Series | Mapping[str, str]") -> Photos:
        return self._photos.only(list(map(ObjectId, names)))

    def _fail(self, errors: Mapping[str, str], notes: Mapping[str, Document]) -> None:
        """Earlier results stay: the cause may be no more than a disk that is not mounted."""
        fields, failures = self._fields, {}

        def paths(sample: Document) -> Document:
            name = str(sample["_id"])
            failures[name] = f"{sample['filepath']}: {errors[name]}"
            first = {fields["status"]: UNREADABLE, fields.record: notes[name]}
            return ({} if "rows" in sample else first) | {fields["error"]: errors[name]}

        read = {"filepath": True, "rows": f"${fields.record}.rows"}
        self._only(errors).update(read, lambda found: {s["_id"]: paths(s) for s in found})
        self.summary.failures += failures.values()

    def _update(
        self,
        photos: Photos,
        results: Callable[[Samples], pl.DataFrame],
        notes: Mapping[str, Document] | None,
    ) -> None:
        fields = self._fields
        done: dict[str, tuple[bool, int, str | None]] = {}

        def changes(found: list[Document]) -> dict[ObjectId, Document]:
            if not (samples := {str(sample["_id"]): sample for sample in found}):
                return {}
            if notes is not None:
                for sample in found:
                    edits.record_of(sample)["orientation"] = frames.ignored_orientation(
                        sample["filepath"]
                    )
            linked = results(samples)
            if LABEL_ID not in linked:
                linked = linked.with_columns(pl.lit(None, pl.String).alias(LABEL_ID))
            people = linked.drop(LABEL_ID)
            if notes is not None:  # rows that stayed only for their label go
                people = settled(people)
            turns = {name: edits.record_of(s)["orientation"] for name, s in samples.items()}
            labels = documents.detections(
                linked, turns, self._box, (*fields.variables, LABEL_ID), fields.numbers
            )
            skeletons = documents.keypoints(people, turns) if self._has_skeletons else {}
            unshown = linked.filter(pl.col("role").is_null(), pl.col(LABEL_ID).is_not_null())
            numbers = dict(unshown.select(LABEL_ID, "person").rows())
            records, changed = record.pack(people), {}
            for row in _about(people).iter_rows(named=True):
                name = row.pop("photo")
                sample, new = samples[name], labels[name]
                earlier = edits.record_of(sample)
                stored: Document = records[name] | {
                    "box": self._box,
                    "orientation": turns[name],
                    "written": [documents.watched(label, fields) for label in new],
                    "marks": [row[mark] for mark in MARKS],
                    "corrected": row.pop("corrected"),
                }
                detections, vanished = self._merged(sample, new, numbers)
                paths = {fields[part]: value for part, value in row.items()}
                if self._has_skeletons:
                    paths |= self._skeletons(sample, skeletons[name], stored)
                if notes is None:  # send only the parts that change
                    del paths[fields["error"]]
                    paths |= {
                        f"{fields.record}.{k}": v for k, v in stored.items() if v != earlier.get(k)
                    }
                else:
                    paths[fields.record] = {"table": earlier.get("table")} | stored | notes[name]
                if sample.get(fields.label) is None:
                    paths[fields.label] = {"_cls": "Detections", "detections": detections}
                else:
                    paths[fields.detections] = detections
                changed[sample["_id"]] = paths
                is_new = notes is not None and row["recheck"]
                done[name] = stored["corrected"], vanished, sample["filepath"] if is_new else None
            return changed

        read: Document = dict.fromkeys(("filepath", fields.label, fields["keypoints"]), True)
        read |= edits.projection(fields) | {"skeletons": f"${fields.record}.skeletons"}
        unread = [f"{fields.detections}.{name}" for name in self._ours]
        photos.update(read, changes, unread)
        with self._counting:
            self.summary.written += len(done)
            for is_corrected, vanished, recheck in done.values():
                self.summary.edited += is_corrected
                self.summary.vanished += vanished
                self.summary.recheck += [recheck] if recheck else []

    def _merged(
        self, sample: Document, new: list[Document], numbers: Mapping[str, int | None]
    ) -> tuple[list[Document], int]:
        """New labels with the ids, tags and attributes of the old, and how many people went."""
        found = edits.edited_labels(sample) or (sample.get(self._fields.label) or {}).get(
            "detections"
        )
        old = {str(label["_id"]): label for label in found or ()}
        labels: list[Document] = []
        vanished = 0
        for label in new:
            was = old.pop(label.pop(LABEL_ID, ""), None) or {"_id": ObjectId()}
            theirs = {name: was[name] for name in was.keys() - self._ours}
            labels.append({"attributes": {}, "tags": []} | theirs | label)
        for key, label in old.items():
            word = label.get("label", "main")  # only an edited photo's labels are read whole
            had_role = bool(role_of(word or ""))
            vanished += had_role
            is_theirs = not had_role and word != HIDDEN
            if is_theirs or any(
                label[n] not in (None, [], {}) for n in label.keys() - self._unimportant
            ):
                bare = {name: label[name] for name in label.keys() - self._ours}
                kept = label if is_theirs else bare | {"_cls": "Detection", "label": HIDDEN}
                labels.append(kept | {"person": numbers.get(key)})
        return labels, vanished

    def _skeletons(self, sample: Document, new: list[Document], stored: Document) -> Document:
        """The field of keypoints, or nothing if a person has edited it."""
        container = sample.get(self._fields["keypoints"]) or {}
        old = container.get("keypoints") or []

        def digest(labels: list[Document]) -> str:
            return documents.digest([[label.get("label"), label.get("points")] for label in labels])

        if container and digest(old) != sample.get("skeletons") and not self._overwrite_edits:
            stored["skeletons"] = sample.get("skeletons")
            return {}
        stored["skeletons"] = digest(new)
        theirs = {label.get("person"): label for label in old}
        new = [{"_id": ObjectId(), "tags": []} | theirs.get(k["person"], {}) | k for k in new]
        return {self._fields["keypoints"]: container | {"_cls": "Keypoints", "keypoints": new}}


def _about(people: pl.DataFrame) -> pl.DataFrame:
    """For each photo the values of its sample's fields, and whether people `corrected` it."""
    words = people.with_columns(corrected=pl.col("corrected").is_not_null() | is_reviewed(people))
    marks = words.group_by("photo").agg(
        pl.col(MARKS).drop_nulls().first(), pl.col("corrected").any()
    )
    return per_photo(people).rename({"main_characters": "main"}).join(marks, "photo")


def _uncorrected(people: pl.DataFrame) -> pl.DataFrame:
    unmarked = people.with_columns(**dict.fromkeys(MARKS, pl.lit(None, pl.String)))
    return model_view(unmarked, with_deleted=False)
