"""The photos of a dataset or view, read and written in bulk. All raw MongoDB access is here.

A view only chooses photos. Their documents are read whole from the dataset, so a view that hides
some detections can neither lose them nor leave them out of a figure.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from bson import ObjectId
from pymongo import UpdateOne

from maincharacter.errors import MainCharacterError
from maincharacter_fiftyone.store import private

Document = dict[str, Any]
Samples = Any  # a dataset or view; FiftyOne ships no types

PHOTOS_PER_WRITE = 1000
_IDS_PER_QUERY = 50_000  # MongoDB refuses a command of over 16 MB
MODIFIED = "last_modified_at"
_ATTEMPTS = 5


@dataclass(frozen=True)
class Photos:
    """`ids` is None for all images of the dataset; `chosen_by` is the view that gave them."""

    dataset: Any
    ids: tuple[ObjectId, ...] | None = None
    chosen_by: Samples = None

    @classmethod
    def of(cls, samples: Samples) -> Self:
        """Of a grouped collection, all image slices."""
        cls.check(samples)
        if not private.has_stages(samples):
            return cls(private.dataset_of(samples))
        if private.is_dynamic_groups(samples):
            return cls.of(samples.flatten())
        is_grouped = samples.media_type == "group"
        flat = samples.select_group_slices(media_type="image") if is_grouped else samples
        return cls(private.dataset_of(samples), tuple(flat.values("_id")), flat)

    @staticmethod
    def check(samples: Samples) -> None:
        if private.is_patches(samples):
            raise MainCharacterError(
                "main characters are found in whole photos, and this view holds patches: "
                "remove its patches stage"
            )
        source = private.dataset_of(samples) if private.is_dynamic_groups(samples) else samples
        is_grouped = source.media_type == "group"
        kinds = (
            set((source.group_media_types or {}).values()) if is_grouped else {source.media_type}
        )
        if private.is_generated(samples) or (kinds and not kinds & {"image", "mixed", None}):
            raise MainCharacterError(
                f"expected photos, got {'frame' if 'image' in kinds else min(kinds)} samples. For "
                "video, make a dataset of its frames: to_frames(sample_frames=True).clone()"
            )

    def only(self, ids: Sequence[ObjectId]) -> Self:
        return type(self)(self.dataset, tuple(ids))

    def matching(self, condition: Document) -> Self:
        return self.only([found["_id"] for found in self.find({"_id": True}, condition)])

    def count(self, condition: Document) -> int:
        return sum(part["n"] for part in self.aggregate({"$match": condition}, {"$count": "n"}))

    def has(self, condition: Document) -> bool:
        return any(self.aggregate({"$match": condition}, {"$limit": 1}, {"$project": {"_id": 1}}))

    def chunks(self, size: int) -> Iterator[Self]:
        ids = self.matching({}).ids if self.ids is None else self.ids
        assert ids is not None
        return (self.only(ids[start : start + size]) for start in range(0, len(ids), size))

    def __len__(self) -> int:
        return len(self.matching({}) if self.ids is None else self.ids)

    def view(self) -> Samples:
        """These photos as a flat view."""
        if self.chosen_by is not None:
            return self.chosen_by
        flat = self.dataset.view()
        if flat.media_type == "group":
            flat = flat.select_group_slices(media_type="image")
        return flat if self.ids is None else flat.select(list(map(str, self.ids)))

    def whole(self, *lists: str) -> Samples:
        """A view of these photos in which these lists of labels are complete."""
        if self.chosen_by is None or self.ids is None:
            return self.view()
        for path in lists:
            size = {"$sum": {"$size": {"$ifNull": [f"${path}", []]}}}
            parts = self.aggregate({"$group": {"_id": None, "labels": size}})
            is_there = self.chosen_by.has_sample_field(path)
            if not is_there or self.chosen_by.count(path) != sum(part["labels"] for part in parts):
                return self.only(self.ids).view()
        return self.chosen_by

    def revision(self) -> tuple[Any, ...]:
        """A value that changes with the choice of photos, and whenever any sample does."""
        count = self._collection.estimated_document_count()
        return self._collection.name, self.ids, self.last_modified(), count

    def last_modified(self) -> datetime | None:
        """Of any sample of the dataset."""
        newest = self._collection.find_one({}, {MODIFIED: True}, sort=[(MODIFIED, -1)]) or {}
        return newest.get(MODIFIED)

    def aggregate(self, *stages: Document) -> Iterator[Document]:
        """A `$group` may give one key several times, since many ids take several queries."""
        parts = [self] if self.ids is None else self.chunks(_IDS_PER_QUERY)
        for part in parts:
            chosen = {} if part.ids is None else {"_id": {"$in": part.ids}}
            match = {"$match": {"_media_type": "image", **chosen}}
            yield from self._collection.aggregate([match, *stages], batchSize=_IDS_PER_QUERY)

    def find(self, projection: Document, condition: Document | None = None) -> Iterator[Document]:
        return self.aggregate({"$match": condition or {}}, {"$project": projection})

    def update(
        self,
        projection: Document,
        changes: Callable[[list[Document]], Mapping[ObjectId, Document]],
        unread: Sequence[str] = (),
        quietly: bool = False,
    ) -> None:
        """Read the photos, and set the paths that `changes` gives, atomically for each photo.

        A photo that someone else saved in between is read again, so their change is never lost.
        Written `quietly`, it does not count as modified, so that the App can still save its edits.
        """
        pending = self
        stages: list[Document] = [{"$project": {**projection, MODIFIED: True}}]
        stages += [{"$unset": list(unread)}] if unread else []
        for _ in range(_ATTEMPTS):
            found = list(pending.aggregate(*stages))
            seen = {document["_id"]: document.get(MODIFIED) for document in found}
            changed, now = changes(found), datetime.now(UTC)
            if not changed:
                return
            stamp = {} if quietly else {MODIFIED: now}
            written = self._collection.bulk_write(
                [
                    UpdateOne({"_id": key, MODIFIED: seen[key]}, {"$set": paths | stamp})
                    for key, paths in changed.items()
                ],
                ordered=False,
            )
            private.reload_samples(self.dataset, list(changed))
            if written.matched_count == len(changed):
                return
            pending = self.only(list(changed)).matching({MODIFIED: {"$ne": now}})
        raise MainCharacterError("something else keeps changing these samples; try again later")

    def set(self, paths: Mapping[ObjectId, Document], quietly: bool = False) -> None:
        """Set paths of each photo, whatever they hold."""
        for part in self.only(list(paths)).chunks(PHOTOS_PER_WRITE):
            part.update({}, lambda found: {s["_id"]: paths[s["_id"]] for s in found}, (), quietly)

    @property
    def _collection(self) -> Any:
        return private.collection_of(self.dataset)
