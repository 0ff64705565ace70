"""Writing the core's table into samples, with whatever people did to their labels."""

import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import polars as pl
from bson import ObjectId

from maincharacter.base.columns import UNREADABLE
from maincharacter.methods.profile import Profile
from maincharacter.table.carrying import carried
from maincharacter.table.columns import per_photo
from maincharacter.table.corrections import is_reviewed, model_view, settled
from maincharacter.table.scoring import rescore
from maincharacter_fiftyone.store import documents, edits, frames, merging, record
from maincharacter_fiftyone.store.collection import Document, Photos
from maincharacter_fiftyone.store.edits import LABEL_ID
from maincharacter_fiftyone.store.fields import MARKS, Fields
from maincharacter_fiftyone.store.patching import rescore_in_place
from maincharacter_fiftyone.store.summary import Summary

ByName = dict[str, Document]
Merge = Callable[[pl.DataFrame, pl.DataFrame, ByName], pl.DataFrame]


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
        self._merger = merging.Merger(photos.dataset, fields)

    def write(
        self,
        people: pl.DataFrame,
        notes: Mapping[str, Document],
        merge: Merge = lambda old, new, _: carried(old, new),
    ) -> None:
        """Store new results of photos, and add `notes` to their records.

        `merge` makes one table of the old rows and the new, given the samples.
        """
        errors = dict(per_photo(people).filter(status=UNREADABLE)["photo", "error"].rows())
        people = people.filter(~pl.col("photo").is_in(list(errors)))

        def results(samples: ByName) -> pl.DataFrame:
            for sample in samples.values():
                turn = frames.ignored_orientation(sample["filepath"])
                edits.record_of(sample)["orientation"] = turn
            known = {name: s for name, s in samples.items() if "rows" in edits.record_of(s)}
            # Boxes that someone drew before the photo had results are edits of these.
            drawn = {n: s for n, s in samples.items() if n not in known and edits.edited_labels(s)}
            if self._overwrite_edits:
                known = drawn = {}
            parts = [_of(people, samples.keys() - known.keys() - drawn.keys())]
            if drawn:
                parts.append(edits.with_edits(_of(people, drawn), drawn, self._fields))
            if known:
                parts.append(
                    merge(edits.rows(known.values(), self._fields), _of(people, known), known)
                )
            return pl.concat(parts, how="diagonal_relaxed")

        self._fail(errors, notes)
        self._update(self._only(people["photo"].unique()), results, notes)

    def rewrite(
        self, photos: Photos, change: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows
    ) -> None:
        """Store what `change` makes of the photos' rows."""

        def results(samples: ByName) -> pl.DataFrame:
            people = edits.rows(samples.values(), self._fields)
            return change(_uncorrected(people) if self._overwrite_edits else people)

        self._update(photos, results, None)

    def rescore(self, photos: Photos, profile: Profile) -> None:
        rest = (
            photos
            if self._has_skeletons
            else rescore_in_place(photos, self._fields, self._box, profile)
        )
        with self._counting:
            self.summary.written += len(photos) - len(rest)
        self.rewrite(rest, partial(rescore, profile=profile))

    def _only(self, names: Iterable[str]) -> Photos:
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
        results: Callable[[ByName], pl.DataFrame],
        notes: Mapping[str, Document] | None,
    ) -> None:
        """With `notes` the results are new, and the whole record is replaced."""
        fields = self._fields
        done: dict[str, Summary] = {}  # by photo, since one may be read and written again

        def changes(found: list[Document]) -> dict[ObjectId, Document]:
            samples = {str(sample["_id"]): sample for sample in found}
            return self._changes(samples, results(samples), notes, done) if samples else {}

        read = dict.fromkeys(("filepath", fields.label, fields["keypoints"]), True)
        unread = [f"{fields.detections}.{name}" for name in self._merger.ours]
        photos.update(edits.projection(fields) | read, changes, unread)
        with self._counting:
            self.summary.written += len(done)
            for outcome in done.values():
                self.summary.edited += outcome.edited
                self.summary.vanished += outcome.vanished
                self.summary.recheck += outcome.recheck

    def _changes(
        self,
        samples: ByName,
        linked: pl.DataFrame,
        notes: Mapping[str, Document] | None,
        done: dict[str, Summary],
    ) -> dict[ObjectId, Document]:
        fields = self._fields
        if LABEL_ID not in linked:
            linked = linked.with_columns(pl.lit(None, pl.String).alias(LABEL_ID))
        people = settled(linked.drop(LABEL_ID))  # a row that stayed only for its label goes
        turns = {name: edits.record_of(sample)["orientation"] for name, sample in samples.items()}
        variables = (*fields.variables, LABEL_ID)
        labels = documents.detections(
            documents.label_values(linked, turns, self._box, variables, fields.numbers)
        )
        skeletons = documents.keypoints(people, turns) if self._has_skeletons else None
        unshown = dict(linked.filter(pl.col("role").is_null())[LABEL_ID, "person"].rows())
        records, changed = record.pack(people), {}
        for about in _about(people).iter_rows(named=True):
            sample = samples[name := about.pop("photo")]
            earlier, container = edits.record_of(sample), sample.get(fields.label)
            stored: Document = records[name] | {
                "box": self._box,
                "orientation": turns[name],
                "written": [documents.watched(label, fields) for label in labels[name]],
                "marks": [about[mark] for mark in MARKS],
                "corrected": about.pop("corrected"),
            }
            old = edits.edited_labels(sample) or (container or {}).get("detections") or []
            new, vanished = self._merger.detections(old, labels[name], unshown)
            paths = {fields[part]: value for part, value in about.items()}
            if container is None:
                paths[fields.label] = {"_cls": "Detections", "detections": new}
            else:
                paths[fields.detections] = new
            if skeletons is not None:
                paths |= self._skeletons(sample, skeletons[name], stored)
            if notes is None:  # only the parts that change are sent
                del paths[fields["error"]]
                paths |= {
                    f"{fields.record}.{k}": v for k, v in stored.items() if v != earlier.get(k)
                }
            else:
                paths[fields.record] = {"table": earlier.get("table")} | stored | notes[name]
            changed[sample["_id"]] = paths
            recheck = [sample["filepath"]] if notes is not None and about["recheck"] else []
            done[name] = Summary(edited=stored["corrected"], vanished=vanished, recheck=recheck)
        return changed

    def _skeletons(self, sample: Document, new: list[Document], stored: Document) -> Document:
        """The field of keypoints, or nothing if a person has edited it. `stored` notes which."""
        container = sample.get(self._fields["keypoints"]) or {}
        stored["skeletons"] = edits.record_of(sample).get("skeletons")
        is_edited = merging.skeleton_digest(container.get("keypoints") or []) != stored["skeletons"]
        if container and is_edited and not self._overwrite_edits:
            return {}
        stored["skeletons"] = merging.skeleton_digest(new)
        return {self._fields["keypoints"]: merging.skeletons(container, new)}


def _of(people: pl.DataFrame, photos: Iterable[str]) -> pl.DataFrame:
    return people.filter(pl.col("photo").is_in(list(photos)))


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
